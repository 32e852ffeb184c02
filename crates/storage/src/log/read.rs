//! Reading batches by offset.
//!
//! A read returns a gap-free run of whole batches. The tail knows where the recent ones are; older ones are found
//! through the offset index. Segment files are never reused, so a range of an open file keeps its bytes even if the
//! segment is deleted or compacted before they are sent. After a cut the range may come up short.
//!
//! Bytes that this process has neither written nor verified are verified first. A read stops short of damage, and the
//! one that starts there fails.

use std::ops::Range;
use std::sync::Arc;
use std::{io, mem};

use bytes::Bytes;
use kampa_protocol::Offset;

use super::Log;
use super::state::{LogState, spans};
use super::tail::Point;
use crate::disk::{Access, DiskFile, Hint};
use crate::error::{Error, ReadError, Result};
use crate::index::{self, Index, IndexEntry, OffsetEntry};
use crate::layout::FileKind;
use crate::scanner::Scanner;
use crate::segment::{Address, Segment};

/// Up to this size, copying costs less than a `sendfile` of its own.
const COPIED_READ_MAX: usize = 16 << 10;

/// A read waits for no more than this to be verified, and so may return less than it could.
const VERIFIED_AT_ONCE: usize = 4 << 20;

/// The part of a segment that a read may use.
struct Reach {
    /// The segment's.
    offsets: Range<Offset>,
    /// What has been written of it, between any damage on either side.
    bytes: Range<u64>,
    /// No batch in those bytes starts below this.
    floor: Offset,
    /// The first offset that is damaged, unverified, or in the next segment.
    sound_end: Offset,
}

/// What to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetch {
    /// Start with the batch that holds this offset.
    pub from: Offset,
    /// Leave out any batch with an offset at or above this.
    pub below: Offset,
    /// Stop before the batch that would exceed this.
    pub max_bytes: usize,
    /// Return the first batch even if it exceeds `max_bytes` (KIP-74).
    pub at_least_one: bool,
}

/// What a read has pushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// The size of the chunks.
    pub bytes: usize,
    /// Where to read on from.
    pub next: Offset,
}

/// A part of a read. A batch may straddle two chunks.
#[derive(Clone, Debug)]
pub enum Chunk {
    /// Bytes in memory.
    Memory(Bytes),
    /// A range of a file, which is very likely in the page cache.
    File {
        /// The segment.
        file: Arc<dyn DiskFile>,
        /// Where the range starts.
        position: u64,
        /// Its size.
        len: usize,
    },
}

impl Chunk {
    /// The chunk's size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File { len, .. } => *len,
        }
    }

    /// Appends the chunk's bytes to `out`. This may block.
    pub fn copy_to(&self, out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Memory(bytes) => out.extend_from_slice(bytes),
            Self::File { file, position, len } => {
                let start = out.len();
                out.resize(start + len, 0);
                file.read_at(&mut out[start..], *position).inspect_err(|_| out.truncate(start))?;
            }
        }
        Ok(())
    }
}

impl Fetch {
    fn nothing(&self) -> Fetched {
        Fetched { bytes: 0, next: self.from }
    }
}

impl Log {
    /// Reads without blocking, or returns `None` and pushes nothing if only [`read`](Self::read) can do it.
    pub fn try_read(&self, fetch: Fetch, out: &mut Vec<Chunk>) -> Result<Option<Fetched>, ReadError> {
        let mut state = self.lock();
        state.check_readable(fetch.from)?;
        if fetch.from >= fetch.below.min(state.end.offset) || (fetch.max_bytes == 0 && !fetch.at_least_one) {
            return Ok(Some(fetch.nothing()));
        }
        let Some((first, end)) = state.recent_run(fetch) else { return Ok(None) };
        let in_memory = state.tail.start().clamp(first.address, end.address);
        let pushed_before = out.len();
        for (segment, span) in spans(&state.segments, first.address..in_memory) {
            let Some(file) = self.shared().files.get((self.serial(), segment.base, FileKind::Log)) else {
                out.truncate(pushed_before);
                return Ok(None);
            };
            out.push(Chunk::File {
                file,
                position: span.start - segment.address,
                len: (span.end - span.start) as usize,
            });
        }
        if in_memory < end.address {
            out.extend(state.tail.share(in_memory..end.address).map(Chunk::Memory));
        }
        Ok(Some(Fetched { bytes: (end.address - first.address) as usize, next: end.offset.max(fetch.from) }))
    }

    /// Reads from anywhere in the log. This may block, and may stop early at the end of a segment.
    pub fn read(&self, mut fetch: Fetch, out: &mut Vec<Chunk>) -> Result<Fetched, ReadError> {
        let mut may_look_again = self.shared().options.tolerates_damage;
        loop {
            if let Some(fetched) = self.try_read(fetch, out)? {
                return Ok(fetched);
            }
            let state = self.lock();
            state.check_readable(fetch.from)?;
            let (reach, version, pushed_before) = (state.reach(fetch.from)?, self.files_version(&state), out.len());
            drop(state);
            if reach.sound_end == fetch.from && fetch.from < reach.offsets.end {
                self.verify(fetch.from, fetch.max_bytes.min(VERIFIED_AT_ONCE), None)?;
                continue;
            }
            let outcome = self.read_segment(&reach, Fetch { below: fetch.below.min(reach.sound_end), ..fetch }, out);
            let mut state = self.lock();
            if self.files_version(&state) != version {
                out.truncate(pushed_before);
                continue;
            }
            match outcome {
                Ok(Some(fetched)) => return Ok(fetched),
                // Either compaction has emptied the rest of the segment, or it has just been deleted.
                Ok(None) => state.check_readable(fetch.from).map(|()| fetch.from = reach.sound_end)?,
                // The file has changed since it was verified.
                Err(_) if mem::take(&mut may_look_again) => state.distrust_segment(fetch.from),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Like [`read`](Self::read), but appends the batches to a plain buffer.
    pub fn read_to_vec(&self, fetch: Fetch, out: &mut Vec<u8>) -> Result<Fetched, ReadError> {
        let mut chunks = Vec::new();
        let fetched = self.read(fetch, &mut chunks)?;
        chunks.iter().try_for_each(|chunk| chunk.copy_to(out)).map_err(|error| Error::io(self.path(), error))?;
        Ok(fetched)
    }

    /// The bytes between two offsets: exact near the log's end, and an estimate further back.
    pub fn bytes_between(&self, from: Offset, below: Offset) -> u64 {
        let state = self.lock();
        let estimate = state.estimate_address(below).saturating_sub(state.estimate_address(from));
        estimate.max(u64::from(from < below.min(state.end.offset)))
    }

    /// Returns `None` if no batch within reach has the offset, or a later one.
    fn read_segment(&self, reach: &Reach, fetch: Fetch, out: &mut Vec<Chunk>) -> Result<Option<Fetched>> {
        let (base, size) = (reach.offsets.start, reach.bytes.end);
        let Some(file) = self.open(base, FileKind::Log, Access::Write)? else { return Ok(None) };
        let path = FileKind::Log.path(self.path(), base);
        let mut scanner = Scanner::new(Arc::clone(&file), path, base, size).below(reach.offsets.end);
        scanner.seek(reach.bytes.start, reach.floor);

        self.jump(&mut scanner, base, |entry| entry.offset <= fetch.from)?;
        let first = scanner.skip_until(|_, header| header.last_offset() >= fetch.from)?;
        let Some(first) = first.filter(|first| first.last_offset() < reach.sound_end) else { return Ok(None) };
        let position = scanner.position();
        let max_bytes = if fetch.at_least_one { fetch.max_bytes.max(first.size()) } else { fetch.max_bytes };
        let limit = position.saturating_add(max_bytes as u64).min(size);

        self.jump(&mut scanner, base, |entry| entry.offset < fetch.below && u64::from(entry.position) < limit)?;
        let mut next = fetch.from;
        let excluded = scanner.skip_until(|position, header| {
            let excluded = header.last_offset() >= fetch.below || position + header.size() as u64 > limit;
            next = next.max(if excluded { header.base_offset.min(fetch.below) } else { header.next_offset() });
            excluded
        });
        // What lies before any damage is still good, unless the damage is in the offsets of its last batch.
        let len = scanner.position().saturating_sub(position) as usize;
        if len == 0 || (excluded.is_err() && next < reach.sound_end && self.shared().options.tolerates_damage) {
            return excluded.map(|_| Some(fetch.nothing()));
        }

        if len <= COPIED_READ_MAX {
            let mut bytes = vec![0; len];
            file.read_at(&mut bytes, position).map_err(self.io_error(base, FileKind::Log))?;
            out.push(Chunk::Memory(bytes.into()));
        } else {
            file.hint(Hint::ReadAhead, position..scanner.position());
            out.push(Chunk::File { file, position, len });
        }
        Ok(Some(Fetched { bytes: len, next }))
    }

    /// Moves `scanner` ahead to the last index entry that `accept` holds for, if that entry proves true.
    pub(super) fn jump(
        &self,
        scanner: &mut Scanner,
        base: Offset,
        accept: impl Fn(&OffsetEntry) -> bool,
    ) -> Result<()> {
        if let Some(entry) = self.search_index(base, |segment| &segment.offsets, accept)
            && u64::from(entry.position) > scanner.position()
            && !scanner.jump_exactly(entry)?
        {
            self.report_bad_index(base);
        }
        Ok(())
    }

    /// The last entry that `accept` holds for, given that it holds for a prefix. An unreadable index has none.
    pub(super) fn search_index<E: IndexEntry>(
        &self,
        base: Offset,
        index_of: impl Fn(&Segment) -> &Index<E>,
        accept: impl Fn(&E) -> bool,
    ) -> Option<E> {
        let mut state = self.lock();
        let Index { stored, pending, .. } = index_of(state.segment_mut(base)?);
        let (stored, accepted) = (*stored, pending[..pending.partition_point(&accept)].last().copied());
        drop(state);
        if accepted.is_some() || stored == 0 {
            return accepted;
        }
        let found = self.open(base, E::KIND, Access::Read).and_then(|file| match file {
            Some(file) => {
                Ok(index::search(&*file, base, stored.into(), accept).map_err(self.io_error(base, E::KIND))?.1)
            }
            None => Ok(None),
        });
        found.inspect_err(|_| self.report_bad_index(base)).ok()?
    }

    /// Asks maintenance to rebuild a segment's indexes.
    pub(crate) fn report_bad_index(&self, base: Offset) {
        let mut state = self.lock();
        if !state.misindexed.contains(&base) {
            state.misindexed.push(base);
            self.shared().misindexed.lock().push(self.clone());
        }
    }
}

impl LogState {
    pub(super) fn check_readable(&self, offset: Offset) -> Result<(), ReadError> {
        if self.deleted {
            Err(ReadError::Deleted)
        } else if offset < self.start || offset > self.end.offset {
            Err(ReadError::OutOfRange { offset, start: self.start, end: self.end.offset })
        } else {
            Ok(())
        }
    }

    fn reach(&self, from: Offset) -> Result<Reach, ReadError> {
        let position = self.locate(from);
        let (segment, end) = (&self.segments[position], self.end_of_segment(position));
        let (start, floor) = self.resumption(segment.base, from);
        let (size, sound_end) = match self.soundness.damage_around(from).1.first() {
            Some(damage) if damage.offsets.contains(&from) => return Err(ReadError::Damaged(damage.clone().into())),
            Some(damage) if damage.segment == segment.base => (damage.bytes.start, damage.offsets.start),
            _ => (self.written.min(segment.end_address()) - segment.address, end),
        };
        let sound_end = sound_end.min(self.soundness.first_unverified(from).unwrap_or(end));
        Ok(Reach { offsets: segment.base..end, bytes: start..size, floor, sound_end })
    }

    /// The bounds of a read, if the tail remembers where its first batch starts.
    fn recent_run(&self, fetch: Fetch) -> Option<(Point, Point)> {
        let starts = self.tail.starts();
        let boundary = |position: usize| starts.get(position).copied().unwrap_or(self.end);
        let second = starts.partition_point(|start| start.offset <= fetch.from);
        let first = starts[second.checked_sub(1)?];
        let at_least = if fetch.at_least_one { boundary(second).address } else { 0 };
        let limit = first.address.saturating_add(fetch.max_bytes as u64).max(at_least);
        let reachable = |point: &Point| point.offset <= fetch.below && point.address <= limit;
        Some((first, if reachable(&self.end) { self.end } else { boundary(starts.partition_point(reachable) - 1) }))
    }

    fn estimate_address(&self, offset: Offset) -> Address {
        let starts = self.tail.starts();
        if offset >= self.end.offset {
            self.end.address
        } else if let Some(position) = starts.partition_point(|start| start.offset <= offset).checked_sub(1) {
            starts[position].address
        } else {
            let position = self.locate(offset);
            let segment = &self.segments[position];
            let records = (self.end_of_segment(position) - segment.base).max(1) as u64;
            segment.address + u64::from(segment.size).saturating_mul((offset - segment.base).max(0) as u64) / records
        }
    }
}
