//! What a whole message, and a request in particular, can do.

use std::ops::RangeInclusive;

use bytes::{Buf, Bytes};

use super::{DecodeError, Decoder, Encoder, Field, Format, Problem};
use crate::ApiKey;

/// A struct with versions of its own: a request, a response, or something that one carries as bytes.
pub trait Message: Field {
    /// The struct's name, which opens the path in a [`DecodeError`].
    const NAME: &'static str;
    /// The versions that can be read and written.
    const VERSIONS: RangeInclusive<i16>;

    /// Whether `version` has varint lengths and tagged fields (KIP-482).
    fn is_flexible(version: i16) -> bool;

    /// Reads the message at the start of `bytes`. Its `Bytes` and `Records` fields share that buffer.
    ///
    /// Bytes after the message are ignored, as in Kafka: librdkafka sends some after its request for all topics.
    fn decode(bytes: &Bytes, version: i16) -> Result<Self, DecodeError> {
        Decoder::new(bytes).message(version)
    }

    /// Like [`decode`](Self::decode), and on success advances `bytes` past the message.
    fn decode_next(bytes: &mut Bytes, version: i16) -> Result<Self, DecodeError> {
        let mut decoder = Decoder::new(bytes);
        let message = decoder.message(version)?;
        bytes.advance(decoder.position());
        Ok(message)
    }

    /// Appends the message in one of its [`VERSIONS`](Self::VERSIONS), leaving out the fields that this one lacks.
    fn encode(&self, encoder: &mut Encoder, version: i16) {
        self.write(encoder, Format { version, flexible: Self::is_flexible(version) });
    }

    /// The message in a buffer of its own. It should hold no [detached](super::Records::Detached) records.
    fn to_bytes(&self, version: i16) -> Bytes {
        let mut encoder = Encoder::new();
        self.encode(&mut encoder, version);
        encoder.take().0
    }
}

/// A message that a client sends to get a [`Response`](Self::Response) in the same version.
pub trait Request: Message {
    /// The API that it belongs to.
    const KEY: ApiKey;
    /// What comes back.
    type Response: Message;
}

impl Decoder<'_> {
    #[inline]
    pub(crate) fn message<M: Message>(&mut self, version: i16) -> Result<M, DecodeError> {
        check_version::<M>(version)?;
        // Filled inside the result, which the caller's frame holds, so that it is not moved afterwards.
        let mut outcome = Ok(M::default());
        if let Ok(message) = &mut outcome
            && let Err(error) = message.read(self, Format { version, flexible: M::is_flexible(version) })
        {
            outcome = Err(error.within(M::NAME));
        }
        outcome
    }
}

#[inline]
pub(crate) fn check_version<M: Message>(version: i16) -> Result<(), DecodeError> {
    if M::VERSIONS.contains(&version) {
        return Ok(());
    }
    Err(DecodeError::from(Problem::UnsupportedVersion { version, supported: M::VERSIONS }).within(M::NAME))
}
