//! Files that are written whole now and then, and amended in between: the catalog, and the metadata log.
//!
//! A file is a run of frames. A frame is three big-endian `u32`s and a body: the body's length, the body's CRC-32C, and
//! the CRC-32C of those two seeded with the frame's position. The first is a label: the format's name and version.
//!
//! A file is put in place atomically with its label and one more frame, and each later frame is synced before the next
//! is written. So only the last of those can be torn, and any other bad frame is damage.
//!
//! A frame that has been synced is followed by a seal, which is a frame with no body, until the next frame overwrites
//! that. So a bad last frame is damage too if it has its seal. The seal costs no sync: losing it loses only that proof.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut, Bytes};

use crate::disk::{Access, Disk, DiskFile, read_file, replace_file};
use crate::error::{At, Error, Result};

const HEADER_LEN: usize = 12;

/// Stands for the checksum of a seal's body, so that a seal is never all zeros.
const SEAL: u32 = u32::from_be_bytes(*b"seal");

/// What a file says that it is.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The name in its label.
    pub name: &'static str,
    /// The version that is written, and the newest that is read.
    pub version: u16,
}

/// A framed file, and where its next frame goes. Every call blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FramedFile {
    path: PathBuf,
    len: usize,
    version: u16,
}

impl FramedFile {
    /// Replaces the file, durably, by one with a single frame after its label.
    pub fn replace(disk: &dyn Disk, path: PathBuf, format: Format, body: &[u8]) -> Result<Self> {
        let mut contents = frame(0, &[format.name.as_bytes(), &format.version.to_be_bytes()].concat());
        contents.extend(frame(contents.len(), body));
        replace_file(disk, &path, &contents).at(&path)?;
        Ok(Self { path, len: contents.len(), version: format.version })
    }

    /// The file, if there is one, and the bodies of its frames, of which it has at least one. This changes nothing.
    pub fn read(disk: &dyn Disk, path: PathBuf, format: Format) -> Result<Option<(Self, Vec<Bytes>)>> {
        let Some(contents) = read_file(disk, &path).at(&path)? else { return Ok(None) };
        parse(&path, format, &contents.into()).map(Some)
    }

    /// The version in its label.
    pub fn version(&self) -> u16 {
        self.version
    }

    /// Readies a file that was read for more frames: cuts a torn one, and syncs any that a killed process left cached.
    pub fn settle(&self, disk: &dyn Disk) -> Result<()> {
        let file = disk.open(&self.path, Access::Write).at(&self.path)?;
        file.set_len(self.len as u64).and_then(|()| file.sync()).and_then(|()| self.seal(&*file)).at(&self.path)
    }

    /// Adds a frame, durably. The body must not be empty.
    pub fn append(&mut self, disk: &dyn Disk, body: &[u8]) -> Result<()> {
        let (file, frame) = (disk.open(&self.path, Access::Write).at(&self.path)?, frame(self.len, body));
        file.write_synced_at(&[IoSlice::new(&frame)], self.len as u64).at(&self.path)?;
        self.len += frame.len();
        self.seal(&*file).at(&self.path)
    }

    fn seal(&self, file: &dyn DiskFile) -> io::Result<()> {
        file.write_at(&[IoSlice::new(&header(self.len, 0, SEAL))], self.len as u64)
    }
}

fn frame(position: usize, body: &[u8]) -> Vec<u8> {
    assert!(!body.is_empty(), "an empty frame could not be told from zeros");
    let len = u32::try_from(body.len()).expect("a frame is far below 4 GiB");
    [&header(position, len, crc32c::crc32c(body)), body].concat()
}

fn header(position: usize, len: u32, body_checksum: u32) -> Vec<u8> {
    let mut header = [len, body_checksum].map(u32::to_be_bytes).concat();
    header.put_u32(header_checksum(position, &header));
    header
}

/// The file up to its last whole frame, and the bodies up to there.
fn parse(path: &Path, format: Format, file: &Bytes) -> Result<(FramedFile, Vec<Bytes>)> {
    let (mut bodies, mut end) = (Vec::new(), 0);
    while let Some(body) = body_at(file, end) {
        end += HEADER_LEN + body.len();
        bodies.push(file.slice_ref(body));
    }
    if bodies.len() < 2 || (end + 1..file.len()).any(|later| body_at(file, later).is_some() || is_seal(file, later)) {
        return Err(Error::damaged(path, format_args!("the checksum at byte {end} is wrong")));
    }
    match bodies.remove(0).strip_prefix(format.name.as_bytes()).and_then(|mut rest| rest.try_get_u16().ok()) {
        Some(version) if version <= format.version => {
            Ok((FramedFile { path: path.to_owned(), len: end, version }, bodies))
        }
        Some(found) => Err(Error::FormatTooNew { path: path.to_owned(), found, supported: format.version }),
        None => Err(Error::damaged(path, format_args!("it is not a {} file", format.name))),
    }
}

fn body_at(file: &[u8], position: usize) -> Option<&[u8]> {
    let (header, rest) = file[position..].split_first_chunk::<HEADER_LEN>()?;
    let mut fields = &header[..];
    let (len, body_checksum, checksum) = (fields.get_u32(), fields.get_u32(), fields.get_u32());
    let body = rest.get(..len as usize).filter(|_| checksum == header_checksum(position, &header[..8]))?;
    (!body.is_empty() && crc32c::crc32c(body) == body_checksum).then_some(body)
}

fn is_seal(file: &[u8], position: usize) -> bool {
    file[position..].get(4..8) == Some(&SEAL.to_be_bytes()) && file[position..].starts_with(&header(position, 0, SEAL))
}

fn header_checksum(position: usize, fields: &[u8]) -> u32 {
    crc32c::crc32c_append(position as u32, fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bad_last_frame_with_no_seal_counts_as_torn() {
        let parse =
            |bytes: &[u8]| parse(Path::new("file"), Format { name: "test", version: 0 }, &bytes.to_vec().into());
        let (mut whole, mut last) = (Vec::new(), 0);
        for body in [&b"test\0\0"[..], b"first", b"second", b"third"] {
            last = whole.len();
            whole.extend(frame(last, body));
        }
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 4;
            assert_eq!(
                parse(&flipped).ok().map(|(file, _)| file.len),
                (position >= last).then_some(last),
                "{position}"
            );
        }
        let sealed = [&whole[..], &header(whole.len(), 0, SEAL)].concat();
        for position in 0..sealed.len() {
            let mut flipped = sealed.clone();
            flipped[position] ^= 4;
            let expected = (position >= whole.len()).then_some(whole.len());
            assert_eq!(parse(&flipped).ok().map(|(file, _)| file.len), expected, "{position}");
        }
        for cut in last..whole.len() {
            assert_eq!(parse(&whole[..cut]).unwrap().1, [&b"first"[..], b"second"]);
        }
    }
}
