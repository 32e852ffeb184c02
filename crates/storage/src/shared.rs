//! What the logs of one directory have in common: the disk, the memory budget, and the lists of those needing work.
//!
//! Every lock here is a leaf, held for a few instructions, and may be taken under a log's lock.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::file_cache::FileCache;
use crate::{Log, Options};

pub(crate) struct Shared {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
    pub(crate) options: Options,
    pub(crate) files: FileCache,
    pub(crate) memory: Memory,
    /// The logs with something for a round, longest waiting first.
    pub(crate) queued: Mutex<VecDeque<Log>>,
    /// The logs that hold memory or await a sync, for maintenance to visit.
    pub(crate) warm: Mutex<Vec<Log>>,
    /// The logs in which a reader has found a bad index.
    pub(crate) misindexed: Mutex<Vec<Log>>,
    /// The logs with damage, or a suspicion of it, by their folders.
    pub(crate) ailing: Mutex<BTreeMap<PathBuf, Log>>,
    /// Whether a checkpoint would record anything new.
    pub(crate) changed: AtomicBool,
    closed: AtomicBool,
    failure: OnceLock<String>,
}

impl Shared {
    pub(crate) fn new(disk: Arc<dyn Disk>, path: PathBuf, options: Options) -> Self {
        Self {
            disk,
            path,
            files: FileCache::new(options.open_files),
            memory: Memory { budget: options.memory_bytes, ..Memory::default() },
            options,
            queued: Mutex::default(),
            warm: Mutex::default(),
            misindexed: Mutex::default(),
            ailing: Mutex::default(),
            changed: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    pub(crate) fn note_change(&self) {
        // Reading first keeps the cache line shared between cores.
        if !self.changed.load(Relaxed) {
            self.changed.store(true, Relaxed);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.failure.get().is_none() && !self.closed.load(Relaxed)
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        self.check_healthy()?;
        if self.closed.load(Relaxed) { Err(Error::Closed { dir: self.path.clone() }) } else { Ok(()) }
    }

    pub(crate) fn check_healthy(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::Failed { dir: self.path.clone(), cause: cause.clone() }))
    }

    /// Stops the directory if a write has failed. The kernel may have dropped the pages, so a retry would only pretend.
    pub(crate) fn latch<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| self.fail(error.to_string()))
    }

    pub(crate) fn fail(&self, cause: String) {
        self.failure.get_or_init(|| cause);
    }

    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    /// Empties the lists, whose logs would otherwise keep this alive.
    pub(crate) fn release(&self) {
        self.queued.lock().clear();
        self.warm.lock().clear();
        self.misindexed.lock().clear();
        self.ailing.lock().clear();
        self.files.close_all();
    }
}

/// The memory in the tails of all logs, and the number of producers that they remember.
#[derive(Default)]
pub(crate) struct Memory {
    budget: usize,
    held: AtomicUsize,
    resting: AtomicUsize,
    producers: AtomicUsize,
}

/// One log's part of the [`Memory`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charge {
    pub(crate) held: usize,
    /// The part that is not waiting for a round, which only writing to segments can free.
    pub(crate) resting: usize,
    pub(crate) producers: usize,
}

impl Memory {
    pub(crate) fn recharge(&self, old: Charge, new: Charge) {
        for (total, old, new) in [
            (&self.held, old.held, new.held),
            (&self.resting, old.resting, new.resting),
            (&self.producers, old.producers, new.producers),
        ] {
            if new != old {
                total.fetch_add(new.wrapping_sub(old), Relaxed);
            }
        }
    }

    pub(crate) fn producers(&self) -> usize {
        self.producers.load(Relaxed)
    }

    /// Producers should wait.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.held.load(Relaxed) > self.budget
    }

    /// Maintenance should free what it can.
    pub(crate) fn is_tight(&self) -> bool {
        self.resting.load(Relaxed) > self.budget / 3
    }

    /// Maintenance is falling behind, so rounds should help.
    pub(crate) fn is_very_tight(&self) -> bool {
        self.resting.load(Relaxed) > self.budget / 2
    }
}
