//! The buffer that messages are written to, with gaps for the record data that is sent from elsewhere.

use bytes::{Bytes, BytesMut};

use super::{Field, Format};
use crate::varint;

/// A place where the sender must insert the bytes of some [detached](super::Records::Detached) records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The position in [`Encoder::bytes`] before which they go. Earlier gaps do not count towards it.
    pub at: usize,
    /// How many bytes go there.
    pub len: usize,
}

/// A reusable buffer of encoded messages or frames, one after another.
///
/// Encoding cannot fail. A string beyond [`STRING_LEN_MAX`](super::STRING_LEN_MAX) bytes is cut to fit, at a
/// character's boundary. A length of 2 GiB or more is written as `i32::MAX`, so keep frames below that.
#[derive(Debug, Default)]
pub struct Encoder {
    buffer: BytesMut,
    gaps: Vec<Gap>,
}

impl Encoder {
    /// An empty encoder, which holds no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// All that has been written, with the gaps closed up.
    pub fn bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// One gap for each detached `Records` that was written, even an empty one, in order.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// Whether nothing has been written.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Forgets what has been written, and keeps the memory.
    pub fn clear(&mut self) {
        self.buffer.clear();
        self.gaps.clear();
    }

    /// Hands over what has been written. The memory is used again once the bytes are dropped.
    pub fn take(&mut self) -> (Bytes, Vec<Gap>) {
        (self.buffer.split().freeze(), std::mem::take(&mut self.gaps))
    }

    /// Appends bytes as they are.
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        if bytes.len() <= self.buffer.capacity() - self.buffer.len() {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.buffer = grown(std::mem::take(&mut self.buffer), bytes);
        }
    }

    /// Appends a field.
    #[doc(hidden)]
    #[inline(always)]
    pub fn field<T: Field>(&mut self, value: &T, format: Format, nullable: bool) {
        if nullable { value.write(self, format) } else { value.write_non_null(self, format) }
    }

    /// Like [`put`](Self::put), and the bytes need not be in memory unless the buffer must grow.
    #[inline(always)]
    pub(super) fn put_array<const N: usize>(&mut self, bytes: [u8; N]) {
        if N <= self.buffer.capacity() - self.buffer.len() {
            self.buffer.extend_from_slice(&bytes);
        } else {
            self.grow(bytes);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow<const N: usize>(&mut self, bytes: [u8; N]) {
        self.put(&bytes);
    }

    /// Appends a length or a count as a varint.
    #[inline(always)]
    pub(super) fn count(&mut self, count: usize) {
        match count {
            ..0x80 => self.put_array([count as u8]),
            0x80..0x4000 => self.put_array([count as u8 | 0x80, (count >> 7) as u8]),
            _ => self.varint(wire_len(count).cast_unsigned()),
        }
    }

    pub(super) fn varint(&mut self, value: u32) {
        varint::write_unsigned(&mut self.buffer, value.into());
    }

    pub(super) fn gap(&mut self, len: usize) {
        self.gaps.push(Gap { at: self.buffer.len(), len });
    }

    /// Runs `write`, and puts the size of what it wrote before it in four bytes.
    #[inline]
    pub(crate) fn with_size_prefix(&mut self, write: impl FnOnce(&mut Self)) {
        let prefix = self.buffer.len()..self.buffer.len() + size_of::<i32>();
        self.put(&0_i32.to_be_bytes());
        let size = self.measure(write);
        self.buffer[prefix].copy_from_slice(&wire_len(size).to_be_bytes());
    }

    /// Runs `write`, and puts the size of what it wrote before it as a varint.
    pub(super) fn with_varint_prefix(&mut self, write: impl FnOnce(&mut Self)) {
        // The prefix's own size is not known beforehand, so it is written last and rotated to the front.
        let (start, earlier_gaps) = (self.buffer.len(), self.gaps.len());
        let size = self.measure(write);
        let end = self.buffer.len();
        self.count(size);
        let prefix_len = self.buffer.len() - end;
        self.buffer[start..].rotate_right(prefix_len);
        self.gaps[earlier_gaps..].iter_mut().for_each(|gap| gap.at += prefix_len);
    }

    /// Runs `write`, and returns how many bytes it added, its gaps included.
    #[inline]
    fn measure(&mut self, write: impl FnOnce(&mut Self)) -> usize {
        let (start, earlier_gaps) = (self.buffer.len(), self.gaps.len());
        write(self);
        self.gaps[earlier_gaps..].iter().fold(self.buffer.len() - start, |size, gap| size.saturating_add(gap.len))
    }
}

/// Takes the buffer by value, so that the compiler knows that the common path does not move it.
#[cold]
#[inline(never)]
fn grown(mut buffer: BytesMut, bytes: &[u8]) -> BytesMut {
    buffer.extend_from_slice(bytes);
    buffer
}

#[inline]
pub(super) fn wire_len(len: usize) -> i32 {
    len.try_into().unwrap_or(i32::MAX)
}
