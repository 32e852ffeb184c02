//! The seam between Kampa and a filesystem.
//!
//! Everything that Kampa stores goes through [`Disk`], so that a simulator can cut the power at any call. Callers may
//! assume no more than this:
//!
//! - A file's bytes and length are durable once it is synced. Until then any of its sectors may be lost.
//! - A file's *name* is durable once its folder is synced. Until then a creation, rename or removal may be undone.
//! - A rename within one folder is atomic.

mod os;
mod reserve;
#[cfg(feature = "sim")]
mod sim;
mod sys;

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use os::{OsDisk, PlainDisk};
pub use reserve::{Reserve, Reserved, Room};
#[cfg(feature = "sim")]
pub use sim::{Fault, Harm, SimDisk};

/// What the position, length and memory address of a write to an [`Access::Direct`] file must be a multiple of.
pub const DIRECT_ALIGNMENT: usize = 4096;

/// A filesystem. Every call may block.
pub trait Disk: Debug + Send + Sync {
    /// Opens a file.
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>>;

    /// Creates one folder, whose parent must exist. A folder that is already there is not an error.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// A folder's entries, sorted by name. Names that are not UTF-8 are left out.
    fn list(&self, path: &Path) -> io::Result<Vec<Entry>>;

    /// Renames a file or folder within its folder, replacing any file of the new name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file, or a folder with all that it holds. Files that are open stay readable.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes the names in a folder durable.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;

    /// Makes many files and folders of one filesystem durable, faster than one by one where the system has a way.
    fn sync_many(&self, files: &[PathBuf], dirs: &[PathBuf]) -> io::Result<()> {
        sync_each(self, files, dirs)
    }

    /// Locks a file, creating it if need be, against other processes and against this one, until the result is
    /// dropped. Fails with [`io::ErrorKind::WouldBlock`] if it is taken.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn DiskLock>>;

    /// Whether someone holds the lock on a file. Changes nothing.
    fn is_locked(&self, path: &Path) -> io::Result<bool>;

    /// The size and free space of the filesystem that holds `path`.
    fn space(&self, path: &Path) -> io::Result<Space>;
}

/// An open file. It has no cursor, so threads can share it.
pub trait DiskFile: Debug + Send + Sync {
    /// The file's length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `position` on, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;

    /// Writes all of `slices`, one after another, from `position` on.
    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()>;

    /// Like [`write_at`](Self::write_at), but these bytes are durable on return. Earlier writes may not be.
    fn write_synced_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        self.write_at(slices, position)?;
        self.sync()
    }

    /// Cuts the file, or extends it with zeros.
    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Extends the file from its end with zeros that take up space. After a failure it may have some of them.
    fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        write_zeros(self, range)
    }

    /// Makes the file's bytes and length durable. After a failure their fate is unknown, whatever later syncs say.
    fn sync(&self) -> io::Result<()>;

    /// Gives advice about a range of bytes, which changes speed and nothing else.
    fn hint(&self, _hint: Hint, _range: Range<u64>) {}

    /// The real file, if there is one, for `sendfile`.
    fn as_std(&self) -> Option<&std::fs::File> {
        None
    }
}

/// Holds a lock until it is dropped.
pub trait DiskLock: Debug + Send + Sync {}

/// How to open a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read a file that exists.
    Read,
    /// Read and write a file that exists.
    Write,
    /// Read and write, creating the file if it is missing.
    Create,
    /// Read and write, starting from an empty file.
    Truncate,
    /// Write to a file that exists, past the page cache where that is possible. See [`DIRECT_ALIGNMENT`].
    Direct,
}

/// Advice about a range of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Start writing it to the device, without waiting. This makes nothing durable.
    WriteBack,
    /// Bring it into the page cache, and wait for that.
    ReadAhead,
    /// Drop it from the page cache.
    Evict,
    /// Reserve room for it, without changing the file's length.
    Preallocate,
}

/// A name in a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The last component of its path.
    pub name: String,
    /// Whether it is a folder, or a link to one.
    pub is_dir: bool,
}

/// The capacity of a filesystem, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    /// Its size.
    pub total: u64,
    /// What this process may still use.
    pub usable: u64,
}

/// Reads a whole file, or returns `None` if there is no such file.
pub fn read_file(disk: &dyn Disk, path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_found(disk.open(path, Access::Read))? else { return Ok(None) };
    let mut contents = vec![0; usize::try_from(file.size()?).map_err(io::Error::other)?];
    file.read_at(&mut contents, 0)?;
    Ok(Some(contents))
}

/// A number that stays with a folder when it is renamed or mounted elsewhere, but that a copy of its files does not get:
/// when it was made, or else its inode. An image of the whole disk has the same. Zero if it cannot be had.
pub fn birthmark(disk: &dyn Disk, folder: &Path) -> u64 {
    let found = || disk.open(folder, Access::Read).ok()?.as_std()?.metadata().ok();
    found().map_or(0, |found| {
        let born = found.created().ok().and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
        born.map_or(std::os::unix::fs::MetadataExt::ino(&found), |born| born.as_nanos() as u64)
    })
}

/// Replaces a small file so that a crash leaves its old contents or its new ones. The new are durable on return.
pub fn replace_file(disk: &dyn Disk, path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = draft_of(path);
    write_file(disk, &draft, contents)?.sync()?;
    disk.rename(&draft, path)?;
    disk.sync_dir(parent_of(path))
}

/// Creates a folder and any missing folders above it, durably.
pub fn create_dirs(disk: &dyn Disk, path: &Path) -> io::Result<()> {
    let parent = parent_of(path);
    if if_found(disk.create_dir(path))?.is_none() && parent != path {
        create_dirs(disk, parent)?;
        disk.create_dir(path)?;
    }
    // A process that was killed may have made any of the folders above, and not synced it.
    for above in parent.ancestors().filter(|above| above.file_name().is_some()) {
        use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
        match disk.sync_dir(parent_of(above)) {
            // It cannot have made one there.
            Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | InvalidInput) => {}
            outcome => outcome?,
        }
    }
    disk.sync_dir(parent)
}

/// Writes a whole file, and does not sync it.
pub(crate) fn write_file(disk: &dyn Disk, path: &Path, contents: &[u8]) -> io::Result<Arc<dyn DiskFile>> {
    let file = disk.open(path, Access::Create)?;
    write_ending(&*file, contents, 0)?;
    Ok(file)
}

/// Copies a file into an empty one, and syncs that.
pub(crate) fn copy_file(from: &dyn DiskFile, to: &dyn DiskFile) -> io::Result<()> {
    let (size, mut buffer) = (from.size()?, vec![0; 1 << 20]);
    for position in (0..size).step_by(buffer.len()) {
        buffer.truncate((size - position) as usize);
        from.read_at(&mut buffer, position)?;
        to.write_at(&[IoSlice::new(&buffer)], position)?;
    }
    to.sync()
}

/// Makes `bytes` the end of a file, from `position` on. Truncating first would make ext4 flush the file at its close.
pub(crate) fn write_ending(file: &dyn DiskFile, bytes: &[u8], position: u64) -> io::Result<()> {
    file.write_at(&[IoSlice::new(bytes)], position)?;
    let len = position + bytes.len() as u64;
    if file.size()? == len { Ok(()) } else { file.set_len(len) }
}

/// Where a file's next contents wait to be renamed into place.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("tmp")
}

/// Turns "no such file" into `None`.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn write_zeros(file: &(impl DiskFile + ?Sized), range: Range<u64>) -> io::Result<()> {
    let zeros = vec![0; 1 << 18];
    range.clone().step_by(zeros.len()).try_for_each(|position| {
        file.write_at(&[IoSlice::new(&zeros[..zeros.len().min((range.end - position) as usize)])], position)
    })
}

fn sync_each(disk: &(impl Disk + ?Sized), files: &[PathBuf], dirs: &[PathBuf]) -> io::Result<()> {
    files.iter().try_for_each(|path| disk.open(path, Access::Write)?.sync())?;
    dirs.iter().try_for_each(|path| disk.sync_dir(path))
}

fn parent_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
        Some(parent) => parent,
        None => path,
    }
}
