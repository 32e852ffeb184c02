//! The sixteen attribute bits of a batch.

use super::{BatchError, Compression};

const COMPRESSION: i16 = 0b111;
const LOG_APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;
const DELETE_HORIZON: i16 = 1 << 6;

/// Whose clock a batch's timestamps come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TimestampType {
    /// The producer's, record by record.
    #[default]
    CreateTime,
    /// The leader's: every record has the batch's `max_timestamp`.
    LogAppendTime,
}

/// A batch's codec and flags. Bits that Kafka has not assigned are kept, since the checksum covers them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    compression: Compression,
    flags: i16,
}

impl Attributes {
    /// Reads the bits, of which only the codec's can be wrong.
    #[inline]
    pub fn from_bits(bits: i16) -> Result<Self, BatchError> {
        let id = bits & COMPRESSION;
        let &compression = Compression::ALL.get(id as usize).ok_or(BatchError::UnknownCompression { id })?;
        Ok(Self { compression, flags: bits & !COMPRESSION })
    }

    /// The bits as they are stored.
    pub fn bits(self) -> i16 {
        self.flags | self.compression as i16
    }

    /// How the records are compressed.
    pub fn compression(self) -> Compression {
        self.compression
    }

    /// Whose clock the timestamps come from.
    pub fn timestamp_type(self) -> TimestampType {
        if self.has(LOG_APPEND_TIME) { TimestampType::LogAppendTime } else { TimestampType::CreateTime }
    }

    /// Whether the batch is part of a transaction.
    pub fn is_transactional(self) -> bool {
        self.has(TRANSACTIONAL)
    }

    /// Whether the batch holds a marker for clients to act on, rather than data.
    pub fn is_control(self) -> bool {
        self.has(CONTROL)
    }

    /// Whether compaction has made `base_timestamp` the time after which the batch's tombstones may go.
    pub fn has_delete_horizon(self) -> bool {
        self.has(DELETE_HORIZON)
    }

    /// These attributes with another codec.
    #[must_use]
    pub fn with_compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// These attributes with another timestamp type.
    #[must_use]
    pub fn with_timestamp_type(self, timestamp_type: TimestampType) -> Self {
        self.with(LOG_APPEND_TIME, timestamp_type == TimestampType::LogAppendTime)
    }

    /// These attributes with the transactional flag set or cleared.
    #[must_use]
    pub fn with_transactional(self, transactional: bool) -> Self {
        self.with(TRANSACTIONAL, transactional)
    }

    /// These attributes with the control flag set or cleared.
    #[must_use]
    pub fn with_control(self, control: bool) -> Self {
        self.with(CONTROL, control)
    }

    /// These attributes with the delete horizon flag set or cleared.
    #[must_use]
    pub fn with_delete_horizon(self, delete_horizon: bool) -> Self {
        self.with(DELETE_HORIZON, delete_horizon)
    }

    fn has(self, flag: i16) -> bool {
        self.flags & flag != 0
    }

    fn with(self, flag: i16, set: bool) -> Self {
        Self { flags: if set { self.flags | flag } else { self.flags & !flag }, ..self }
    }
}
