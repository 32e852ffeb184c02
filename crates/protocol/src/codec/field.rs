//! What it takes to be a field, and the fields of fixed size.

use nom::number::complete::{be_f64, be_i8, be_i16, be_i32, be_i64, be_u16, be_u32, be_u64, be_u128};

use super::{DecodeError, Decoder, Encoder};
use crate::{ApiKey, BrokerId, ErrorCode, LeaderEpoch, Offset, ProducerId, Timestamp, Uuid};

/// The version of the enclosing message, and the encoding that goes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The message's version.
    pub version: i16,
    /// Whether lengths are varints and structs end with tagged fields.
    pub flexible: bool,
}

impl Format {
    /// Even a flexible header spells its client id the old way, so that any broker can read the header of any request.
    pub(crate) const HEADER: Self = Self { version: 0, flexible: false };
}

/// A type that a declared struct can hold.
pub trait Field: Default {
    /// Reads one value into `self`, which starts as a default.
    ///
    /// Each struct is thus filled where it will stay. Moving a fresh one into its array costs more than reading it.
    fn read(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError>;

    /// Appends this value.
    fn write(&self, encoder: &mut Encoder, format: Format);

    /// Reads in a version that does not allow null. Only `Option` has reason to differ.
    #[inline(always)]
    fn read_non_null(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        self.read(decoder, format)
    }

    /// Writes in a version that does not allow null. Only `Option` has reason to differ.
    #[inline(always)]
    fn write_non_null(&self, encoder: &mut Encoder, format: Format) {
        self.write(encoder, format);
    }
}

/// A field that can stand in an `Option`.
///
/// The provided methods are Kafka's encoding for a struct, which a byte precedes: -1 for null, and otherwise 1.
pub trait Nullable: Field {
    /// Reads a value or null into `slot`.
    fn read_nullable(slot: &mut Option<Self>, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        *slot = (decoder.parse(be_i8)? >= 0).then(Self::default);
        slot.as_mut().map_or(Ok(()), |value| value.read(decoder, format))
    }

    /// Appends a value or null.
    fn write_nullable(value: Option<&Self>, encoder: &mut Encoder, format: Format) {
        value.map_or(-1_i8, |_| 1).write(encoder, format);
        if let Some(value) = value {
            value.write(encoder, format);
        }
    }
}

impl<T: Nullable> Field for Option<T> {
    #[inline(always)]
    fn read(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        T::read_nullable(self, decoder, format)
    }

    #[inline(always)]
    fn write(&self, encoder: &mut Encoder, format: Format) {
        T::write_nullable(self.as_ref(), encoder, format);
    }

    #[inline]
    fn read_non_null(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        self.get_or_insert_default().read(decoder, format)
    }

    #[inline]
    fn write_non_null(&self, encoder: &mut Encoder, format: Format) {
        self.as_ref().unwrap_or(&T::default()).write(encoder, format);
    }
}

macro_rules! big_endian {
    ($($type:ty: $parser:ident),*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn read(&mut self, decoder: &mut Decoder<'_>, _: Format) -> Result<(), DecodeError> {
                decoder.parse($parser).map(|value| *self = value)
            }

            #[inline(always)]
            fn write(&self, encoder: &mut Encoder, _: Format) {
                encoder.put_array(self.to_be_bytes());
            }
        }
    )*};
}

big_endian!(i8: be_i8, i16: be_i16, i32: be_i32, i64: be_i64, f64: be_f64);
big_endian!(u16: be_u16, u32: be_u32, u64: be_u64, u128: be_u128);

macro_rules! newtypes {
    ($($type:ident),*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn read(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
                self.0.read(decoder, format)
            }

            #[inline(always)]
            fn write(&self, encoder: &mut Encoder, format: Format) {
                self.0.write(encoder, format);
            }
        }
    )*};
}

newtypes!(ApiKey, BrokerId, ErrorCode, LeaderEpoch, Offset, ProducerId, Timestamp, Uuid);

impl Field for bool {
    #[inline(always)]
    fn read(&mut self, decoder: &mut Decoder<'_>, _: Format) -> Result<(), DecodeError> {
        decoder.parse(be_i8).map(|byte| *self = byte != 0)
    }

    #[inline(always)]
    fn write(&self, encoder: &mut Encoder, format: Format) {
        i8::from(*self).write(encoder, format);
    }
}
