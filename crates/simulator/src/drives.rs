//! A machine's drives, each with a filesystem of its own and one log directory.

use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use kampa_storage::disk::{Access, DiskLock, Entry, SimDisk, Space};
use kampa_storage::{Disk, DiskFile};

/// Drives hold whole paths, so the second has a `/data` of its own.
pub(crate) const LOG_DIRS: [&str; 2] = ["/data/a", "/data/b"];

/// Every drive's size.
const CAPACITY: u64 = 1 << 40;

pub(crate) const RESERVE_BYTES: u64 = 1 << 20;

/// The drives as one process sees them.
#[derive(Clone, Debug)]
pub(crate) struct Drives(Arc<[SimDisk]>);

impl Drives {
    pub(crate) fn new(count: usize, rng: &mut Rng) -> Self {
        Self((0..count).map(|drive| empty(drive, count, rng)).collect())
    }

    pub(crate) fn log_dirs(&self) -> &'static [&'static str] {
        &LOG_DIRS[..self.len()]
    }

    pub(crate) fn map(&self, change: impl FnMut(&SimDisk) -> SimDisk) -> Self {
        Self(self.iter().map(change).collect())
    }

    /// The same, but for an empty drive in the place of each that is `wiped`.
    pub(crate) fn wiped(&self, wiped: impl Fn(usize) -> bool, rng: &mut Rng) -> Self {
        Self(
            (0..)
                .zip(self.iter())
                .map(|(drive, old)| if wiped(drive) { empty(drive, self.len(), rng) } else { old.clone() })
                .collect(),
        )
    }

    /// Has another program take all of a drive but `left` bytes. If that is negative, it also snatches so much of
    /// whatever is freed.
    pub(crate) fn fill(&self, drive: usize, left: i64) {
        let used: u64 = self[drive].files().iter().map(|(_, len)| len).sum();
        self[drive].set_capacity(CAPACITY, CAPACITY - used.saturating_add_signed(left));
    }

    pub(crate) fn has_whole_reserve(&self, drive: usize) -> bool {
        self[drive].files().contains(&(Path::new(LOG_DIRS[drive]).join("kampa-reserve"), RESERVE_BYTES))
    }

    pub(crate) fn has_metadata_snapshot(&self) -> bool {
        self[0].files().iter().any(|(path, _)| path.ends_with("kampa-metadata/snapshot"))
    }

    /// How many logs have more than one segment.
    pub(crate) fn rolled_logs(&self) -> u64 {
        let files = self.files().map(|(path, _)| path);
        let segments = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "log")));
        segments.chunk_by(|one, next| one.parent() == next.parent()).filter(|log| log.len() > 1).count() as u64
    }

    /// Every file on any of them, and its length.
    pub(crate) fn files(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        self.iter().flat_map(SimDisk::files)
    }

    pub(crate) fn holding(&self, path: &Path) -> &SimDisk {
        &self[usize::from(path.starts_with(LOG_DIRS[1]))]
    }
}

/// Where there are two drives, each folder is a mount point, and so is always there.
fn empty(drive: usize, count: usize, rng: &mut Rng) -> SimDisk {
    let disk = SimDisk::new(rng.u64(..));
    if count > 1 {
        kampa_storage::disk::create_dirs(&disk, Path::new(LOG_DIRS[drive])).expect("a new drive works");
    }
    disk
}

/// Whether another program has filled the drive.
pub(crate) fn is_full(drive: &SimDisk) -> bool {
    drive.room() < RESERVE_BYTES / 4
}

impl Deref for Drives {
    type Target = [SimDisk];

    fn deref(&self) -> &[SimDisk] {
        &self.0
    }
}

impl Disk for Drives {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        self.holding(path).open(path, access)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.holding(path).create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        self.holding(path).list(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.holding(from).rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.holding(path).remove(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.holding(path).sync_dir(path)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn DiskLock>> {
        self.holding(path).lock(path)
    }

    fn is_locked(&self, path: &Path) -> io::Result<bool> {
        self.holding(path).is_locked(path)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.holding(path).space(path)
    }
}
