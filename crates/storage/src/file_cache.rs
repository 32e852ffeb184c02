//! A bounded set of open files. Eviction only drops a reference, so whoever is using a file can finish.

use std::collections::BTreeMap;
use std::sync::Arc;

use kampa_protocol::Offset;
use parking_lot::Mutex;

use crate::disk::DiskFile;
use crate::layout::{FileKind, Serial};

pub(crate) type FileKey = (Serial, Offset, FileKind);

pub(crate) struct FileCache {
    capacity: usize,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    files: BTreeMap<FileKey, Cached>,
    /// Ticks at every use.
    clock: u64,
    swept_at: u64,
}

struct Cached {
    file: Arc<dyn DiskFile>,
    used_at: u64,
}

impl FileCache {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, inner: Mutex::default() }
    }

    pub(crate) fn get(&self, key: FileKey) -> Option<Arc<dyn DiskFile>> {
        let inner = &mut *self.inner.lock();
        let cached = inner.files.get_mut(&key)?;
        inner.clock += 1;
        cached.used_at = inner.clock;
        Some(Arc::clone(&cached.file))
    }

    pub(crate) fn insert(&self, key: FileKey, file: Arc<dyn DiskFile>) {
        let mut inner = self.inner.lock();
        inner.clock += 1;
        let used_at = inner.clock;
        inner.files.insert(key, Cached { file, used_at });
        if inner.files.len() > self.capacity {
            // Evicting an eighth at a time spreads the cost of finding the oldest.
            let mut ages: Vec<_> = inner.files.values().map(|cached| cached.used_at).collect();
            let cutoff = *ages.select_nth_unstable(self.capacity / 8).1;
            drop(inner);
            self.close_unused_since(cutoff);
        }
    }

    /// Closes the files of one log's segments below `base`.
    pub(crate) fn close_below(&self, serial: Serial, base: Offset) {
        let range = (serial, Offset(i64::MIN), FileKind::Log)..(serial, base, FileKind::Log);
        // Collected so that the files are closed after the lock is released.
        let _closed: Vec<_> = self.inner.lock().files.extract_if(range, |_, _| true).collect();
    }

    /// Closes the index files of one segment.
    pub(crate) fn close_indexes(&self, serial: Serial, base: Offset) {
        let range = (serial, base, FileKind::Index)..=(serial, base, FileKind::TxnIndex);
        let _closed: Vec<_> = self.inner.lock().files.extract_if(range, |_, _| true).collect();
    }

    /// Closes the files that nobody has used since the previous sweep.
    pub(crate) fn sweep(&self) {
        let mut inner = self.inner.lock();
        let now = inner.clock;
        let previous = std::mem::replace(&mut inner.swept_at, now);
        drop(inner);
        self.close_unused_since(previous);
    }

    pub(crate) fn close_all(&self) {
        self.close_unused_since(u64::MAX);
    }

    fn close_unused_since(&self, tick: u64) {
        let _closed: Vec<_> = self.inner.lock().files.extract_if(.., |_, cached| cached.used_at <= tick).collect();
    }
}
