//! Room that is set aside for a full disk, whoever has filled it.
//!
//! Each guarded folder holds a file that does nothing but take up space. A write that finds the disk full shortens that
//! file and tries again, so what has been accepted can still be written. The callers watch the [`Room`] that is left,
//! and accept less and less, until the file can be made whole again.

use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Access, Disk, DiskFile, DiskLock, Entry, Hint, Space, if_found};
use crate::layout::RESERVE;

/// A reserve takes at most one part in this many of its filesystem.
const SHARE: u64 = 10;
/// It is given up in this many steps, so that little is exposed to whoever else is filling the disk.
const STEPS: u64 = 64;
/// Busy segments are preallocated in large steps, which only a filesystem of this size can spare.
const PREALLOCATING_MIN: u64 = 4 << 30;

/// How much of a reserve is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    /// Less than half, which is kept for metadata, deletion and restarts.
    Spent,
    /// Not all: the disk is full.
    Short,
    /// All of it.
    Ample,
}

/// One folder's reserve.
#[derive(Debug)]
pub struct Reserve {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    size: u64,
    may_preallocate: bool,
    /// How much of `size` is neither in the file nor known to be free.
    spent: AtomicU64,
    /// The file's length. It is locked while that changes.
    held: Mutex<u64>,
}

impl Reserve {
    /// Sizes a reserve of up to `size_max` for a folder, which need not exist yet. This changes nothing.
    pub fn inspect(disk: Arc<dyn Disk>, folder: &Path, size_max: u64) -> io::Result<Self> {
        let absolute = std::path::absolute(folder)?;
        let space = absolute.ancestors().find_map(|above| if_found(disk.space(above)).transpose());
        let Space { total, usable } = space.unwrap_or(Err(ErrorKind::NotFound.into()))?;
        let size = size_max.min(total / SHARE);
        let held = length(&*disk, folder)?;
        let (spent, folder) = (size.saturating_sub(held.saturating_add(usable)).into(), folder.to_owned());
        let may_preallocate = total >= PREALLOCATING_MIN;
        let reserve = Self { disk, folder, size, may_preallocate, spent, held: Mutex::new(held) };
        if reserve.room() != Room::Ample {
            reserve.warn_of_fullness();
        }
        Ok(reserve)
    }

    /// Its size when it is whole. Whatever is accepted and not yet written must stay well below that.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How much of it is left.
    pub fn room(&self) -> Room {
        match self.spent.load(Relaxed) {
            0 => Room::Ample,
            spent if spent <= self.size / 2 => Room::Short,
            _ => Room::Spent,
        }
    }

    /// Whether [`refill`](Self::refill) is known to have anything to do.
    pub fn needs_refill(&self) -> bool {
        self.room() != Room::Ample || self.held.try_lock().is_some_and(|held| *held != self.size)
    }

    /// Takes back what free space allows. This blocks, and the folder must exist.
    ///
    /// The last step waits for more than it needs, or the next write would find the disk full again.
    pub fn refill(&self) -> io::Result<()> {
        let (mut held, before) = (self.held.lock(), self.room());
        *held = length(&*self.disk, &self.folder)?;
        let within_reach = held.saturating_add(self.disk.space(&self.folder)?.usable);
        let margin = if before == Room::Ample { 0 } else { self.size / 4 };
        let wanted = within_reach.saturating_sub(margin).max(*held).min(self.size);
        if wanted != *held && (wanted == self.size || wanted >= *held + self.size / STEPS) {
            let file = self.disk.open(&self.folder.join(RESERVE), Access::Create)?;
            let resized = if wanted < *held { file.set_len(wanted) } else { file.allocate(*held..wanted) };
            *held = file.size()?;
            resized.or_else(|error| if is_full(&error) { Ok(()) } else { Err(error) })?;
        }
        self.spent.store(self.size.saturating_sub(*held), Relaxed);
        match (before == Room::Ample, self.room() == Room::Ample) {
            (false, true) => {
                tracing::info!("the disk of {:?} has room again, so producers are served again", self.folder)
            }
            (true, false) => self.warn_of_fullness(),
            _ => {}
        }
        Ok(())
    }

    /// Gives up a step, unless nothing is left.
    fn draw(&self) -> io::Result<bool> {
        let (mut held, before) = (self.held.lock(), self.room());
        *held = length(&*self.disk, &self.folder)?;
        if *held == 0 {
            return Ok(false);
        }
        *held = held.saturating_sub((self.size / STEPS).max(super::DIRECT_ALIGNMENT as u64));
        self.spent.store(self.size.saturating_sub(*held).max(1), Relaxed);
        if before == Room::Ample {
            self.warn_of_fullness();
        }
        // Some filesystems reuse the blocks only once their release is durable.
        let file = self.disk.open(&self.folder.join(RESERVE), Access::Write)?;
        file.set_len(*held).and_then(|()| file.sync()).map(|()| true)
    }

    fn warn_of_fullness(&self) {
        tracing::warn!(
            "the disk of {:?} is full, so producers are refused until `df` shows {} MiB available; delete topics or \
             records, shorten their retention, or enlarge the disk",
            self.folder,
            (self.size / 4).div_ceil(1 << 20),
        );
    }

    /// `write` must be fit to be repeated. A sync is not: after one has failed, the next may only pretend.
    fn backing<T>(&self, write: impl Fn() -> io::Result<T>) -> io::Result<T> {
        loop {
            match write() {
                Err(error) if is_full(&error) && self.draw()? => {}
                outcome => return outcome,
            }
        }
    }
}

/// It is asked each time, since the file is the first that an operator removes from a full disk.
fn length(disk: &dyn Disk, folder: &Path) -> io::Result<u64> {
    if_found(disk.open(&folder.join(RESERVE), Access::Read))?.map_or(Ok(0), |file| file.size())
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// A disk whose writes may draw on a reserve.
#[derive(Debug)]
pub struct Reserved(pub Arc<Reserve>);

impl Disk for Reserved {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let file = self.0.backing(|| self.0.disk.open(path, access))?;
        Ok(Arc::new(ReservedFile { file, reserve: Arc::clone(&self.0) }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.0.backing(|| self.0.disk.create_dir(path))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        self.0.disk.list(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.backing(|| self.0.disk.rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.backing(|| self.0.disk.remove(path))
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.0.disk.sync_dir(path)
    }

    fn sync_many(&self, files: &[PathBuf], dirs: &[PathBuf]) -> io::Result<()> {
        self.0.disk.sync_many(files, dirs)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn DiskLock>> {
        self.0.backing(|| self.0.disk.lock(path))
    }

    fn is_locked(&self, path: &Path) -> io::Result<bool> {
        self.0.disk.is_locked(path)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.0.disk.space(path)
    }
}

#[derive(Debug)]
struct ReservedFile {
    file: Arc<dyn DiskFile>,
    reserve: Arc<Reserve>,
}

impl DiskFile for ReservedFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.file.read_at(buffer, position)
    }

    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        self.reserve.backing(|| self.file.write_at(slices, position))
    }

    fn write_synced_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        self.reserve.backing(|| self.file.write_synced_at(slices, position))
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.reserve.backing(|| self.file.set_len(len))
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    fn hint(&self, hint: Hint, range: Range<u64>) {
        if hint != Hint::Preallocate || (self.reserve.may_preallocate && self.reserve.room() == Room::Ample) {
            self.file.hint(hint, range);
        }
    }

    fn as_std(&self) -> Option<&std::fs::File> {
        self.file.as_std()
    }
}
