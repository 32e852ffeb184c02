//! What can be wrong with bytes that should be a record batch.

use super::DecompressError;

/// Why bytes could not be read as a record batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
#[non_exhaustive]
pub enum BatchError {
    #[error("the batch is cut short: it needs {needed} bytes and only {available} are there")]
    Truncated { needed: usize, available: usize },
    #[error("the batch has message format {magic}, and only format 2 (Kafka 0.11 and later) is supported")]
    UnsupportedMagic { magic: i8 },
    #[error("the batch gives its length as {length}, which no batch can have")]
    BadLength { length: i32 },
    #[error("the batch names compression codec {id}, which Kafka does not define")]
    UnknownCompression { id: i16 },
    #[error("the batch is damaged: its checksum is {stored:#010x} but its bytes give {computed:#010x}")]
    ChecksumMismatch { stored: u32, computed: u32 },
    #[error(transparent)]
    Decompress(#[from] DecompressError),
    #[error("record {index} of the batch is malformed")]
    MalformedRecord { index: i32 },
    #[error("a record's headers are malformed")]
    MalformedHeaders,
    #[error("the batch says that it has {declared} records, which is not how many it holds")]
    WrongRecordCount { declared: i32 },
}
