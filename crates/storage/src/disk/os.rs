//! The real filesystem.

use std::fs::{self, File};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

use super::sys::System;
use super::{Access, Disk, DiskFile, DiskLock, Entry, Hint, Space, if_found, sync_each, write_zeros};

/// Syncing a whole filesystem also waits for other people's writes, so it pays only for more paths than this.
const SYNC_EACH_MAX: usize = 128;

/// The most slices that one vectored write takes.
const IOV_MAX: usize = 1024;

/// How long a call waits for a file descriptor, and how often it asks. A failure would stop its directory for good.
const DESCRIPTOR_PATIENCE: Duration = Duration::from_secs(60);
const DESCRIPTOR_PAUSE: Duration = Duration::from_millis(10);

/// The operating system's filesystem: tuned calls on Linux, and plain ones elsewhere.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

/// The operating system's filesystem through the plain calls alone, so that they can be tested on Linux too.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlainDisk;

impl<S: System> Disk for S {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut options = File::options();
        options
            .read(true)
            .write(access != Access::Read)
            .create(matches!(access, Access::Create | Access::Truncate))
            .truncate(access == Access::Truncate);
        let file = patiently(|| options.open(path))?;
        if access == Access::Direct {
            S::bypass_cache(&file);
        }
        Ok(Arc::new(OsFile(file, *self)))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        match fs::create_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
            other => other,
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in patiently(|| fs::read_dir(path))? {
            let entry = entry?;
            let kind = entry.file_type()?;
            let is_dir = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            entries.extend(entry.file_name().into_string().map(|name| Entry { name, is_dir }));
        }
        entries.sort_unstable();
        Ok(entries)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            patiently(|| fs::remove_dir_all(path))
        } else {
            fs::remove_file(path)
        }
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        patiently(|| File::open(path))?.sync_all()
    }

    fn sync_many(&self, files: &[PathBuf], dirs: &[PathBuf]) -> io::Result<()> {
        if files.len() + dirs.len() > SYNC_EACH_MAX
            && let Some(path) = dirs.iter().chain(files).next()
            && let Some(synced) = S::sync_filesystem(&patiently(|| File::open(path))?)
        {
            return synced;
        }
        sync_each(self, files, dirs)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn DiskLock>> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        S::lock(&file)?;
        Ok(Box::new(OsFile(file, *self)))
    }

    fn is_locked(&self, path: &Path) -> io::Result<bool> {
        if_found(File::open(path))?.map_or(Ok(false), |file| S::is_locked(&file))
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let stats = rustix::fs::statvfs(path)?;
        let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
        Ok(Space { total: bytes(stats.f_blocks), usable: bytes(stats.f_bavail) })
    }
}

/// Repeats a call that needs a file descriptor for as long as there is none to be had, within reason.
fn patiently<T>(call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let mut waited = Duration::ZERO;
    loop {
        match call() {
            Err(error)
                if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE))
                    && waited < DESCRIPTOR_PATIENCE =>
            {
                if waited.is_zero() {
                    tracing::warn!("storage is waiting for a file descriptor; raise `ulimit -n` or fs.file-max");
                }
                #[expect(clippy::disallowed_methods, reason = "only the real disk does this, in calls that block")]
                std::thread::sleep(DESCRIPTOR_PAUSE);
                waited += DESCRIPTOR_PAUSE;
            }
            outcome => return outcome,
        }
    }
}

#[derive(Debug)]
struct OsFile<S>(File, S);

impl<S: System> DiskLock for OsFile<S> {}

impl<S: System> DiskFile for OsFile<S> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, position)
    }

    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        write_all(slices, position, |slices, position| Ok(rustix::io::pwritev(&self.0, slices, position)?))
    }

    fn write_synced_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        write_all(slices, position, |slices, position| S::write_synced(&self.0, slices, position))
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        S::allocate(&self.0, range.clone()).unwrap_or_else(|| write_zeros(self, range))
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn hint(&self, hint: Hint, range: Range<u64>) {
        if !range.is_empty() {
            S::hint(&self.0, hint, range);
        }
    }

    fn as_std(&self) -> Option<&File> {
        Some(&self.0)
    }
}

/// Repeats a vectored write until every byte is out.
fn write_all(
    mut slices: &[IoSlice<'_>],
    mut position: u64,
    write: impl Fn(&[IoSlice<'_>], u64) -> io::Result<usize>,
) -> io::Result<()> {
    // How much of the first slice is already written.
    let mut done = 0;
    loop {
        while let Some((first, rest)) = slices.split_first()
            && done >= first.len()
        {
            done -= first.len();
            slices = rest;
        }
        let outcome = match slices {
            [] => return Ok(()),
            [first, ..] if done > 0 => write(&[IoSlice::new(&first[done..])], position),
            _ => write(&slices[..slices.len().min(IOV_MAX)], position),
        };
        match outcome {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => (done, position) = (done + written, position + written as u64),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn short_writes_resume_where_they_stopped() {
        for step in 1..8 {
            let file = RefCell::new(Vec::<u8>::new());
            let slices = [b"abc".as_slice(), b"", b"defg"].map(IoSlice::new);
            let write = |slices: &[IoSlice<'_>], position| {
                let mut file = file.borrow_mut();
                assert_eq!(position, file.len() as u64);
                file.extend(slices.iter().flat_map(|slice| slice.iter()).take(step));
                Ok(file.len() - position as usize)
            };
            write_all(&slices, 0, write).unwrap();
            assert_eq!(*file.borrow(), b"abcdefg", "{step} bytes a call");
        }
    }

    #[test]
    fn a_lock_excludes_its_own_process_until_dropped() {
        for disk in [&OsDisk as &dyn Disk, &PlainDisk] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join(".lock");
            let held = disk.lock(&path).unwrap();
            assert!(disk.is_locked(&path).unwrap());
            assert_eq!(disk.lock(&path).unwrap_err().kind(), io::ErrorKind::WouldBlock);
            drop(held);
            assert!(!disk.is_locked(&path).unwrap());
        }
    }
}
