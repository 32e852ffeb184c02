//! One shard and its partition, for one leader epoch.
//!
//! - Records are appended under the shard's lock, so the log has them in the order that the shard applied them.
//! - No answer leaves before all that was appended ahead of it is committed, even one that only reads.
//! - If an append fails the shard is ahead of its log, so it is dropped and loaded again.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kampa_protocol::messages::offset_commit::{OffsetCommitRequest, OffsetCommitResponse};
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use kampa_protocol::{LeaderEpoch, Str, Timestamp, Uuid};
use kampa_replication::{CommitPoint, Partition, PartitionError};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::{CoordinatorError, Shared, load};
use crate::{Caller, Effects, GroupShard, Now, Reply, Ticket};

/// A call with more records than this, such as the expiry of many offsets, is appended as several batches. It
/// leaves room to spare in the smallest segment that a topic may have.
const BATCH_BYTES: usize = 1_000_000;

/// The pause between attempts to load a partition that cannot be read.
const RELOAD_PAUSE: Duration = Duration::from_secs(30);

/// The groups of one partition of `__consumer_offsets`.
pub struct Coordinator {
    shared: Arc<Shared>,
    partition: Arc<Partition>,
    epoch: LeaderEpoch,
    phase: Mutex<Phase>,
    /// Wakes the coordinator's own task.
    rescheduled: Notify,
    /// Wakes the requests that wait for loading to end.
    settled: Notify,
}

enum Phase {
    Loading,
    Active(Box<Active>),
    Resigned,
}

struct Active {
    shard: GroupShard,
    effects: Effects,
    /// The end of the last append.
    appended: CommitPoint,
    parked: BTreeMap<Ticket, oneshot::Sender<(Reply, CommitPoint)>>,
    tickets_issued: u64,
    /// When the coordinator's task will next look at the shard.
    wakes_at: Instant,
}

impl Coordinator {
    pub(super) fn new(shared: Arc<Shared>, partition: Arc<Partition>, epoch: LeaderEpoch) -> Self {
        let phase = Mutex::new(Phase::Loading);
        Self { shared, partition, epoch, phase, rescheduled: Notify::new(), settled: Notify::new() }
    }

    /// What `call` returns, once all that it wrote or could have read is committed.
    pub async fn call<T>(
        &self,
        call: impl FnOnce(&mut GroupShard, Now, &mut Effects) -> T,
    ) -> Result<T, CoordinatorError> {
        self.loaded().await?;
        let (outcome, point) = self.with_active(|active, now| call(&mut active.shard, now, &mut active.effects))?;
        self.committed(point).await.map(|()| outcome)
    }

    /// Serves an OffsetCommit whose topics existed a moment ago, and have both their names and their ids filled in.
    pub async fn commit(
        &self,
        version: i16,
        request: &OffsetCommitRequest,
    ) -> Result<OffsetCommitResponse, CoordinatorError> {
        self.call(|shard, now, effects| {
            let response = shard.commit_offsets(now, version, request, effects);
            // A deletion that has overtaken the commit may already have been here, and will not come again.
            let image = self.shared.images.borrow();
            let overtaken = request.topics.iter().filter(|topic| image.topic_by_id(topic.topic_id).is_none());
            let overtaken: Vec<_> = overtaken.map(|topic| (topic.name.clone(), topic.topic_id)).collect();
            if !overtaken.is_empty() {
                shard.topics_deleted(&overtaken, effects);
            }
            response
        })
        .await
    }

    /// Serves a JoinGroup, which may wait for the group's other members.
    pub async fn join(
        &self,
        caller: &Caller,
        request: JoinGroupRequest,
    ) -> Result<JoinGroupResponse, CoordinatorError> {
        match self.park(move |shard, now, ticket, effects| shard.join(now, ticket, caller, &request, effects)).await? {
            Reply::Join(response) => Ok(response),
            Reply::Sync(_) => unreachable!("a ticket is answered in kind"),
        }
    }

    /// Serves a SyncGroup, which may wait for the group's leader.
    pub async fn sync(&self, request: SyncGroupRequest) -> Result<SyncGroupResponse, CoordinatorError> {
        match self.park(move |shard, now, ticket, effects| shard.sync(now, ticket, &request, effects)).await? {
            Reply::Sync(response) => Ok(response),
            Reply::Join(_) => unreachable!("a ticket is answered in kind"),
        }
    }

    pub(super) fn serves(&self, partition: &Arc<Partition>, epoch: LeaderEpoch) -> bool {
        Arc::ptr_eq(&self.partition, partition) && self.epoch == epoch
    }

    pub(super) fn topic_id(&self) -> Uuid {
        self.partition.log().id().topic
    }

    /// A shard that is still loading drops these offsets by itself afterwards.
    pub(super) fn topics_deleted(&self, topics: &[(Str, Uuid)]) {
        let _ = self.with_active(|active, _| active.shard.topics_deleted(topics, &mut active.effects));
    }

    pub(super) fn resign(&self) {
        *self.phase.lock() = Phase::Resigned;
        self.rescheduled.notify_one();
        self.settled.notify_waiters();
    }

    /// Loads the shard and keeps its time, until the coordinator resigns.
    pub(super) async fn run(&self) {
        let Shared { host, config, .. } = &*self.shared;
        let mut expiry_at = host.now() + config.expiry_interval;
        loop {
            let tick = |active: &mut Active, now: Now| {
                active.shard.tick(now, &mut active.effects);
                if now.instant >= expiry_at {
                    expiry_at = now.instant + config.expiry_interval;
                    active.shard.expire_offsets(now, &mut active.effects);
                }
                active.wakes_at = active.shard.next_deadline().map_or(expiry_at, |deadline| deadline.min(expiry_at));
                active.wakes_at
            };
            match self.with_active(tick) {
                Ok((wakes_at, _)) => drop(host.timeout_at(wakes_at, self.rescheduled.notified()).await),
                Err(CoordinatorError::Loading) => self.load().await,
                Err(_) => return,
            }
        }
    }

    async fn load(&self) {
        let Shared { host, config, images, loading } = &*self.shared;
        let Ok(appended) = self.log_end().await else { return self.resign() };
        let (mut shard, log) = (GroupShard::new(config.groups.clone(), host.random()), self.partition.log().clone());
        let turn = loading.lock().await;
        let replayed = host.blocking(move || load::replay(&mut shard, &log, appended.end).map(|()| shard)).await;
        drop(turn);
        let mut shard = match replayed {
            Ok(shard) => shard,
            Err(error) => {
                tracing::error!("cannot load the groups in {:?}: {error}", self.partition.log().path());
                host.timeout_at(host.now() + RELOAD_PAUSE, self.rescheduled.notified()).await;
                return;
            }
        };

        let (now, mut effects, mut phase) = (self.now(), Effects::default(), self.phase.lock());
        if matches!(*phase, Phase::Loading) {
            shard.finish_loading(now);
            // Read under the lock, so that any later deletion finds the shard active.
            let image = images.borrow().clone();
            let exists =
                |name: &str, id: Option<Uuid>| image.topic(name).is_some_and(|it| id.is_none_or(|id| id == it.id));
            shard.retain_offsets(exists, &mut effects);
            let (parked, wakes_at) = (BTreeMap::new(), now.instant);
            *phase = Phase::Active(Box::new(Active { shard, effects, appended, parked, tickets_issued: 0, wakes_at }));
            self.settled.notify_waiters();
        }
    }

    /// The end of the log, once all of it is committed.
    async fn log_end(&self) -> Result<CommitPoint, PartitionError> {
        let point = CommitPoint { epoch: self.epoch, end: self.partition.bounds(Some(self.epoch))?.end };
        self.partition.committed(point).await.map(|()| point)
    }

    /// Loading is usually over in a moment, and not every client retries on hearing of it.
    async fn loaded(&self) -> Result<(), CoordinatorError> {
        let settled = self.settled.notified();
        if matches!(*self.phase.lock(), Phase::Loading) {
            self.in_time(settled).await.ok_or(CoordinatorError::Loading)?;
        }
        Ok(())
    }

    async fn committed(&self, point: CommitPoint) -> Result<(), CoordinatorError> {
        let committed = self.in_time(self.partition.committed(point)).await.ok_or(CoordinatorError::TimedOut)?;
        committed.map_err(|_| CoordinatorError::NotCoordinator)
    }

    async fn in_time<F: Future>(&self, future: F) -> Option<F::Output> {
        let Shared { host, config, .. } = &*self.shared;
        host.timeout_at(host.now() + config.commit_timeout, future).await
    }

    async fn park(
        &self,
        call: impl FnOnce(&mut GroupShard, Now, Ticket, &mut Effects),
    ) -> Result<Reply, CoordinatorError> {
        self.loaded().await?;
        let (sender, answered) = oneshot::channel();
        self.with_active(|active, now| {
            active.tickets_issued += 1;
            let ticket = Ticket(active.tickets_issued);
            active.parked.insert(ticket, sender);
            call(&mut active.shard, now, ticket, &mut active.effects);
        })?;
        let (reply, point) = answered.await.map_err(|_| CoordinatorError::NotCoordinator)?;
        self.committed(point).await.map(|()| reply)
    }

    /// Runs `call` on the shard and performs its effects. Its outcome may be told once the returned point is committed.
    fn with_active<T>(&self, call: impl FnOnce(&mut Active, Now) -> T) -> Result<(T, CommitPoint), CoordinatorError> {
        let mut phase = self.phase.lock();
        let active = match &mut *phase {
            Phase::Active(active) => active,
            Phase::Loading => return Err(CoordinatorError::Loading),
            Phase::Resigned => return Err(CoordinatorError::NotCoordinator),
        };
        let now = self.now();
        let outcome = call(active, now);
        if let Err(error) = self.append_records(active, now.unix) {
            tracing::warn!("reloading the groups in {:?}, since a write failed: {error}", self.partition.log().path());
            *phase = Phase::Loading;
            self.rescheduled.notify_one();
            return Err(CoordinatorError::Loading);
        }
        for (ticket, reply) in active.effects.replies.drain(..) {
            if let Some(parked) = active.parked.remove(&ticket) {
                // A client that has gone has dropped its end.
                let _ = parked.send((reply, active.appended));
            }
        }
        if let Some(sooner) = active.shard.next_deadline().filter(|&deadline| deadline < active.wakes_at) {
            active.wakes_at = sooner;
            self.rescheduled.notify_one();
        }
        Ok((outcome, active.appended))
    }

    fn append_records(&self, active: &mut Active, now: Timestamp) -> Result<(), PartitionError> {
        let mut records = mem::take(&mut active.effects.records).into_iter().peekable();
        while records.peek().is_some() {
            let mut batch = BatchBuilder::new();
            while let Some((key, value)) = records.next_if(|(key, value)| {
                batch.is_empty()
                    || batch.uncompressed_size() + key.len() + value.as_ref().map_or(0, Bytes::len) <= BATCH_BYTES
            }) {
                batch.push(now, Some(&key), value.as_deref(), &[]);
            }
            (_, active.appended) = self.partition.append(batch.finish(), now)?;
        }
        Ok(())
    }

    fn now(&self) -> Now {
        Now { instant: self.shared.host.now(), unix: Timestamp(self.shared.host.unix_millis()) }
    }
}
