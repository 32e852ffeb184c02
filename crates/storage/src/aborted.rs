//! Kafka's index of aborted transactions, one `.txnindex` for each segment that holds an abort marker.
//!
//! Entries are in the order of their markers. Unlike the other indexes this one is no hint, since a missing entry shows
//! aborted records to consumers. So the catalog has the number and the checksum of the entries, and a file that differs
//! is an error until it has been rebuilt.

use std::io;
use std::ops::{ControlFlow, Range};

use bytes::{Buf, BufMut};
use kampa_protocol::{Offset, ProducerId};

use crate::disk::DiskFile;
use crate::index::{self, IndexEntry};
use crate::layout::FileKind;

/// How many entries are read at a time.
const READ_ENTRIES: u64 = 256;

/// A transaction whose records consumers with `read_committed` skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    /// Whose it was.
    pub producer: ProducerId,
    /// The offset of its first record.
    pub first_offset: Offset,
    /// The offset of its marker.
    pub last_offset: Offset,
    /// Every transaction that starts below this had ended by that marker.
    pub last_stable_offset: Offset,
}

impl AbortedTransaction {
    /// The bytes that one takes in a `.txnindex` file.
    pub const SIZE: usize = 34;
}

impl IndexEntry for AbortedTransaction {
    const LEN: usize = Self::SIZE;
    const KIND: FileKind = FileKind::TxnIndex;

    fn put(self, _: Offset, out: &mut Vec<u8>) {
        out.put_i16(0); // The version.
        out.put_i64(self.producer.0);
        [self.first_offset, self.last_offset, self.last_stable_offset].iter().for_each(|offset| out.put_i64(offset.0));
    }

    fn get(_: Offset, bytes: &[u8]) -> Self {
        let mut bytes = &bytes[2..];
        let [producer, first, last, stable] = [(); 4].map(|()| bytes.get_i64());
        Self {
            producer: ProducerId(producer),
            first_offset: Offset(first),
            last_offset: Offset(last),
            last_stable_offset: Offset(stable),
        }
    }
}

/// The entries of a `.txnindex` file.
pub fn parse_aborted(bytes: &[u8]) -> impl Iterator<Item = AbortedTransaction> {
    bytes.chunks_exact(AbortedTransaction::LEN).map(|entry| AbortedTransaction::get(Offset(0), entry))
}

/// Adds those of `entries` that overlap `range`, and breaks once no later entry can.
pub(crate) fn gather(
    entries: impl IntoIterator<Item = AbortedTransaction>,
    range: &Range<Offset>,
    out: &mut Vec<AbortedTransaction>,
) -> ControlFlow<()> {
    entries.into_iter().try_for_each(|entry| {
        if entry.last_offset >= range.start && entry.first_offset < range.end {
            out.push(entry);
        }
        if entry.last_stable_offset >= range.end { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}

/// [`gather`], from the first `len` entries of a file.
pub(crate) fn gather_stored(
    file: &dyn DiskFile,
    len: u64,
    range: &Range<Offset>,
    out: &mut Vec<AbortedTransaction>,
) -> io::Result<ControlFlow<()>> {
    let is_earlier = |entry: &AbortedTransaction| entry.last_offset < range.start;
    let (first, _) = index::search(file, Offset(0), len, is_earlier)?;
    let mut bytes = Vec::new();
    for from in (first..len).step_by(READ_ENTRIES as usize) {
        bytes.resize(READ_ENTRIES.min(len - from) as usize * AbortedTransaction::LEN, 0);
        file.read_at(&mut bytes, from * AbortedTransaction::LEN as u64)?;
        if gather(parse_aborted(&bytes), range, out).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}
