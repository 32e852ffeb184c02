//! The controller: one task that decides each change on the image that the one before it left.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_host::Host;
use kampa_metadata::{ClusterImage, Draft, Record};
use kampa_protocol::{BrokerId, Uuid};
use kampa_storage::Error;
use kampa_storage::disk::{Access, Disk};
use openraft::SnapshotPolicy;
use tokio::sync::{mpsc, oneshot, watch};

use crate::folder::{Folder, LOG, SNAPSHOT};
use crate::log_store::LogStore;
use crate::network::NoPeers;
use crate::raft_types::{Change, Types, VoterId};
use crate::state_machine::StateMachine;
use crate::{QuorumError, Unavailable};

/// Changes that may wait their turn before those who propose more must wait too.
const WAITING_CHANGES_MAX: usize = 64;

type Raft = openraft::Raft<Types, StateMachine>;

/// A handle on this node's part in the quorum.
#[derive(Clone)]
pub struct Quorum {
    commands: mpsc::Sender<Command>,
    images: watch::Receiver<ClusterImage>,
}

/// What was decided, now that it is durable.
#[derive(Debug)]
pub struct Committed<T> {
    /// What the decision returned.
    pub outcome: T,
    /// Images of this [version](ClusterImage::version) or later hold the change.
    pub version: u64,
}

enum Command {
    Change { decide: Box<dyn FnOnce(&mut Draft) + Send>, committed: oneshot::Sender<u64> },
    Stop,
}

impl Quorum {
    /// Whether `dir` holds a metadata log. Blocks.
    pub fn exists_in(disk: &dyn Disk, dir: &Path) -> Result<bool, QuorumError> {
        let path = Folder::path_in(dir).join(LOG);
        match disk.open(&path, Access::Read) {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Error::Io { path, error }.into()),
        }
    }

    /// Opens or creates the metadata log in `dir`, and returns once the image holds all that was ever committed.
    ///
    /// If the log cannot be written later on, the quorum stops and tells `on_failure` why.
    pub async fn start(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        dir: PathBuf,
        node: BrokerId,
        on_failure: impl FnOnce(QuorumError) + Send + 'static,
    ) -> Result<Self, QuorumError> {
        let opener = host.clone();
        let (log, machine) = host.blocking(move || open(opener, disk, &dir, node)).await?;
        let images = machine.images();
        let (commands, queue) = mpsc::channel(WAITING_CHANGES_MAX);
        let (started, has_started) = oneshot::channel();
        let quorum = Self { commands, images: images.clone() };
        host.spawn_control(Box::pin(async move {
            let raft = match join(log, machine).await {
                Ok(raft) => raft,
                Err(error) => return drop(started.send(Err(error))),
            };
            let _ = started.send(Ok(()));
            let mut queue = queue;
            if let Err(error) = serve(&raft, &images, &mut queue).await {
                on_failure(error);
            }
            let _ = raft.shutdown().await;
        }));
        has_started.await.map_err(QuorumError::stopped)??;
        Ok(quorum)
    }

    /// The newest image, and word of each newer one.
    pub fn images(&self) -> watch::Receiver<ClusterImage> {
        self.images.clone()
    }

    /// Has the controller run `decide`, and commits whatever that put in the draft.
    pub async fn change<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<Committed<T>, Unavailable> {
        let ((decided, outcome), (committed, version)) = (oneshot::channel(), oneshot::channel());
        let decide = Box::new(move |draft: &mut Draft| drop(decided.send(decide(draft))));
        self.commands.send(Command::Change { decide, committed }).await.map_err(|_| Unavailable)?;
        let version = version.await.map_err(|_| Unavailable)?;
        Ok(Committed { outcome: outcome.await.map_err(|_| Unavailable)?, version })
    }

    /// Finishes the changes that are waiting, and returns once Raft has stopped.
    pub async fn stop(&self) {
        let _ = self.commands.send(Command::Stop).await;
        self.commands.closed().await;
        // The state machine holds the other end, and the folder's lock, until its task is over.
        let mut images = self.images();
        while images.changed().await.is_ok() {}
    }
}

fn open(
    host: Arc<dyn Host>,
    disk: Arc<dyn Disk>,
    dir: &Path,
    node: BrokerId,
) -> Result<(LogStore, StateMachine), QuorumError> {
    let folder = Folder::open(host, disk, dir)?;
    let machine = StateMachine::open(&folder)?;
    let log = match LogStore::open(&folder)? {
        Some(log) if log.purged() > machine.last_applied() => {
            return Err(QuorumError::Missing { path: folder.path.join(SNAPSHOT) });
        }
        Some(log) => log,
        None if machine.last_applied().is_some() => return Err(QuorumError::Missing { path: folder.path.join(LOG) }),
        None => LogStore::create(&folder, VoterId { node, directory: Uuid(folder.host.random()) })?,
    };
    match log.voter().node {
        found if found == node => Ok((log, machine)),
        found => Err(Error::WrongNode { dir: dir.to_owned(), found, expected: node }.into()),
    }
}

/// Starts Raft, and waits until this voter leads and has applied its whole log.
async fn join(log: LogStore, machine: StateMachine) -> Result<Raft, QuorumError> {
    let config = openraft::Config {
        cluster_name: "kampa".into(),
        heartbeat_interval: 100,
        election_timeout_min: 300,
        election_timeout_max: 500,
        // The state machine is asked often, and declines until a snapshot is worth its cost.
        snapshot_policy: SnapshotPolicy::LogsSinceLast(4),
        max_in_snapshot_log_to_keep: 0,
        ..Default::default()
    };
    let voter = log.voter();
    let raft = Raft::new(voter, Arc::new(config), NoPeers, log, machine).await.map_err(QuorumError::stopped)?;
    if !raft.is_initialized().await.map_err(QuorumError::stopped)? {
        raft.initialize(BTreeSet::from([voter])).await.map_err(QuorumError::stopped)?;
    } else if !raft.is_leader() {
        raft.trigger().elect(false).await.map_err(QuorumError::stopped)?;
    }
    let caught_up = |metrics: &openraft::RaftMetrics<Types>| {
        let applied_own_entry = metrics.last_applied.is_some_and(|log_id| log_id.leader_id == metrics.vote.leader_id);
        metrics.state.is_leader()
            && applied_own_entry
            && metrics.last_applied.map(|id| id.index) == metrics.last_log_index
    };
    raft.wait(None).metrics(caught_up, "lead and catch up").await.map_err(|error| why_stopped(&raft, error))?;
    Ok(raft)
}

async fn serve(
    raft: &Raft,
    images: &watch::Receiver<ClusterImage>,
    queue: &mut mpsc::Receiver<Command>,
) -> Result<(), QuorumError> {
    loop {
        let wait = raft.wait(None);
        let command = tokio::select! {
            biased;
            command = queue.recv() => command,
            Err(error) = wait.metrics(|_| false, "a fault") => return Err(why_stopped(raft, error)),
        };
        let Some(Command::Change { decide, committed }) = command else { return Ok(()) };
        let mut draft = Draft::new(&images.borrow());
        decide(&mut draft);
        let records = draft.into_records();
        if !records.is_empty() {
            raft.client_write(Change(Record::encode_all(&records))).await.map_err(|error| why_stopped(raft, error))?;
        }
        let _ = committed.send(images.borrow().version());
    }
}

/// A caller often sees only that Raft has shut down. The fault behind that is in its metrics.
fn why_stopped(raft: &Raft, seen: impl ToString) -> QuorumError {
    use openraft::async_runtime::WatchReceiver;
    match &raft.metrics().borrow_watched().running_state {
        Err(fault) => QuorumError::stopped(fault),
        Ok(()) => QuorumError::stopped(seen),
    }
}
