//! The API for programs that embed the crate: named logs of plain records, over a [`LogDir`] that runs by itself.

mod engine;
mod event_log;
mod options;
mod read_only;
mod reader;
mod record;
mod truncation;
mod writer;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use kampa_protocol::{PartitionId, Uuid};
use parking_lot::Mutex;

use self::engine::Engine;
pub use self::event_log::EventLog;
pub use self::options::LogOptions;
pub use self::read_only::ReadOnlyLog;
pub use self::reader::Reader;
use self::record::now;
pub use self::record::{NewRecord, Record};
use self::writer::Writer;
use crate::error::{At, Error, Result};
use crate::{Disk, Identity, LogConfig, LogDir, LogSpec, Options, OsDisk};

/// A folder of named logs. Clones are handles to the same store, and any thread may use them.
///
/// One background thread does the housekeeping, retention and compaction. The store closes once it, its logs and their readers have all been
/// dropped, or at [`close`](Self::close).
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let store = kampa_storage::Store::open(folder.path())?;
/// store.log("orders")?.append("order-1", "placed")?;
/// store.log("stock")?.append("lamp", "-1")?;
/// store.commit()?; // One synced write for both.
/// assert_eq!(store.log_names(), ["orders", "stock"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    engine: Arc<Engine>,
    writers: Mutex<BTreeMap<String, Arc<Writer>>>,
    housekeeper: Mutex<Option<JoinHandle<()>>>,
}

impl Store {
    /// Opens a folder, creating it if need be, and recovers from any crash.
    ///
    /// # Errors
    ///
    /// [`Error::Locked`] if it is open already, and [`Error::Damaged`] if it has lost committed records.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let store = Self::open_on(Arc::new(OsDisk), path.as_ref().to_owned())?;
        let engine = Arc::clone(&store.0.engine);
        let housekeeper = thread::Builder::new().name("kampa-storage".to_owned()).spawn(move || engine.keep_house());
        *store.0.housekeeper.lock() = Some(housekeeper.at(path.as_ref())?);
        Ok(store)
    }

    /// Opens a folder on any disk, and starts no thread.
    #[doc(hidden)]
    pub fn open_on(disk: Arc<dyn Disk>, path: PathBuf) -> Result<Self> {
        let options = Options { identity: Some(Identity::default()), tolerates_damage: false, ..Options::default() };
        let dir = LogDir::open(disk, path, options, now()).map_err(|error| match error {
            Error::WrongCluster { dir, .. } | Error::WrongNode { dir, .. } => Error::BelongsToBroker { dir },
            other => other,
        })?;
        let mut writers = BTreeMap::new();
        for log in dir.logs().into_iter().filter(|log| log.id().index == 0) {
            truncation::resume(&dir, &log)?;
            writers.insert(log.topic().to_owned(), Arc::new(Writer::new(log)));
        }
        dir.run_rounds()?;
        let engine = Arc::new(Engine::new(dir));
        Ok(Self(Arc::new(Inner { engine, writers: Mutex::new(writers), housekeeper: Mutex::default() })))
    }

    /// The log of this name, which is created if need be. A name has 1 to 249 letters, digits, `.`, `_` or `-`.
    pub fn log(&self, name: &str) -> Result<EventLog> {
        let (dir, mut writers) = (&self.engine().dir, self.0.writers.lock());
        dir.shared().check_running()?;
        if !writers.contains_key(name) {
            // Random, so that a folder can be copied in from another store.
            let [high, low] = [0, 1].map(|half| u128::from(RandomState::new().hash_one(half)));
            let id = PartitionId { topic: Uuid(high << 64 | low), index: 0 };
            let created = dir.create_logs([LogSpec { topic: name.into(), id, config: LogConfig::default() }])?;
            writers.extend(created.into_iter().map(|log| (name.to_owned(), Arc::new(Writer::new(log)))));
        }
        Ok(EventLog::new(self.clone(), Arc::clone(&writers[name])))
    }

    /// Like [`log`](Self::log), but with these options from now on, for all of the log's handles.
    ///
    /// Options are not stored: each time the folder is opened, a log starts with the defaults, which delete nothing.
    pub fn log_with(&self, name: &str, options: LogOptions) -> Result<EventLog> {
        let log = self.log(name)?;
        log.writer.configure(options.0)?;
        Ok(log)
    }

    /// The names of the logs, in order.
    pub fn log_names(&self) -> Vec<String> {
        self.0.writers.lock().keys().cloned().collect()
    }

    /// Deletes a log with its files, and says whether there was one. Its handles get [`Error::Deleted`] from now on.
    pub fn delete_log(&self, name: &str) -> Result<bool> {
        let mut writers = self.0.writers.lock();
        let Some(writer) = writers.get(name) else { return Ok(false) };
        writer.delete(&self.engine().dir)?;
        writers.remove(name);
        self.engine().wake_readers();
        Ok(true)
    }

    /// Waits until all that has been appended to any log is durable. Threads that wait together share one sync.
    ///
    /// A crash before it returns may keep the appends to one log and lose those to another.
    pub fn commit(&self) -> Result<()> {
        self.engine().commit()
    }

    /// Deletes now what each log's [`LogOptions`] no longer keep. The store does so by itself every ten seconds.
    pub fn apply_retention(&self) -> Result<()> {
        self.commit()?;
        self.engine().dir.apply_retention(now()).map(drop)
    }

    /// Commits, syncs and unlocks the folder. Dropping the last handle does the same, but cannot report a failure.
    ///
    /// Other handles get [`Error::Closed`] from now on.
    pub fn close(self) -> Result<()> {
        self.0.close()
    }

    fn engine(&self) -> &Engine {
        &self.0.engine
    }
}

impl Inner {
    fn close(&self) -> Result<()> {
        self.engine.dismiss_housekeeper();
        if let Some(housekeeper) = self.housekeeper.lock().take() {
            let _ = housekeeper.join();
        }
        self.engine.close()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        match self.close() {
            Ok(()) | Err(Error::Closed { .. }) => {}
            Err(error) => tracing::warn!("cannot close a store: {error}"),
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.engine().dir.path()).finish()
    }
}
