//! One partition's log: the handle, and the calls that only touch memory.
//!
//! A log's state has one lock, which is never held during I/O.

mod follow;
mod read;
mod soundness;
pub(crate) mod state;
pub(crate) mod tail;
mod time;
mod transactions;

use std::ops::{Deref, DerefMut, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, io, mem};

use kampa_protocol::batch::RecordBatch;
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard};

pub use self::read::{Chunk, Fetch, Fetched};
use self::state::{LogState, Warmth};
pub use self::time::TimedOffset;
use crate::LogConfig;
use crate::catalog::Entry;
use crate::disk::{Access, DiskFile, if_found};
use crate::epochs::{EpochEnd, EpochStart};
use crate::error::{AppendError, Error, Result};
use crate::layout::{FileKind, Serial};
use crate::shared::{Charge, Shared};

/// A cheap handle to one partition's log. A method blocks only if it says so.
#[derive(Clone)]
pub struct Log(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    /// Changes at every cut, under the state's lock and `writing`. Work that was planned under another is void.
    serial: AtomicU64,
    /// Read-locked during each write to a segment, so that none can land after a cut. Nor may one land in a segment
    /// below this offset: a checkpoint has written those bytes already, and compaction has replaced the file since.
    writing: RwLock<Offset>,
    id: PartitionId,
    topic: Arc<str>,
    folder: PathBuf,
    state: Mutex<LogState>,
    /// Read-locked while a path is opened, so that a slow round or reader can neither bring a deleted file back, nor
    /// open a file of the log that has taken over this folder's name.
    names: RwLock<Names>,
}

struct Names {
    /// Segments below this are gone.
    floor: Offset,
    /// A segment whose files may still have the names of drafts, and the number of its swap.
    draft: Option<(Offset, u64)>,
}

/// A log's bounds at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    /// The first offset that can be read. It may lie inside a batch.
    pub start: Offset,
    /// The offset that the next record will get.
    pub end: Offset,
    /// Records below this may be acknowledged: they are on disk or, with write caching, in the page cache.
    pub durable_end: Offset,
    /// Records below this would survive a power cut. It trails `durable_end` only because of write caching.
    pub synced_end: Offset,
    /// The first offset of a transaction that is open, or whose marker is not below the high watermark.
    pub first_undecided: Option<Offset>,
}

/// Where a batch went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    /// Its first offset.
    pub base_offset: Offset,
    /// The first offset after it. Acknowledge the batch once the durable end reaches this.
    pub end: Offset,
    /// Its latest timestamp.
    pub timestamp: Timestamp,
    /// Whether it was a retry. If so, nothing was appended and the other fields describe the original.
    pub is_duplicate: bool,
}

/// The serial, the number of swaps, and the first segment of a log that has not been deleted.
type FilesVersion = (Serial, u64, Option<Offset>);

impl Log {
    /// The partition that this log holds.
    pub fn id(&self) -> PartitionId {
        self.0.id
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.0.topic
    }

    /// The partition's folder.
    pub fn path(&self) -> &Path {
        &self.0.folder
    }

    /// The log's bounds.
    pub fn offsets(&self) -> Offsets {
        let state = self.lock();
        let durable_end = state.durable.offset;
        Offsets {
            start: state.start,
            end: state.end.offset,
            durable_end,
            synced_end: state.secured.offset.min(durable_end),
            first_undecided: state.producers.first_undecided(),
        }
    }

    /// The bytes in the log's segments, counting those still on their way there.
    pub fn size(&self) -> u64 {
        self.lock().size()
    }

    /// The settings in force.
    pub fn config(&self) -> LogConfig {
        self.lock().config
    }

    /// Changes the settings. If write caching ends, the next round or maintenance syncs what it left unsynced.
    pub fn set_config(&self, config: LogConfig) {
        let mut state = self.edit();
        state.config = config;
        if state.secured < state.durable {
            state.keep_warm();
        }
    }

    /// The high watermark that was last set. After a restart it is that of the last checkpoint.
    pub fn high_watermark(&self) -> Option<Offset> {
        self.lock().high_watermark
    }

    /// Sets the offset that retention and [`delete_records`](crate::LogDir::delete_records) may not pass. Until one is
    /// set, that is the durable end.
    pub fn set_high_watermark(&self, offset: Offset) {
        let mut state = self.lock();
        if state.high_watermark.replace(offset) != Some(offset) {
            state.producers.decide_below(offset);
            self.0.shared.note_change();
        }
    }

    /// Records that `epoch` starts at the log's end, unless it has begun already. The next round makes that durable.
    pub fn begin_epoch(&self, epoch: LeaderEpoch) -> Result<(), AppendError> {
        let mut state = self.edit_for_append()?;
        state.check_leader_epoch(epoch)?;
        let start = state.end.offset;
        if state.epochs.begin(EpochStart { epoch, start }) {
            (state.epoch_unjournaled, state.dirty) = (true, true);
            state.enqueue();
        }
        Ok(())
    }

    /// The latest leader epoch, and where it starts.
    pub fn latest_epoch(&self) -> Option<EpochStart> {
        self.lock().epochs.latest()
    }

    /// Where `epoch` ends, or `None` if it is later than any that the log knows.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<EpochEnd> {
        let state = self.lock();
        state.epochs.end_of(epoch, state.end.offset)
    }

    /// The leader epoch that `offset` belongs to.
    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.lock().epochs.at(offset)
    }

    /// Gives a validated batch its offsets and `epoch`, and queues it for the next round.
    pub fn append(&self, batch: RecordBatch, epoch: LeaderEpoch, now: Timestamp) -> Result<Appended, AppendError> {
        let mut state = self.edit_for_append()?;
        let appended = state.append(batch, epoch, self.salt(), now)?;
        if !appended.is_duplicate {
            state.enqueue();
            state.keep_warm();
        }
        Ok(appended)
    }

    pub(crate) fn new(shared: Arc<Shared>, serial: Serial, entry: &Entry, folder: PathBuf, state: LogState) -> Self {
        let (id, topic) = (entry.id, Arc::clone(&entry.topic));
        let names = RwLock::new(Names { floor: state.segments[0].base, draft: None });
        let (serial, writing) = (AtomicU64::new(serial.0), RwLock::new(Offset(0)));
        Self(Arc::new(Inner { shared, serial, writing, id, topic, folder, state: Mutex::new(state), names }))
    }

    pub(crate) fn serial(&self) -> Serial {
        Serial(self.0.serial.load(Relaxed))
    }

    /// Changes when a cut, a compaction or a deletion changes the files, which voids any read that is under way.
    fn files_version(&self, state: &LogState) -> FilesVersion {
        (self.serial(), state.history.swaps, (!state.deleted).then(|| state.segments[0].base))
    }

    /// Varies the segment jitter from log to log.
    fn salt(&self) -> u64 {
        self.serial().0
    }

    /// Holds off any cut or swap, or returns `None` if one has voided a write that was planned for this segment.
    pub(crate) fn pin(&self, serial: Serial, segment: Offset) -> Option<RwLockReadGuard<'_, Offset>> {
        Some(self.0.writing.read()).filter(|compacted_end| self.serial() == serial && segment >= **compacted_end)
    }

    /// Becomes what remains after a cut. This waits for a write that is under way, but not for its round.
    pub(crate) fn succeed(&self, serial: Serial, remains: LogState) {
        let mut writing = self.0.writing.write();
        *writing = Offset(0);
        let mut state = self.edit();
        let former = Serial(self.0.serial.swap(serial.0, Relaxed));
        let LogState { config, queued, charge, untidy, warm, .. } = *state;
        let (warm, misindexed) = (warm.map(|_| Warmth::default()), mem::take(&mut state.misindexed));
        let mut soundness = mem::take(&mut state.soundness);
        soundness.end_at(remains.end.offset);
        soundness.start_at(remains.segments[0].base);
        *state = LogState { config, queued, charge, untidy, warm, misindexed, soundness, dirty: true, ..remains };
        drop(state);
        self.shared().files.close_below(former, Offset(i64::MAX));
    }

    /// Opens a draft in place of the segments that hold `offsets` from now on, and at that moment makes `change`.
    pub(crate) fn take_draft(&self, offsets: Range<Offset>, swap: u64, change: impl FnOnce(&mut LogState)) {
        let (mut writing, mut names) = (self.0.writing.write(), self.0.names.write());
        (*writing, names.draft) = (offsets.end.max(*writing), Some((offsets.start, swap)));
        self.shared().files.close_below(self.serial(), offsets.end);
        change(&mut self.edit());
    }

    /// Notes that the draft's files have their final names.
    pub(crate) fn forget_draft(&self) {
        self.0.names.write().draft = None;
    }

    /// Forgets every open file, since a cut has given some of their names to others. The segments start at `base`.
    pub(crate) fn reopen_from(&self, base: Offset) {
        let mut names = self.0.names.write();
        self.shared().files.close_below(self.serial(), Offset(i64::MAX));
        names.floor = base;
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// Locks the state for anything that leaves the tail's memory as it is.
    pub(crate) fn lock(&self) -> MutexGuard<'_, LogState> {
        self.0.state.lock()
    }

    /// Locks the state, and afterwards settles its account with the memory budget.
    pub(crate) fn edit(&self) -> Edit<'_> {
        Edit { log: self, state: self.lock() }
    }

    fn edit_for_append(&self) -> Result<Edit<'_>, AppendError> {
        self.0.shared.check_running()?;
        let state = self.edit();
        if state.deleted { Err(AppendError::Deleted) } else { Ok(state) }
    }

    /// One of a segment's files, or `None` if the segment is gone. Only a writer may create it.
    pub(crate) fn open(&self, base: Offset, kind: FileKind, access: Access) -> Result<Option<Arc<dyn DiskFile>>> {
        let (files, key) = (&self.shared().files, (self.serial(), base, kind));
        if let Some(file) = files.get(key) {
            return Ok(Some(file));
        }
        let names = self.0.names.read();
        let file = self.open_by_name(&names, base, kind, access).map_err(self.io_error(base, kind))?;
        Ok(file.inspect(|file| files.insert(key, Arc::clone(file))))
    }

    /// Whatever has a segment's name now, if anything has. A file that is open outlives its removal.
    pub(crate) fn open_afresh(&self, base: Offset) -> Result<Option<Arc<dyn DiskFile>>> {
        let file = if_found(self.open_by_name(&self.0.names.read(), base, FileKind::Log, Access::Read));
        Ok(file.map_err(self.io_error(base, FileKind::Log))?.flatten())
    }

    fn open_by_name(
        &self,
        names: &Names,
        base: Offset,
        kind: FileKind,
        access: Access,
    ) -> io::Result<Option<Arc<dyn DiskFile>>> {
        if base < names.floor {
            return Ok(None);
        }
        let disk = &self.shared().disk;
        let draft =
            names.draft.filter(|draft| draft.0 == base).map(|(_, swap)| kind.draft_path(self.path(), base, swap));
        let file = draft.and_then(|path| if_found(disk.open(&path, access)).transpose());
        file.unwrap_or_else(|| disk.open(&kind.path(self.path(), base), access)).map(Some)
    }

    /// Syncs the log's folder, unless the log is gone.
    pub(crate) fn sync_folder(&self) -> Result<()> {
        match self.shared().disk.sync_dir(self.path()) {
            Err(error) if !self.lock().deleted => Err(Error::io(self.path(), error)),
            _ => Ok(()),
        }
    }

    /// Makes sure that nobody opens the segments below `base` again.
    pub(crate) fn retire_below(&self, base: Offset) {
        self.0.names.write().floor = base;
        self.shared().files.close_below(self.serial(), base);
    }

    /// Names a segment's file in an error, and builds the path only then.
    pub(crate) fn io_error(&self, base: Offset, kind: FileKind) -> impl FnOnce(io::Error) -> Error {
        move |error| Error::io(kind.path(self.path(), base), error)
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Log").field(&self.0.folder).finish()
    }
}

/// A log's locked state. See [`Log::edit`].
pub(crate) struct Edit<'a> {
    log: &'a Log,
    state: MutexGuard<'a, LogState>,
}

impl Edit<'_> {
    fn enqueue(&mut self) {
        if !mem::replace(&mut self.queued, true) {
            self.log.shared().queued.lock().push_back(self.log.clone());
        }
    }

    fn keep_warm(&mut self) {
        if self.warm.is_none() {
            self.warm = Some(Warmth { written_back: self.written, ..Warmth::default() });
            self.log.shared().warm.lock().push(self.log.clone());
        }
    }
}

impl Deref for Edit<'_> {
    type Target = LogState;

    fn deref(&self) -> &LogState {
        &self.state
    }
}

impl DerefMut for Edit<'_> {
    fn deref_mut(&mut self) -> &mut LogState {
        &mut self.state
    }
}

impl Drop for Edit<'_> {
    fn drop(&mut self) {
        let held = self.tail.footprint();
        let resting = held.saturating_sub((self.end.address - self.durable.address) as usize);
        let charge = Charge { held, resting, producers: if self.deleted { 0 } else { self.producers.len() } };
        self.log.shared().memory.recharge(mem::replace(&mut self.charge, charge), charge);
    }
}
