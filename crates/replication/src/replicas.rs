//! This broker's part in replication: gives each partition its role, and runs the tasks that the roles need.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use kampa_client::Address;
use kampa_host::{Host, TaskGroup};
use kampa_protocol::{BrokerId, LeaderEpoch, Offset};
use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockWriteGuard, mpsc};

use crate::fetcher::{Fetcher, Followed};
use crate::reviews::Reviews;
use crate::throttle::Throttle;
use crate::{Assignment, Controller, FollowerId, Partition};

/// More new epochs than this at once are summarised in the log.
const EPOCHS_LOGGED_MAX: usize = 10;

/// The replicas on this broker.
pub struct Replicas {
    local: Arc<Local>,
    reviews: Arc<Reviews>,
    /// How to hand partitions to the fetcher for each leader.
    fetchers: Mutex<BTreeMap<BrokerId, mpsc::UnboundedSender<Vec<Followed>>>>,
    leaders_throttle: Arc<Throttle>,
    followers_throttle: Arc<Throttle>,
    tasks: TaskGroup,
}

/// What the fetchers know of this broker.
pub(crate) struct Local {
    pub(crate) host: Arc<dyn Host>,
    id: BrokerId,
    epoch: AtomicU64,
    /// The memory for the responses of all leaders together.
    pub(crate) fetch_bytes: usize,
    pub(crate) addresses: Mutex<BTreeMap<BrokerId, Address>>,
    /// Written to change roles and read to truncate, which takes too long for a partition's own lock. Without it a
    /// follower could be elected in the middle of a cut.
    pub(crate) roles: RwLock<()>,
}

impl Local {
    pub(crate) fn identity(&self) -> FollowerId {
        FollowerId { broker: self.id, broker_epoch: self.epoch.load(Ordering::Acquire) }
    }
}

impl Replicas {
    /// A broker that neither leads nor follows yet. A follower that lags for `lag_max` leaves the ISR.
    pub fn new(
        host: Arc<dyn Host>,
        id: BrokerId,
        lag_max: Duration,
        fetch_bytes: usize,
        controller: Arc<dyn Controller>,
    ) -> Self {
        let (tasks, reviews) = (TaskGroup::new(host.clone()), Arc::new(Reviews::new(host.clone(), lag_max)));
        tasks.spawn(reviews.clone().run(controller));
        let local = Local {
            host,
            id,
            epoch: AtomicU64::new(0),
            fetch_bytes,
            addresses: Mutex::default(),
            roles: RwLock::new(()),
        };
        let (leaders_throttle, followers_throttle, fetchers) = Default::default();
        Self { local: Arc::new(local), reviews, fetchers, leaders_throttle, followers_throttle, tasks }
    }

    /// The epoch that this broker was given when it registered.
    pub fn epoch(&self) -> u64 {
        self.local.identity().broker_epoch
    }

    /// Sets [`epoch`](Self::epoch).
    pub fn set_epoch(&self, epoch: u64) {
        self.local.epoch.store(epoch, Ordering::Release);
    }

    /// Sets where the other brokers listen for followers.
    pub fn set_addresses(&self, addresses: BTreeMap<BrokerId, Address>) {
        *self.local.addresses.lock() = addresses;
    }

    /// Where another broker listens for followers, and for whatever else brokers say to each other.
    pub fn address_of(&self, broker: BrokerId) -> Option<Address> {
        self.local.addresses.lock().get(&broker).cloned()
    }

    /// Sets the bytes a second that the throttled replicas here may send as leaders, and fetch as followers.
    pub fn set_throttles(&self, leaders: Option<u64>, followers: Option<u64>) {
        let now = self.local.host.now();
        self.leaders_throttle.set_rate(leaders, now);
        self.followers_throttle.set_rate(followers, now);
    }

    /// Has each partition lead, follow or wait, as its assignment says.
    pub async fn assign(&self, assignments: Vec<(Arc<Partition>, Assignment)>) {
        let _roles = self.hold_roles().await;
        let (mut begun, mut followed) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (partition, assignment) in assignments {
            let Assignment { leader, leader_epoch: epoch, unclean_epoch, is_throttled, .. } = assignment;
            let throttle =
                if leader == Some(self.local.id) { &self.leaders_throttle } else { &self.followers_throttle };
            partition.set_throttle(is_throttled.then(|| throttle.clone()));
            match leader {
                Some(leader) if leader == self.local.id => match partition.lead(assignment, &self.reviews) {
                    Ok(start) => begun.extend(start.map(|start| (partition, epoch, start))),
                    Err(error) => tracing::error!("cannot lead {} in epoch {epoch}: {error}", name(&partition)),
                },
                Some(leader) if partition.follow(epoch) => {
                    followed.entry(leader).or_default().push(Followed { partition, epoch, unclean_epoch });
                }
                Some(_) => {}
                None => partition.resign(),
            }
        }
        followed.into_iter().for_each(|(leader, partitions)| self.fetch_from(leader, partitions));
        report(&begun);
    }

    /// Stops fetching and proposing.
    pub async fn stop(&self) {
        // A truncation would outlive its task.
        let _roles = self.hold_roles().await;
        self.tasks.stop().await;
    }

    /// Holds off truncations and changes of role.
    pub(crate) async fn hold_roles(&self) -> RwLockWriteGuard<'_, ()> {
        self.local.roles.write().await
    }

    fn fetch_from(&self, leader: BrokerId, partitions: Vec<Followed>) {
        let mut fetchers = self.fetchers.lock();
        let fetcher = fetchers.entry(leader).or_insert_with(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            self.tasks.spawn(Fetcher::new(self.local.clone(), leader, receiver).run());
            sender
        });
        // It is gone only if the broker is stopping.
        let _ = fetcher.send(partitions);
    }
}

/// A partition as Kafka's tools name it.
pub(crate) fn name(partition: &Partition) -> String {
    format!("{}-{}", partition.log().topic(), partition.log().id().index)
}

fn report(begun: &[(Arc<Partition>, LeaderEpoch, Offset)]) {
    let line = |(partition, epoch, start): &(Arc<Partition>, LeaderEpoch, Offset)| {
        format!("leading {} in epoch {epoch}, from offset {start}", name(partition))
    };
    if begun.len() <= EPOCHS_LOGGED_MAX {
        begun.iter().for_each(|one| tracing::info!("{}", line(one)));
    } else {
        tracing::info!("{}, and {} more partitions in new epochs", line(&begun[0]), begun.len() - 1);
        begun[1..].iter().for_each(|one| tracing::debug!("{}", line(one)));
    }
}
