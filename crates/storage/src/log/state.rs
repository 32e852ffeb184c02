//! One log's state and its rules, with no I/O.
//!
//! - There is always a segment. Segments are adjacent in addresses, and only the last one grows.
//! - `start <= next_start <= durable <= end`.
//! - `written`, `secured` and `durable` lie between batches, and only advance. A cut replaces the whole state.
//! - Every byte from the lower of `written` and `durable` on is in the tail.

use std::ops::Range;

use kampa_protocol::batch::{Batch, BatchHeader, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};

use super::Appended;
use super::tail::{Point, Tail};
use crate::LogConfig;
use crate::catalog::Entry;
use crate::compaction::history::History;
use crate::damage::Soundness;
use crate::epochs::{EpochStart, Epochs};
use crate::error::AppendError;
use crate::journal::Gap;
use crate::producers::Producers;
use crate::segment::{Address, Segment, millis_between};
use crate::shared::Charge;
use crate::snapshot::ProducerBatch;

const ROLL_SNAPSHOT_BYTES_MAX: usize = 64 << 10;

#[derive(Debug, Default)]
pub(crate) struct LogState {
    pub(crate) config: LogConfig,
    pub(crate) segments: Vec<Segment>,
    pub(crate) epochs: Epochs,
    pub(crate) producers: Producers,
    pub(crate) history: History,
    pub(crate) soundness: Soundness,
    pub(crate) tail: Tail,

    pub(crate) start: Offset,
    /// What `start` becomes once a checkpoint has made that durable.
    pub(crate) next_start: Offset,
    /// What `next_start` becomes once the high watermark allows it.
    pub(crate) wanted_start: Offset,
    pub(crate) high_watermark: Option<Offset>,
    /// The log's end at the last checkpoint. Index entries from here on are still in memory.
    pub(crate) recovery_point: Point,
    /// Where `producers` was restored from a snapshot, which takes every earlier marker for replicated.
    pub(crate) restored_at: Offset,
    pub(crate) end: Point,
    /// What rounds have completed, and so what may be acknowledged.
    pub(crate) durable: Point,
    /// What would survive a power cut, in the segments or through the journal.
    pub(crate) secured: Point,
    /// What is in the segments, synced or not.
    pub(crate) written: Address,
    /// The newest segment whose file name is durable.
    pub(crate) named: Option<Offset>,

    /// The producers' state at each roll since the last checkpoint.
    pub(crate) roll_snapshots: Vec<(Offset, Vec<u8>)>,
    /// The segments whose indexes need rebuilding.
    pub(crate) misindexed: Vec<Offset>,
    /// The latest epoch has no batch to vouch for it, and is not in the journal yet.
    pub(crate) epoch_unjournaled: bool,
    /// The gaps that are not in the journal yet.
    pub(crate) gaps: Vec<Gap>,
    /// The next checkpoint has something to do here.
    pub(crate) dirty: bool,
    /// A crash may have left half of a checkpoint in the files that recovery does not read.
    pub(crate) untidy: bool,
    pub(crate) deleted: bool,
    /// The log is in the directory's queue for a round.
    pub(crate) queued: bool,
    /// Set while the log is on the directory's list for maintenance.
    pub(crate) warm: Option<Warmth>,
    pub(crate) charge: Charge,
}

/// What maintenance remembers about a log between its visits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Warmth {
    /// When the tail was last emptied, and where the log ended then.
    pub(crate) emptied: Option<(Timestamp, Address)>,
    /// When unsecured bytes were first seen.
    pub(crate) unsecured_at: Option<Timestamp>,
    /// How far write-back has been started.
    pub(crate) written_back: Address,
}

impl LogState {
    /// A log at its recovery point, but for its producers.
    pub(crate) fn from_entry(entry: &Entry) -> Self {
        let end = Point { offset: entry.end, address: entry.active().end_address() };
        let mut state = Self {
            segments: entry.segments.clone(),
            epochs: entry.epochs.clone(),
            history: entry.history.clone(),
            start: entry.start,
            next_start: entry.start,
            high_watermark: entry.high_watermark,
            recovery_point: end,
            restored_at: if entry.has_producers { entry.end } else { Offset(0) },
            end,
            named: entry.settled.then_some(entry.active().base),
            dirty: !entry.settled || entry.cutting || entry.rewound_at > 0,
            ..Self::default()
        };
        state.rest_at_end();
        state
    }

    /// Takes every batch to be in its segment, and synced by the time that anyone asks.
    pub(crate) fn rest_at_end(&mut self) {
        (self.durable, self.secured, self.written) = (self.end, self.end, self.end.address);
        self.tail = Tail::at(self.end.address);
    }

    pub(crate) fn active(&self) -> &Segment {
        self.segments.last().expect("a log always has a segment")
    }

    pub(crate) fn active_mut(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a log always has a segment")
    }

    pub(crate) fn size(&self) -> u64 {
        self.end.address - self.segments[0].address
    }

    /// The position in `segments` of the one that holds `offset`, or of the nearest.
    pub(crate) fn locate(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }

    pub(crate) fn segment_mut(&mut self, base: Offset) -> Option<&mut Segment> {
        let position = self.locate(base);
        Some(&mut self.segments[position]).filter(|segment| segment.base == base)
    }

    /// The first offset after the segment at `position`.
    pub(crate) fn end_of_segment(&self, position: usize) -> Offset {
        self.segments.get(position + 1).map_or(self.end.offset, |next| next.base)
    }

    /// The offsets and the size of the segment at `position`, as far as the recovery point.
    pub(crate) fn checkpointed_part(&self, position: usize) -> (Range<Offset>, u64) {
        let (segment, Point { offset, address }) = (&self.segments[position], self.recovery_point);
        let size = segment.end_address().min(address).saturating_sub(segment.address);
        (segment.base..self.end_of_segment(position).min(offset), size)
    }

    /// Nothing at or above this may be deleted.
    pub(crate) fn deletable_end(&self) -> Offset {
        self.high_watermark.map_or(self.durable.offset, |mark| mark.min(self.durable.offset))
    }

    pub(crate) fn check_leader_epoch(&self, found: LeaderEpoch) -> Result<(), AppendError> {
        match self.epochs.latest() {
            Some(latest) if found < latest.epoch => Err(AppendError::StaleLeaderEpoch { found, current: latest.epoch }),
            _ => Ok(()),
        }
    }

    /// Appends as the leader. `salt` varies the segment jitter from log to log.
    pub(crate) fn append(
        &mut self,
        mut batch: RecordBatch,
        epoch: LeaderEpoch,
        salt: u64,
        now: Timestamp,
    ) -> Result<Appended, AppendError> {
        let (header, size) = (batch.header, BatchHeader::LEN + batch.body.len());
        if header.size() != size || header.last_offset_delta < 0 {
            return Err(AppendError::Malformed);
        }
        if size > self.config.segment_bytes.min(i32::MAX as u32) as usize {
            return Err(AppendError::LargerThanSegment { size, max: self.config.segment_bytes });
        }
        self.check_leader_epoch(epoch)?;
        if let Some(ProducerBatch { last_offset, offset_delta, timestamp, .. }) =
            self.producers.check(batch.as_batch())?
        {
            let base_offset = last_offset + -i64::from(offset_delta);
            return Ok(Appended { base_offset, end: last_offset + 1, timestamp, is_duplicate: true });
        }
        (batch.header.base_offset, batch.header.leader_epoch) = (self.end.offset, epoch.0);
        if self.active().must_roll(&batch.header, &self.config, salt, now) {
            self.roll();
        }
        self.extend(batch.as_batch(), now);
        let (base_offset, timestamp) = (batch.header.base_offset, header.max_timestamp);
        self.tail.push(base_offset, batch);
        Ok(Appended { base_offset, end: self.end.offset, timestamp, is_duplicate: false })
    }

    /// Accounts for a batch that has its offsets, whether it is being appended or was found by recovery.
    pub(crate) fn extend(&mut self, batch: Batch<'_>, now: Timestamp) {
        let (header, index_interval_bytes) = (&batch.header, self.config.index_interval_bytes);
        self.active_mut().extend(header, index_interval_bytes, now);
        let epoch = LeaderEpoch(header.leader_epoch);
        if self.epochs.latest().is_some_and(|latest| latest.start >= self.end.offset) {
            // An epoch that has no batch gives way, even to an earlier one that a leader has batches of.
            self.epochs.end_at(self.end.offset);
        }
        self.epochs.begin(EpochStart { epoch, start: header.base_offset.max(self.end.offset) });
        if let Some(aborted) = self.producers.record(batch, now) {
            self.active_mut().aborts.pending.push(aborted);
        }
        self.producers.decide_below(self.high_watermark.unwrap_or(header.next_offset()));
        self.end = Point { offset: header.next_offset(), address: self.active().end_address() };
        self.dirty = true;
    }

    /// Starts a segment at the log's end.
    pub(crate) fn roll(&mut self) {
        self.active_mut().index_latest();
        let appended_at = self.active().appended_at;
        self.segments.push(Segment { appended_at, ..Segment::new(self.end.offset, self.end.address) });
        // They only shorten a replay, so a log that rolls faster than it is checkpointed does without some.
        if self.roll_snapshots.iter().map(|(_, snapshot)| snapshot.len()).sum::<usize>() > ROLL_SNAPSHOT_BYTES_MAX {
            self.roll_snapshots.pop();
        }
        self.roll_snapshots.push((self.end.offset, self.producers.to_snapshot()));
        self.dirty = true;
    }

    /// Takes back what points past the last batch, and says whether an epoch was among that.
    pub(crate) fn rewind_to_end(&mut self) -> bool {
        self.high_watermark = self.high_watermark.map(|mark| mark.min(self.end.offset));
        let rewound = self.epochs.end_at(self.end.offset);
        if rewound {
            (self.epoch_unjournaled, self.dirty) = (false, true);
        }
        rewound
    }

    /// Whether the next round may acknowledge the new batches without securing them.
    pub(crate) fn may_cache(&self) -> bool {
        let unsecured = (self.end.offset - self.secured.offset) as u64;
        self.config.write_caching && self.config.flush_messages.is_none_or(|max| unsecured < max)
    }

    /// Frees the bytes that nothing needs any more, but for about `keep` that consumers may soon ask for.
    pub(crate) fn release_bytes(&mut self, keep: u64) {
        self.tail.release_bytes(self.written.min(self.durable.address), keep);
    }

    /// Asks the next checkpoint to move the log's start up to `offset`, and says whether that is news.
    pub(crate) fn request_start(&mut self, offset: Offset) -> bool {
        assert!(offset <= self.durable.offset, "log start {offset} is past durable end {}", self.durable.offset);
        let advances = offset > self.next_start;
        if advances {
            if offset == self.end.offset && self.active().size > 0 {
                self.roll();
            }
            (self.next_start, self.dirty) = (offset, true);
        }
        advances
    }

    /// Where the log would start without the segments that are too old or too many.
    pub(crate) fn retention_start(&self, now: Timestamp) -> Offset {
        let LogConfig { retention_deletes, retention_ms, retention_bytes, .. } = self.config;
        let expired = |&(position, segment): &(usize, &Segment)| {
            let too_old = retention_ms.is_some_and(|max| millis_between(segment.aged_from(), now) > max);
            let surplus = retention_bytes.is_some_and(|min| self.end.address - segment.end_address() >= min);
            retention_deletes && (too_old || surplus) && self.end_of_segment(position) <= self.deletable_end()
        };
        let last = self.segments.iter().enumerate().take_while(expired).last();
        last.map_or(self.start, |(position, _)| self.end_of_segment(position))
    }
}

/// Splits a range of addresses among the segments that hold any of it.
pub(crate) fn spans(segments: &[Segment], range: Range<Address>) -> impl Iterator<Item = (&Segment, Range<Address>)> {
    let first = segments.partition_point(|segment| segment.end_address() <= range.start);
    segments[first..]
        .iter()
        .take_while(move |segment| segment.address < range.end)
        .map(move |segment| (segment, range.start.max(segment.address)..range.end.min(segment.end_address())))
        .filter(|(_, span)| !span.is_empty())
}
