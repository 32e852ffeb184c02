//! The driver that runs a [`GroupShard`](crate::GroupShard) on each partition of `__consumer_offsets` that this broker
//! leads.

mod coordinator;
mod load;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kampa_host::{Host, TaskGroup};
use kampa_metadata::{ClusterImage, OFFSETS_TOPIC};
use kampa_protocol::{LeaderEpoch, Str, Uuid};
use kampa_replication::Partition;
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

pub use self::coordinator::Coordinator;
use crate::{GroupConfig, partition_for};

/// The broker's settings for its coordinators.
#[derive(Clone, Debug)]
pub struct ServiceConfig {
    /// Those of each group.
    pub groups: GroupConfig,
    /// `offsets.commit.timeout.ms`: how long a request waits for its coordinator to load, or its records to commit.
    pub commit_timeout: Duration,
    /// `offsets.retention.check.interval.ms`
    pub expiry_interval: Duration,
}

/// Why a request got no answer from its coordinator. Clients retry all of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CoordinatorError {
    /// This broker does not lead the group's partition, or no longer does.
    #[error("this broker is not the group's coordinator")]
    NotCoordinator,
    /// The partition is still being read.
    #[error("the coordinator is still loading")]
    Loading,
    /// The records were not committed in time, though they may yet be.
    #[error("the coordinator could not commit in time")]
    TimedOut,
}

/// The coordinators that run on this broker.
pub struct Groups {
    shared: Arc<Shared>,
    tasks: TaskGroup,
    coordinators: RwLock<BTreeMap<i32, Arc<Coordinator>>>,
}

struct Shared {
    host: Arc<dyn Host>,
    config: ServiceConfig,
    images: watch::Receiver<ClusterImage>,
    /// Partitions load one at a time, which leaves the disk and the other cores to clients.
    loading: Mutex<()>,
}

impl Groups {
    /// A broker that coordinates nothing yet. `images` tells it which topics still exist.
    pub fn new(host: Arc<dyn Host>, config: ServiceConfig, images: watch::Receiver<ClusterImage>) -> Self {
        let tasks = TaskGroup::new(host.clone());
        let shared = Arc::new(Shared { host, config, images, loading: Mutex::new(()) });
        Self { shared, tasks, coordinators: RwLock::default() }
    }

    /// Takes over the groups of a partition that this broker leads in `epoch`, unless it has done so.
    pub fn lead(&self, partition: &Arc<Partition>, epoch: LeaderEpoch) {
        let (index, mut coordinators) = (partition.log().id().index, self.coordinators.write());
        if coordinators.get(&index).is_some_and(|coordinator| coordinator.serves(partition, epoch)) {
            return;
        }
        let coordinator = Arc::new(Coordinator::new(self.shared.clone(), partition.clone(), epoch));
        if let Some(predecessor) = coordinators.insert(index, coordinator.clone()) {
            predecessor.resign();
        }
        self.tasks.spawn(async move { coordinator.run().await });
    }

    /// Gives up the groups of a partition that this broker no longer leads.
    pub fn resign(&self, index: i32) {
        self.coordinators.write().remove(&index).inspect(|coordinator| coordinator.resign());
    }

    /// Deletes the offsets of topics that are gone, and stops coordinating if `__consumer_offsets` is among them.
    pub fn topics_deleted(&self, topics: &[(Str, Uuid)]) {
        self.coordinators.write().retain(|_, coordinator| {
            let is_gone = topics.iter().any(|&(_, id)| id == coordinator.topic_id());
            if is_gone {
                coordinator.resign();
            }
            !is_gone
        });
        self.coordinators().iter().for_each(|coordinator| coordinator.topics_deleted(topics));
    }

    /// The coordinator of a group.
    pub fn coordinator(&self, group_id: &str) -> Result<Arc<Coordinator>, CoordinatorError> {
        let partitions = self.shared.images.borrow().topic(OFFSETS_TOPIC).map(|topic| topic.partitions.len());
        let index = partitions.map(|count| partition_for(group_id, count as i32));
        index.and_then(|index| self.coordinators.read().get(&index).cloned()).ok_or(CoordinatorError::NotCoordinator)
    }

    /// Every coordinator.
    pub fn coordinators(&self) -> Vec<Arc<Coordinator>> {
        self.coordinators.read().values().cloned().collect()
    }

    /// Stops every coordinator's timers.
    pub async fn stop(&self) {
        self.tasks.stop().await;
    }
}
