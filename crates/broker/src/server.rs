//! Starting and stopping a broker, in order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kampa_config::{BrokerConfig, Config, Settings};
use kampa_host::{Host, TaskGroup};
use kampa_protocol::BrokerId;
use kampa_quorum::{Controller, Listed, Quorum, QuorumConfig, QuorumError};
use kampa_replication::{LiveDir, Replicas};
use kampa_storage::{Disk, Identity, RecoveryReport};
use tokio::sync::{mpsc, oneshot};

use crate::applier::Applier;
use crate::budget::Budget;
use crate::data_dirs::DataDirs;
use crate::inspector::Inspector;
use crate::net::{Acceptor, Entrance};
use crate::node::Node;
use crate::registration::{self, Membership};
use crate::{BrokerError, clock, disks, forwarding};

/// How long an orderly stop waits for the controller. The last nodes of a cluster to stop have none.
const STEP_DOWN_PATIENCE: Duration = Duration::from_secs(2);

/// How often memory that is no longer in use is given back.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// What a broker needs to know that Kafka has no setting for.
#[derive(Clone, Debug)]
pub struct Options {
    /// How to run each log directory. Its identity is the broker's to fill in, and its open files are shared out.
    /// It may get less memory and fewer files than this, on a small machine.
    pub storage: kampa_storage::Options,
    /// The room that each folder sets aside for a full disk, up to a tenth of its filesystem.
    pub reserve_bytes: u64,
    /// How many files and connections the process may have open.
    pub descriptors: usize,
    /// How many nodes share the process's memory and descriptors.
    pub nodes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { storage: kampa_storage::Options::default(), reserve_bytes: 256 << 20, descriptors: usize::MAX, nodes: 1 }
    }
}

/// A running node: a broker, a controller, or both.
///
/// It reaches the outside world only through the [`Host`] and the [`Disk`] that it is given.
pub struct Broker {
    node: Arc<Node>,
    membership: Arc<Membership>,
    addresses: Vec<SocketAddr>,
    tasks: TaskGroup,
    entrance: Entrance,
    /// Each resolves when its directory has been closed, or has failed.
    dirs_done: Vec<oneshot::Receiver<()>>,
    failures: mpsc::UnboundedReceiver<BrokerError>,
}

impl Broker {
    /// Binds the listeners, waits for a controller, recovers the data, and returns once clients are being served.
    ///
    /// Nothing on the disk is touched unless every port is free and every folder is this node's to use.
    pub async fn start(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        settings: Settings,
        options: Options,
    ) -> Result<Self, BrokerError> {
        match Self::start_once(host.clone(), disk.clone(), settings.clone(), options.clone()).await {
            Err(error) if error.is_cured_by_restart() => Self::start_once(host, disk, settings, options).await,
            outcome => outcome,
        }
    }

    async fn start_once(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        settings: Settings,
        mut options: Options,
    ) -> Result<Self, BrokerError> {
        let config = settings.config().broker.clone();
        let budget = Arc::new(Budget::new(&*host, &config, &options));
        options.storage.open_files = budget.descriptors.file_cache;
        let acceptors = Acceptor::bind_all(&*host, &config).await?;
        let data_dirs = DataDirs::inspect(host.clone(), disk, &config, budget.memory, options.reserve_bytes).await?;
        let reserves = data_dirs.reserves();

        let (fail, mut failures) = mpsc::unbounded_channel();
        let (dir, address) = (data_dirs.metadata_dir().into(), acceptors.iter().find_map(Acceptor::address_for_quorum));
        let proposed_id = data_dirs.proposed_cluster_id;
        let controller = config.is_controller.then(|| Controller {
            disk: data_dirs.metadata_disk(),
            dir,
            address,
            settings: settings.clone(),
            proposed_id,
        });
        let (node, listed, fail_quorum) = (BrokerId(config.node_id), Listed::of(&config), fail.clone());
        let cluster = data_dirs.identity().map(|identity| identity.cluster_id);
        let on_failure = move |error: QuorumError| drop(fail_quorum.send(error.into()));
        let quorum =
            Quorum::start(host.clone(), QuorumConfig { node, listed, cluster, controller }, on_failure).await?;

        let endpoints = Vec::from_iter(acceptors.iter().filter_map(Acceptor::endpoint_for_clients));
        let is_told = |acceptor: &&Acceptor| !config.is_broker || acceptor.endpoint_for_clients().is_some();
        let addresses = acceptors.iter().filter(is_told).map(Acceptor::address).collect();
        let entrance = Entrance::new(host.clone(), quorum.clone(), budget.clone(), &config, acceptors);
        let membership = Membership::default();
        let join = async {
            if !config.is_broker {
                return await_cluster(&quorum, &config, data_dirs).await.map(|()| (settings, Vec::new()));
            }
            let settings = registration::enrol(&quorum, settings, &data_dirs).await?;
            let dirs = membership.join(&*host, &quorum, &settings, endpoints, data_dirs, options.storage).await?;
            Ok((settings, dirs))
        };
        let joined = tokio::select! {
            biased;
            Some(failure) = failures.recv() => Err(failure),
            joined = join => joined,
        };
        let (settings, dirs) = match joined {
            Ok(joined) => joined,
            Err(error) => {
                entrance.close().await;
                return Err(error);
            }
        };

        let (config, membership) = (settings.config().broker.clone(), Arc::new(membership));
        let id = BrokerId(config.node_id);
        let replicas = Replicas::new(
            host.clone(),
            id,
            config.replica_lag_time_max,
            budget.memory.replica_fetches,
            membership.clone(),
        );
        let node = Node::new(host.clone(), settings, budget, quorum, replicas, dirs);
        if let Some(session) = membership.session() {
            node.replicas.set_epoch(session.epoch());
            session.keep_alive(node.applied(), disks::pulse(&node));
        }
        let broker = Self {
            addresses,
            tasks: TaskGroup::new(host.clone()),
            entrance,
            dirs_done: node.dirs.iter().map(|dir| run_dir(&node, dir.clone(), fail.clone())).collect(),
            node: node.clone(),
            membership,
            failures,
        };
        let applier = match Applier::start(node.clone()).await {
            Ok(applier) => applier,
            Err(error) => {
                let _ = broker.stop().await;
                return Err(error);
            }
        };
        broker.tasks.spawn(async move { drop(applier.run().await.map_err(|error| fail.send(error))) });
        broker.tasks.spawn(sweep(node.clone()));
        broker.tasks.spawn(clock::report_jumps(host.clone()));
        reserves.into_iter().for_each(|reserve| broker.tasks.spawn(disks::keep_reserve(host.clone(), reserve)));
        broker.tasks.spawn(disks::examine(node.clone()));
        (0..node.dirs.len()).for_each(|dir| broker.tasks.spawn(disks::take_in_moves(node.clone(), dir)));
        broker.tasks.spawn(broker.membership.clone().report_trouble(node.clone()));
        broker.tasks.spawn(broker.membership.clone().report_survivors(node.clone()));
        node.quorum.serve_forwarded(forwarding::handler(&node, broker.tasks.clone()));
        tracing::info!(
            "the memory budget is {} MiB, and there is room for {} clients' connections",
            node.budget.memory.total >> 20,
            node.budget.clients.size().min(config.max_connections),
        );
        broker.entrance.open(node);
        Ok(broker)
    }

    /// Where it listens, in the order of `listeners`: for clients, or on a node that is only a controller, for nodes.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// What it took to open each log directory, in the order of `log.dirs`.
    pub fn recoveries(&self) -> impl Iterator<Item = &RecoveryReport> {
        self.node.dirs.iter().map(|dir| dir.dir().recovery())
    }

    /// The settings in force.
    pub fn config(&self) -> Arc<Config> {
        self.node.view().config.clone()
    }

    /// A way to look inside it while it runs.
    pub fn inspector(&self) -> Inspector {
        Inspector(Arc::downgrade(&self.node))
    }

    /// Serves until `stop` resolves or the last disk fails, and returns once every task has ended and every file is closed.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), BrokerError> {
        let failure = tokio::select! {
            biased;
            failure = self.failures.recv() => failure,
            () = stop => None,
        };
        if failure.is_none() {
            self.step_down().await;
        }
        let stopped = self.stop().await;
        failure.map_or(stopped, Err)
    }

    /// Has the controller move this broker's leaderships, while it still serves, so that clients hardly notice.
    async fn step_down(&self) {
        let Node { host, id, .. } = &*self.node;
        let has_successor = self.node.view().image.brokers().any(|broker| broker.id != *id && broker.is_active());
        let Some(session) = self.membership.session().filter(|_| has_successor) else { return };
        let stepped_down = async { self.node.caught_up(session.begin_stop().await).await };
        if host.timeout_at(host.now() + STEP_DOWN_PATIENCE, stepped_down).await.is_none() {
            tracing::warn!("stopping without handing over, since no controller has answered");
        }
    }

    async fn stop(mut self) -> Result<(), BrokerError> {
        self.entrance.close_to_clients().await;
        self.tasks.stop().await;
        self.node.moves.stopped().await;
        self.node.groups.stop().await;
        self.node.transactions.stop().await;
        self.node.links.tasks.stop().await;
        self.node.replicas.stop().await;
        self.node.dirs.iter().for_each(|dir| dir.stop());
        join_all(
            self.dirs_done.into_iter().zip(&self.node.dirs).filter(|(_, dir)| !dir.has_hung()).map(|(done, _)| done),
        )
        .await;
        self.entrance.close().await;
        self.failures.try_recv().map_or(Ok(()), Err)
    }
}

/// Returns once a node that is only a controller knows its cluster.
async fn await_cluster(quorum: &Quorum, config: &BrokerConfig, data_dirs: DataDirs) -> Result<(), BrokerError> {
    let (cluster_id, node_id) = (quorum.cluster_id().await?, BrokerId(config.node_id));
    let may_be_added = config.controllers.iter().any(|controller| controller.id.is_none());
    match quorum.directory().filter(|_| may_be_added) {
        Some(directory_id) => data_dirs.mark_metadata_dir(Identity { cluster_id, node_id, directory_id }).await,
        None => Ok(()),
    }
}

/// Runs a directory. Its failure stops the broker only if that leaves it none, or it was being closed.
fn run_dir(node: &Node, dir: Arc<LiveDir>, fail: mpsc::UnboundedSender<BrokerError>) -> oneshot::Receiver<()> {
    let ((running, done), all) = (oneshot::channel(), node.dirs.clone());
    let itself = node.itself.clone();
    node.host.spawn(Box::pin(async move {
        match dir.run(&|id| itself.upgrade()?.fellows(id)).await {
            Err(error) if all.iter().any(|other| !other.is_stopping()) => {
                tracing::error!("{:?} is offline until the broker starts again: {error}", dir.dir().path());
            }
            Err(error) => drop(fail.send(error.into())),
            Ok(()) => {}
        }
        drop(running);
    }));
    done
}

async fn sweep(node: Arc<Node>) {
    loop {
        node.host.sleep(SWEEP_INTERVAL).await;
        node.sessions.sweep(node.host.now());
        node.buffers.sweep();
    }
}
