//! The fields that open with their length: strings, bytes and arrays.
//!
//! In a flexible version the length is a varint, one higher than it is so that 0 can mean null. Otherwise it has a
//! fixed width, and a negative one means null.

use bytes::Bytes;

use super::encoder::wire_len;
use super::{DecodeError, Decoder, Encoder, Field, Format, Nullable, Problem};
use crate::{NodeIds, Str};

/// The most bytes that a string may have. Flexible versions could spell more, but Kafka refuses them.
pub const STRING_LEN_MAX: usize = i16::MAX as usize;

/// The longest [`Str`] that takes no allocation.
const INLINE_LEN_MAX: usize = 23;

/// How many elements an array gets room for before they have been read.
const RESERVED_MAX: usize = 1024;

/// The width of a length outside flexible versions.
#[derive(Clone, Copy)]
pub(super) enum Width {
    I16,
    I32,
}

#[inline(always)]
pub(super) fn read_len(decoder: &mut Decoder<'_>, format: Format, width: Width) -> Result<Option<usize>, DecodeError> {
    Ok(match width {
        _ if format.flexible => (decoder.varint()? as usize).checked_sub(1),
        Width::I16 => decoder.value::<i16>(format)?.try_into().ok(),
        Width::I32 => decoder.value::<i32>(format)?.try_into().ok(),
    })
}

#[inline(always)]
pub(super) fn write_len(len: Option<usize>, encoder: &mut Encoder, format: Format, width: Width) {
    match width {
        _ if format.flexible => match len {
            None => encoder.put_array([0]),
            Some(len @ ..0x7f) => encoder.put_array([len as u8 + 1]),
            Some(len) => encoder.count(len.saturating_add(1)),
        },
        Width::I16 => len.map_or(-1, |len| len as i16).write(encoder, format),
        Width::I32 => len.map_or(-1, wire_len).write(encoder, format),
    }
}

/// The part of a field that its length does not tell. `sized!` adds the rest.
trait Contents: Default {
    const WIDTH: Width;

    /// Reads what follows a length of `len`.
    fn read_contents(&mut self, len: usize, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError>;

    /// Appends the length and what follows it.
    fn write_sized(&self, encoder: &mut Encoder, format: Format);
}

macro_rules! sized {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Field for $type {
            #[inline(always)]
            fn read(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
                let Some(len) = read_len(decoder, format, Self::WIDTH)? else {
                    return Err(Problem::UnexpectedNull.into());
                };
                self.read_contents(len, decoder, format)
            }

            #[inline(always)]
            fn write(&self, encoder: &mut Encoder, format: Format) {
                self.write_sized(encoder, format);
            }
        }

        impl<$($generics)*> Nullable for $type {
            #[inline(always)]
            fn read_nullable(slot: &mut Option<Self>, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
                let Some(len) = read_len(decoder, format, Self::WIDTH)? else {
                    *slot = None;
                    return Ok(());
                };
                slot.get_or_insert_default().read_contents(len, decoder, format)
            }

            #[inline(always)]
            fn write_nullable(value: Option<&Self>, encoder: &mut Encoder, format: Format) {
                match value {
                    Some(value) => value.write_sized(encoder, format),
                    None => write_len(None, encoder, format, Self::WIDTH),
                }
            }
        }
    )*};
}

sized!([] Str, [] Bytes, [] NodeIds, [T: Field] Vec<T>);

impl Contents for Str {
    const WIDTH: Width = Width::I16;

    #[inline]
    fn read_contents(&mut self, len: usize, decoder: &mut Decoder<'_>, _: Format) -> Result<(), DecodeError> {
        if len > STRING_LEN_MAX {
            return Err(Problem::StringTooLong { len }.into());
        }
        let bytes = decoder.take(len)?;
        match str::from_utf8(bytes) {
            Ok("") => *self = Self::default(),
            Ok(text) if text.len() <= INLINE_LEN_MAX => *self = Self::new_inline(text),
            Ok(text) => *self = Self::new(text),
            // Kafka replaces what is not UTF-8 instead of refusing it, so a client with a Latin-1 id works there.
            Err(_) => *self = String::from_utf8_lossy(bytes).into(),
        }
        Ok(())
    }

    #[inline(always)]
    fn write_sized(&self, encoder: &mut Encoder, format: Format) {
        let text = self.as_str();
        let bytes = &text.as_bytes()[..text.floor_char_boundary(STRING_LEN_MAX)];
        write_len(Some(bytes.len()), encoder, format, Self::WIDTH);
        encoder.put(bytes);
    }
}

impl Contents for Bytes {
    const WIDTH: Width = Width::I32;

    #[inline]
    fn read_contents(&mut self, len: usize, decoder: &mut Decoder<'_>, _: Format) -> Result<(), DecodeError> {
        decoder.share(len, |bytes| *self = bytes)
    }

    #[inline]
    fn write_sized(&self, encoder: &mut Encoder, format: Format) {
        write_len(Some(self.len()), encoder, format, Self::WIDTH);
        encoder.put(self);
    }
}

impl<T: Field> Contents for Vec<T> {
    const WIDTH: Width = Width::I32;

    #[inline]
    fn read_contents(&mut self, len: usize, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        decoder.admit(len)?;
        if len == 0 {
            self.clear();
            return Ok(());
        }
        // Elements are made in bulk and then filled, since one that is pushed is built elsewhere and moved.
        *self = Self::with_capacity(len.min(RESERVED_MAX));
        self.extend((0..len.min(RESERVED_MAX)).map(|_| T::default()));
        for index in 0..len {
            if index == self.len() {
                self.resize_with(len.min(index + RESERVED_MAX), T::default);
            }
            self[index].read(decoder, format).map_err(|error| error.at(index))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn write_sized(&self, encoder: &mut Encoder, format: Format) {
        write_len(Some(self.len()), encoder, format, Self::WIDTH);
        for element in self {
            element.write(encoder, format);
        }
    }
}

impl Contents for NodeIds {
    const WIDTH: Width = Width::I32;

    #[inline(always)]
    fn read_contents(&mut self, len: usize, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        decoder.admit(len)?;
        self.clear();
        for index in 0..len {
            self.push(decoder.value(format).map_err(|error| error.at(index))?);
        }
        Ok(())
    }

    #[inline(always)]
    fn write_sized(&self, encoder: &mut Encoder, format: Format) {
        write_len(Some(self.len()), encoder, format, Self::WIDTH);
        for id in self {
            id.write(encoder, format);
        }
    }
}
