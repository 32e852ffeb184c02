//! Which records a pass keeps.
//!
//! - A record goes if the dirty part has a later one with its key. Aborted records go, and supersede nothing.
//! - A committed batch stops being transactional. Then its marker is needed no more than a tombstone is, and can go
//!   under the same rule, whichever replica a later one copies from.
//! - Markers are never matched by key.
//! - A batch keeps its offsets and sequence numbers. It stays, even empty, if it is a live producer's last, or the last
//!   of the pass, which lets readers reach the end. So does the first of a leader epoch, until every replica is past it:
//!   a follower learns from it where the epoch began, and so where an absent replica's log diverges.

use std::ops::Range;

use kampa_protocol::batch::{Batch, BatchError, BatchHeader, Compression, RecordIter, Scratch, TimestampType};
use kampa_protocol::{Offset, Timestamp};

use super::keys::{Digest, Keys};
use super::outcomes::Outcomes;
use super::plan::{Plan, Source};
use super::{Draft, Flaw};
use crate::Log;
use crate::error::Result;

/// Records are looked up this many at a time.
const GROUP_LEN: usize = 128;

pub(super) struct Sieve {
    judge: Judge,
    outcomes: Outcomes,
    start: Offset,
    /// The leader epoch of the last batch that was sifted.
    epoch: Option<i32>,
    is_full: bool,
    scratch: Scratch,
    group: Vec<Seen>,
    /// The records that stay of one batch, and those compressed.
    kept: Vec<u8>,
    compressed: Vec<u8>,
}

/// What is known of the records by their keys and offsets.
struct Judge {
    keys: Keys,
    /// What has been mapped. It is cut short if the memory runs out.
    dirty: Range<Offset>,
    /// A bit for each record of that, set if it goes. This spares the dirty part a second round of hashing.
    superseded: Vec<u64>,
    /// How many of those records have been mapped, and how many sifted. Offsets would not do, since they may skip.
    mapped: usize,
    sifted: usize,
    removable_end: Offset,
    first_waiting: Option<Offset>,
}

/// A record of the batch at hand.
struct Seen {
    offset: Offset,
    timestamp: Timestamp,
    /// `None` if it has no key, or its key is not needed.
    digest: Option<Digest>,
    is_tombstone: bool,
    /// Where it lies among the batch's uncompressed records.
    bytes: Range<usize>,
}

impl Sieve {
    pub(super) fn new(plan: &Plan, memory_bytes: usize, secret: u128) -> Self {
        // A sixteenth of the memory is for the bits.
        let len_max = (memory_bytes / 2).clamp(64, i32::MAX as usize);
        let len = ((plan.dirty.end - plan.dirty.start) as usize).min(len_max);
        let judge = Judge {
            keys: Keys::new(len, memory_bytes.saturating_sub(len / 8), secret),
            dirty: plan.dirty.clone(),
            mapped: 0,
            sifted: 0,
            superseded: vec![0; len.div_ceil(64)],
            removable_end: plan.removable_end,
            first_waiting: None,
        };
        let (outcomes, scratch, group, kept, compressed) = Default::default();
        Self { judge, outcomes, start: plan.start, epoch: None, is_full: false, scratch, group, kept, compressed }
    }

    /// Whether it can map no more.
    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    /// Where the pass ends.
    pub(super) fn end(&self) -> Offset {
        self.judge.dirty.end
    }

    pub(super) fn first_waiting(&self) -> Option<Offset> {
        self.judge.first_waiting
    }

    /// Gets ready for a segment's batches.
    pub(super) fn enter(&mut self, source: &Source, log: &Log) -> Result<()> {
        self.outcomes.enter(source, log)
    }

    /// Takes in the keys of the dirty part's next batch.
    pub(super) fn map(&mut self, batch: Batch<'_>, log: &Log) -> Result<(), Flaw> {
        let header = &batch.header;
        self.outcomes.confirm(batch, log)?;
        let is_wanted = !self.is_full && header.last_offset() >= self.judge.dirty.start && !header.is_control();
        if !is_wanted || self.outcomes.is_aborted(header) {
            return Ok(());
        }
        let (judge, mut records) = (&mut self.judge, batch.records(&mut self.scratch)?);
        let (len, first) = (records.remainder().len(), judge.dirty.start);
        while judge.read_group(header, &mut records, len, judge.dirty.clone(), &mut self.group)? {
            for seen in self.group.iter().filter(|seen| seen.offset >= first) {
                if judge.keys.is_full() || judge.mapped == judge.superseded.len() * 64 {
                    (judge.dirty.end, self.is_full) = (seen.offset, true);
                    return Ok(());
                }
                judge.map(seen);
            }
        }
        Ok(())
    }

    /// Adds what stays of the log's next batch to `draft`.
    pub(super) fn sift(
        &mut self,
        batch: Batch<'_>,
        is_last: bool,
        log: &Log,
        draft: &mut Draft,
    ) -> Result<(), BatchError> {
        let mut header = batch.header;
        let (is_first_of_epoch, removable_end) =
            (self.epoch.replace(header.leader_epoch) != Some(header.leader_epoch), self.judge.removable_end);
        if header.base_offset >= self.end() {
            return self.copy(batch, draft);
        }
        let is_landmark = || {
            is_last
                || (is_first_of_epoch && batch.header.last_offset() >= removable_end)
                || log.lock().producers.is_latest(&batch.header)
        };
        if header.is_control() {
            if header.base_offset >= removable_end {
                self.judge.note_waiting(header.base_offset);
            } else if !is_landmark() {
                draft.drop_marker(header.base_offset);
                return Ok(());
            }
            return self.copy(batch, draft);
        }

        if header.last_offset() < self.start || self.outcomes.is_aborted(&header) {
            header.record_count = 0;
        } else if let Some(stays) = self.judge.keeps_all_or_none(&header) {
            header.record_count = if stays { header.record_count } else { 0 };
        } else {
            self.filter(batch, &mut header)?;
        }
        header.attributes = header.attributes.with_transactional(false);
        let body = match header.compression() {
            _ if header.record_count == 0 && !is_landmark() => {
                draft.note_change();
                return Ok(());
            }
            _ if header.record_count == batch.header.record_count => batch.body,
            _ if header.record_count == 0 => {
                header.attributes = header.attributes.with_compression(Compression::None);
                &[]
            }
            Compression::None => &self.kept,
            codec => {
                self.compressed.clear();
                self.scratch.compress(codec, &self.kept, &mut self.compressed);
                &self.compressed
            }
        };
        if header != batch.header {
            header.seal(body);
            draft.note_change();
        }
        draft.push(&header, body)
    }

    fn copy(&self, batch: Batch<'_>, draft: &mut Draft) -> Result<(), BatchError> {
        draft.segment.aborts.pending.extend(self.outcomes.ended_by(&batch.header));
        draft.push(&batch.header, batch.body)
    }

    /// Gathers the records that stay, as they are, and makes `header` tell of them.
    fn filter(&mut self, batch: Batch<'_>, header: &mut BatchHeader) -> Result<(), BatchError> {
        let (judge, mut records) = (&mut self.judge, batch.records(&mut self.scratch)?);
        let (all, mut latest) = (records.remainder(), None);
        self.kept.clear();
        header.record_count = 0;
        while judge.read_group(header, &mut records, all.len(), Offset(0)..judge.dirty.start, &mut self.group)? {
            for seen in self.group.iter().filter(|seen| judge.keeps(seen)) {
                self.kept.extend_from_slice(&all[seen.bytes.clone()]);
                (header.record_count, latest) = (header.record_count + 1, latest.max(Some(seen.timestamp)));
            }
        }
        if header.record_count < batch.header.record_count && header.timestamp_type() == TimestampType::CreateTime {
            header.max_timestamp = latest.unwrap_or(header.max_timestamp);
        }
        Ok(())
    }
}

impl Judge {
    /// Reads the next records, if there are any, and hashes the keys of those in `hashed`. The batch has `len` bytes.
    fn read_group(
        &self,
        header: &BatchHeader,
        records: &mut RecordIter<'_>,
        len: usize,
        hashed: Range<Offset>,
        group: &mut Vec<Seen>,
    ) -> Result<bool, BatchError> {
        let (offsets, mut start) = (header.base_offset..header.next_offset(), len - records.remainder().len());
        group.clear();
        while group.len() < GROUP_LEN
            && let Some(record) = records.next().transpose()?
        {
            let (offset, end) = (record.offset, len - records.remainder().len());
            if !offsets.contains(&offset) {
                return Err(BatchError::MalformedRecord { index: (offset - offsets.start) as i32 });
            }
            let digest = record.key.filter(|_| hashed.contains(&offset)).map(|key| self.keys.digest(key));
            let is_tombstone = record.value.is_none();
            group.push(Seen { offset, timestamp: record.timestamp, digest, is_tombstone, bytes: start..end });
            start = end;
        }
        self.keys.prefetch(group.iter().filter_map(|seen| seen.digest));
        Ok(!group.is_empty())
    }

    /// A record without a key dates from before the topic was compacted, and goes, as in Kafka.
    fn map(&mut self, seen: &Seen) {
        let place = self.mapped as u32;
        self.mapped += 1;
        if let Some(loser) = seen.digest.map_or(Some(place), |digest| self.keys.insert(digest, place)) {
            self.superseded[loser as usize / 64] |= 1 << (loser % 64);
        }
        if seen.is_tombstone {
            self.note_waiting(seen.offset);
        }
    }

    fn keeps(&mut self, seen: &Seen) -> bool {
        if seen.offset >= self.dirty.end {
            return true;
        }
        if seen.offset >= self.dirty.start {
            self.sifted += 1;
            return !self.is_superseded(self.sifted - 1);
        }
        let is_removable = seen.is_tombstone && seen.offset < self.removable_end;
        let stays = !is_removable && seen.digest.is_some_and(|digest| !self.keys.contains(digest));
        if stays && seen.is_tombstone {
            self.note_waiting(seen.offset);
        }
        stays
    }

    /// Judges a batch without reading it, if it lies in the dirty part and all of its records share one fate.
    fn keeps_all_or_none(&mut self, header: &BatchHeader) -> Option<bool> {
        let is_dirty = self.dirty.start <= header.base_offset && header.last_offset() < self.dirty.end;
        let places = self.sifted..self.sifted + usize::try_from(header.record_count).ok().filter(|_| is_dirty)?;
        let goes = self.is_superseded(places.start);
        places.clone().all(|place| self.is_superseded(place) == goes).then(|| {
            self.sifted = places.end;
            !goes
        })
    }

    fn is_superseded(&self, place: usize) -> bool {
        self.superseded.get(place / 64).is_some_and(|bits| bits >> (place % 64) & 1 == 1)
    }

    fn note_waiting(&mut self, offset: Offset) {
        self.first_waiting = Some(self.first_waiting.map_or(offset, |first| first.min(offset)));
    }
}
