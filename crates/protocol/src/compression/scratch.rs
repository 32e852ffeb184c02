//! The memory that decompression works in, lent by the caller so that one batch after another can use it.

use std::fmt;

use super::{Compression, Compressor, DecompressError};

/// Reusable buffers and codec contexts, and the limit on what one batch may decompress to.
///
/// A new one holds no memory, and reading uncompressed batches never makes it allocate. Keep one per thread.
pub struct Scratch {
    pub(crate) decompressor: Decompressor,
    pub(crate) compressor: Compressor,
}

impl Scratch {
    /// The limit unless another is given: what Kafka's default 1 MiB batch holds at a ratio of 256 to 1.
    pub const DEFAULT_LIMIT: usize = 256 << 20;

    /// A scratch with the [default limit](Self::DEFAULT_LIMIT).
    pub fn new() -> Self {
        Self::with_limit(Self::DEFAULT_LIMIT)
    }

    /// A scratch that refuses a batch whose records decompress to more than `limit` bytes.
    ///
    /// Beside those it holds a codec's own state, of which zstd's window is the largest, at up to 128 MiB.
    pub fn with_limit(limit: usize) -> Self {
        // Decompressed records must fit a batch of their own, whose length is an `i32`.
        let limit = limit.min(i32::MAX as usize - crate::batch::BatchHeader::LEN);
        let mut decompressor = Decompressor::default();
        decompressor.output.limit = limit;
        Self { decompressor, compressor: Compressor::default() }
    }

    /// Appends `records` to `body`, compressed at the codec's default level. A codec that is not
    /// [in this build](Compression::is_enabled) leaves them as they are.
    pub fn compress(&mut self, codec: Compression, records: &[u8], body: &mut Vec<u8>) {
        self.compressor.compress(codec, None, records, body);
    }

    /// Frees what an unusually large batch made this grow to, and keeps what ordinary ones need.
    pub fn trim(&mut self) {
        const RETAINED_MAX: usize = 8 << 20;
        let output = &mut self.decompressor.output;
        if output.buffer.len() > RETAINED_MAX {
            output.buffer = Vec::new();
        }
        #[cfg(feature = "gzip")]
        self.decompressor.gzip.trim(RETAINED_MAX);
        #[cfg(feature = "zstd")]
        {
            self.decompressor.zstd.trim(RETAINED_MAX);
            self.compressor.zstd.trim(RETAINED_MAX);
        }
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Output { buffer, limit, .. } = &self.decompressor.output;
        f.debug_struct("Scratch").field("buffer_len", &buffer.len()).field("limit", limit).finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(crate) struct Decompressor {
    output: Output,
    #[cfg(feature = "gzip")]
    gzip: super::gzip::Decompressor,
    #[cfg(feature = "zstd")]
    zstd: super::zstd::Decompressor,
}

impl Decompressor {
    /// The plain records of `body`, which is `body` itself if it is not compressed.
    #[inline]
    pub(crate) fn decompress<'a>(
        &'a mut self,
        codec: Compression,
        body: &'a [u8],
    ) -> Result<&'a [u8], DecompressError> {
        let output = &mut self.output;
        output.len = 0;
        let outcome = match codec {
            Compression::None => return Ok(body),
            #[cfg(feature = "gzip")]
            Compression::Gzip => self.gzip.decompress(body, output),
            #[cfg(feature = "snappy")]
            Compression::Snappy => super::snappy::decompress(body, output),
            #[cfg(feature = "lz4")]
            Compression::Lz4 => super::lz4::decompress(body, output),
            #[cfg(feature = "zstd")]
            Compression::Zstd => self.zstd.decompress(body, output),
            #[allow(unreachable_patterns, reason = "it is reached only when a feature is off")]
            _ => Err(DecompressError::Disabled { codec }),
        };
        outcome.map(|()| output.filled())
    }
}

/// Where a codec writes. The buffer keeps its length between batches, so each byte is zeroed only once.
#[derive(Default)]
pub(super) struct Output {
    buffer: Vec<u8>,
    len: usize,
    limit: usize,
}

impl Output {
    /// The room that a streaming codec asks for, since it cannot know how much it will write.
    pub(super) const STEP: usize = 64 << 10;

    pub(super) fn filled(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// At least `wanted` bytes to write to. It may reach past the limit, so `wanted` must be small or have [`fit`].
    ///
    /// [`fit`]: Self::fit
    pub(super) fn room(&mut self, wanted: usize) -> &mut [u8] {
        if self.buffer.len() < self.len + wanted {
            self.buffer.resize(self.len + wanted, 0);
        }
        &mut self.buffer[self.len..]
    }

    /// Checks that `more` bytes would stay within the limit.
    pub(super) fn fit(&self, more: usize) -> Result<(), DecompressError> {
        if more > self.limit - self.len { Err(DecompressError::TooLarge { limit: self.limit }) } else { Ok(()) }
    }

    /// Keeps the first `written` bytes of the room.
    pub(super) fn advance(&mut self, written: usize) -> Result<(), DecompressError> {
        self.fit(written)?;
        self.len += written;
        Ok(())
    }
}
