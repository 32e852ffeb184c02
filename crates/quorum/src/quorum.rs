//! A node's handle on the quorum: starting it, asking it, and stopping it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use bytes::Bytes;
use kampa_client::{Address, FrameReader};
use kampa_config::Settings;
use kampa_host::{BoxFuture, Connection, Host, TaskGroup};
use kampa_metadata::{ClusterImage, Draft};
use kampa_protocol::{ApiKey, BrokerId, Uuid};
use kampa_storage::Error;
use kampa_storage::disk::{Access, Disk};
use tokio::sync::{oneshot, watch};

use crate::controller::Decisions;
use crate::files::Files;
use crate::folder::{Folder, LOG};
use crate::link::{Directions, Link, Listed};
use crate::network::Peers;
use crate::raft_types::VoterId;
use crate::rpc::{self, Forward};
use crate::service::REQUEST_BYTES_MAX;
use crate::voter::{self, Voter};
use crate::{Committed, QuorumError, QuorumStatus, Unavailable, VoterError, follower, strangers};

/// How long a client's request may take to find the controller and be answered by it.
const FORWARD_PATIENCE: Duration = Duration::from_secs(20);

/// What a node needs to take its part.
pub struct QuorumConfig {
    /// Its `node.id`.
    pub node: BrokerId,
    /// Every controller that the settings list, which may include this one. A lone node lists none.
    pub listed: Listed,
    /// The cluster that its folders belong to, unless they are new.
    pub cluster: Option<Uuid>,
    /// What it needs to vote, if it is a controller.
    pub controller: Option<Controller>,
}

/// What a voter needs.
pub struct Controller {
    /// The filesystem of its log.
    pub disk: Arc<dyn Disk>,
    /// Its `metadata.log.dir`.
    pub dir: PathBuf,
    /// Where other nodes reach it, through [`Quorum::serve`]. Without that it is alone.
    pub address: Option<Address>,
    /// The settings that it decides by.
    pub settings: Settings,
    /// The id that the cluster takes if this voter is the one to form it, in place of a random one.
    pub proposed_id: Option<Uuid>,
}

/// Answers a client's request on the active controller. Both are frames without their size. `None` if it cannot, as
/// when it is stopping.
pub type Forwarded = Box<dyn Fn(Bytes) -> BoxFuture<'static, Option<Bytes>> + Send + Sync>;

/// A handle on this node's part in the quorum.
#[derive(Clone)]
pub struct Quorum {
    directions: Arc<Directions>,
    images: watch::Receiver<ClusterImage>,
    voter: Option<Arc<Voter>>,
    /// Whether any other node can ever take part.
    is_shared: bool,
    tasks: TaskGroup,
    on_failure: Arc<dyn Fn(QuorumError) + Send + Sync>,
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

    /// Opens a voter's log and starts looking for the others, without waiting for them.
    ///
    /// Whatever later makes it impossible for this node to go on is passed to `on_failure`.
    pub async fn start(
        host: Arc<dyn Host>,
        QuorumConfig { node, listed, cluster, controller }: QuorumConfig,
        on_failure: impl Fn(QuorumError) + Send + Sync + 'static,
    ) -> Result<Self, QuorumError> {
        let (tasks, on_failure) = (TaskGroup::for_control(host.clone()), Arc::new(on_failure));
        let peers = Peers { host: host.clone(), listed: listed.clone() };
        let directions =
            |voter| Arc::new(Directions { host: host.clone(), listed, whereabouts: Default::default(), voter });
        let Some(Controller { disk, dir, address, settings, proposed_id }) = controller else {
            let (publisher, images) = watch::channel(ClusterImage::default());
            let quorum =
                Self { directions: directions(Weak::new()), images, voter: None, is_shared: true, tasks, on_failure };
            let link = quorum.link();
            let on_failure = quorum.on_failure.clone();
            quorum.tasks.spawn(async move {
                on_failure(follower::follow(link, cluster, &publisher).await);
                // Whoever waits for an image would otherwise fail too, and might be heard before the cause.
                std::future::pending::<()>().await;
            });
            quorum.watch_for_strangers();
            return Ok(quorum);
        };

        let (opener, has_peers) = (host.clone(), !peers.listed.has_only(address.as_ref()));
        let (files, machine) =
            host.blocking(move || Files::open(Folder::open(opener, disk, &dir)?, node, has_peers)).await?;
        let (images, history, log) = (machine.images(), machine.history(), files.log.clone());
        let (started, raft) = oneshot::channel();
        host.spawn_control(Box::pin(async { drop(started.send(voter::start_raft(peers, log, machine).await)) }));
        let raft = raft.await.map_err(QuorumError::stopped)??;
        let (decisions, queue) = Decisions::new();
        let voter = Arc::new_cyclic(|voter| Voter {
            host: host.clone(),
            raft,
            address,
            directions: directions(voter.clone()),
            images: images.clone(),
            history,
            log: files.log.reader.clone(),
            files: Some(files.clone()).into(),
            has_past: files.has_past,
            floor: Default::default(),
            superseded: Default::default(),
            decisions,
            changing_members: Default::default(),
            liveness: Default::default(),
            reports: Default::default(),
            forwarded: OnceLock::new(),
        });

        let (directions, is_shared) = (voter.directions.clone(), voter.address.is_some());
        let quorum = Self { directions, images, voter: Some(voter.clone()), is_shared, tasks, on_failure };
        quorum.watch_for_strangers();
        let (doubter, watcher, log) = (voter.clone(), voter.clone(), files.log.clone());
        quorum.spawn(files.scrub());
        quorum.spawn_if_shared(async move { watcher.watch_for_recovery().await });
        quorum.spawn_if_shared(async move { doubter.confirm_membership().await });
        quorum.spawn(async move {
            let duties = async {
                voter.call_roll(log.is_copy()).await?;
                voter.take_seat().await?;
                voter.qualify(log).await?;
                tokio::join!(voter.decide_in_turn(queue, settings), voter.preside(is_shared, proposed_id));
                Ok(())
            };
            tokio::select! {
                biased;
                fault = voter.until_superseded() => Err(fault),
                fault = voter.follow_raft() => Err(fault),
                outcome = duties => outcome,
            }
        });
        Ok(quorum)
    }

    /// Whether a connection whose first request is for this API belongs to the quorum.
    pub fn serves(api: ApiKey) -> bool {
        rpc::KEYS.contains(&api.0)
    }

    /// Takes over such a connection, from which `arrived` has been read, and keeps its `place` until it ends.
    pub fn serve(&self, stream: Box<dyn Connection>, arrived: &[u8], place: kampa_host::Charge) {
        if let Some(voter) = self.voter.clone() {
            let requests = FrameReader::new(REQUEST_BYTES_MAX).starting_with(arrived);
            self.tasks.spawn(async move {
                voter.serve(stream, requests).await;
                drop(place);
            });
        }
    }

    /// The newest image, and word of each newer one. Until this node has caught up, an image may be an old one.
    pub fn images(&self) -> watch::Receiver<ClusterImage> {
        self.images.clone()
    }

    /// The cluster's id, once this node has learned it.
    pub async fn cluster_id(&self) -> Result<Uuid, QuorumError> {
        if let Some(voter) = &self.voter {
            // Until the roll has been called, its own image may be of a history that has been given up.
            voter.floor.subscribe().wait_for(Option::is_some).await.map(drop).map_err(QuorumError::stopped)?;
        }
        let id = self.images().wait_for(|image| image.cluster_id().is_some()).await.map(|image| image.cluster_id());
        id.map(Option::unwrap_or_default).map_err(QuorumError::stopped)
    }

    /// Whether this node is the active controller, as far as it knows.
    pub fn is_active(&self) -> bool {
        self.voter.as_ref().is_some_and(|voter| voter.is_active())
    }

    /// The state of the quorum, if this node is a controller.
    pub fn status(&self) -> Option<QuorumStatus> {
        self.voter.as_ref().map(|voter| voter.status())
    }

    /// The id of this node's metadata folder, if it is a controller.
    pub fn directory(&self) -> Option<Uuid> {
        self.voter.as_ref().map(|voter| voter.id().directory)
    }

    /// Gives a vote to a controller that follows the quorum, if this node is the active controller.
    pub async fn add_voter(&self, node: BrokerId) -> Result<(), VoterError> {
        self.voter.as_ref().ok_or(Unavailable)?.add(node).await
    }

    /// Takes a controller that has stopped out of the quorum, if this node is the active controller.
    pub async fn remove_voter(&self, node: BrokerId, directory: Uuid) -> Result<(), VoterError> {
        self.voter.as_ref().ok_or(Unavailable)?.remove(VoterId { node, directory }).await
    }

    /// Runs `decide` if this node is the active controller, and commits whatever that put in the draft. It returns
    /// once the other brokers have carried the change out.
    pub async fn change<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<Committed<T>, Unavailable> {
        let voter = self.voter.as_ref().ok_or(Unavailable)?;
        let committed = voter.change(decide).await?;
        voter.settled(committed.version).await;
        Ok(committed)
    }

    /// Says how to answer the requests that other nodes [`forward`](Self::forward) here.
    pub fn serve_forwarded(&self, handler: Forwarded) {
        self.voter.as_ref().inspect(|voter| drop(voter.forwarded.set(handler)));
    }

    /// Has the active controller answer a request.
    pub async fn forward(&self, request: Bytes) -> Result<Committed<Bytes>, Unavailable> {
        let cluster = self.images.borrow().cluster_id().unwrap_or_default();
        let (host, mut link, forward) = (self.host(), self.link(), Forward { cluster, request, ..Default::default() });
        let answer = host.timeout_at(host.now() + FORWARD_PATIENCE, link.ask(&forward, FORWARD_PATIENCE)).await;
        let answer = answer.filter(|answer| !answer.error_code.is_error()).ok_or(Unavailable)?;
        Ok(Committed { outcome: answer.body, version: answer.version as u64 })
    }

    /// Hands over to another controller if there is one, and returns once Raft has stopped.
    pub async fn stop(&self) {
        if let Some(voter) = &self.voter {
            voter.hand_over().await;
        }
        self.tasks.stop().await;
        let Some(voter) = &self.voter else { return };
        let was_sound = voter.metrics().running_state.is_ok();
        let _ = voter.raft.shutdown().await;
        // The state machine holds the other end, and the folder's lock, until its task is over.
        let mut images = self.images();
        while images.changed().await.is_ok() {}
        voter.put_files_away(was_sound).await;
    }

    pub(crate) fn host(&self) -> &Arc<dyn Host> {
        &self.directions.host
    }

    pub(crate) fn link(&self) -> Link {
        Link::new(self.directions.clone())
    }

    fn watch_for_strangers(&self) {
        let quorum = self.clone();
        self.spawn_if_shared(async move {
            tokio::select! {
                biased;
                _ = quorum.cluster_id() => Ok(()),
                stranger = strangers::watch(&**quorum.host(), &quorum.directions.listed) => Err(stranger),
            }
        });
    }

    /// A lone node has nobody to prove that it is alive to.
    pub(crate) fn spawn_if_shared(&self, task: impl Future<Output = Result<(), QuorumError>> + Send + 'static) {
        if self.is_shared {
            self.spawn(task);
        }
    }

    fn spawn(&self, task: impl Future<Output = Result<(), QuorumError>> + Send + 'static) {
        let on_failure = self.on_failure.clone();
        self.tasks.spawn(async move { task.await.unwrap_or_else(|error| on_failure(error)) });
    }
}

/// An id of the kind that Kafka gives to a cluster, a topic or a log directory.
pub fn random_id(host: &dyn Host) -> Uuid {
    loop {
        if let Some(id) = Uuid::from_random(host.random()) {
            return id;
        }
    }
}
