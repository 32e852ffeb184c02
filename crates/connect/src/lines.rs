//! Reads a stream in runs of whole lines, whatever their encoding.

use std::io::{self, Read};

const READ_BYTES: usize = 256 << 10;

/// Far above any usual record, so that only input without line breaks gets here.
const LINE_BYTES_MAX: usize = 128 << 20;

/// Some lines, as they were read. Only the very last of a stream can lack its line break.
#[derive(Debug, Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    /// Each line, without its LF or CRLF.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let len = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            let line = rest.split_off(..len).filter(|line| !line.is_empty())?;
            Some(line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line)))
        })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Hands over lines as soon as they are whole, with no copy for each.
pub struct LineReader<R> {
    input: R,
    unfinished: Vec<u8>,
}

impl<R: Read> LineReader<R> {
    /// Reads `input` from where it stands.
    pub fn new(input: R) -> Self {
        Self { input, unfinished: Vec::new() }
    }

    /// At least one whole line, or `None` at the end of the input.
    pub fn read(&mut self) -> io::Result<Option<Lines>> {
        loop {
            let before = self.unfinished.len();
            if before > LINE_BYTES_MAX {
                let cause =
                    format!("a line is longer than {} MiB, so it must be split or removed", LINE_BYTES_MAX >> 20);
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
            self.unfinished.resize(before + READ_BYTES, 0);
            let outcome = self.input.read(&mut self.unfinished[before..]);
            self.unfinished.truncate(before + outcome.as_ref().unwrap_or(&0));
            match outcome {
                Ok(0) => return Ok(None),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
            if let Some(last) = memchr::memrchr(b'\n', &self.unfinished[before..]) {
                let rest = self.unfinished.split_off(before + last + 1);
                return Ok(Some(Lines(std::mem::replace(&mut self.unfinished, rest))));
            }
        }
    }

    /// Takes what has been read after the last line break: one line, or none.
    pub fn take_rest(&mut self) -> Lines {
        Lines(std::mem::take(&mut self.unfinished))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_is_refused() {
        let error = LineReader::new(io::repeat(b'x')).read().unwrap_err();
        assert!(error.to_string().contains("longer than 128 MiB"));
    }
}
