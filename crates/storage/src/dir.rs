//! A log directory: opening it, closing it, and what its parts share.
//!
//! Two kinds of work run beside each other, and neither ever waits for the other. [Rounds](round) make appends
//! durable. Housekeeping, one call at a time under the keeper's lock, does everything else that touches the disk.
//!
//! Locks are taken in this order: the keeper, the committer, a log's `writing`, its state.

mod checkpoint;
mod lifecycle;
mod maintenance;
mod recovery;
mod replay;
mod round;
mod scrub;
mod swap;
mod transfer;
mod truncation;
mod unsynced;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{fmt, io};

use kampa_protocol::{PartitionId, Timestamp};
use parking_lot::{Mutex, MutexGuard};

pub use self::lifecycle::{LogSpec, Trash};
pub use self::recovery::RecoveryReport;
pub(crate) use self::replay::replay_producers;
use self::round::Committer;
pub use self::round::{PerformedRound, Round};
pub use self::scrub::Scrubbed;
pub use self::transfer::{Departed, Transfer, settle_transfers};
pub use self::truncation::Truncation;
use crate::catalog::{Catalog, Phase};
use crate::disk::{Disk, DiskLock, Space, create_dirs, if_found};
use crate::error::{At, Error, Result};
use crate::journal::Journal;
use crate::shared::Shared;
use crate::{Identity, Log, Options, layout};

/// A folder of partition logs that share one journal. Clones are handles to the same directory.
///
/// Dropping the last handle without [`close`](Self::close) is as safe as a crash. It starts no thread and reads no clock.
///
/// ```
/// use std::sync::Arc;
///
/// use kampa_protocol::batch::{BatchBuilder, batches};
/// use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};
/// use kampa_storage::{Fetch, LogConfig, LogDir, LogSpec, Options, OsDisk};
///
/// # let folder = tempfile::tempdir()?;
/// let now = Timestamp(1_800_000_000_000);
/// let dir = LogDir::open(Arc::new(OsDisk), folder.path(), Options::default(), now)?;
/// let id = PartitionId { topic: Uuid(7), index: 0 };
/// let log = &dir.create_logs([LogSpec { topic: "orders".into(), id, config: LogConfig::default() }])?[0];
///
/// let mut batch = BatchBuilder::new();
/// batch.push(now, Some(b"key"), Some(b"value"), &[]);
/// let appended = log.append(batch.finish(), LeaderEpoch(0), now)?;
/// dir.commit(now)?; // From here on, the record survives a power cut.
///
/// let mut bytes = Vec::new();
/// log.read_to_vec(Fetch { from: Offset(0), below: appended.end, max_bytes: 1 << 20, at_least_one: true }, &mut bytes)?;
/// assert_eq!(batches(&bytes).count(), 1);
/// dir.close()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A server drives the directory in steps instead of calling [`commit`](Self::commit), so that it chooses where
/// each one runs:
///
/// - **Rounds**, back to back while [`has_work`](Self::has_work): [`take_round`](Self::take_round), then
///   [`Round::perform`] on a thread that may block, then [`complete_round`](Self::complete_round).
/// - **Housekeeping**, beside the rounds: [`maintain`](Self::maintain) a few times a second, and
///   [`apply_retention`](Self::apply_retention) now and then.
///
/// A follower copies with [`Log::append_replicated`], and drops what its leader lacks with [`LogDir::truncate`].
#[derive(Clone)]
pub struct LogDir(Arc<Dir>);

struct Dir {
    shared: Arc<Shared>,
    identity: Identity,
    report: RecoveryReport,
    journal: Journal,
    logs: Mutex<BTreeMap<PartitionId, Log>>,
    keeper: Mutex<Keeper>,
    committer: Mutex<Committer>,
    /// Held throughout [`LogDir::commit`], so that threads share rounds.
    committing: Mutex<()>,
    /// Set by rounds once the journal or the unsynced bytes have grown enough.
    checkpoint_due: AtomicBool,
    lock: Mutex<Option<Box<dyn DiskLock>>>,
}

/// The state of housekeeping.
struct Keeper {
    /// Always the same as the file, except in the middle of a call.
    catalog: Catalog,
    maintained_at: Timestamp,
    /// When the oldest change that no checkpoint has recorded was made, roughly.
    changed_at: Timestamp,
    swept_at: Timestamp,
}

impl LogDir {
    /// Checks that a folder is unlocked and not Apache Kafka's, and returns its identity if it is formatted.
    ///
    /// This changes nothing, so a broker can check all of its folders before it opens any.
    pub fn inspect(disk: &dyn Disk, path: &Path) -> Result<Option<Identity>> {
        let lock = path.join(layout::LOCK);
        let identity = Identity::read(disk, path)?;
        if disk.is_locked(&lock).at(&lock)? { Err(Error::Locked { dir: path.to_owned() }) } else { Ok(identity) }
    }

    /// Locks a folder, formats it if it is missing or unformatted, and recovers its logs.
    pub fn open(disk: Arc<dyn Disk>, path: impl Into<PathBuf>, options: Options, now: Timestamp) -> Result<Self> {
        let path = path.into();
        let (lock, identity) = claim(&*disk, &path, options.identity)?;
        let shared = Arc::new(Shared::new(disk, path, options));
        let open = || Ok((recovery::recover(&shared, identity, now)?, Journal::open(&shared, identity.directory_id)?));
        let (recovered, journal) = open().inspect_err(|_: &Error| shared.release())?;
        let dir = Self(Arc::new(Dir {
            shared,
            identity,
            report: recovered.report,
            journal,
            logs: Mutex::new(recovered.logs),
            keeper: Mutex::new(Keeper {
                catalog: recovered.catalog,
                maintained_at: now,
                changed_at: now,
                swept_at: now,
            }),
            committer: Mutex::new(Committer::new(recovered.cursor)),
            committing: Mutex::new(()),
            checkpoint_due: AtomicBool::new(false),
            lock: Mutex::new(Some(lock)),
        }));
        // What recovery has seen may be only in the page cache, and must not be served before it is synced.
        dir.checkpoint(&mut *dir.keeper()?, Phase::Running)?;
        recovered.suspects.iter().for_each(|(log, base)| log.suspect(*base));
        recovered.leftovers.iter().for_each(|path| discard(&*dir.shared().disk, path));
        Ok(dir)
    }

    /// Makes everything that was appended durable, completes Kafka's files, and releases the lock.
    pub fn close(&self) -> Result<()> {
        let mut keeper = self.keeper()?;
        self.shared().close();
        self.checkpoint(&mut keeper, Phase::Closed)?;
        self.shared().release();
        // A round that is still out may yet write, so then the lock lasts until the directory is dropped.
        if self.0.committer.lock().is_idle() {
            self.0.journal.empty()?;
            *self.0.lock.lock() = None;
        }
        Ok(())
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.shared().path
    }

    /// The ids that the folder was formatted with.
    pub fn identity(&self) -> Identity {
        self.0.identity
    }

    /// What opening the directory found.
    pub fn recovery(&self) -> &RecoveryReport {
        &self.0.report
    }

    /// What [tells](crate::disk::birthmark) this folder from a copy of it.
    pub fn birthmark(&self) -> u64 {
        crate::disk::birthmark(&*self.shared().disk, self.path())
    }

    /// The size and free space of the directory's filesystem. This may block.
    pub fn space(&self) -> Result<Space> {
        self.shared().disk.space(self.path()).at(self.path())
    }

    /// Every log, in the order of their ids.
    pub fn logs(&self) -> Vec<Log> {
        self.0.logs.lock().values().cloned().collect()
    }

    /// One partition's log.
    pub fn log(&self, id: PartitionId) -> Option<Log> {
        self.0.logs.lock().get(&id).cloned()
    }

    /// Refuses all further writes, as after an I/O error.
    pub fn fail(&self, cause: String) {
        self.shared().fail(cause);
    }

    /// Whether a write has failed, and why.
    pub fn check_healthy(&self) -> Result<()> {
        self.shared().check_healthy()
    }

    /// Whether producers should wait, because the memory budget is spent. Rounds and maintenance end that.
    pub fn is_congested(&self) -> bool {
        self.shared().memory.is_exhausted()
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// Begins a housekeeping call.
    fn keeper(&self) -> Result<MutexGuard<'_, Keeper>> {
        let keeper = self.0.keeper.lock();
        self.shared().check_running().map(|()| keeper)
    }
}

impl fmt::Debug for LogDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogDir").field(&self.path()).finish()
    }
}

impl Drop for Dir {
    fn drop(&mut self) {
        self.shared.close();
        self.shared.release();
    }
}

/// Removes what the catalog no longer mentions. If that fails, the next recovery tries again.
fn discard(disk: &dyn Disk, path: &Path) {
    if let Err(error) = if_found(disk.remove(path)) {
        tracing::warn!("cannot remove {path:?}: {error}");
    }
}

/// Takes the lock and formats the folder if need be, having first made sure that it may be touched at all.
fn claim(disk: &dyn Disk, path: &Path, expected: Option<Identity>) -> Result<(Box<dyn DiskLock>, Identity)> {
    let check = |found: Option<Identity>| match (found, expected) {
        (Some(found), Some(expected)) => found.check(path, &expected).map(|()| Some(found)),
        _ => Ok(found),
    };
    if check(LogDir::inspect(disk, path)?)?.is_none() {
        create_dirs(disk, path).at(path)?;
    }
    let lock = disk.lock(&path.join(layout::LOCK)).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => Error::Locked { dir: path.to_owned() },
        _ => Error::io(path.join(layout::LOCK), error),
    })?;
    // Read again, since another process may have come and gone before the lock was ours.
    let Some(identity) = check(Identity::read(disk, path)?)? else {
        let identity = expected.unwrap_or_default();
        return identity.write(disk, path).map(|()| (lock, identity));
    };
    // A killed process may have left renames unsynced, and nothing may be built on those.
    disk.sync_dir(path).at(path)?;
    Ok((lock, identity))
}
