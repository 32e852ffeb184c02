//! The fields that open with their length: strings, bytes and arrays.
//!
//! In a flexible version the length is a varint, one higher than it is so that 0 can mean null. Otherwise it has a
//! fixed width, and a negative one means null.

use bytes::Bytes;

use super::encoder::wire_len;
use super::field::non_null;
use super::{DecodeError, Decoder, Encoder, Field, Format, Nullable, Problem};
use crate::Str;

/// The most bytes that a string may have. Flexible versions could spell more, but Kafka refuses them.
pub const STRING_LEN_MAX: usize = i16::MAX as usize;

/// How many elements an array gets room for before any has been read.
const RESERVED_MAX: usize = 1024;

/// The width of a length outside flexible versions.
#[derive(Clone, Copy)]
pub(super) enum Width {
    I16,
    I32,
}

#[inline(always)]
fn read_len(decoder: &mut Decoder<'_>, format: Format, width: Width) -> Result<Option<usize>, DecodeError> {
    Ok(match width {
        _ if format.flexible => (decoder.varint()? as usize).checked_sub(1),
        Width::I16 => i16::read(decoder, format)?.try_into().ok(),
        Width::I32 => i32::read(decoder, format)?.try_into().ok(),
    })
}

#[inline(always)]
pub(super) fn write_len(len: Option<usize>, encoder: &mut Encoder, format: Format, width: Width) {
    match width {
        _ if format.flexible => encoder.varint(len.map_or(0, |len| len.saturating_add(1))),
        Width::I16 => len.map_or(-1, |len| len as i16).write(encoder, format),
        Width::I32 => len.map_or(-1, wire_len).write(encoder, format),
    }
}

/// Null is a value of the length here, so the plain form is the nullable one that refuses it.
macro_rules! never_null {
    () => {
        #[inline]
        fn read(decoder: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
            Self::read_nullable(decoder, format).and_then(non_null)
        }

        #[inline]
        fn write(&self, encoder: &mut Encoder, format: Format) {
            Self::write_nullable(Some(self), encoder, format);
        }
    };
}

impl Field for Str {
    never_null!();
}

impl Nullable for Str {
    #[inline]
    fn read_nullable(decoder: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        let Some(len) = read_len(decoder, format, Width::I16)? else { return Ok(None) };
        if len > STRING_LEN_MAX {
            return Err(Problem::StringTooLong { len }.into());
        }
        let bytes = decoder.take(len)?;
        // Kafka replaces what is not UTF-8 instead of refusing it, so a client with a Latin-1 id works there.
        Ok(Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), Self::new)))
    }

    #[inline]
    fn write_nullable(text: Option<&Self>, encoder: &mut Encoder, format: Format) {
        let bytes = text.map(|text| &text.as_bytes()[..text.floor_char_boundary(STRING_LEN_MAX)]);
        write_len(bytes.map(<[u8]>::len), encoder, format, Width::I16);
        encoder.put(bytes.unwrap_or_default());
    }
}

impl Field for Bytes {
    never_null!();
}

impl Nullable for Bytes {
    #[inline]
    fn read_nullable(decoder: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        read_len(decoder, format, Width::I32)?.map(|len| decoder.share(len)).transpose()
    }

    #[inline]
    fn write_nullable(bytes: Option<&Self>, encoder: &mut Encoder, format: Format) {
        write_len(bytes.map(Self::len), encoder, format, Width::I32);
        encoder.put(bytes.map_or(&[], |bytes| bytes));
    }
}

impl<T: Field> Field for Vec<T> {
    never_null!();
}

impl<T: Field> Nullable for Vec<T> {
    #[inline]
    fn read_nullable(decoder: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        let Some(count) = read_len(decoder, format, Width::I32)? else { return Ok(None) };
        decoder.admit(count)?;
        let mut elements = Self::with_capacity(count.min(RESERVED_MAX));
        for index in 0..count {
            elements.push(T::read(decoder, format).map_err(|error| error.at(index))?);
        }
        Ok(Some(elements))
    }

    #[inline]
    fn write_nullable(elements: Option<&Self>, encoder: &mut Encoder, format: Format) {
        write_len(elements.map(Self::len), encoder, format, Width::I32);
        for element in elements.map_or(&[][..], Self::as_slice) {
            element.write(encoder, format);
        }
    }
}
