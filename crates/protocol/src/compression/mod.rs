//! Kafka's four codecs, each in the framing that its clients use.

mod gzip;
mod lz4;
mod scratch;
mod snappy;
mod zstd;

use std::fmt;

pub use scratch::Scratch;

/// How the records of a batch are compressed. The discriminants are the ids in a batch's attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Compression {
    /// Not at all.
    #[default]
    None = 0,
    /// Gzip.
    Gzip = 1,
    /// Snappy. Both a bare block and Java's xerial framing are read, and the framing is written.
    Snappy = 2,
    /// An LZ4 frame of independent blocks.
    Lz4 = 3,
    /// Zstandard.
    Zstd = 4,
}

impl Compression {
    /// Every codec, in the order of their ids.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The name that a producer's `compression.type` gives this codec.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    /// The codec with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|codec| codec.name() == name)
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why a batch's records could not be decompressed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecompressError {
    /// The bytes are not what the codec writes.
    #[error("the compressed records are damaged: {reason}")]
    Damaged {
        /// What the codec found.
        reason: Box<str>,
    },
    /// The records outgrew the [`Scratch`]'s limit.
    #[error("the records take more than {limit} bytes once decompressed; write smaller batches")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
}

impl DecompressError {
    #[cold]
    fn damaged(reason: impl fmt::Display) -> Self {
        Self::Damaged { reason: reason.to_string().into() }
    }
}

/// Compresses records, keeping the one context that is costly to set up.
#[derive(Default)]
pub(crate) struct Compressor {
    zstd: zstd::Compressor,
}

impl Compressor {
    /// Only gzip and zstd have levels. One that is out of range is clamped.
    pub(crate) fn compress(&mut self, codec: Compression, level: Option<i32>, records: &[u8]) -> Vec<u8> {
        match codec {
            Compression::None => records.to_vec(),
            Compression::Gzip => gzip::compress(records, level),
            Compression::Snappy => snappy::compress(records),
            Compression::Lz4 => lz4::compress(records),
            Compression::Zstd => self.zstd.compress(records, level),
        }
    }
}
