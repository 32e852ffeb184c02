//! Replays committed entries into the cluster image, and keeps its snapshot.
//!
//! A snapshot is taken once the log since the last one is as large as that was, so that writing snapshots costs no more
//! than writing the log, however large the cluster grows.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use kampa_metadata::{ClusterImage, Record, RecordError};
use kampa_storage::disk::Disk;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use tokio::sync::{Mutex, watch};

use crate::folder::{self, Folder, SNAPSHOT};
use crate::raft_types::{Change, Entry, LogId, Snapshot, SnapshotMeta, Types};
use crate::{QuorumError, stored};

/// A log below this is too quick to replay to be worth a snapshot.
const LOG_BYTES_MIN: usize = 256 << 10;

/// What an entry takes in the log besides its records, roughly.
const ENTRY_OVERHEAD: usize = 128;

/// A node that is more changes behind than this is sent the whole image.
const CHANGES_REMEMBERED: usize = 64;

pub(crate) struct StateMachine {
    image: ClusterImage,
    applied: SnapshotMeta,
    bytes_since_snapshot: usize,
    snapshots: Snapshots,
    history: History,
    /// Dropped last, since its closing tells a node that is stopping that the folder's lock is free.
    published: watch::Sender<ClusterImage>,
}

/// The latest changes, for the nodes that follow the log without being voters.
#[derive(Clone, Default)]
pub(crate) struct History(Arc<parking_lot::Mutex<Recent>>);

#[derive(Default)]
struct Recent {
    /// The version that the oldest change was made to.
    base: u64,
    changes: VecDeque<(u64, Bytes)>,
}

impl History {
    /// The newest version and the records that lead to it from `version`, unless that is too long ago.
    pub(crate) fn since(&self, version: u64) -> Option<(u64, Bytes)> {
        let Recent { base, changes } = &*self.0.lock();
        let newer = changes.range(changes.partition_point(|change| change.0 <= version)..);
        let records = || newer.map(|(_, records)| &records[..]).collect::<Vec<_>>().concat().into();
        (version >= *base).then(|| (changes.back().map_or(*base, |newest| newest.0), records()))
    }

    fn push(&self, version: u64, records: Bytes) {
        let Recent { base, changes } = &mut *self.0.lock();
        changes.push_back((version, records));
        if changes.len() > CHANGES_REMEMBERED {
            *base = changes.pop_front().map_or(*base, |oldest| oldest.0);
        }
    }
}

/// The newest snapshot. The lock is held while the file is written, so that an older one never replaces it.
#[derive(Clone)]
pub(crate) struct Snapshots {
    folder: Folder,
    newest: Arc<Mutex<Option<Snapshot>>>,
}

pub(crate) struct SnapshotBuilder {
    image: ClusterImage,
    meta: SnapshotMeta,
    snapshots: Snapshots,
    /// A builder holds the folder's lock too, and may outlive the state machine.
    _published: watch::Sender<ClusterImage>,
}

impl StateMachine {
    /// Starts from the folder's snapshot, if it has one.
    pub(crate) fn open(folder: &Folder, snapshot: Option<Snapshot>) -> Result<Self, QuorumError> {
        let mut machine = Self {
            image: ClusterImage::default(),
            published: watch::Sender::default(),
            applied: SnapshotMeta::default(),
            bytes_since_snapshot: 0,
            history: History::default(),
            snapshots: Snapshots { folder: folder.clone(), newest: Arc::new(Mutex::new(snapshot.clone())) },
        };
        if let Some(snapshot) = snapshot {
            machine.restore(&snapshot).map_err(|cause| QuorumError::unreadable(&folder.path.join(SNAPSHOT), cause))?;
        }
        Ok(machine)
    }

    pub(crate) fn images(&self) -> watch::Receiver<ClusterImage> {
        self.published.subscribe()
    }

    pub(crate) fn history(&self) -> History {
        self.history.clone()
    }

    pub(crate) fn snapshots(&self) -> Snapshots {
        self.snapshots.clone()
    }

    fn restore(&mut self, Snapshot { meta, snapshot }: &Snapshot) -> Result<(), RecordError> {
        let base = meta.last_log_id.map_or(0, |log_id| log_id.index);
        self.image = ClusterImage::default();
        *self.history.0.lock() = Recent { base, changes: VecDeque::new() };
        self.replay(base, snapshot.records.clone())?;
        (self.applied, self.bytes_since_snapshot) = (meta.clone(), 0);
        Ok(())
    }

    fn replay(&mut self, index: u64, records: Bytes) -> Result<(), RecordError> {
        self.bytes_since_snapshot += records.len() + ENTRY_OVERHEAD;
        self.image.replay(index, &Record::decode_all(records)?);
        self.published.send_replace(self.image.clone());
        Ok(())
    }
}

impl Snapshots {
    /// The snapshot at `path`, if there is one. Blocks.
    pub(crate) fn read(disk: &dyn Disk, path: &Path) -> Result<Option<Snapshot>, QuorumError> {
        let snapshot = folder::read(disk, path)?.map(|(_, frames)| stored::decode_snapshot(&frames[0]));
        snapshot.transpose().map_err(|cause| QuorumError::unreadable(path, cause))
    }

    /// Writes the file anew if it no longer holds a snapshot, and says whether it had to.
    pub(crate) async fn mend(&self) -> io::Result<bool> {
        let (folder, newest) = (self.folder.clone(), self.newest.clone().lock_owned().await);
        let mend = move || {
            let Some(snapshot) = newest.as_ref().filter(|_| folder.verify(SNAPSHOT).is_none()) else {
                return Ok(false);
            };
            folder.replace(SNAPSHOT, &stored::encode_snapshot(snapshot)).map(|_| true)
        };
        self.folder.host.blocking(mend).await.map_err(io::Error::other)
    }

    async fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        let mut newest = self.newest.lock().await;
        if newest.as_ref().is_none_or(|newest| newest.meta.last_log_id <= snapshot.meta.last_log_id) {
            let (folder, body) = (self.folder.clone(), stored::encode_snapshot(snapshot));
            self.folder.host.blocking(move || folder.replace(SNAPSHOT, &body)).await.map_err(io::Error::other)?;
            *newest = Some(snapshot.clone());
        }
        Ok(())
    }

    /// Whether a log of this many bytes is worth replacing. It is not while a snapshot is being written.
    fn is_due(&self, log_bytes: usize) -> bool {
        let Ok(newest) = self.newest.try_lock() else { return false };
        log_bytes >= newest.as_ref().map_or(0, |newest| newest.snapshot.records.len()).max(LOG_BYTES_MIN)
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Change;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, openraft::alias::StoredMembershipOf<Types>)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((Entry { log_id, payload }, responder)) = entries.try_next().await? {
            let (mut counts, mut records) = (true, Bytes::new());
            match payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(change) if change.is_void_at(log_id) => counts = false,
                EntryPayload::Normal(change) => records = change.records,
                EntryPayload::Membership(members) => {
                    self.applied.last_membership = StoredMembership::new(Some(log_id), members);
                }
            }
            // Every entry makes a version, so that a voter which starts from a snapshot counts as the others do.
            self.history.push(log_id.index, records.clone());
            self.replay(log_id.index, records).map_err(io::Error::other)?;
            self.applied.last_log_id = Some(log_id);
            if let Some(responder) = responder {
                responder.send(counts);
            }
        }
        Ok(())
    }

    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<SnapshotBuilder> {
        let wanted = force || self.snapshots.is_due(self.bytes_since_snapshot);
        if wanted { Some(self.get_snapshot_builder().await) } else { None }
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        self.bytes_since_snapshot = 0;
        SnapshotBuilder {
            _published: self.published.clone(),
            image: self.image.clone(),
            meta: self.applied.clone(),
            snapshots: self.snapshots.clone(),
        }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, snapshot: Change) -> io::Result<()> {
        let snapshot = Snapshot { meta: meta.clone(), snapshot };
        self.snapshots.save(&snapshot).await?;
        self.restore(&snapshot).map_err(io::Error::other)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.newest.lock().await.clone())
    }
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Change;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let image = self.image.clone();
        let records = self.snapshots.folder.host.blocking(move || Record::encode_all(&image.to_records())).await;
        let snapshot = Snapshot { meta: self.meta.clone(), snapshot: Change { records, term: None } };
        self.snapshots.save(&snapshot).await?;
        Ok(snapshot)
    }
}
