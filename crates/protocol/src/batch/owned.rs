//! A batch on its way into a log.

use bytes::{Buf, Bytes};

use super::{Batch, BatchError, BatchHeader};

/// A batch that owns its body, or a share of the buffer that it arrived in.
///
/// The header is kept apart from the body, so that a leader can stamp the base offset and its epoch without a copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordBatch {
    /// The parsed header.
    pub header: BatchHeader,
    /// The bytes after the header: the records, compressed if the header says so.
    pub body: Bytes,
}

impl RecordBatch {
    /// Takes the batch at the start of `bytes` and drops what follows it. The checksum is not verified.
    #[inline]
    pub fn parse(bytes: Bytes) -> Result<Self, BatchError> {
        Ok(Self::with_header(Batch::parse(&bytes)?.header, bytes))
    }

    /// Takes the batch at the start of `bytes`, which is known to be whole and to have `header`.
    #[inline]
    pub(super) fn with_header(header: BatchHeader, mut bytes: Bytes) -> Self {
        bytes.truncate(header.size());
        bytes.advance(BatchHeader::LEN);
        Self { header, body: bytes }
    }

    /// The borrowed form, which reads the records.
    #[inline]
    pub fn as_batch(&self) -> Batch<'_> {
        Batch { header: self.header, body: &self.body }
    }

    /// Copies the header and the body into one buffer, as they are stored and sent.
    pub fn to_bytes(&self) -> Bytes {
        [&self.header.to_bytes()[..], &self.body].concat().into()
    }
}
