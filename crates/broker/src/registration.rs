//! How a broker joins its cluster, and what it asks of the controller afterwards.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kampa_config::BrokerConfig;
use kampa_host::BoxFuture;
use kampa_metadata::{IsrChange, PartitionState, Registration};
use kampa_protocol::{BrokerId, PartitionId, Str};
use kampa_quorum::{BrokerSession, IsrOutcome, Quorum, Survivor};
use kampa_replication::{Controller, IsrProposal, IsrVerdict, LiveDir};

use crate::BrokerError;
use crate::data_dirs::{DataDirs, directory};
use crate::net::Acceptor;
use crate::node::Node;
use crate::view::{TopicRef, View};

const REPORT_INTERVAL: Duration = Duration::from_millis(500);

/// This node's session, once it has registered. A node that is only a controller never does.
#[derive(Default)]
pub(crate) struct Membership(OnceLock<BrokerSession>);

impl Membership {
    /// Opens the log directories as those of the quorum's cluster, and registers this broker.
    ///
    /// The cluster's id is committed before any directory is formatted with it, so a crash leaves no orphan.
    pub(crate) async fn join(
        &self,
        quorum: &Quorum,
        config: &BrokerConfig,
        acceptors: &[Acceptor],
        data_dirs: DataDirs,
        options: kampa_storage::Options,
    ) -> Result<Vec<Arc<LiveDir>>, BrokerError> {
        let (id, cluster_id) = (BrokerId(config.node_id), quorum.cluster_id().await?);
        let before = quorum.images().borrow().broker(id).map(|broker| broker.registration.directories.clone());
        let dirs = data_dirs.account_for(before.unwrap_or_default()).await?.open(cluster_id, config, options).await?;
        let mut endpoints: Vec<_> = acceptors.iter().map(Acceptor::endpoint).collect();
        // The controller dials the first to learn whether this process is still there.
        endpoints.sort_by_key(|endpoint| endpoint.listener != config.inter_broker_listener);
        let registration = Registration {
            endpoints,
            rack: config.rack.as_deref().map(Str::from),
            directories: dirs.iter().map(|dir| directory(dir.dir())).collect(),
            was_clean: dirs.iter().all(|dir| dir.dir().recovery().was_clean),
        };
        let _ = self.0.set(quorum.register(cluster_id, id, registration).await?);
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
