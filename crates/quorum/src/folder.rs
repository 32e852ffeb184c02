//! The folder that holds a voter's log and snapshot.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use kampa_host::Host;
use kampa_storage::Error;
use kampa_storage::disk::{self, Disk, DiskLock};
use kampa_storage::framed::{Format, FramedFile};

use crate::QuorumError;

pub(crate) const LOG: &str = "log";
pub(crate) const SNAPSHOT: &str = "snapshot";

pub(crate) const FORMAT: Format = Format { name: "kampa-metadata", version: 1 };

/// A locked folder of framed files.
#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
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
            Ok(lock) => Ok(Self { host, disk, path, _lock: lock.into() }),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(Error::Locked { dir: path }),
            Err(error) => Err(Error::Io { path, error }),
        }
    }

    /// A file and its frames, if there is such a file. Blocks.
    pub(crate) fn read(&self, name: &str) -> Result<Option<(FramedFile, Vec<Bytes>)>, Error> {
        FramedFile::read(&*self.disk, self.path.join(name), FORMAT)
    }

    /// Replaces a file, durably, by one with a single frame. Blocks.
    pub(crate) fn replace(&self, name: &str, body: &[u8]) -> Result<FramedFile, Error> {
        FramedFile::replace(&*self.disk, self.path.join(name), FORMAT, body)
    }

    pub(crate) fn unreadable(&self, name: &str, cause: impl ToString) -> QuorumError {
        QuorumError::Unreadable { path: self.path.join(name), cause: cause.to_string() }
    }
}
