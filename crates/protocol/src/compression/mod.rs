//! Kafka's four codecs, each in the framing that its clients use, and each behind a feature of its name.

#![cfg_attr(
    not(all(feature = "gzip", feature = "lz4", feature = "snappy", feature = "zstd")),
    allow(dead_code, unused_variables, reason = "what the codecs share is there whichever of them are")
)]

#[cfg(feature = "gzip")]
mod gzip;
#[cfg(feature = "lz4")]
mod lz4;
mod scratch;
#[cfg(feature = "snappy")]
mod snappy;
#[cfg(feature = "zstd")]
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

    /// Whether this build has the codec, which takes the crate's feature of the same [name](Self::name).
    pub const fn is_enabled(self) -> bool {
        match self {
            Self::None => true,
            Self::Gzip => cfg!(feature = "gzip"),
            Self::Snappy => cfg!(feature = "snappy"),
            Self::Lz4 => cfg!(feature = "lz4"),
            Self::Zstd => cfg!(feature = "zstd"),
        }
    }

    /// The codec to write with in place of this one: itself, or none if this build lacks it.
    pub(crate) fn or_none(self) -> Self {
        if self.is_enabled() { self } else { Self::None }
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
#[non_exhaustive]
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
    /// The codec is not [in this build](Compression::is_enabled).
    #[error("the records are compressed with {codec}; build kampa-protocol with its feature `{codec}` to read them")]
    Disabled {
        /// The batch's codec.
        codec: Compression,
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
    #[cfg(feature = "zstd")]
    zstd: zstd::Compressor,
}

impl Compressor {
    /// Appends to `body`, with a codec that [is enabled](Compression::or_none).
    ///
    /// Only gzip and zstd have levels. One that is out of range is clamped.
    pub(crate) fn compress(&mut self, codec: Compression, level: Option<i32>, records: &[u8], body: &mut Vec<u8>) {
        match codec {
            #[cfg(feature = "gzip")]
            Compression::Gzip => gzip::compress(records, level, body),
            #[cfg(feature = "snappy")]
            Compression::Snappy => snappy::compress(records, body),
            #[cfg(feature = "lz4")]
            Compression::Lz4 => lz4::compress(records, body),
            #[cfg(feature = "zstd")]
            Compression::Zstd => self.zstd.compress(records, level, body),
            _ => body.extend_from_slice(records),
        }
    }
}
