//! Rebuilding the producers' state from a log's files, for a recovery, a cut or a lost index.

use std::path::Path;

use kampa_protocol::Offset;
use kampa_protocol::batch::{Batch, BatchHeader};

use crate::aborted::AbortedTransaction;
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::producers::Producers;
use crate::scanner::Scanner;
use crate::segment::Segment;
use crate::snapshot::{ProducerBatch, read_snapshot};

/// The state that a snapshot holds.
pub(crate) fn restore_producers(entries: Vec<ProducerBatch>, segments: &[Segment]) -> Producers {
    let mut producers = Producers::default();
    for entry in entries {
        // A snapshot does not say when a producer was last seen, but it was no later than the end of its segment. An
        // entry with no batch has a marker's timestamp, which a broker chose.
        let after = segments.partition_point(|segment| segment.base <= entry.last_offset);
        let segment = &segments[after.saturating_sub(1)];
        producers.restore(entry, if entry.last_sequence < 0 { entry.timestamp } else { segment.appended_at });
    }
    producers
}

/// The state after `segments`, or before the first batch that `keep` refuses, and the last segment's aborts up to there.
///
/// It starts from the last segment that has a good snapshot, so `keep` sees at least the last segment's batches. Nothing
/// from `below` on is read, so damage there does no harm.
pub(crate) fn replay_producers(
    disk: &dyn Disk,
    folder: &Path,
    segments: &[Segment],
    below: Offset,
    mut keep: impl FnMut(&BatchHeader) -> bool,
) -> Result<(Producers, Vec<AbortedTransaction>)> {
    let (mut producers, mut aborts, mut first) = (Producers::default(), Vec::new(), 0);
    for (position, segment) in segments.iter().enumerate().rev() {
        match read_snapshot(disk, folder, segment.base) {
            Ok(entries) => {
                (producers, first) = (restore_producers(entries, segments), position);
                break;
            }
            Err(Error::Damaged { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    for segment in &segments[first..] {
        aborts.clear();
        if segment.base >= below {
            break;
        }
        let mut scanner = Scanner::open_sized(disk, folder, segment.base, segment.size)?;
        while scanner.floor() < below
            && let Some(header) = scanner.peek()?
        {
            if !keep(&header) {
                // Damage must not be what ends it.
                scanner.peek_sound(|_| true)?;
                break;
            }
            // An empty batch may stand for damage that a repair has left.
            let body = if header.is_control() || header.record_count == 0 { scanner.body(header)? } else { &[] };
            aborts.extend(producers.record(Batch { header, body }, segment.appended_at));
            producers.decide_below(header.next_offset());
            scanner.skip(&header);
        }
    }
    Ok((producers, aborts))
}
