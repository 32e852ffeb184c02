//! Reading the records in a batch's body, without copying or allocating.
//!
//! A record is its length, an unused byte, a timestamp delta, an offset delta, a key, a value and a count of headers,
//! followed by each header's key and value. Every number is a signed varint, and a length of -1 means null.

use super::{BatchError, BatchHeader, TimestampType};
use crate::{Offset, Timestamp, varint};

/// One record, borrowed from its batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its place in the partition.
    pub offset: Offset,
    /// The producer's timestamp, or the leader's if the batch has log append time.
    pub timestamp: Timestamp,
    /// Its key, if it has one.
    pub key: Option<&'a [u8]>,
    /// Its value. A record without one is a tombstone.
    pub value: Option<&'a [u8]>,
    /// Its headers, which are parsed only when they are iterated.
    pub headers: Headers<'a>,
}

/// A name and a value that a producer attached to a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// The name. It is meant to be UTF-8, but brokers do not check.
    pub key: &'a [u8],
    /// The value, if there is one.
    pub value: Option<&'a [u8]>,
}

/// The records of a batch. It ends after an error, and bytes beyond the declared records are one.
#[derive(Clone, Debug)]
pub struct RecordIter<'a> {
    input: &'a [u8],
    index: i32,
    count: i32,
    base_offset: Offset,
    base_timestamp: Timestamp,
    log_append_time: Option<Timestamp>,
}

impl<'a> RecordIter<'a> {
    #[inline]
    pub(super) fn new(header: &BatchHeader, records: &'a [u8]) -> Self {
        Self {
            input: records,
            index: 0,
            count: header.record_count,
            base_offset: header.base_offset,
            base_timestamp: header.base_timestamp,
            log_append_time: (header.timestamp_type() == TimestampType::LogAppendTime).then_some(header.max_timestamp),
        }
    }

    /// The uncompressed bytes of the records that are yet to come.
    #[inline]
    pub fn remainder(&self) -> &'a [u8] {
        self.input
    }

    /// Goes on from here in another copy of the [`remainder`](Self::remainder), so that whoever owns the bytes can keep
    /// its place without borrowing them.
    #[inline]
    pub fn resume<'b>(&self, remainder: &'b [u8]) -> RecordIter<'b> {
        let Self { index, count, base_offset, base_timestamp, log_append_time, .. } = *self;
        RecordIter { input: remainder, index, count, base_offset, base_timestamp, log_append_time }
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Record<'a>> {
        let (_unused_attributes, mut fields) = nullable_bytes(&mut self.input)??.split_first()?;
        let create_time = Timestamp(self.base_timestamp.0.wrapping_add(varint::read_i64(&mut fields)?));
        Some(Record {
            timestamp: self.log_append_time.unwrap_or(create_time),
            offset: Offset(self.base_offset.0.wrapping_add(varint::read_i32(&mut fields)?.into())),
            key: nullable_bytes(&mut fields)?,
            value: nullable_bytes(&mut fields)?,
            headers: Headers { count: varint::read_i32(&mut fields)?.try_into().ok()?, input: fields },
        })
    }

    #[inline(always)]
    fn fail(&mut self, error: BatchError) -> Option<Result<Record<'a>, BatchError>> {
        (self.input, self.index) = (&[], self.count);
        Some(Err(error))
    }
}

impl<'a> Iterator for RecordIter<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.index >= self.count || self.input.is_empty() {
            let in_step = self.index == self.count && self.input.is_empty();
            return if in_step { None } else { self.fail(BatchError::WrongRecordCount { declared: self.count }) };
        }
        let Some(record) = self.read() else { return self.fail(BatchError::MalformedRecord { index: self.index }) };
        self.index += 1;
        Some(Ok(record))
    }
}

/// The headers of a record. It ends after an error, and bytes beyond the declared headers are one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers<'a> {
    count: u32,
    input: &'a [u8],
}

impl<'a> Headers<'a> {
    /// The bytes of the headers that are yet to come.
    #[inline]
    pub fn remainder(&self) -> &'a [u8] {
        self.input
    }

    /// Like [`RecordIter::resume`].
    #[inline]
    pub fn resume<'b>(&self, remainder: &'b [u8]) -> Headers<'b> {
        Headers { count: self.count, input: remainder }
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Header<'a>> {
        self.count = self.count.checked_sub(1)?;
        Some(Header { key: nullable_bytes(&mut self.input)??, value: nullable_bytes(&mut self.input)? })
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = Result<Header<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.count == 0 && self.input.is_empty() {
            return None;
        }
        Some(self.read().ok_or_else(|| {
            *self = Self::default();
            BatchError::MalformedHeaders
        }))
    }
}

/// The length that each record gives itself, as far as the records can be told apart.
pub(super) fn record_lens(mut records: &[u8]) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || nullable_bytes(&mut records)?.map(<[u8]>::len))
}

/// The outer `None` is bad input, and the inner one is null.
#[inline(always)]
fn nullable_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint::read_i32(input)?) {
        Ok(len) => input.split_off(..len).map(Some),
        Err(_negative) => Some(None),
    }
}
