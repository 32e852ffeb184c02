//! Kafka's 128-bit ids, and the 22 characters in which its files and tools spell them.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::display::Base64Display;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// Kafka's 128-bit id of a topic, a cluster or a log directory.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub u128);

impl Uuid {
    /// Stands for "no id" on the wire.
    pub const ZERO: Self = Self(0);

    /// Makes an id of random bits, or `None` if Kafka would never generate it, in which case draw again.
    ///
    /// The first hundred ids are reserved, and one spelled with a leading dash would pass for a command-line option.
    pub fn from_random(bits: u128) -> Option<Self> {
        const RESERVED: u128 = 100;
        const DASH: u128 = 62;
        let first_character = bits >> (u128::BITS - 6);
        (bits >= RESERVED && first_character != DASH).then_some(Self(bits))
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Base64Display::new(&self.0.to_be_bytes(), &URL_SAFE_NO_PAD).fmt(f)
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Uuid({self})")
    }
}

/// Text that does not spell a [`Uuid`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a Kafka id, which is 16 bytes written as 22 characters of URL-safe base64")]
pub struct ParseUuidError {
    text: String,
}

impl FromStr for Uuid {
    type Err = ParseUuidError;

    fn from_str(text: &str) -> Result<Self, ParseUuidError> {
        use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
        // Java accepts padding and ignores the last character's spare bits, and hand-typed cluster ids rely on it.
        const LENIENT: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::URL_SAFE,
            GeneralPurposeConfig::new()
                .with_decode_allow_trailing_bits(true)
                .with_decode_padding_mode(DecodePaddingMode::Indifferent),
        );
        let bytes = LENIENT.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(|bytes| Self(u128::from_be_bytes(bytes))).ok_or_else(|| ParseUuidError { text: text.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_spelled_as_in_kafka() {
        assert_eq!(Uuid(1).to_string(), "AAAAAAAAAAAAAAAAAAAAAQ");
        assert_eq!(Uuid(u128::MAX).to_string(), "_____________________w");
        for text in ["AAAAAAAAAAAAAAAAAAAAAQ", "AAAAAAAAAAAAAAAAAAAAAQ==", "AAAAAAAAAAAAAAAAAAAAAR"] {
            assert_eq!(text.parse(), Ok(Uuid(1)), "{text}");
        }
        for text in ["", "AAAA", "AAAAAAAAAAAAAAAAAAAAAAAA", "+AAAAAAAAAAAAAAAAAAAAA"] {
            assert!(text.parse::<Uuid>().is_err(), "{text}");
        }
    }

    #[test]
    fn reserved_ids_and_those_with_a_leading_dash_are_never_generated() {
        let dashed: Uuid = "-AAAAAAAAAAAAAAAAAAAAA".parse().unwrap();
        assert_eq!([0, 99, dashed.0, 100].map(Uuid::from_random), [None, None, None, Some(Uuid(100))]);
    }
}
