//! Rebuilding the producers' state from a log's files, for a recovery or a cut.

use std::path::Path;

use kampa_protocol::batch::BatchHeader;

use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::producers::{ProducerBatch, Producers, read_snapshot};
use crate::scanner::Scanner;
use crate::segment::Segment;

/// The state that a snapshot holds.
pub(super) fn restore_producers(batches: Vec<ProducerBatch>, segments: &[Segment]) -> Producers {
    let mut producers = Producers::default();
    for batch in batches {
        // A snapshot does not say when a producer was last seen, but it was no later than the end of its segment.
        let after = segments.partition_point(|segment| segment.base <= batch.last_offset);
        producers.record(batch, segments[after.saturating_sub(1)].appended_at);
    }
    producers
}

/// The state after `segments`, or before the first batch that `keep` refuses.
///
/// It starts from the last segment that has a good snapshot, so `keep` sees at least the last segment's batches.
pub(super) fn replay_producers(
    disk: &dyn Disk,
    folder: &Path,
    segments: &[Segment],
    mut keep: impl FnMut(&BatchHeader) -> bool,
) -> Result<Producers> {
    let (mut producers, mut first) = (Producers::default(), 0);
    for (position, segment) in segments.iter().enumerate().rev() {
        match read_snapshot(disk, folder, segment.base) {
            Ok(batches) => {
                (producers, first) = (restore_producers(batches, segments), position);
                break;
            }
            Err(Error::Damaged { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    for segment in &segments[first..] {
        Scanner::open(disk, folder, segment.base)?.between(0, segment.size.into()).skip_until(|_, header| {
            let is_kept = keep(header);
            if is_kept && let Some(batch) = ProducerBatch::of(header) {
                producers.record(batch, segment.appended_at);
            }
            !is_kept
        })?;
    }
    Ok(producers)
}
