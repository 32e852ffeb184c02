//! The folder that holds a voter's log and snapshot.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use kampa_host::Host;
use kampa_storage::disk::{self, Disk, DiskLock};

use crate::QuorumError;
use crate::frames::{self, Fault, Frames};

pub(crate) const LOG: &str = "log";
pub(crate) const SNAPSHOT: &str = "snapshot";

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
    pub(crate) fn open(host: Arc<dyn Host>, disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, QuorumError> {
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
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(QuorumError::Locked { dir: path }),
            Err(source) => Err(QuorumError::Io { path, source }),
        }
    }

    /// A file's frames, if there is such a file. Blocks.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Frames>, QuorumError> {
        let path = self.path.join(name);
        let Some(bytes) = disk::read_file(&*self.disk, &path).map_err(self.io_error(name))? else { return Ok(None) };
        frames::parse(&Bytes::from(bytes)).map(Some).map_err(|fault| match fault {
            Fault::OtherFormat => self.unreadable(name, "it is in another format"),
            Fault::DamagedAt(position) => QuorumError::Damaged { path, position },
        })
    }

    /// Replaces a file, durably, by one with a single frame, and returns its length. Blocks.
    pub(crate) fn replace(&self, name: &str, body: &[u8]) -> io::Result<usize> {
        let file = frames::file(body);
        disk::replace_file(&*self.disk, &self.path.join(name), &file)?;
        Ok(file.len())
    }

    pub(crate) fn io_error(&self, name: &str) -> impl FnOnce(io::Error) -> QuorumError + use<> {
        let path = self.path.join(name);
        |source| QuorumError::Io { path, source }
    }

    pub(crate) fn unreadable(&self, name: &str, cause: impl ToString) -> QuorumError {
        QuorumError::Unreadable { path: self.path.join(name), cause: cause.to_string() }
    }
}
