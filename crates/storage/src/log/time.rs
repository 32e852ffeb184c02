//! Finding records by their timestamps, which need not be in order.

use std::cmp::Reverse;
use std::ops::{ControlFlow, Range};

use kampa_protocol::batch::{Batch, BatchError, Scratch, batches};
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};

use super::{Fetch, Log};
use crate::error::{Error, ReadError};
use crate::index::TimeEntry;

const SCAN_BYTES: usize = 64 << 10;

/// A record that was found by its timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOffset {
    /// Its offset.
    pub offset: Offset,
    /// Its timestamp.
    pub timestamp: Timestamp,
    /// The epoch of the leader that appended it.
    pub epoch: Option<LeaderEpoch>,
}

/// The part of a segment that a lookup may return.
struct Candidate {
    base: Offset,
    latest: Timestamp,
    offsets: Range<Offset>,
}

impl Log {
    /// The first record below `below` whose timestamp is `timestamp` or later. This may block.
    pub fn offset_for_time(&self, timestamp: Timestamp, below: Offset) -> Result<Option<TimedOffset>, ReadError> {
        self.look_up(below, |candidates| {
            for candidate in candidates.iter().filter(|candidate| candidate.latest >= timestamp) {
                let from = self.skip_ahead(candidate, |entry| entry.timestamp <= timestamp)?;
                let mut found = None;
                self.scan(from..candidate.offsets.end, |batch, scratch| {
                    if batch.header.max_timestamp >= timestamp {
                        found =
                            records(batch, scratch, &candidate.offsets)?.find(|record| record.timestamp >= timestamp);
                    }
                    Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
                })?;
                if found.is_some() {
                    return Ok(found);
                }
            }
            Ok(None)
        })
    }

    /// The first record with the latest timestamp among those below `below` (KIP-734). This may block.
    pub fn offset_of_max_timestamp(&self, below: Offset) -> Result<Option<TimedOffset>, ReadError> {
        let rank = |record: &TimedOffset| (record.timestamp, Reverse(record.offset));
        self.look_up(below, |mut candidates| {
            candidates.sort_by_key(|candidate| Reverse(candidate.latest));
            let mut best: Option<TimedOffset> = None;
            for candidate in candidates {
                let can_win = |best: Option<TimedOffset>, latest, first| {
                    latest >= Timestamp(0) && best.is_none_or(|best| (latest, Reverse(first)) > rank(&best))
                };
                if !can_win(best, candidate.latest, candidate.offsets.start) {
                    continue;
                }
                let from = self.skip_ahead(&candidate, |_| true)?;
                self.scan(from..candidate.offsets.end, |batch, scratch| {
                    if can_win(best, batch.header.max_timestamp, batch.header.base_offset) {
                        best = records(batch, scratch, &candidate.offsets)?.chain(best).max_by_key(rank);
                    }
                    let goes_on = can_win(best, candidate.latest, batch.header.next_offset());
                    Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
                })?;
            }
            Ok(best)
        })
    }

    /// Runs a search over the segments, and again if retention overtakes it.
    fn look_up<T>(
        &self,
        below: Offset,
        search: impl Fn(Vec<Candidate>) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        loop {
            let state = self.lock();
            let start = state.start;
            state.check_readable(start)?;
            let candidates = state.segments.iter().enumerate().map(|(position, segment)| Candidate {
                base: segment.base,
                latest: segment.latest.timestamp,
                offsets: segment.base.max(start)..state.end_of_segment(position).min(below),
            });
            let candidates = candidates.filter(|candidate| !candidate.offsets.is_empty()).collect();
            drop(state);
            match search(candidates) {
                Err(ReadError::OutOfRange { start: new_start, .. }) if new_start > start => {}
                outcome => return outcome,
            }
        }
    }

    /// Where to scan from: the last time index entry that `accept` holds for, if that entry proves true.
    fn skip_ahead(&self, candidate: &Candidate, accept: impl Fn(&TimeEntry) -> bool) -> Result<Offset, ReadError> {
        let Range { start, end } = candidate.offsets;
        let entry = self.search_index(candidate.base, |segment| &segment.times, |e| e.offset < end && accept(e));
        let Some(entry) = entry.filter(|entry| entry.offset >= start) else { return Ok(start) };
        let mut confirmed = false;
        self.scan(entry.offset..end, |batch, _| {
            confirmed = (batch.header.last_offset(), batch.header.max_timestamp) == (entry.offset, entry.timestamp);
            Ok(ControlFlow::Break(()))
        })?;
        if !confirmed {
            self.report_bad_index(candidate.base);
        }
        Ok(if confirmed { entry.offset } else { start })
    }

    /// Visits every batch that has an offset in `range`.
    fn scan(
        &self,
        range: Range<Offset>,
        mut visit: impl FnMut(Batch<'_>, &mut Scratch) -> Result<ControlFlow<()>, BatchError>,
    ) -> Result<(), ReadError> {
        let (mut bytes, mut scratch) = (Vec::new(), Scratch::default());
        let mut fetch = Fetch { from: range.start, below: Offset(i64::MAX), max_bytes: SCAN_BYTES, at_least_one: true };
        while fetch.from < range.end {
            bytes.clear();
            let fetched = self.read_to_vec(fetch, &mut bytes)?;
            let damage = |error| Error::damaged(self.path(), format_args!("after offset {}, {error}", fetch.from));
            for batch in batches(&bytes) {
                let batch = batch.map_err(damage)?;
                if batch.header.base_offset >= range.end || visit(batch, &mut scratch).map_err(damage)?.is_break() {
                    return Ok(());
                }
            }
            fetch.from = if fetched.bytes == 0 { range.end } else { fetched.next };
        }
        Ok(())
    }
}

/// The records of a batch that lie in `range`.
fn records(
    batch: Batch<'_>,
    scratch: &mut Scratch,
    range: &Range<Offset>,
) -> Result<impl Iterator<Item = TimedOffset> + use<>, BatchError> {
    batch.verify_checksum()?;
    let epoch = LeaderEpoch::from_wire(batch.header.leader_epoch);
    let mut found = Vec::new();
    for record in batch.records(scratch)? {
        let record = record?;
        if range.contains(&record.offset) {
            found.push(TimedOffset { offset: record.offset, timestamp: record.timestamp, epoch });
        }
    }
    Ok(found.into_iter())
}
