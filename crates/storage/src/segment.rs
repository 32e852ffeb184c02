//! What is known about one segment without reading it, and Kafka's rules for indexing and rolling.

use kampa_protocol::batch::BatchHeader;
use kampa_protocol::{Offset, Timestamp};

use crate::LogConfig;
use crate::aborted::AbortedTransaction;
use crate::index::{Index, OffsetEntry, TimeEntry};
use crate::layout::FileKind;

const NO_TIMESTAMP: Timestamp = Timestamp(-1);

/// A byte's place in a whole log, as if its segments were one file.
pub(crate) type Address = u64;

/// Where a log's addresses start. Compaction moves its oldest segments, and downwards if one grows.
pub(crate) const FIRST_ADDRESS: Address = 1 << 56;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Segment {
    pub(crate) base: Offset,
    pub(crate) address: Address,
    /// Includes the bytes that have yet to be written.
    pub(crate) size: u32,
    /// The latest timestamp, and the first batch to reach it.
    pub(crate) latest: TimeEntry,
    /// What `segment.ms` counts from: the first batch's timestamp, or the time of its append if it has none.
    pub(crate) opened_at: Timestamp,
    /// The broker's time at the log's last append, as of this segment.
    pub(crate) appended_at: Timestamp,
    pub(crate) unindexed_bytes: u32,
    pub(crate) indexed_timestamp: Timestamp,
    pub(crate) offsets: Index<OffsetEntry>,
    pub(crate) times: Index<TimeEntry>,
    pub(crate) aborts: Index<AbortedTransaction>,
}

impl Segment {
    pub(crate) fn new(base: Offset, address: Address) -> Self {
        Self {
            base,
            address,
            size: 0,
            latest: TimeEntry { timestamp: NO_TIMESTAMP, offset: base },
            opened_at: NO_TIMESTAMP,
            appended_at: NO_TIMESTAMP,
            unindexed_bytes: 0,
            indexed_timestamp: NO_TIMESTAMP,
            offsets: Index::default(),
            times: Index::default(),
            aborts: Index::default(),
        }
    }

    pub(crate) fn end_address(&self) -> Address {
        self.address + u64::from(self.size)
    }

    /// What `retention.ms` counts from.
    pub(crate) fn aged_from(&self) -> Timestamp {
        if self.latest.timestamp > NO_TIMESTAMP { self.latest.timestamp } else { self.appended_at }
    }

    /// Whether a batch belongs in a new segment. `salt` varies the jitter from log to log.
    pub(crate) fn must_roll(&self, header: &BatchHeader, config: &LogConfig, salt: u64, now: Timestamp) -> bool {
        let jitter = match config.segment_jitter_ms.min(config.segment_ms) {
            0 => 0,
            range => ((salt ^ self.base.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % range,
        };
        let too_old = millis_between(self.opened_at, time_of(header, now)) > config.segment_ms - jitter;
        // The time index keeps its last slot for the entry that seals it.
        let index_full = self.offsets.len() >= Index::<OffsetEntry>::capacity(config.segment_index_bytes)
            || self.times.len() + 1 >= Index::<TimeEntry>::capacity(config.segment_index_bytes);
        self.size > 0 && (too_old || index_full || !self.fits(header, config.segment_bytes))
    }

    /// Whether a batch keeps the segment within `max_bytes`, and within the 31 bits of an index's fields.
    pub(crate) fn fits(&self, header: &BatchHeader, max_bytes: u32) -> bool {
        u64::from(self.size) + header.size() as u64 <= u64::from(max_bytes.min(i32::MAX as u32))
            && header.last_offset() - self.base <= i64::from(i32::MAX)
    }

    /// Accounts for a batch at the end of the segment.
    pub(crate) fn extend(&mut self, header: &BatchHeader, index_interval_bytes: u32, now: Timestamp) {
        if self.size == 0 {
            self.opened_at = time_of(header, now);
        }
        if header.max_timestamp > self.latest.timestamp {
            self.latest = TimeEntry { timestamp: header.max_timestamp, offset: header.last_offset() };
        }
        if self.unindexed_bytes > index_interval_bytes {
            self.offsets.pending.push(OffsetEntry { offset: header.last_offset(), position: self.size });
            self.index_latest();
            self.unindexed_bytes = 0;
        }
        self.unindexed_bytes += header.size() as u32;
        self.size += header.size() as u32;
        self.appended_at = now;
    }

    /// Ends the time index with the latest timestamp, which is where Kafka looks for it in a closed segment.
    pub(crate) fn index_latest(&mut self) {
        if self.latest.timestamp > self.indexed_timestamp {
            self.times.pending.push(self.latest);
            self.indexed_timestamp = self.latest.timestamp;
        }
    }

    pub(crate) fn has_pending_entries(&self) -> bool {
        !self.offsets.pending.is_empty() || !self.times.pending.is_empty() || !self.aborts.pending.is_empty()
    }

    /// Whether a file of this kind belongs to it.
    pub(crate) fn has_file(&self, kind: FileKind) -> bool {
        kind != FileKind::TxnIndex || self.aborts.len() > 0
    }

    /// Notes that the index files hold every entry.
    pub(crate) fn mark_stored(&mut self) {
        self.offsets.mark_stored(self.base);
        self.times.mark_stored(self.base);
        self.aborts.mark_stored(self.base);
    }

    /// Notes that the index files hold what `copy`, which was taken earlier, has stored.
    pub(crate) fn catch_up(&mut self, copy: &Self) {
        self.offsets.catch_up(&copy.offsets);
        self.times.catch_up(&copy.times);
        self.aborts.catch_up(&copy.aborts);
    }
}

/// How much later `later` is, or zero if it is not.
pub(crate) fn millis_between(earlier: Timestamp, later: Timestamp) -> u64 {
    later.0.saturating_sub(earlier.0).max(0) as u64
}

fn time_of(header: &BatchHeader, now: Timestamp) -> Timestamp {
    if header.max_timestamp > NO_TIMESTAMP { header.max_timestamp } else { now }
}
