//! How a broker joins its cluster, and what it asks of the controller afterwards.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kampa_config::Settings;
use kampa_host::{BoxFuture, Host};
use kampa_metadata::{Endpoint, IsrChange, PartitionState, Registration};
use kampa_protocol::{BrokerId, PartitionId, Str};
use kampa_quorum::{BrokerSession, IsrOutcome, Quorum, Survivor, random_id};
use kampa_replication::{Controller, IsrProposal, IsrVerdict, LiveDir};

use crate::data_dirs::{DataDirs, directory, unopened};
use crate::node::Node;
use crate::view::{TopicRef, View};
use crate::{BrokerError, disks};

const REPORT_INTERVAL: Duration = Duration::from_millis(500);

/// This node's session, once it has registered. A node that is only a controller never does.
#[derive(Default)]
pub(crate) struct Membership(OnceLock<BrokerSession>);

/// The settings of a broker with `zookeeper.connect`, once the controller has admitted it and it has an id.
pub(crate) async fn enrol(quorum: &Quorum, settings: Settings, data_dirs: &DataDirs) -> Result<Settings, BrokerError> {
    let config = &settings.config().broker;
    let Some(link) = &config.zookeeper else { return Ok(settings) };
    let known =
        if link.generates_id { data_dirs.identity().map(|it| it.node_id) } else { Some(BrokerId(config.node_id)) };
    let generated = quorum.enrol(&link.chroot, known.is_none().then_some(config.reserved_broker_max_id)).await?;
    generated.inspect(|id| tracing::info!("no broker.id is set, so this broker has been given {id}"));
    Ok(settings.with_node_id(BrokerId::to_wire(known.or(generated))))
}

impl Membership {
    /// Opens the log directories as those of the quorum's cluster, and registers this broker.
    ///
    /// The cluster's id is committed before any directory is formatted with it, so a crash leaves no orphan.
    pub(crate) async fn join(
        &self,
        host: &dyn Host,
        quorum: &Quorum,
        settings: &Settings,
        mut endpoints: Vec<Endpoint>,
        data_dirs: DataDirs,
        options: kampa_storage::Options,
    ) -> Result<Vec<Arc<LiveDir>>, BrokerError> {
        let config = &settings.config().broker;
        let (id, cluster_id) = (BrokerId(config.node_id), quorum.cluster_id().await?);
        let before = quorum.images().borrow().broker(id).map(|broker| broker.registration.clone());
        if before.is_some() && data_dirs.identity().is_none() {
            quorum.check_vacancy(cluster_id, id).await?;
        }
        let Registration { directories: before, progress: progress_before, .. } = before.unwrap_or_default();
        let dirs = data_dirs.account_for(before.clone()).await?.open(cluster_id, config, options).await?;
        // One that is offline stays registered, so that a later start cannot leave it out by mistake.
        let offline = unopened(config, &dirs);
        let offline = Vec::from_iter(before.into_iter().filter(|dir| offline.contains(&dir.path)));
        // Without its share of the progress, the others would pass for having been restored from a backup.
        let progress_min = if offline.is_empty() { 0 } else { progress_before };
        // The controller dials the first to learn whether this process is still there.
        endpoints.sort_by_key(|endpoint| endpoint.listener != config.inter_broker_listener);
        let registration = Registration {
            endpoints,
            rack: config.rack.as_deref().map(Str::from),
            directories: dirs.iter().map(|dir| directory(dir.dir())).chain(offline).collect(),
            was_clean: dirs.iter().all(|dir| dir.dir().recovery().was_clean),
            incarnation: random_id(host),
            progress: dirs.iter().map(|dir| dir.dir().progress()).sum::<u64>().max(progress_min),
            settings: settings.shared(),
            is_out_of_reach: false,
        };
        let logs = dirs.iter().flat_map(|dir| dir.dir().logs()).filter(|log| log.doubted_from().is_none());
        let held = logs.map(|log| (log.id(), log.latest_epoch().map(|it| it.epoch))).collect();
        let _ = self.0.set(quorum.register(cluster_id, id, registration, held).await?);
        Ok(dirs)
    }

    /// Keeps the controller told of this broker's logs of the partitions that wait for their best survivor.
    pub(crate) async fn report_survivors(self: Arc<Self>, node: Arc<Node>) {
        let Some(session) = self.session() else { return };
        let mut applied = node.applied();
        loop {
            // The pause also keeps a burst of changes from costing a look at every partition each.
            node.host.sleep(REPORT_INTERVAL).await;
            applied.mark_unchanged();
            let survivors = survivors(&node.view());
            if !survivors.is_empty() {
                session.report(&survivors).await;
            } else if applied.changed().await.is_err() {
                return;
            }
        }
    }

    pub(crate) async fn report_trouble(self: Arc<Self>, node: Arc<Node>) {
        if let Some(session) = self.session() {
            disks::report(&node, session).await;
        }
    }

    pub(crate) fn session(&self) -> Option<&BrokerSession> {
        self.0.get()
    }
}

fn survivors(view: &View) -> Vec<Survivor> {
    let survivor = |(partition, state): (PartitionId, &PartitionState)| {
        let log = view.topic(TopicRef::Id(partition.topic)).ok()?.partition(partition.index).ok()?.log();
        let end = log.offsets().end;
        Some(Survivor { partition, leader_epoch: state.leader_epoch, last_epoch: log.epoch_at(end + -1), end })
    };
    view.image.leaderless_partitions().filter_map(survivor).collect()
}

impl Controller for Membership {
    fn alter_isr(&self, proposals: Vec<IsrProposal>) -> BoxFuture<'_, Vec<IsrVerdict>> {
        let change = |IsrProposal { partition, leader_epoch, partition_epoch, isr }| IsrChange {
            partition,
            leader_epoch,
            partition_epoch,
            isr,
        };
        let verdict = |outcome| match outcome {
            IsrOutcome::Committed => IsrVerdict::Committed,
            IsrOutcome::Ineligible => IsrVerdict::Refused,
            IsrOutcome::Stale => IsrVerdict::Stale,
            IsrOutcome::Unknown => IsrVerdict::Unknown,
        };
        Box::pin(async move {
            let session = self.session().expect("only a registered broker leads partitions");
            session
                .alter_isr(&Vec::from_iter(proposals.into_iter().map(change)))
                .await
                .into_iter()
                .map(verdict)
                .collect()
        })
    }
}
