//! How a broker joins its cluster, and what it asks of the controller afterwards.

use std::sync::{Arc, OnceLock};

use kampa_config::BrokerConfig;
use kampa_host::BoxFuture;
use kampa_metadata::{IsrChange, Registration};
use kampa_protocol::{BrokerId, Str};
use kampa_quorum::{BrokerSession, IsrOutcome, Quorum};
use kampa_replication::{Controller, IsrProposal, IsrVerdict, LiveDir};

use crate::BrokerError;
use crate::data_dirs::{DataDirs, directory};
use crate::net::Acceptor;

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

    pub(crate) fn session(&self) -> Option<&BrokerSession> {
        self.0.get()
    }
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
