//! The 61 bytes that open every batch.
//!
//! The checksum covers everything from the attributes on. The base offset and the leader epoch come before them, so
//! a leader can stamp both without touching the body; for the same reason, the checksum cannot vouch for them.

use bytes::{Buf, BufMut};

use super::{Attributes, BatchError, Compression, TimestampType};
use crate::{Offset, ProducerId, Timestamp};

const MAGIC: i8 = 2;
/// Every message format has its magic byte here.
const MAGIC_AT: usize = 16;
const CHECKSUMMED_FROM: usize = 21;

/// Everything about a batch but its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchHeader {
    /// The offset that the records' deltas count from.
    pub base_offset: Offset,
    /// The bytes that follow this field: [`size`](Self::size) less [`LOG_OVERHEAD`](Self::LOG_OVERHEAD).
    pub length: i32,
    /// The epoch of the leader that appended the batch. Producers send anything.
    pub leader_epoch: i32,
    /// The CRC-32C of the fields below and the body.
    pub crc: u32,
    /// The codec and the flags.
    pub attributes: Attributes,
    /// The last offset less the base offset. Compaction keeps it, even when it removes that record.
    pub last_offset_delta: i32,
    /// The timestamp that the records' deltas count from.
    pub base_timestamp: Timestamp,
    /// The latest timestamp in the batch.
    pub max_timestamp: Timestamp,
    /// The idempotent producer's id, or -1. See [`producer`](Self::producer).
    pub producer_id: i64,
    /// The idempotent producer's epoch, or -1.
    pub producer_epoch: i16,
    /// The first record's sequence number, or -1.
    pub base_sequence: i32,
    /// How many records the body holds.
    pub record_count: i32,
}

impl BatchHeader {
    /// The size of a header in bytes.
    pub const LEN: usize = 61;
    /// The bytes of the base offset and the length, which the length leaves out.
    pub const LOG_OVERHEAD: usize = 12;
    const LENGTH_MIN: i32 = (Self::LEN - Self::LOG_OVERHEAD) as i32;
    const LENGTH_MAX: i32 = i32::MAX - Self::LOG_OVERHEAD as i32;

    /// Reads the header at the start of `bytes`, which need not hold the body.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Self, BatchError> {
        // First, because a message in an older format can be shorter than this header.
        if let Some(magic) = bytes.get(MAGIC_AT).map(|byte| byte.cast_signed()).filter(|&magic| magic != MAGIC) {
            return Err(BatchError::UnsupportedMagic { magic });
        }
        let Some(mut fields) = bytes.get(..Self::LEN) else {
            return Err(BatchError::Truncated { needed: Self::LEN, available: bytes.len() });
        };
        let (base_offset, length, leader_epoch, _magic) =
            (Offset(fields.get_i64()), fields.get_i32(), fields.get_i32(), fields.get_i8());
        if !(Self::LENGTH_MIN..=Self::LENGTH_MAX).contains(&length) {
            return Err(BatchError::BadLength { length });
        }
        Ok(Self {
            base_offset,
            length,
            leader_epoch,
            crc: fields.get_u32(),
            attributes: Attributes::from_bits(fields.get_i16())?,
            last_offset_delta: fields.get_i32(),
            base_timestamp: Timestamp(fields.get_i64()),
            max_timestamp: Timestamp(fields.get_i64()),
            producer_id: fields.get_i64(),
            producer_epoch: fields.get_i16(),
            base_sequence: fields.get_i32(),
            record_count: fields.get_i32(),
        })
    }

    /// The header as it is stored and sent.
    #[inline]
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        let mut fields = &mut bytes[..];
        fields.put_i64(self.base_offset.0);
        fields.put_i32(self.length);
        fields.put_i32(self.leader_epoch);
        fields.put_i8(MAGIC);
        fields.put_u32(self.crc);
        fields.put_i16(self.attributes.bits());
        fields.put_i32(self.last_offset_delta);
        fields.put_i64(self.base_timestamp.0);
        fields.put_i64(self.max_timestamp.0);
        fields.put_i64(self.producer_id);
        fields.put_i16(self.producer_epoch);
        fields.put_i32(self.base_sequence);
        fields.put_i32(self.record_count);
        bytes
    }

    /// The size of the whole batch in bytes, this header included.
    #[inline]
    pub fn size(&self) -> usize {
        Self::LOG_OVERHEAD + self.length.max(Self::LENGTH_MIN) as usize
    }

    /// The last offset that the batch covers.
    pub fn last_offset(&self) -> Offset {
        self.base_offset + i64::from(self.last_offset_delta)
    }

    /// The first offset after the batch.
    pub fn next_offset(&self) -> Offset {
        self.last_offset() + 1
    }

    /// The last record's sequence number, or -1 if the batch has none. Sequences wrap from `i32::MAX` to 0.
    pub fn last_sequence(&self) -> i32 {
        if self.base_sequence < 0 { -1 } else { self.base_sequence.wrapping_add(self.last_offset_delta) & i32::MAX }
    }

    /// The idempotent producer that wrote the batch, if one did.
    pub fn producer(&self) -> Option<ProducerId> {
        ProducerId::from_wire(self.producer_id)
    }

    /// How the records are compressed.
    pub fn compression(&self) -> Compression {
        self.attributes.compression()
    }

    /// Whose clock the timestamps come from.
    pub fn timestamp_type(&self) -> TimestampType {
        self.attributes.timestamp_type()
    }

    /// Whether the batch holds a marker for clients to act on, rather than data.
    pub fn is_control(&self) -> bool {
        self.attributes.is_control()
    }

    /// Whether the batch is part of a transaction.
    pub fn is_transactional(&self) -> bool {
        self.attributes.is_transactional()
    }

    /// Makes `length` and `crc` agree with the other fields and with `body`.
    ///
    /// A body of 2 GiB or more gets a length that [`parse`](Self::parse) refuses.
    pub fn seal(&mut self, body: &[u8]) {
        self.length = i32::try_from(body.len()).unwrap_or(i32::MAX).saturating_add(Self::LENGTH_MIN);
        self.crc = self.checksum(body);
    }

    #[inline]
    pub(super) fn checksum(&self, body: &[u8]) -> u32 {
        crc32c::crc32c_append(crc32c::crc32c(&self.to_bytes()[CHECKSUMMED_FROM..]), body)
    }
}
