//! Starting and stopping a broker, in order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kampa_config::{BrokerConfig, Config, Overrides, Settings};
use kampa_coordinator::{GroupConfig, Groups, ServiceConfig};
use kampa_host::{Host, TaskGroup};
use kampa_metadata::Registration;
use kampa_protocol::{BrokerId, Str};
use kampa_quorum::Quorum;
use kampa_replication::LiveDir;
use kampa_storage::{Disk, RecoveryReport};
use tokio::sync::{mpsc, oneshot};

use crate::BrokerError;
use crate::applier::Applier;
use crate::data_dirs::{DataDirs, directory};
use crate::net::Acceptor;
use crate::node::{Node, random_id};

/// How often memory that is no longer in use is given back.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// What a broker needs to know that Kafka has no setting for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How to run each log directory. Its identity is the broker's to fill in, and its open files are shared out.
    pub storage: kampa_storage::Options,
}

/// A running broker, which is also its cluster's controller.
pub struct Broker {
    node: Arc<Node>,
    addresses: Vec<SocketAddr>,
    tasks: TaskGroup,
    connections: TaskGroup,
    /// Each resolves when its directory has been closed, or has failed.
    dirs_done: Vec<oneshot::Receiver<()>>,
    failures: mpsc::UnboundedReceiver<BrokerError>,
}

impl Broker {
    /// Binds the listeners, recovers the data, and returns once clients are being served.
    ///
    /// Nothing on the disk is touched unless every port is free and every folder is this node's to use.
    pub async fn start(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        settings: Settings,
        options: Options,
    ) -> Result<Self, BrokerError> {
        let config = settings.resolve(&Overrides::new(), &Overrides::new()).broker;
        let acceptors = Acceptor::bind_all(&*host, &config).await?;
        let data_dirs = DataDirs::inspect(host.clone(), disk.clone(), &config).await?;

        let (fail, failures) = mpsc::unbounded_channel();
        let (id, fail_quorum) = (BrokerId(config.node_id), fail.clone());
        let on_failure = move |error: kampa_quorum::QuorumError| drop(fail_quorum.send(error.into()));
        let quorum = Quorum::start(host.clone(), disk, data_dirs.metadata_dir().to_owned(), id, on_failure).await?;
        let dirs = match join_cluster(&*host, &quorum, &config, &acceptors, data_dirs, options).await {
            Ok(dirs) => dirs,
            Err(error) => {
                quorum.stop().await;
                return Err(error);
            }
        };

        let groups = Groups::new(host.clone(), coordinator_config(&config), quorum.images());
        let node = Arc::new(Node::new(host.clone(), settings, quorum, groups, dirs));
        let broker = Self {
            addresses: acceptors.iter().map(Acceptor::address).collect(),
            tasks: TaskGroup::new(host.clone()),
            connections: TaskGroup::new(host.clone()),
            dirs_done: node.dirs.iter().map(|dir| run_dir(&*host, dir.clone(), fail.clone())).collect(),
            node: node.clone(),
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
        for acceptor in acceptors {
            broker.tasks.spawn(acceptor.run(node.clone(), broker.connections.clone()));
        }
        Ok(broker)
    }

    /// Where it listens for clients, in the order of `listeners`.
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

    /// Serves until `stop` resolves or a disk fails, and returns once every task has ended and every file is closed.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), BrokerError> {
        let failure = tokio::select! {
            biased;
            failure = self.failures.recv() => failure,
            () = stop => None,
        };
        let stopped = self.stop().await;
        failure.map_or(stopped, Err)
    }

    async fn stop(mut self) -> Result<(), BrokerError> {
        self.tasks.stop().await;
        self.connections.stop().await;
        self.node.groups.stop().await;
        self.node.dirs.iter().for_each(|dir| dir.stop());
        join_all(self.dirs_done).await;
        self.node.quorum.stop().await;
        self.failures.try_recv().map_or(Ok(()), Err)
    }
}

/// Forms the cluster if it is new, opens the log directories as its members, and registers this broker.
///
/// The cluster's id is committed before any directory is formatted with it, so a crash in between leaves no orphan.
async fn join_cluster(
    host: &dyn Host,
    quorum: &Quorum,
    config: &BrokerConfig,
    acceptors: &[Acceptor],
    data_dirs: DataDirs,
    options: Options,
) -> Result<Vec<Arc<LiveDir>>, BrokerError> {
    let (id, proposed) = (BrokerId(config.node_id), random_id(host));
    let cluster_id = quorum.change(move |draft| draft.form_cluster(proposed)).await?.outcome;
    let before = quorum.images().borrow().broker(id).map(|broker| broker.registration.directories.clone());
    let dirs =
        data_dirs.account_for(before.unwrap_or_default()).await?.open(cluster_id, config, options.storage).await?;
    let registration = Registration {
        endpoints: acceptors.iter().map(Acceptor::endpoint).collect(),
        rack: config.rack.as_deref().map(Str::from),
        directories: dirs.iter().map(|dir| directory(dir.dir())).collect(),
    };
    quorum.change(move |draft| draft.register_broker(id, registration)).await?;
    Ok(dirs)
}

fn run_dir(host: &dyn Host, dir: Arc<LiveDir>, fail: mpsc::UnboundedSender<BrokerError>) -> oneshot::Receiver<()> {
    let (running, done) = oneshot::channel();
    host.spawn(Box::pin(async move {
        if let Err(error) = dir.run().await {
            let _ = fail.send(error.into());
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

fn coordinator_config(config: &BrokerConfig) -> ServiceConfig {
    ServiceConfig {
        groups: GroupConfig {
            initial_rebalance_delay: config.group_initial_rebalance_delay,
            min_session_timeout: config.group_min_session_timeout,
            max_session_timeout: config.group_max_session_timeout,
            max_size: config.group_max_size,
            offsets_retention: config.offsets_retention,
            offset_metadata_max_bytes: config.offset_metadata_max_bytes,
            // The rest is room for the longest key.
            record_bytes_max: config.offsets_topic_segment_bytes as usize - (64 << 10),
        },
        commit_timeout: config.offsets_commit_timeout,
        expiry_interval: config.offsets_retention_check_interval,
    }
}
