//! `FileStreamSource`: each line of a file, as the file grows.
//!
//! A place is a file's inode, a count of bytes, and a checksum of the bytes just before. The inode finds a file that has
//! been renamed, and the checksum notices one that has been truncated, even if it has grown again since.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Stdin};
use std::os::unix::fs::{DirEntryExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::file_error;
use crate::{ConnectorError, Data, LineReader, Lines, Source, SourceRecords};

const CHECKED_BYTES: usize = 256;

/// Follows a file by its name, through truncation and rotation. It waits for one that does not exist yet.
pub struct FileSource {
    path: PathBuf,
    file: Option<File>,
    place: Place,
    has_warned: bool,
    /// The file's inode, length and time of change when it last had no whole line, to spare reading half of one again.
    exhausted: Option<(u64, u64, SystemTime)>,
}

#[derive(Default, Deserialize, Serialize)]
struct Place {
    inode: u64,
    position: u64,
    checked_len: u8,
    checksum: u32,
}

impl Place {
    fn start_of(inode: u64) -> Self {
        Self { inode, ..Self::default() }
    }

    fn advance(&mut self, bytes: &[u8]) {
        let checked = &bytes[bytes.len().saturating_sub(CHECKED_BYTES - 1)..];
        self.position += bytes.len() as u64;
        (self.checked_len, self.checksum) = (checked.len() as u8, crc32c::crc32c(checked));
    }

    fn is_in(&self, file: &File) -> io::Result<bool> {
        let checked = &mut [0; CHECKED_BYTES][..self.checked_len.into()];
        match file.read_exact_at(checked, self.position.saturating_sub(self.checked_len.into())) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            outcome => outcome.map(|()| crc32c::crc32c(checked) == self.checksum),
        }
    }
}

impl FileSource {
    /// Reads `path` from its start.
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, place: Place::default(), has_warned: false, exhausted: None }
    }

    /// The file that `place` is in, which may have been rotated since.
    fn find(&self, place: &Place) -> Option<File> {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let renamed = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.ino() == place.inode);
        let candidates = std::iter::once(self.path.clone()).chain(renamed.map(|entry| entry.path()));
        candidates.flat_map(File::open).find(|file| {
            file.metadata().is_ok_and(|found| found.ino() == place.inode) && place.is_in(file).unwrap_or(false)
        })
    }

    /// Moves to the same place in the file that now has the name, if that is a rewritten copy, as `sed -i` leaves.
    fn adopt_copy(&mut self) -> io::Result<bool> {
        self.file = File::open(&self.path).ok().filter(|copy| self.place.is_in(copy).unwrap_or(false));
        if let Some(copy) = &self.file {
            self.place.inode = copy.metadata()?.ino();
        }
        Ok(self.file.is_some())
    }

    fn open(&mut self) -> io::Result<Option<File>> {
        match File::open(&self.path) {
            Ok(file) => {
                self.place = Place::start_of(file.metadata()?.ino());
                Ok(Some(file))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::info!("Waiting for {:?} to be created", self.path);
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn read(&mut self) -> io::Result<Lines> {
        let Some(mut file) = self.file.take().map_or_else(|| self.open(), |file| Ok(Some(file)))? else {
            return Ok(Lines::default());
        };
        if !self.place.is_in(&file)? {
            tracing::info!("{:?} has been truncated, so it is read from the start", self.path);
            self.place = Place::start_of(self.place.inode);
        }
        // Until its successor has something in it, the writer may not have let go of the old file. And this is
        // looked at before the read, so that the read sees all that the writer put there.
        let is_rotated = fs::metadata(&self.path).is_ok_and(|named| named.ino() != self.place.inode && named.len() > 0);
        let found = file.metadata()?;
        let state = Some((found.ino(), found.len(), found.modified()?));
        if !is_rotated && found.len() > self.place.position && self.exhausted == state {
            self.file = Some(file);
            return Ok(Lines::default());
        }
        file.seek(SeekFrom::Start(self.place.position))?;
        let mut reader = LineReader::new(&file);
        let lines = match reader.read()? {
            Some(lines) => lines,
            // An old file that still has a name was rotated, and its successor's lines are new however alike they look.
            None if is_rotated && found.nlink() == 0 && self.adopt_copy()? => return Ok(Lines::default()),
            None if is_rotated => {
                tracing::info!("{:?} has been rotated, so the new file is read", self.path);
                self.file = self.open()?;
                return Ok(reader.take_rest());
            }
            None => {
                self.exhausted = state;
                Lines::default()
            }
        };
        if !lines.bytes().is_empty() {
            self.place.advance(lines.bytes());
        }
        self.file = Some(file);
        Ok(lines)
    }
}

impl Source for FileSource {
    fn resume(&mut self, offset: Value) -> Result<(), ConnectorError> {
        // Another file's place, from before the connector was pointed at this one, is of no use.
        if offset["filename"] == *self.path.to_string_lossy() {
            let place = Place::deserialize(&offset["place"])?;
            (self.file, self.place) = (self.find(&place), place);
            if self.file.is_none() && !self.adopt_copy()? {
                tracing::warn!(
                    "The file last read as {:?} has been truncated, or is no longer in its folder, so any lines that \
                     it gained since are not sent",
                    self.path
                );
            }
        }
        Ok(())
    }

    fn poll(&mut self, records: &mut SourceRecords) -> Result<(), ConnectorError> {
        push_all(&self.read().map_err(|cause| file_error("read", &self.path, &cause))?, records);
        Ok(())
    }

    fn offset(&self) -> Value {
        json!({"filename": self.path.to_string_lossy(), "place": self.place})
    }
}

/// Each line of standard input, which has no place to go back to.
pub struct StdinSource(LineReader<Stdin>);

impl Default for StdinSource {
    fn default() -> Self {
        Self(LineReader::new(io::stdin()))
    }
}

impl Source for StdinSource {
    fn resume(&mut self, _: Value) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn poll(&mut self, records: &mut SourceRecords) -> Result<(), ConnectorError> {
        push_all(&self.0.read()?.unwrap_or_else(|| self.0.take_rest()), records);
        Ok(())
    }

    fn offset(&self) -> Value {
        Value::Null
    }
}

fn push_all(lines: &Lines, records: &mut SourceRecords) {
    lines.iter().for_each(|line| records.push(&Data::Null, &Data::Text(line.into())));
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// What happens to the file, or to the connector.
    enum Step {
        Append(&'static str),
        Overwrite(&'static str),
        Replace(&'static str),
        Rotate,
        Restart,
        Reads(&'static [&'static str]),
    }
    use Step::*;

    #[test]
    fn every_whole_line_is_read_once() {
        let cases: [(&str, &[Step]); 9] = [
            ("a rewrite", &[Append("a\nb"), Reads(&["a"]), Replace("a\nbc\n"), Reads(&["bc"])]),
            ("an unseen rewrite", &[Append("a\n"), Reads(&["a"]), Replace("a\nb\n"), Restart, Reads(&["b"])]),
            ("a like successor", &[Append("a\n"), Reads(&["a"]), Rotate, Append("a\n"), Reads(&["a"])]),
            ("a late file", &[Reads(&[]), Append("a\r\n\nb"), Reads(&["a", ""]), Append("c\n"), Reads(&["bc"])]),
            ("a restart", &[Append("中文\n半"), Reads(&["中文"]), Restart, Append("行\n"), Reads(&["半行"])]),
            ("truncation", &[Append("one\n"), Reads(&["one"]), Overwrite("2\n"), Reads(&["2"])]),
            ("regrowth", &[Append("one\n"), Reads(&["one"]), Overwrite("three\n"), Restart, Reads(&["three"])]),
            (
                "rotation",
                &[Append("a\n"), Reads(&["a"]), Append("b\nc"), Rotate, Append("d\n"), Reads(&["b", "c", "d"])],
            ),
            (
                "unseen rotation",
                &[Append("a\n"), Reads(&["a"]), Append("b\n"), Rotate, Append("c\n"), Restart, Reads(&["b", "c"])],
            ),
        ];
        for (case, steps) in cases {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("log");
            let mut source = FileSource::new(path.clone());
            for step in steps {
                match step {
                    Append(text) => {
                        write!(File::options().create(true).append(true).open(&path).unwrap(), "{text}").unwrap()
                    }
                    Overwrite(text) => fs::write(&path, text).unwrap(),
                    Replace(text) => {
                        let copy = path.with_extension("new");
                        fs::write(&copy, text).and_then(|()| fs::rename(&copy, &path)).unwrap();
                    }
                    Rotate => fs::rename(&path, path.with_extension("1")).unwrap(),
                    Restart => {
                        let offset = std::mem::replace(&mut source, FileSource::new(path.clone())).offset();
                        source.resume(offset).unwrap();
                    }
                    Reads(wanted) => {
                        let read: Vec<_> = (0..4).map(|_| source.read().unwrap()).collect();
                        let lines: Vec<_> = read.iter().flat_map(Lines::iter).map(String::from_utf8_lossy).collect();
                        assert_eq!(lines, *wanted, "{case}");
                    }
                }
            }
        }
    }
}
