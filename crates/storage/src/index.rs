//! Kafka's sparse offset and time indexes.
//!
//! Their checksums are in the catalog, for the scrub. A lookup reads only a few entries, so to it each is a hint until it
//! has been checked against the batch it names.

use std::io;

use bytes::{Buf, BufMut};
use kampa_protocol::{Offset, Timestamp};

use crate::disk::{DiskFile, write_ending};
use crate::layout::FileKind;

/// An entry of an index. Its file may hold offsets relative to the segment's base.
pub(crate) trait IndexEntry: Copy {
    const LEN: usize;
    const KIND: FileKind;

    fn put(self, base: Offset, out: &mut Vec<u8>);
    fn get(base: Offset, bytes: &[u8]) -> Self;
}

/// The batch at `position` ends with `offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OffsetEntry {
    pub(crate) offset: Offset,
    pub(crate) position: u32,
}

/// The batch that ends with `offset` is the first to reach `timestamp`, and none before it is later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeEntry {
    pub(crate) timestamp: Timestamp,
    pub(crate) offset: Offset,
}

impl IndexEntry for OffsetEntry {
    const LEN: usize = 8;
    const KIND: FileKind = FileKind::Index;

    fn put(self, base: Offset, out: &mut Vec<u8>) {
        out.put_u32((self.offset - base) as u32);
        out.put_u32(self.position);
    }

    fn get(base: Offset, mut bytes: &[u8]) -> Self {
        Self { offset: base + i64::from(bytes.get_u32()), position: bytes.get_u32() }
    }
}

impl IndexEntry for TimeEntry {
    const LEN: usize = 12;
    const KIND: FileKind = FileKind::TimeIndex;

    fn put(self, base: Offset, out: &mut Vec<u8>) {
        out.put_i64(self.timestamp.0);
        out.put_u32((self.offset - base) as u32);
    }

    fn get(base: Offset, mut bytes: &[u8]) -> Self {
        Self { timestamp: Timestamp(bytes.get_i64()), offset: base + i64::from(bytes.get_u32()) }
    }
}

/// An index whose first entries are in its file, and whose newest wait in memory for a checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Index<E> {
    pub(crate) stored: u32,
    /// Of the stored entries, unless a release that kept none has stored some.
    pub(crate) checksum: Option<u32>,
    /// Whether this process has written those, or compared them with the checksum.
    pub(crate) is_verified: bool,
    pub(crate) pending: Vec<E>,
}

impl<E> Default for Index<E> {
    fn default() -> Self {
        Self { stored: 0, checksum: Some(0), is_verified: true, pending: Vec::new() }
    }
}

impl<E: IndexEntry> Index<E> {
    pub(crate) fn with_stored(stored: u32, checksum: Option<u32>) -> Self {
        if stored == 0 { Self::default() } else { Self { stored, checksum, is_verified: false, pending: Vec::new() } }
    }

    pub(crate) fn len(&self) -> u32 {
        self.stored + self.pending.len() as u32
    }

    /// How many entries fit in a file of `bytes`.
    pub(crate) fn capacity(bytes: u32) -> u32 {
        bytes / E::LEN as u32
    }

    /// Makes `file` hold exactly this index.
    pub(crate) fn store(&self, base: Offset, file: &dyn DiskFile) -> io::Result<()> {
        write_ending(file, &self.pending_bytes(base), u64::from(self.stored) * E::LEN as u64)
    }

    /// Notes that the file now holds every entry.
    pub(crate) fn mark_stored(&mut self, base: Offset) {
        self.checksum = self.checksum.map(|checksum| crc32c::crc32c_append(checksum, &self.pending_bytes(base)));
        (self.stored, self.pending) = (self.len(), Vec::new());
    }

    /// Notes that the file now holds what `copy`, which was taken earlier, has stored.
    pub(crate) fn catch_up(&mut self, copy: &Self) {
        self.pending = self.pending.split_off((copy.stored - self.stored) as usize);
        (self.stored, self.checksum) = (copy.stored, copy.checksum);
    }

    /// Whether `file` starts with the stored entries.
    pub(crate) fn is_intact(&self, file: &dyn DiskFile) -> bool {
        let len = u64::from(self.stored) * E::LEN as u64;
        if !file.size().is_ok_and(|size| size >= len) {
            return false;
        }
        let mut bytes = vec![0; len as usize];
        file.read_at(&mut bytes, 0).is_ok() && self.checksum.is_none_or(|checksum| checksum == crc32c::crc32c(&bytes))
    }

    fn pending_bytes(&self, base: Offset) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.pending.len() * E::LEN);
        self.pending.iter().for_each(|entry| entry.put(base, &mut bytes));
        bytes
    }

    /// Puts `rebuilt` in the place of the stored entries.
    pub(crate) fn replace_stored(&mut self, mut rebuilt: Vec<E>) {
        rebuilt.append(&mut self.pending);
        *self = Self { pending: rebuilt, ..Self::default() };
    }
}

/// How many of a file's first `len` entries `accept` holds for, given that it holds for a prefix, and the last of them.
///
/// Kafka pads the indexes of a live segment with zeros, so an entry of zeros counts as past the end.
pub(crate) fn search<E: IndexEntry>(
    file: &dyn DiskFile,
    base: Offset,
    len: u64,
    accept: impl Fn(&E) -> bool,
) -> io::Result<(u64, Option<E>)> {
    let (mut low, mut high, mut found) = (0, len, None);
    let mut bytes = vec![0; E::LEN];
    while low < high {
        let middle = low.midpoint(high);
        file.read_at(&mut bytes, middle * E::LEN as u64)?;
        let entry = E::get(base, &bytes);
        if bytes.iter().any(|&byte| byte != 0) && accept(&entry) {
            (low, found) = (middle + 1, Some(entry));
        } else {
            high = middle;
        }
    }
    Ok((low, found))
}
