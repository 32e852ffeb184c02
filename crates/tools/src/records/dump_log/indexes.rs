//! A segment's indexes, as they are stored, whether or not a broker would trust them.

use std::fs;
use std::path::Path;

use bytes::Buf;
use kampa_protocol::Offset;
use kampa_protocol::batch::BatchHeader;
use kampa_storage::{AbortedTransaction, parse_aborted};

use super::segment::Segment;
use super::{Dump, DumpLog, base_offset};
use crate::{Result, failure};

/// An offset, and the position or the time that goes with it.
type Entry = (Offset, i64);

pub(super) fn dump_offsets(options: &DumpLog, path: &Path, dump: &mut Dump) -> Result {
    let base = base_offset(path)?;
    let entries = read::<8, _>(path, |mut bytes| (base + bytes.get_u32().into(), bytes.get_u32().into()))?;
    if entries.is_empty() {
        return dump.line(format_args!("{} is empty.", path.display()));
    }
    let show = |(offset, position)| format!("offset: {offset} position: {position}");
    check(options, path, dump, &entries, show, |position, _| position as i64)
}

pub(super) fn dump_times(options: &DumpLog, path: &Path, dump: &mut Dump) -> Result {
    let base = base_offset(path)?;
    let entries = read::<12, _>(path, |mut bytes| {
        let timestamp = bytes.get_i64();
        (base + bytes.get_u32().into(), timestamp)
    })?;
    let show = |(offset, timestamp)| format!("timestamp: {timestamp} offset: {offset}");
    check(options, path, dump, &entries, show, |_, header| header.max_timestamp.0)
}

pub(super) fn dump_aborts(path: &Path, dump: &mut Dump) -> Result {
    let entries = read::<{ AbortedTransaction::SIZE }, _>(path, |bytes| parse_aborted(bytes).next())?;
    entries.into_iter().flatten().try_for_each(|aborted| {
        let AbortedTransaction { producer, first_offset, last_offset, last_stable_offset } = aborted;
        dump.line(format_args!(
            "version: 0 producerId: {producer} firstOffset: {first_offset} lastOffset: {last_offset} \
             lastStableOffset: {last_stable_offset}"
        ))
    })
}

/// The entries before the zeros that Kafka pads a live index with.
fn read<const LEN: usize, T>(path: &Path, parse: impl Fn(&[u8]) -> T) -> Result<Vec<T>> {
    let bytes = fs::read(path)?;
    let (entries, []) = bytes.as_chunks::<LEN>() else {
        return Err(failure!("its length is no multiple of {LEN}; a broker rebuilds an index that has been removed"));
    };
    Ok(entries.iter().take_while(|&entry| *entry != [0; LEN]).map(|entry| parse(entry)).collect())
}

/// Shows `entries`, and compares each with what `expected` makes of the batch that holds its offset.
fn check(
    options: &DumpLog,
    path: &Path,
    dump: &mut Dump,
    entries: &[Entry],
    show: impl Fn(Entry) -> String,
    expected: impl Fn(u64, &BatchHeader) -> i64,
) -> Result {
    if !entries.is_sorted_by(|earlier, later| earlier.0 <= later.0 && earlier.1 <= later.1) {
        dump.faults.push(format!("the entries of {} are out of order", path.display()));
    } else if options.index_sanity_check {
        dump.line(format_args!("{} passed sanity check.", path.display()))?;
    }
    if options.index_sanity_check {
        return Ok(());
    }
    let log = path.with_extension("log");
    let mut segment = Segment::open(&log, u64::MAX).map_err(|error| failure!("it needs {log:?} beside it: {error}"))?;
    let mut next = || {
        Ok::<_, crate::Error>(
            segment.next()?.map(|(at, batch)| (batch.header.last_offset(), expected(at, &batch.header))),
        )
    };
    let mut batch = next()?;
    for &entry in entries {
        while batch.is_some_and(|(last_offset, _)| last_offset < entry.0) {
            batch = next()?;
        }
        if batch.is_none_or(|(_, found)| found != entry.1) {
            let found = batch.map_or("no such offset".into(), &show);
            dump.faults.push(format!("{} has {}, but its segment has {found}", path.display(), show(entry)));
        }
        if !options.verify_index_only {
            dump.line(show(entry))?;
        }
    }
    Ok(())
}
