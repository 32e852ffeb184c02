//! A log file that is rotated by size.
//!
//! All of an installation's servers share one file, and `logrotate` may move it too. So it is opened for each line.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct LogFile {
    pub(super) path: PathBuf,
    pub(super) bytes_max: u64,
    /// How many full files are kept.
    pub(super) backups: u16,
}

impl LogFile {
    /// Creates the file and its folder, unless they are there.
    pub(super) fn create(&self) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        self.open().map(drop)
    }

    fn open(&self) -> io::Result<File> {
        File::options().append(true).create(true).open(&self.path)
    }

    fn rotate(&self, full: &File) -> io::Result<()> {
        full.lock()?;
        // Another server may have got here first.
        if fs::metadata(&self.path)?.len() < self.bytes_max {
            return Ok(());
        }
        let backup = |number: u16| self.path.with_added_extension(number.to_string());
        for number in (1..self.backups).rev() {
            let _ = fs::rename(backup(number), backup(number + 1));
        }
        if self.backups == 0 { fs::remove_file(&self.path) } else { fs::rename(&self.path, backup(1)) }
    }
}

impl Write for &LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut file = self.open()?;
        if file.metadata()?.len() >= self.bytes_max && self.rotate(&file).is_ok() {
            file = self.open()?;
        }
        file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
