//! What it takes to be a field, and the fields of fixed size.

use nom::number::complete::{be_f64, be_i8, be_i16, be_i32, be_i64, be_u16, be_u32, be_u64, be_u128};

use super::{DecodeError, Decoder, Encoder, Problem};
use crate::{ApiKey, BrokerId, ErrorCode, LeaderEpoch, Offset, ProducerId, Timestamp, Uuid};

/// The version of the enclosing message, and the encoding that goes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The message's version.
    pub version: i16,
    /// Whether lengths are varints and structs end with tagged fields.
    pub flexible: bool,
}

/// A type that a declared struct can hold.
pub trait Field: Sized {
    /// Reads one value.
    fn read(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError>;

    /// Appends this value.
    fn write(&self, encoder: &mut Encoder, format: Format);

    /// Reads in a version that does not allow null. Only `Option` has reason to differ.
    #[inline(always)]
    fn read_non_null(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        Self::read(decoder, format)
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
pub trait Nullable: Field + Default {
    /// Reads a value or null.
    fn read_nullable(decoder: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        (i8::read(decoder, format)? >= 0).then(|| Self::read(decoder, format)).transpose()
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
    #[inline]
    fn read(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        T::read_nullable(decoder, format)
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder, format: Format) {
        T::write_nullable(self.as_ref(), encoder, format);
    }

    #[inline]
    fn read_non_null(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        T::read(decoder, format).map(Some)
    }

    #[inline]
    fn write_non_null(&self, encoder: &mut Encoder, format: Format) {
        self.as_ref().unwrap_or(&T::default()).write(encoder, format);
    }
}

#[inline(always)]
pub(super) fn non_null<T>(value: Option<T>) -> Result<T, DecodeError> {
    value.ok_or_else(|| Problem::UnexpectedNull.into())
}

macro_rules! big_endian {
    ($($type:ty: $parser:ident),*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn read(decoder: &mut Decoder<'_>, _: Format) -> Result<Self, DecodeError> {
                decoder.parse($parser)
            }

            #[inline(always)]
            fn write(&self, encoder: &mut Encoder, _: Format) {
                encoder.put(&self.to_be_bytes());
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
            fn read(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
                Field::read(decoder, format).map(Self)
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
    fn read(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        i8::read(decoder, format).map(|byte| byte != 0)
    }

    #[inline(always)]
    fn write(&self, encoder: &mut Encoder, format: Format) {
        i8::from(*self).write(encoder, format);
    }
}
