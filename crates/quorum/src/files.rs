//! A voter's log and snapshot together: opening them, keeping them sound, and giving them up.
//!
//! - A voter never takes part with files that are known to lack something. It sets both aside and becomes a new voter,
//!   which has promised nothing.
//! - A folder with files set aside has belonged to a cluster, so its voter never helps to form another.

use std::io;
use std::path::Path;
use std::time::Duration;

use kampa_metadata::{ClusterImage, Record};
use kampa_protocol::BrokerId;
use kampa_storage::Error;
use kampa_storage::disk::Disk;
use kampa_storage::framed::FramedFile;
use openraft::EntryPayload;

use crate::folder::{Folder, LOG, SNAPSHOT};
use crate::log_store::{LogStore, State};
use crate::raft_types::{Entry, Snapshot, VoterId};
use crate::state_machine::{Snapshots, StateMachine};
use crate::{QuorumError, random_id};

const SCRUB_INTERVAL: Duration = Duration::from_secs(30);

/// What a folder holds.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) log: Option<(FramedFile, State)>,
    pub(crate) snapshot: Option<Snapshot>,
}

impl Contents {
    /// This changes nothing. Blocks.
    pub(crate) fn read(disk: &dyn Disk, folder: &Path) -> Result<Self, QuorumError> {
        let (log, snapshot) = (State::read(disk, &folder.join(LOG))?, Snapshots::read(disk, &folder.join(SNAPSHOT))?);
        let (name, reason) = match (&log, snapshot.as_ref().and_then(|snapshot| snapshot.meta.last_log_id)) {
            (None, Some(_)) => (LOG, "it is missing"),
            (Some((_, log)), covered) if log.purged > covered => (SNAPSHOT, "it is missing, or older than the log"),
            _ => return Ok(Self { log, snapshot }),
        };
        Err(QuorumError::Damaged { path: folder.join(name), reason: reason.into() })
    }

    /// The image after every entry, whether or not it is known to be committed.
    pub(crate) fn latest_image(&self, folder: &Path) -> Result<ClusterImage, QuorumError> {
        let mut image = ClusterImage::default();
        let mut replay = |name, index, records| {
            let records = Record::decode_all(records).map_err(|it| QuorumError::unreadable(&folder.join(name), it))?;
            image.replay(index, &records);
            Ok::<_, QuorumError>(())
        };
        let covered = self.snapshot.as_ref().and_then(|snapshot| snapshot.meta.last_log_id).map(|last| last.index);
        if let Some((index, snapshot)) = covered.zip(self.snapshot.as_ref()) {
            replay(SNAPSHOT, index, snapshot.snapshot.records.clone())?;
        }
        for Entry { log_id, payload } in self.log.iter().flat_map(|(_, log)| log.entries.values()) {
            match payload {
                EntryPayload::Normal(change) if Some(log_id.index) > covered && !change.is_void_at(*log_id) => {
                    replay(LOG, log_id.index, change.records.clone())?;
                }
                _ => {}
            }
        }
        Ok(image)
    }
}

/// The files of a running voter. This holds their folder's lock.
#[derive(Clone)]
pub(crate) struct Files {
    folder: Folder,
    pub(crate) log: LogStore,
    snapshots: Snapshots,
    pub(crate) has_past: bool,
}

impl Files {
    /// Opens or creates them. Damaged ones are set aside only if there are others to copy from. Blocks.
    pub(crate) fn open(folder: Folder, node: BrokerId, has_peers: bool) -> Result<(Self, StateMachine), QuorumError> {
        let Contents { log, snapshot } = match Contents::read(&*folder.disk, &folder.path) {
            Err(QuorumError::Damaged { path, reason }) if has_peers => {
                tracing::error!(
                    "{path:?} is damaged: {reason}; this controller keeps its files as *-aside, \
                     copies the metadata from the others, and then votes again"
                );
                folder.set_aside()?;
                Contents::default()
            }
            contents => contents?,
        };
        let log = match log {
            Some((_, State { voter: VoterId { node: found, .. }, .. })) if found != node => {
                return Err(Error::WrongNode { dir: folder.path, found, expected: node }.into());
            }
            Some((file, state)) => LogStore::resume(&folder, file, state)?,
            None => new_log(&folder, node)?,
        };
        let machine = StateMachine::open(&folder, snapshot)?;
        Ok((Self { has_past: folder.has_past()?, folder, log, snapshots: machine.snapshots() }, machine))
    }

    /// Looks for damage now and then, while memory still has what the files should.
    pub(crate) async fn scrub(self) -> Result<(), QuorumError> {
        loop {
            self.folder.host.sleep(SCRUB_INTERVAL).await;
            self.mend().await.map_err(QuorumError::stopped)?;
        }
    }

    pub(crate) async fn mend(&self) -> io::Result<()> {
        for (name, was_damaged) in [(SNAPSHOT, self.snapshots.mend().await?), (LOG, self.log.mend().await?)] {
            if was_damaged {
                let path = self.folder.path.join(name);
                tracing::error!("{path:?} was damaged, and has been written again from memory; check the disk");
            }
        }
        Ok(())
    }

    /// Leaves them sound, with nothing that could pass for a torn write. Raft has stopped.
    pub(crate) async fn close(self) -> io::Result<()> {
        self.mend().await?;
        self.log.close().await
    }

    /// Sets them aside, and leaves the log of a new voter. Raft has stopped.
    pub(crate) async fn give_up(self) -> Result<(), Error> {
        let (host, node) = (self.folder.host.clone(), self.log.reader.state().voter.node);
        host.blocking(move || self.folder.set_aside().and_then(|()| new_log(&self.folder, node).map(drop))).await
    }
}

fn new_log(folder: &Folder, node: BrokerId) -> Result<LogStore, Error> {
    LogStore::create(folder, State { voter: VoterId { node, directory: random_id(&*folder.host) }, ..State::default() })
}
