//! Why a produced batch is refused, and how a Produce response says so.

use crate::batch::BatchError;
use crate::{ErrorCode, Offset, ProducerId, Timestamp};

/// Why a producer's batch may not be appended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum ValidationError {
    #[error(transparent)]
    Unreadable(#[from] BatchError),
    #[error("the request has several batches for one partition; send each in a request of its own")]
    SeveralBatches,
    #[error("zstd needs version 7 of Produce or later; upgrade the client or choose another codec")]
    ZstdNotAllowed,
    #[error("the batch's base offset is {0}, and a producer must leave it at 0")]
    BaseOffsetNotZero(Offset),
    #[error("the batch takes {size} bytes and max.message.bytes is {limit}; send smaller batches or raise the setting")]
    TooLarge { size: usize, limit: usize },
    #[error(
        "a record takes {size} bytes once decompressed and max.decompressed.message.bytes is {limit}; \
         send smaller records or raise the setting"
    )]
    RecordTooLarge { size: usize, limit: usize },
    #[error(
        "the batch has {record_count} records and a last offset delta of {last_offset_delta}; \
         it needs at least one record, and one offset for each"
    )]
    BadOffsetRange { record_count: i32, last_offset_delta: i32 },
    #[error("the batch is a control batch, which only a broker may write")]
    ControlBatch,
    #[error("the batch is from idempotent producer {0} but has no sequence number")]
    MissingSequence(ProducerId),
    /// It lists the first thousand at most.
    #[error("the batch has invalid records{}", .0.first().map(|first| format!(". {first}")).unwrap_or_default())]
    InvalidRecords(Vec<RecordError>),
}

impl ValidationError {
    /// The code that Kafka answers with.
    ///
    /// Where Kafka has only `UNKNOWN_SERVER_ERROR`, as for records that do not decompress, this is `INVALID_RECORD`.
    pub fn error_code(&self) -> ErrorCode {
        match self {
            Self::Unreadable(BatchError::UnsupportedMagic { magic: 0 | 1 }) => ErrorCode::INVALID_RECORD,
            Self::Unreadable(
                BatchError::UnsupportedMagic { .. }
                | BatchError::BadLength { .. }
                | BatchError::ChecksumMismatch { .. },
            ) => ErrorCode::CORRUPT_MESSAGE,
            Self::ZstdNotAllowed => ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
            Self::TooLarge { .. } => ErrorCode::MESSAGE_TOO_LARGE,
            Self::InvalidRecords(errors) if errors.iter().any(|error| error.fault != RecordFault::MissingKey) => {
                ErrorCode::INVALID_TIMESTAMP
            }
            Self::Unreadable(_)
            | Self::SeveralBatches
            | Self::BaseOffsetNotZero(_)
            | Self::RecordTooLarge { .. }
            | Self::BadOffsetRange { .. }
            | Self::ControlBatch
            | Self::MissingSequence(_)
            | Self::InvalidRecords(_) => ErrorCode::INVALID_RECORD,
        }
    }

    /// The records to blame, for a Produce response's `record_errors`. None if the fault is the whole batch's.
    pub fn record_errors(&self) -> &[RecordError] {
        match self {
            Self::InvalidRecords(errors) => errors,
            _ => &[],
        }
    }
}

/// A record that made its batch invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Record {batch_index}: {fault}")]
pub struct RecordError {
    /// Its place in the batch, from 0.
    pub batch_index: i32,
    /// What is wrong with it.
    pub fault: RecordFault,
}

/// What can be wrong with a well-formed record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum RecordFault {
    #[error("the record has no key, and a compacted topic needs one")]
    MissingKey,
    #[error(
        "timestamp {timestamp} is outside {earliest}..={latest}; check the producer's clock and that it counts \
         milliseconds, or raise message.timestamp.before.max.ms or message.timestamp.after.max.ms"
    )]
    TimestampOutOfRange { timestamp: Timestamp, earliest: Timestamp, latest: Timestamp },
    #[error("the record is marked as having log append time, which only a broker may do")]
    ClaimsLogAppendTime,
}
