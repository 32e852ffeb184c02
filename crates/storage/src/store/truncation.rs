//! Truncating at any record, although a log can be cut only between batches.
//!
//! The batch that holds the new end is cut whole, and its first part is appended again. A crash in between would lose
//! committed records, so that part waits in a file, from which the next opening finishes the job.

use bytes::Bytes;
use kampa_protocol::batch::{Batch, BatchError, BatchHeader, Compression, Scratch};
use kampa_protocol::{LeaderEpoch, Offset};

use super::record::now;
use crate::error::{At, Error, Result};
use crate::framed::{Format, FramedFile};
use crate::{Fetch, Log, LogDir, Truncation};

const FORMAT: Format = Format { name: "kampa-truncation", version: 1 };

/// Drops the records from `offset` on, durably. Nobody may append meanwhile.
pub(super) fn cut(dir: &LogDir, log: &Log, offset: Offset) -> Result<()> {
    let (fetch, mut bytes) =
        (Fetch { from: offset, below: Offset(i64::MAX), max_bytes: 0, at_least_one: true }, Vec::new());
    log.read_to_vec(fetch, &mut bytes).map_err(|error| error.plain(log.path()))?;
    if bytes.is_empty() {
        return Ok(());
    }
    let damage = |error| Error::damaged(log.path(), format_args!("at offset {offset}, {error}"));
    let batch = Batch::parse(&bytes).map_err(damage)?;
    if offset <= batch.header.base_offset.max(log.offsets().start) {
        return cut_between_batches(dir, log, offset);
    }
    let kept = part_below(batch, offset).map_err(damage)?;
    let saved = FramedFile::replace(&*dir.shared().disk, log.path().join(FORMAT.name), FORMAT, &kept);
    // Once the file may exist, nothing may be appended until it is gone.
    dir.shared().latch(saved.and_then(|_| resume(dir, log)))
}

/// Finishes the cut that the log's folder has a file for, if it has one.
pub(super) fn resume(dir: &LogDir, log: &Log) -> Result<()> {
    let (disk, path) = (&*dir.shared().disk, log.path().join(FORMAT.name));
    let Some((_, mut frames)) = FramedFile::read(disk, path.clone(), FORMAT)? else { return Ok(()) };
    let kept = frames.swap_remove(0);
    let header = BatchHeader::parse(&kept).map_err(|error| Error::damaged(&path, error))?;
    cut_between_batches(dir, log, header.base_offset)?;
    // Retention may have passed it.
    if header.last_offset() >= log.offsets().end {
        log.append_replicated(kept, LeaderEpoch(i32::MAX), now()).map_err(|error| error.plain(log.path()))?;
    }
    dir.sync()?;
    disk.remove(&path).and_then(|()| disk.sync_dir(log.path())).at(&path)
}

fn cut_between_batches(dir: &LogDir, log: &Log, offset: Offset) -> Result<()> {
    // The start may lie inside a batch, and must not move back.
    let start = log.offsets().start;
    dir.truncate([(log.id(), if offset <= start { Truncation::RestartAt(start) } else { Truncation::To(offset) })])
}

/// A batch of the records below `end`, which ends there.
fn part_below(batch: Batch<'_>, end: Offset) -> Result<Bytes, BatchError> {
    batch.verify_checksum()?;
    let (mut header, mut scratch) = (batch.header, Scratch::new());
    let mut records = batch.records(&mut scratch)?;
    let (all, mut len, mut latest) = (records.remainder(), 0, None);
    header.record_count = 0;
    while let Some(record) = records.next().transpose()?.filter(|record| record.offset < end) {
        (len, latest) = (all.len() - records.remainder().len(), latest.max(Some(record.timestamp)));
        header.record_count += 1;
    }
    header.max_timestamp = latest.unwrap_or(header.max_timestamp);
    header.last_offset_delta = (end - header.base_offset - 1) as i32;
    header.attributes = header.attributes.with_compression(Compression::None);
    header.seal(&all[..len]);
    Ok([&header.to_bytes(), &all[..len]].concat().into())
}
