//! Record data as a field of a message.

use bytes::Bytes;

use super::sized::{Width, read_len, write_len};
use super::{DecodeError, Decoder, Encoder, Field, Format};

/// The record batches that a Produce request or a Fetch response carries for one partition.
///
/// The protocol allows null here, but librdkafka and Sarama cannot read it. So null reads as empty, and is never
/// written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Records {
    /// The batches themselves. Decoding shares the frame's buffer, and encoding copies them.
    Bytes(Bytes),
    /// Batches that stay where they are, in a file or in memory. Encoding leaves a [`Gap`](super::Gap) for the sender
    /// to fill with `sendfile` or `writev`. Decoding never gives this.
    Detached {
        /// Their size in bytes.
        len: usize,
    },
}

impl Records {
    /// The size of the batches in bytes.
    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Detached { len } => *len,
        }
    }

    /// Whether there are no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The batches, unless they are detached.
    pub fn into_bytes(self) -> Option<Bytes> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Detached { .. } => None,
        }
    }
}

impl Default for Records {
    #[inline]
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl From<Bytes> for Records {
    fn from(bytes: Bytes) -> Self {
        Self::Bytes(bytes)
    }
}

impl Field for Records {
    #[inline]
    fn read(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        let len = read_len(decoder, format, Width::I32)?;
        decoder.share(len.unwrap_or(0), |bytes| *self = Self::Bytes(bytes))
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder, format: Format) {
        write_len(Some(self.len()), encoder, format, Width::I32);
        match self {
            Self::Bytes(bytes) => encoder.put(bytes),
            Self::Detached { len } => encoder.gap(*len),
        }
    }
}
