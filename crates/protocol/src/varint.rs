//! Variable-length integers: seven bits to a byte, lowest first, with the top bit set on all but the last.
//!
//! The readers advance a slice and return `None` on bad input, which keeps the loop over a batch's records small.

use bytes::BufMut;

const CONTINUES: u8 = 0x80;

/// Reads a number that takes at most `LEN_MAX` bytes.
#[inline(always)]
fn read<const LEN_MAX: usize>(input: &mut &[u8]) -> Option<u64> {
    // Nearly every length and delta takes one or two bytes.
    let (value, rest) = match **input {
        [only, ref rest @ ..] if only < CONTINUES => (u64::from(only), rest),
        [low, high, ref rest @ ..] if high < CONTINUES => (u64::from(low & !CONTINUES) | u64::from(high) << 7, rest),
        _ => read_long(input, LEN_MAX)?,
    };
    *input = rest;
    Some(value)
}

fn read_long(input: &[u8], len_max: usize) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for (index, &byte) in input.iter().take(len_max).enumerate() {
        value |= u64::from(byte & !CONTINUES) << (7 * index);
        if byte < CONTINUES {
            return Some((value, &input[index + 1..]));
        }
    }
    None
}

/// Reads an unsigned number. Like Kafka, it drops the bits of a fifth byte that do not fit.
#[inline(always)]
pub(crate) fn read_u32(input: &mut &[u8]) -> Option<u32> {
    read::<5>(input).map(|value| value as u32)
}

#[inline(always)]
pub(crate) fn read_i32(input: &mut &[u8]) -> Option<i32> {
    read_u32(input).map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

#[inline(always)]
pub(crate) fn read_i64(input: &mut &[u8]) -> Option<i64> {
    read::<10>(input).map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

#[inline]
pub(crate) fn write_unsigned(output: &mut impl BufMut, mut value: u64) {
    while value >= u64::from(CONTINUES) {
        output.put_u8(value as u8 | CONTINUES);
        value >>= 7;
    }
    output.put_u8(value as u8);
}

#[inline]
pub(crate) fn write_signed(output: &mut impl BufMut, value: i64) {
    write_unsigned(output, zigzag(value));
}

/// How many bytes [`write_signed`] takes for `value`.
#[inline]
pub(crate) fn signed_len(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

/// Interleaves negative and positive numbers, so that -1 is as short as 1.
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)).cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_around_every_power_of_two_survive_a_round_trip() {
        let powers = (0..63).map(|shift| 1_i64 << shift);
        for value in powers.flat_map(|power| [power - 1, power, -power, -power - 1]).chain([i64::MIN, i64::MAX]) {
            let mut bytes = Vec::new();
            write_signed(&mut bytes, value);
            assert_eq!(bytes.len(), signed_len(value), "{value}");
            assert_eq!(read_i64(&mut &bytes[..]), Some(value));
            assert_eq!(read_i64(&mut &bytes[..bytes.len() - 1]), None, "{value}, cut short");
            if let Ok(narrow) = i32::try_from(value) {
                assert_eq!(read_i32(&mut &bytes[..]), Some(narrow));
            }
        }
    }

    #[test]
    fn a_number_that_never_ends_is_refused() {
        assert_eq!(read_u32(&mut &[0x80, 0x80, 0x80, 0x80, 0x80, 0][..]), None);
        assert_eq!(read_i64(&mut &[0xff; 11][..]), None);
    }
}
