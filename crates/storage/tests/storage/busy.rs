//! A disk that lets traffic run before each call that housekeeping makes, as another thread would.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fmt, io};

use kampa_storage::disk::{Access, DiskLock, Entry, Space};
use kampa_storage::{Disk, DiskFile, SimDisk};
use parking_lot::Mutex;

pub(crate) struct BusyDisk<W> {
    pub(crate) disk: SimDisk,
    pub(crate) world: Weak<Mutex<W>>,
    /// Runs unless the world is locked, which means that the call is its own.
    pub(crate) traffic: fn(&mut W),
}

impl<W> BusyDisk<W> {
    fn after_traffic(&self) -> &SimDisk {
        if let Some(mut world) = self.world.upgrade().as_deref().and_then(Mutex::try_lock) {
            (self.traffic)(&mut world);
        }
        &self.disk
    }
}

impl<W> fmt::Debug for BusyDisk<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.disk.fmt(f)
    }
}

impl<W: Send> Disk for BusyDisk<W> {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        self.after_traffic().open(path, access)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.after_traffic().create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        self.after_traffic().list(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.after_traffic().rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.after_traffic().remove(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.after_traffic().sync_dir(path)
    }

    fn sync_many(&self, files: &[PathBuf], dirs: &[PathBuf]) -> io::Result<()> {
        self.after_traffic().sync_many(files, dirs)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn DiskLock>> {
        self.disk.lock(path)
    }

    fn is_locked(&self, path: &Path) -> io::Result<bool> {
        self.disk.is_locked(path)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.disk.space(path)
    }
}
