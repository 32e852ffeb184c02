//! The driver that runs a [`Shard`] on each partition of an internal topic that this broker leads.

mod coordinator;
mod groups;
mod load;
mod transactions;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kampa_host::{Calendar, Host, TaskGroup};
use kampa_metadata::ClusterImage;
use kampa_protocol::batch::Outcome;
use kampa_protocol::{DecodeError, LeaderEpoch, ProducerId};
use kampa_replication::Partition;
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

pub use self::coordinator::Coordinator;
pub use self::groups::Groups;
pub use self::transactions::{MarkerWriter, Transactions};
use crate::{Effects, Now, partition_for};

/// The state that one partition of an internal topic holds, as its driver sees it.
pub trait Shard: Send + Sized + 'static {
    /// The internal topic.
    const TOPIC: &str;
    /// What all of a broker's shards have in common.
    type Config: Send + Sync;

    /// A shard that has replayed nothing yet.
    fn empty(config: &Self::Config, seed: u128) -> Self;

    /// Applies the log's next record, which may have been written `by` a producer's transaction.
    fn replay_record(&mut self, by: Option<ProducerId>, key: &[u8], value: Option<&[u8]>) -> Result<(), DecodeError>;

    /// Applies the marker of such a transaction.
    fn replay_marker(&mut self, _producer: ProducerId, _outcome: Outcome) {}

    /// Takes note of the cluster as it now is. This comes before anything else that an active shard is asked.
    fn follow(&mut self, _image: &ClusterImage) {}

    /// Gets ready for requests, once the whole log has been replayed.
    fn activate(&mut self, now: Now, image: &ClusterImage, effects: &mut Effects);

    /// Its next deadline.
    fn due(&self) -> Option<Instant>;

    /// Acts on the deadlines that have passed.
    fn on_due(&mut self, now: Now, effects: &mut Effects);

    /// Drops what has been out of use for too long.
    fn expire(&mut self, now: Now, effects: &mut Effects);

    /// Does whatever work no request drives. It is stopped before another shard takes this one's place.
    fn attend(_coordinator: &Coordinator<Self>) -> impl Future<Output = Infallible> + Send {
        std::future::pending()
    }
}

/// The broker's settings for its coordinators of one kind.
#[derive(Clone, Debug)]
pub struct ServiceConfig<C> {
    /// Those of each shard.
    pub shard: C,
    /// `offsets.commit.timeout.ms`: how long a request waits for its coordinator to load, or its records to commit.
    pub commit_timeout: Duration,
    /// How often to look for what has [expired](Shard::expire).
    pub expiry_interval: Duration,
}

/// Why a request got no answer from its coordinator. Clients retry all of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CoordinatorError {
    /// This broker does not lead the partition that holds the id, or no longer does.
    #[error("this broker is not the coordinator")]
    NotCoordinator,
    /// The partition is still being read.
    #[error("the coordinator is still loading")]
    Loading,
    /// The records cannot be committed now, or were not in time, though they may yet be.
    #[error("the coordinator could not commit in time")]
    TimedOut,
}

/// The coordinators of one kind that run on this broker.
pub struct Coordinators<S: Shard> {
    shared: Arc<Shared<S>>,
    tasks: TaskGroup,
    coordinators: RwLock<BTreeMap<i32, Arc<Coordinator<S>>>>,
}

struct Shared<S: Shard> {
    host: Arc<dyn Host>,
    calendar: Calendar,
    config: ServiceConfig<S::Config>,
    images: watch::Receiver<ClusterImage>,
    /// Partitions load one at a time, which leaves the disk and the other cores to clients.
    loading: Mutex<()>,
}

impl<S: Shard> Coordinators<S> {
    /// A broker that coordinates nothing yet. `images` tells it which topics still exist.
    pub fn new(host: Arc<dyn Host>, config: ServiceConfig<S::Config>, images: watch::Receiver<ClusterImage>) -> Self {
        let tasks = TaskGroup::new(host.clone());
        let shared =
            Arc::new(Shared { calendar: Calendar::new(host.clone()), host, config, images, loading: Mutex::new(()) });
        Self { shared, tasks, coordinators: RwLock::default() }
    }

    /// Coordinates on these partitions of the internal topic, which this broker leads in these epochs, and on no other.
    pub fn lead<'a>(&self, led: impl IntoIterator<Item = (&'a Arc<Partition>, LeaderEpoch)>) {
        let led: BTreeMap<_, _> =
            led.into_iter().map(|(partition, epoch)| (partition.log().id().index, (partition, epoch))).collect();
        let mut coordinators = self.coordinators.write();
        // First, since this broker may lead on in a new epoch, and a successor would miss what is written after its start.
        let is_over = |index: &i32, it: &mut Arc<Coordinator<S>>| {
            led.get(index).is_none_or(|&(partition, epoch)| !it.serves(partition, epoch))
        };
        coordinators.extract_if(.., is_over).for_each(|(_, coordinator)| coordinator.resign());
        for (index, (partition, epoch)) in led {
            coordinators.entry(index).or_insert_with(|| self.start(partition, epoch));
        }
    }

    fn start(&self, partition: &Arc<Partition>, epoch: LeaderEpoch) -> Arc<Coordinator<S>> {
        let coordinator = Arc::new(Coordinator::new(self.shared.clone(), partition.clone(), epoch));
        let running = coordinator.clone();
        self.tasks.spawn(async move { running.run().await });
        coordinator
    }

    /// The coordinator of a group, or of a transactional id.
    pub fn coordinator(&self, id: &str) -> Result<Arc<Coordinator<S>>, CoordinatorError> {
        let partitions = self.shared.images.borrow().topic(S::TOPIC).map(|topic| topic.partitions.len());
        self.coordinator_on(partition_for(id, partitions.ok_or(CoordinatorError::NotCoordinator)? as i32))
    }

    /// The coordinator on one partition of the internal topic.
    pub fn coordinator_on(&self, index: i32) -> Result<Arc<Coordinator<S>>, CoordinatorError> {
        self.coordinators.read().get(&index).cloned().ok_or(CoordinatorError::NotCoordinator)
    }

    /// Every coordinator.
    pub fn coordinators(&self) -> Vec<Arc<Coordinator<S>>> {
        self.coordinators.read().values().cloned().collect()
    }

    /// Stops every coordinator's own work.
    pub async fn stop(&self) {
        self.tasks.stop().await;
    }
}
