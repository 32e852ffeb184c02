//! Writing a batch, record by record.

use bytes::{Buf, Bytes};

use super::{Attributes, BatchHeader, Compression, Header, RecordBatch};
use crate::compression::Compressor;
use crate::{Offset, ProducerId, Timestamp, varint};

/// The most room that a batch gets before its records are there.
const CAPACITY_MAX: usize = 64 << 20;

/// Builds a batch with base offset 0 and no leader epoch, as a producer sends it.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    header: BatchHeader,
    level: Option<i32>,
    /// Room for the header, and then the records, so that the finished batch is in one piece without a copy.
    buffer: Vec<u8>,
}

impl BatchBuilder {
    /// An empty, uncompressed batch from no producer in particular.
    pub fn new() -> Self {
        let header = BatchHeader {
            base_offset: Offset(0),
            length: 0,
            leader_epoch: -1,
            crc: 0,
            attributes: Attributes::default(),
            last_offset_delta: -1,
            base_timestamp: Timestamp(-1),
            max_timestamp: Timestamp(-1),
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
            record_count: 0,
        };
        Self { header, level: None, buffer: vec![0; BatchHeader::LEN] }
    }

    /// Makes room for `bytes` of records, up to 64 MiB, so that the batch is not moved as it grows.
    #[must_use]
    pub fn capacity(mut self, bytes: usize) -> Self {
        self.buffer.reserve(bytes.min(CAPACITY_MAX));
        self
    }

    /// Compresses the records with `codec`. If it is not [in this build](Compression::is_enabled), they stay plain.
    #[must_use]
    pub fn compression(mut self, codec: Compression) -> Self {
        self.header.attributes = self.header.attributes.with_compression(codec.or_none());
        self
    }

    /// Sets the level of gzip or zstd. The other codecs have only one.
    #[must_use]
    pub fn compression_level(mut self, level: i32) -> Self {
        self.level = Some(level);
        self
    }

    /// Marks the batch as an idempotent producer's, whose first record has `base_sequence`.
    #[must_use]
    pub fn producer(mut self, id: ProducerId, epoch: i16, base_sequence: i32) -> Self {
        self.header = BatchHeader { producer_id: id.0, producer_epoch: epoch, base_sequence, ..self.header };
        self
    }

    /// Marks the batch as part of its producer's transaction.
    #[must_use]
    pub fn transactional(mut self) -> Self {
        self.header.attributes = self.header.attributes.with_transactional(true);
        self
    }

    /// Marks the batch as a control batch, which only a broker may write.
    #[must_use]
    pub fn control(mut self) -> Self {
        self.header.attributes = self.header.attributes.with_control(true);
        self
    }

    /// Adds a record at the next offset.
    pub fn push(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header<'_>]) {
        self.push_with(timestamp, key, value, headers.iter().copied());
    }

    pub(super) fn push_with<'a>(
        &mut self,
        timestamp: Timestamp,
        key: Option<&'a [u8]>,
        value: Option<&'a [u8]>,
        headers: impl Iterator<Item = Header<'a>> + Clone,
    ) {
        let Self { header: batch, buffer: records, .. } = self;
        if batch.record_count == 0 {
            (batch.base_timestamp, batch.max_timestamp) = (timestamp, timestamp);
        }
        batch.max_timestamp = batch.max_timestamp.max(timestamp);
        batch.last_offset_delta = batch.record_count;
        batch.record_count = batch.record_count.saturating_add(1);

        let timestamp_delta = timestamp.0.wrapping_sub(batch.base_timestamp.0);
        let offset_delta = i64::from(batch.last_offset_delta);
        let header_count = headers.clone().count() as i64;
        let header_fields = || headers.clone().flat_map(|header| [Some(header.key), header.value]);
        let numbers_len: usize = [timestamp_delta, offset_delta, header_count].map(varint::signed_len).iter().sum();
        let len = 1 + numbers_len + [key, value].into_iter().chain(header_fields()).map(field_len).sum::<usize>();

        records.reserve(varint::signed_len(len as i64) + len);
        varint::write_signed(records, len as i64);
        records.push(0); // A record's own attributes have no use yet.
        varint::write_signed(records, timestamp_delta);
        varint::write_signed(records, offset_delta);
        write_field(records, key);
        write_field(records, value);
        varint::write_signed(records, header_count);
        header_fields().for_each(|field| write_field(records, field));
    }

    /// How many records have been pushed.
    pub fn len(&self) -> usize {
        self.header.record_count as usize
    }

    /// Whether no record has been pushed. Brokers refuse such a batch.
    pub fn is_empty(&self) -> bool {
        self.header.record_count == 0
    }

    /// The size that the batch would have without compression.
    pub fn uncompressed_size(&self) -> usize {
        self.buffer.len()
    }

    /// Compresses the records and computes the checksum.
    pub fn finish(self) -> RecordBatch {
        let (header, mut body) = self.seal();
        body.advance(BatchHeader::LEN);
        RecordBatch { header, body }
    }

    /// Like [`finish`](Self::finish), but gives the batch as it is sent, in the buffer that it was built in.
    pub fn finish_to_bytes(self) -> Bytes {
        self.seal().1
    }

    fn seal(self) -> (BatchHeader, Bytes) {
        let Self { mut header, level, mut buffer } = self;
        if header.compression() != Compression::None {
            let plain = std::mem::replace(&mut buffer, vec![0; BatchHeader::LEN]);
            Compressor::default().compress(header.compression(), level, &plain[BatchHeader::LEN..], &mut buffer);
        }
        let (room, body) = buffer.split_at_mut(BatchHeader::LEN);
        header.seal(body);
        room.copy_from_slice(&header.to_bytes());
        (header, buffer.into())
    }
}

impl Default for BatchBuilder {
    fn default() -> Self {
        Self::new()
    }
}

fn field_len(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| varint::signed_len(bytes.len() as i64) + bytes.len())
}

fn write_field(records: &mut Vec<u8>, field: Option<&[u8]>) {
    varint::write_signed(records, field.map_or(-1, |bytes| bytes.len() as i64));
    records.extend_from_slice(field.unwrap_or_default());
}
