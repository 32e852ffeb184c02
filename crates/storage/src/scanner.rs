//! Walks the batches of one segment file.
//!
//! A batch's checksum leaves out its length and its base offset, so every step checks that the batch fits the file and
//! that offsets only grow.

mod resume;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::Offset;
use kampa_protocol::batch::BatchHeader;

use crate::Chunk;
use crate::disk::{Access, Disk, DiskFile, if_found};
use crate::error::{At, Error, Result};
use crate::index::OffsetEntry;
use crate::layout::FileKind;

/// Reads start at about one index interval, which suits a lookup, and double, which suits a scan.
const READ_MIN: usize = 8 << 10;
const READ_AHEAD_MAX: usize = 1 << 20;

/// A batch up to this size is read at once.
const READ_MAX: usize = 4 << 20;

/// Where the bytes that a batch's checksum covers begin.
const CHECKSUMMED_FROM: usize = 21;

#[derive(Debug)]
pub(crate) struct Scanner {
    file: Arc<dyn DiskFile>,
    path: PathBuf,
    position: u64,
    end: u64,
    /// No batch from here on may start below this.
    floor: Offset,
    /// No batch may reach this.
    ceiling: Offset,
    /// Someone may be writing the last batch, if it starts here or later.
    grows_from: u64,
    window: Vec<u8>,
    window_at: u64,
    read_size: usize,
}

impl Scanner {
    /// Scans the first `end` bytes of an open segment.
    pub(crate) fn new(file: Arc<dyn DiskFile>, path: PathBuf, base: Offset, end: u64) -> Self {
        Self {
            file,
            path,
            position: 0,
            end,
            floor: base,
            ceiling: Offset(i64::MAX),
            grows_from: u64::MAX,
            window: Vec::new(),
            window_at: 0,
            read_size: READ_MIN,
        }
    }

    /// Scans a whole segment.
    pub(crate) fn open(disk: &dyn Disk, folder: &Path, base: Offset) -> Result<Self> {
        let path = FileKind::Log.path(folder, base);
        let file = disk.open(&path, Access::Read).at(&path)?;
        let end = file.size().at(&path)?;
        Ok(Self::new(file, path, base, end))
    }

    /// Scans a segment that must have `size` bytes.
    pub(crate) fn open_sized(disk: &dyn Disk, folder: &Path, base: Offset, size: u32) -> Result<Self> {
        let (path, size) = (FileKind::Log.path(folder, base), u64::from(size));
        let file = if_found(disk.open(&path, Access::Read)).at(&path)?;
        let file = file.ok_or_else(|| Error::damaged(&path, "it is missing"))?;
        match file.size().at(&path)? {
            found if found < size => Err(Error::damaged(&path, format_args!("it has {found} of its {size} bytes"))),
            _ => Ok(Self::new(file, path, base, size)),
        }
    }

    /// Narrows the scan to the bytes from `position` to `end`.
    pub(crate) fn between(self, position: u64, end: u64) -> Self {
        Self { position, end: end.min(self.end), ..self }
    }

    /// Says where the segment's offsets end.
    pub(crate) fn below(self, ceiling: Offset) -> Self {
        Self { ceiling, ..self }
    }

    /// Takes a partial batch at the end for one that is being written, if it starts at this position or later.
    pub(crate) fn growing_from(self, grows_from: u64) -> Self {
        Self { grows_from, ..self }
    }

    /// The bytes that are yet to be scanned.
    pub(crate) fn into_rest(self) -> Chunk {
        Chunk::File { position: self.position, len: self.end.saturating_sub(self.position) as usize, file: self.file }
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    pub(crate) fn floor(&self) -> Offset {
        self.floor
    }

    /// Goes to a place between two batches, below which all offsets below `floor` lie.
    pub(crate) fn seek(&mut self, position: u64, floor: Offset) {
        (self.position, self.floor) = (position, floor);
    }

    /// Like [`jump`](Self::jump), for an index of Kampa's own, whose entry then vouches for the batch's offsets.
    pub(crate) fn jump_exactly(&mut self, entry: OffsetEntry) -> Result<bool> {
        let origin = self.position;
        let header = if self.jump(entry)? { self.peek()? } else { None };
        match header.filter(|header| header.last_offset() == entry.offset) {
            Some(header) => self.floor = header.base_offset,
            None => self.position = origin,
        }
        Ok(self.position != origin)
    }

    /// Jumps ahead to an index entry, or stays and returns false if the batch there belies the entry.
    pub(crate) fn jump(&mut self, entry: OffsetEntry) -> Result<bool> {
        let origin = self.position;
        if u64::from(entry.position) == origin {
            return Ok(true);
        }
        self.position = entry.position.into();
        self.read_size = READ_MIN;
        match self.peek() {
            // Old Kafkas index a run of batches by its first position and its last offset.
            Ok(Some(header)) if header.last_offset() <= entry.offset => return Ok(true),
            Ok(_) | Err(Error::Damaged { .. }) => self.position = origin,
            Err(error) => return Err(error),
        }
        Ok(false)
    }

    /// The next batch's header, without moving past it.
    pub(crate) fn peek(&mut self) -> Result<Option<BatchHeader>> {
        let (left, is_growing) = (self.end.saturating_sub(self.position), self.position >= self.grows_from);
        if left == 0 || (is_growing && left < BatchHeader::LEN as u64) {
            return Ok(None);
        }
        let header = BatchHeader::parse(self.load(left.min(BatchHeader::LEN as u64) as usize)?);
        let header = header.map_err(|error| self.damage(error))?;
        // A follower's first segment is named after its start, which may lie inside the first batch.
        let reached = if self.position == 0 { header.last_offset() } else { header.base_offset };
        if header.size() as u64 > left {
            if is_growing { Ok(None) } else { Err(self.damage("the batch runs past the end")) }
        } else if reached < self.floor || header.last_offset_delta < 0 || header.last_offset() >= self.ceiling {
            Err(self.damage("the batch's offsets are out of order"))
        } else {
            Ok(Some(header))
        }
    }

    /// Moves past the batch that was just peeked at.
    pub(crate) fn skip(&mut self, header: &BatchHeader) {
        self.position += header.size() as u64;
        self.floor = header.next_offset();
    }

    /// Moves past batches until `stop`, given one's position and header, holds. Returns that header.
    pub(crate) fn skip_until(
        &mut self,
        mut stop: impl FnMut(u64, &BatchHeader) -> bool,
    ) -> Result<Option<BatchHeader>> {
        while let Some(header) = self.peek()? {
            if stop(self.position, &header) {
                return Ok(Some(header));
            }
            self.skip(&header);
        }
        Ok(None)
    }

    /// The body of the batch that was just peeked at, if its checksum holds.
    pub(crate) fn body(&mut self, header: BatchHeader) -> Result<&[u8]> {
        // In pieces, so that a length that is wrong costs no memory.
        let (start, end, mut computed) = (self.position, self.position + header.size() as u64, 0);
        for position in (start..end).step_by(READ_MAX) {
            self.position = position;
            let unchecked = if position == start { CHECKSUMMED_FROM } else { 0 };
            let piece = self.load(READ_MAX.min((end - position) as usize));
            let sum = piece.map(|piece| crc32c::crc32c_append(computed, &piece[unchecked..]));
            self.position = start;
            computed = sum?;
        }
        if computed != header.crc {
            return Err(self.damage("the batch's checksum is wrong"));
        }
        Ok(&self.load(header.size())?[BatchHeader::LEN..])
    }

    /// Moves past the batch that was just verified, and returns its body.
    pub(crate) fn take(&mut self, header: &BatchHeader) -> Result<&[u8]> {
        self.load(header.size())?;
        let start = (self.position - self.window_at) as usize;
        self.skip(header);
        Ok(&self.window[start..][BatchHeader::LEN..header.size()])
    }

    pub(crate) fn damage(&self, reason: impl std::fmt::Display) -> Error {
        Error::damaged(&self.path, format_args!("at byte {}, {reason}", self.position))
    }

    /// The next `len` bytes, which the caller knows to lie before the end.
    fn load(&mut self, len: usize) -> Result<&[u8]> {
        let window_end = self.window_at + self.window.len() as u64;
        if self.position < self.window_at || self.position + len as u64 > window_end {
            self.window.resize((self.end - self.position).min(len.max(self.read_size) as u64) as usize, 0);
            self.window_at = self.position;
            self.read_size = READ_AHEAD_MAX.min(self.read_size * 2);
            self.file.read_at(&mut self.window, self.position).at(&self.path).inspect_err(|_| self.window.clear())?;
        }
        Ok(&self.window[(self.position - self.window_at) as usize..][..len])
    }
}
