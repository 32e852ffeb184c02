//! Batches read in place, from a segment or a fetch response.

use super::{BatchError, BatchHeader, RecordIter, Scratch};

/// A batch whose body is borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch<'a> {
    /// The parsed header.
    pub header: BatchHeader,
    /// The bytes after the header: the records, compressed if the header says so.
    pub body: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Reads the batch at the start of `bytes` and ignores what follows it. The checksum is not verified.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BatchError> {
        let header = BatchHeader::parse(bytes)?;
        match bytes.get(BatchHeader::LEN..header.size()) {
            Some(body) => Ok(Self { header, body }),
            None => Err(BatchError::Truncated { needed: header.size(), available: bytes.len() }),
        }
    }

    /// Checks the CRC, which covers all but the base offset, the length and the leader epoch.
    #[inline]
    pub fn verify_checksum(&self) -> Result<(), BatchError> {
        let (stored, computed) = (self.header.crc, self.header.checksum(self.body));
        if stored == computed { Ok(()) } else { Err(BatchError::ChecksumMismatch { stored, computed }) }
    }

    /// The records, which borrow from `scratch` if they had to be decompressed.
    #[inline]
    pub fn records<'s>(&self, scratch: &'s mut Scratch) -> Result<RecordIter<'s>, BatchError>
    where
        'a: 's,
    {
        let records = scratch.decompressor.decompress(self.header.compression(), self.body)?;
        Ok(RecordIter::new(&self.header, records))
    }
}

/// The whole batches at the start of `bytes`.
///
/// A partial batch at the end is normal, since reads are cut to a byte limit, and ends the iteration quietly. A bad
/// header ends it with an error. Checksums are not verified.
pub fn batches(bytes: &[u8]) -> Batches<'_> {
    Batches { remainder: bytes, failed: false }
}

/// The iterator that [`batches`] returns.
#[derive(Clone, Debug)]
pub struct Batches<'a> {
    remainder: &'a [u8],
    failed: bool,
}

impl<'a> Batches<'a> {
    /// The bytes after the last batch that was returned.
    pub fn remainder(&self) -> &'a [u8] {
        self.remainder
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, BatchError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let batch = Batch::parse(self.remainder);
        match &batch {
            Ok(batch) => self.remainder = &self.remainder[batch.header.size()..],
            Err(BatchError::Truncated { .. }) => return None,
            Err(_) => self.failed = true,
        }
        Some(batch)
    }
}
