//! The checksummed frames that the log and the snapshot are made of.
//!
//! A file is [`MAGIC`] and then frames. A frame is three big-endian `u32`s and a body: the body's length, the body's
//! CRC-32C, and the CRC-32C of those two seeded with the frame's position.
//!
//! A file is put in place whole with its first frame, and each later frame is synced before the next is written. So
//! only the last can be torn, and a bad frame that is first, or that has a good one anywhere after it, is damage.

use bytes::{Buf, BufMut, Bytes};

/// Opens every file. The digit is the format's version.
pub(crate) const MAGIC: &[u8; 16] = b"kampa-metadata-1";

const HEADER_LEN: usize = 12;

/// What a file holds.
pub(crate) struct Frames {
    pub(crate) bodies: Vec<Bytes>,
    /// Where the last whole frame ends.
    pub(crate) end: usize,
}

/// Why a file cannot be used.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    OtherFormat,
    DamagedAt(usize),
}

/// The frame for `body`, to be written at `position`.
pub(crate) fn frame(position: usize, body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(HEADER_LEN + body.len());
    frame.put_u32(u32::try_from(body.len()).expect("metadata is far below 4 GiB"));
    frame.put_u32(crc32c::crc32c(body));
    frame.put_u32(header_checksum(position, &frame));
    frame.put_slice(body);
    frame
}

/// A new file with one frame.
pub(crate) fn file(body: &[u8]) -> Vec<u8> {
    [&MAGIC[..], &frame(MAGIC.len(), body)].concat()
}

pub(crate) fn parse(file: &Bytes) -> Result<Frames, Fault> {
    if !file.starts_with(MAGIC) {
        let is_ours = file.len() > MAGIC.len() && file.starts_with(&MAGIC[..MAGIC.len() - 1]);
        return Err(if is_ours { Fault::OtherFormat } else { Fault::DamagedAt(0) });
    }
    let (mut bodies, mut end) = (Vec::new(), MAGIC.len());
    while let Some(body) = body_at(file, end) {
        end += HEADER_LEN + body.len();
        bodies.push(file.slice_ref(body));
    }
    if bodies.is_empty() || (end..file.len()).any(|later| body_at(file, later).is_some()) {
        return Err(Fault::DamagedAt(end));
    }
    Ok(Frames { bodies, end })
}

fn body_at(file: &[u8], position: usize) -> Option<&[u8]> {
    let (header, rest) = file[position..].split_first_chunk::<HEADER_LEN>()?;
    let mut fields = &header[..];
    let (len, body_checksum, checksum) = (fields.get_u32(), fields.get_u32(), fields.get_u32());
    let body = rest.get(..len as usize).filter(|_| checksum == header_checksum(position, &header[..8]))?;
    (!body.is_empty() && crc32c::crc32c(body) == body_checksum).then_some(body)
}

fn header_checksum(position: usize, fields: &[u8]) -> u32 {
    crc32c::crc32c_append(position as u32, fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bad_last_frame_counts_as_torn() {
        let mut whole = file(b"first");
        whole.extend(frame(whole.len(), b"second"));
        let last = whole.len();
        whole.extend(frame(last, b"third"));
        for position in MAGIC.len()..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 4;
            match parse(&flipped.into()) {
                Ok(frames) => assert!(position >= last && frames.end == last, "{position}"),
                Err(fault) => assert!(position < last && matches!(fault, Fault::DamagedAt(_)), "{position}"),
            }
        }
        for cut in last..whole.len() {
            assert_eq!(parse(&whole[..cut].to_vec().into()).unwrap().bodies, [&b"first"[..], b"second"]);
        }
    }
}
