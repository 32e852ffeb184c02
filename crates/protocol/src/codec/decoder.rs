//! The reading position in a message, and the bound on what reading it may allocate.

use bytes::Bytes;
use nom::IResult;
use nom::bytes::complete::take;

use super::{DecodeError, Field, Format, Problem};
use crate::varint;

/// The most array elements and tagged fields that one message may hold, all counted together.
///
/// An element of two bytes can become a struct of a hundred, so the size of a frame alone does not bound the memory
/// that it decodes to. This is enough for the metadata of a quarter of a million partitions with three replicas.
pub const ELEMENTS_MAX: usize = 2_000_000;

/// Reads fields from a shared buffer, one after another.
#[derive(Debug)]
pub struct Decoder<'a> {
    source: &'a Bytes,
    /// The part of `source` that may be read next.
    input: &'a [u8],
    elements_left: usize,
}

impl<'a> Decoder<'a> {
    /// Starts at the first byte of `source`.
    #[inline]
    pub fn new(source: &'a Bytes) -> Self {
        Self { source, input: source, elements_left: ELEMENTS_MAX }
    }

    /// Reads into a field, whose `name` an error will carry.
    #[inline(always)]
    pub fn field<T: Field>(
        &mut self,
        field: &mut T,
        name: &'static str,
        format: Format,
        nullable: bool,
    ) -> Result<(), DecodeError> {
        let outcome = if nullable { field.read(self, format) } else { field.read_non_null(self, format) };
        outcome.map_err(|error| error.within(name))
    }

    /// Reads a value that has no struct around it.
    #[inline(always)]
    pub(crate) fn value<T: Field>(&mut self, format: Format) -> Result<T, DecodeError> {
        let mut value = T::default();
        value.read(self, format).map(|()| value)
    }

    /// Reads a part of a header, whose `name` an error will carry.
    #[inline]
    pub(crate) fn header_field<T: Field>(&mut self, name: &'static str) -> Result<T, DecodeError> {
        self.value(Format::HEADER).map_err(|error| error.within(name))
    }

    /// How many bytes have been read.
    pub(crate) fn position(&self) -> usize {
        self.source.len().saturating_sub(self.input.len())
    }

    /// Runs a parser that fails only for want of bytes.
    #[inline(always)]
    pub(super) fn parse<T>(
        &mut self,
        parser: impl FnOnce(&'a [u8]) -> IResult<&'a [u8], T, ()>,
    ) -> Result<T, DecodeError> {
        let (rest, value) = parser(self.input).map_err(|_| Problem::Truncated)?;
        self.input = rest;
        Ok(value)
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<u32, DecodeError> {
        varint::read_u32(&mut self.input).ok_or_else(|| Problem::BadVarint.into())
    }

    #[inline(always)]
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.parse(take(len))
    }

    /// Gives `keep` the next `len` bytes as a share of the source. A `Result` of them would be one more move.
    #[inline(always)]
    pub(super) fn share(&mut self, len: usize, keep: impl FnOnce(Bytes)) -> Result<(), DecodeError> {
        let start = self.take(len)?.as_ptr().addr() - self.source.as_ptr().addr();
        keep(self.source.slice(start..start + len));
        Ok(())
    }

    /// Runs `read` with nothing but `bytes`, a part of the source, before it.
    pub(super) fn confined_to<T>(&mut self, bytes: &'a [u8], read: impl FnOnce(&mut Self) -> T) -> T {
        let rest = std::mem::replace(&mut self.input, bytes);
        let value = read(self);
        self.input = rest;
        value
    }

    /// Accounts for `count` elements that the wire announces, each of which takes at least a byte.
    #[inline]
    pub(super) fn admit(&mut self, count: usize) -> Result<(), DecodeError> {
        if count > self.input.len() {
            return Err(Problem::Truncated.into());
        }
        self.elements_left = self.elements_left.checked_sub(count).ok_or(Problem::TooManyElements)?;
        Ok(())
    }
}
