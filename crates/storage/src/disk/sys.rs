//! The system calls that differ between Linux and the rest. All of the crate's `unsafe` is here.

use std::fmt::Debug;
use std::fs::{File, TryLockError};
use std::io::{self, IoSlice};
use std::ops::Range;

use super::{Hint, OsDisk, PlainDisk};

/// A set of system calls. The defaults work on any Unix.
pub(super) trait System: Copy + Debug + Send + Sync + 'static {
    fn bypass_cache(_: &File) {}

    fn write_synced(file: &File, slices: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        let written = rustix::io::pwritev(file, slices, position)?;
        file.sync_data()?;
        Ok(written)
    }

    fn sync_filesystem(_: &File) -> Option<io::Result<()>> {
        None
    }

    fn allocate(_: &File, _: Range<u64>) -> Option<io::Result<()>> {
        None
    }

    fn hint(_: &File, _: Hint, _: Range<u64>) {}

    /// On macOS and the BSDs, `flock` and the JVM's `fcntl` locks exclude each other.
    fn lock(file: &File) -> io::Result<()> {
        Ok(file.try_lock()?)
    }

    fn is_locked(file: &File) -> io::Result<bool> {
        match file.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl System for PlainDisk {}

#[cfg(not(target_os = "linux"))]
impl System for OsDisk {}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "rustix wraps neither sync_file_range nor open file description locks")]
mod linux {
    use std::os::fd::AsRawFd;

    use rustix::fs::{FallocateFlags, OFlags};
    use rustix::io::{Errno, ReadWriteFlags};

    use super::{File, Hint, IoSlice, OsDisk, Range, System, io};

    impl System for OsDisk {
        fn bypass_cache(file: &File) {
            // A filesystem that refuses keeps using the page cache, which is slower and just as safe.
            let _ = rustix::fs::fcntl_setfl(file, OFlags::DIRECT);
        }

        fn write_synced(file: &File, slices: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
            Ok(rustix::io::pwritev2(file, slices, position, ReadWriteFlags::DSYNC)?)
        }

        fn sync_filesystem(file: &File) -> Option<io::Result<()>> {
            Some(rustix::fs::syncfs(file).map_err(Into::into))
        }

        fn allocate(file: &File, range: Range<u64>) -> Option<io::Result<()>> {
            let allocated = rustix::fs::fallocate(file, FallocateFlags::empty(), range.start, range.end - range.start);
            (!range.is_empty() && allocated != Err(Errno::OPNOTSUPP)).then(|| allocated.map_err(Into::into))
        }

        /// Failures are dropped: the write, sync or read that follows meets the same trouble, and reports it.
        fn hint(file: &File, hint: Hint, range: Range<u64>) {
            let len = range.end - range.start;
            match hint {
                Hint::WriteBack => {
                    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
                    unsafe {
                        libc::sync_file_range(file.as_raw_fd(), range.start as _, len as _, libc::SYNC_FILE_RANGE_WRITE)
                    };
                }
                Hint::ReadAhead => {
                    // Unlike `fadvise`, a real read waits for the pages, fills large folios and lets the kernel read on
                    // behind it, all for a quarter of the CPU. Sending it nowhere spares the copy.
                    let (Ok(sink), mut position) = (File::options().write(true).open("/dev/null"), range.start) else {
                        return;
                    };
                    while let left @ 1.. = (range.end - position) as usize
                        && let Ok(1..) = rustix::fs::sendfile(&sink, file, Some(&mut position), left)
                    {
                    }
                }
                Hint::Evict => {
                    let _ = rustix::fs::fadvise(file, range.start, len.try_into().ok(), rustix::fs::Advice::DontNeed);
                }
                Hint::Preallocate => {
                    let _ = rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, range.start, len);
                }
            }
        }

        /// An open file description lock conflicts both with the JVM's `fcntl` locks and with others in this process.
        fn lock(file: &File) -> io::Result<()> {
            whole_file_lock(file, libc::F_OFD_SETLK).map(drop)
        }

        fn is_locked(file: &File) -> io::Result<bool> {
            Ok(i32::from(whole_file_lock(file, libc::F_OFD_GETLK)?.l_type) != libc::F_UNLCK)
        }
    }

    fn whole_file_lock(file: &File, command: libc::c_int) -> io::Result<libc::flock> {
        // SAFETY: `flock` holds only integers, and zeros mean the whole file.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = libc::F_WRLCK as _;
        // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}
