//! The folder that holds a voter's log and snapshot.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use kampa_host::Host;
use kampa_storage::Error;
use kampa_storage::disk::{self, Access, Disk, DiskLock, Hint};
use kampa_storage::framed::{Format, FramedFile};

use crate::QuorumError;

pub(crate) const LOG: &str = "log";
pub(crate) const SNAPSHOT: &str = "snapshot";

const FORMAT: Format = Format { name: "kampa-metadata", version: 1 };

/// Ends the name of a file that is kept only for an operator.
const ASIDE: &str = "-aside";

/// The file at `path` and its frames, if there is such a file. Blocks.
pub(crate) fn read(disk: &dyn Disk, path: &Path) -> Result<Option<(FramedFile, Vec<Bytes>)>, QuorumError> {
    FramedFile::read(disk, path.into(), FORMAT).map_err(|error| match error {
        Error::Damaged { path, reason } => QuorumError::Damaged { path, reason },
        other => other.into(),
    })
}

/// A locked folder of framed files.
#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
    /// What tells it from a copy.
    pub(crate) birthmark: u64,
    _lock: Arc<dyn DiskLock>,
}

impl Folder {
    /// Where the folder is, within `metadata.log.dir`.
    pub(crate) fn path_in(dir: &Path) -> PathBuf {
        dir.join("kampa-metadata")
    }

    /// Blocks.
    pub(crate) fn open(host: Arc<dyn Host>, disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, Error> {
        let path = Self::path_in(dir);
        let lock = || {
            disk::create_dirs(&*disk, &path)?;
            let lock = disk.lock(&path.join(".lock"))?;
            // A killed process may have left a rename that only the page cache knows of.
            disk.sync_dir(&path)?;
            io::Result::Ok(lock)
        };
        match lock() {
            Ok(lock) => Ok(Self { birthmark: disk::birthmark(&*disk, &path), host, disk, path, _lock: lock.into() }),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(Error::Locked { dir: path }),
            Err(error) => Err(Error::Io { path, error }),
        }
    }

    /// A file as the device has it rather than the page cache, if it is there and sound. Blocks.
    pub(crate) fn verify(&self, name: &str) -> Option<FramedFile> {
        let path = self.path.join(name);
        let file = self.disk.open(&path, Access::Read).ok()?;
        file.hint(Hint::Evict, 0..file.size().ok()?);
        Some(read(&*self.disk, &path).ok()??.0)
    }

    /// Replaces a file, durably, by one with a single frame. Blocks.
    pub(crate) fn replace(&self, name: &str, body: &[u8]) -> Result<FramedFile, Error> {
        FramedFile::replace(&*self.disk, self.path.join(name), FORMAT, body)
    }

    /// Whether any files have ever been set aside here. Blocks.
    pub(crate) fn has_past(&self) -> Result<bool, Error> {
        Ok(self.names()?.iter().any(|name| name.ends_with(ASIDE)))
    }

    /// Renames the snapshot and the log, as in `log.1-aside`. Blocks.
    pub(crate) fn set_aside(&self) -> Result<(), Error> {
        self.keep(|from, to| self.disk.rename(from, to).and_then(|()| self.disk.sync_dir(&self.path)))
    }

    /// Copies them to such names instead. Blocks.
    pub(crate) fn copy_aside(&self) -> Result<(), Error> {
        let disk = &*self.disk;
        self.keep(|from, to| disk::replace_file(disk, to, &disk::read_file(disk, from)?.unwrap_or_default()))
    }

    fn keep(&self, keep: impl Fn(&Path, &Path) -> io::Result<()>) -> Result<(), Error> {
        let names = self.names()?;
        let number = |name: &String| name.strip_suffix(ASIDE)?.rsplit_once('.')?.1.parse::<u32>().ok();
        let next = names.iter().filter_map(number).max().map_or(1, |last| u64::from(last) + 1);
        for name in [SNAPSHOT, LOG].into_iter().filter(|name| names.iter().any(|found| found == name)) {
            let path = self.path.join(name);
            keep(&path, &self.path.join(format!("{name}.{next}{ASIDE}"))).map_err(|error| Error::Io { path, error })?;
        }
        Ok(())
    }

    fn names(&self) -> Result<Vec<String>, Error> {
        let entries = self.disk.list(&self.path).map_err(|error| Error::Io { path: self.path.clone(), error })?;
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    }
}
