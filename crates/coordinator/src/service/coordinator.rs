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
use kampa_protocol::{LeaderEpoch, Timestamp};
use kampa_replication::{CommitPoint, Partition, PartitionError};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::{CoordinatorError, Shard, Shared, load};
use crate::{Effects, Now, Reply, Ticket};

/// A call with more records than this, such as the expiry of many offsets, is appended as several batches. It
/// leaves room to spare in the smallest segment that a topic may have.
const BATCH_BYTES: usize = 1_000_000;

/// The pause between attempts to load a partition that cannot be read.
const RELOAD_PAUSE: Duration = Duration::from_secs(30);

/// How long work that no request waits for is put off while the partition is unwritable. A failed write costs a reload,
/// after which the same work would be due again.
pub(super) const UNWRITABLE_PAUSE: Duration = Duration::from_millis(250);

/// The groups or the transactions of one partition of an internal topic.
pub struct Coordinator<S: Shard> {
    pub(super) shared: Arc<Shared<S>>,
    pub(super) partition: Arc<Partition>,
    pub(super) epoch: LeaderEpoch,
    phase: Mutex<Phase<S>>,
    /// Wakes the coordinator's own task.
    rescheduled: Notify,
    /// Wakes those who wait for another phase, or for the shard to write something.
    pub(super) changed: Notify,
}

enum Phase<S> {
    Loading,
    Active(Box<Active<S>>),
    Resigned,
}

pub(super) struct Active<S> {
    pub(super) shard: S,
    pub(super) effects: Effects,
    /// The end of the last append.
    pub(super) appended: CommitPoint,
    parked: BTreeMap<Ticket, oneshot::Sender<(Reply, CommitPoint)>>,
    tickets_issued: u64,
    /// When the coordinator's task will next look at the shard.
    wakes_at: Instant,
}

impl<S: Shard> Coordinator<S> {
    pub(super) fn new(shared: Arc<Shared<S>>, partition: Arc<Partition>, epoch: LeaderEpoch) -> Self {
        let phase = Mutex::new(Phase::Loading);
        Self { shared, partition, epoch, phase, rescheduled: Notify::new(), changed: Notify::new() }
    }

    /// What `call` returns, once all that it wrote or could have read is committed.
    pub async fn call<T>(&self, call: impl FnOnce(&mut S, Now, &mut Effects) -> T) -> Result<T, CoordinatorError> {
        self.loaded().await?;
        let (outcome, point) = self.with_active(|active, now| call(&mut active.shard, now, &mut active.effects))?;
        self.committed(point).await.map(|()| outcome)
    }

    /// Holds back every later answer until the followers have shown that this broker still leads.
    ///
    /// One that is cut off cannot know of its successor's commits. A partition that takes no writes goes without.
    pub async fn confirm(&self) -> Result<(), CoordinatorError> {
        self.loaded().await?;
        let mut empty = BatchBuilder::new().finish();
        empty.header.last_offset_delta = 0;
        empty.header.seal(&empty.body);
        let confirmed = self.with_active(|active, now| {
            if self.partition.has_followers_in_sync()
                && let Ok((_, point)) = self.partition.append(empty, now.unix)
            {
                active.appended = point;
            }
        });
        confirmed.map(drop)
    }

    /// The partition that holds its records.
    pub fn partition(&self) -> &Arc<Partition> {
        &self.partition
    }

    pub(super) fn serves(&self, partition: &Arc<Partition>, epoch: LeaderEpoch) -> bool {
        Arc::ptr_eq(&self.partition, partition) && self.epoch == epoch
    }

    pub(super) fn resign(&self) {
        *self.phase.lock() = Phase::Resigned;
        self.rescheduled.notify_one();
        self.changed.notify_waiters();
    }

    /// Loads the shard and looks after it, until the coordinator resigns.
    pub(super) async fn run(&self) {
        while !matches!(*self.phase.lock(), Phase::Resigned) {
            self.load().await;
            tokio::select! {
                biased;
                () = self.keep_time() => {}
                never = S::attend(self) => match never {},
            }
        }
    }

    /// Returns once the shard has been dropped.
    async fn keep_time(&self) {
        let Shared { host, calendar, config, .. } = &*self.shared;
        let mut expiry_at = host.now() + config.expiry_interval;
        while let Ok((wakes_at, _)) = self.with_active(|active, now| {
            let pause = if self.partition.is_unwritable() { UNWRITABLE_PAUSE } else { Duration::ZERO };
            if pause.is_zero() {
                active.shard.on_due(now, &mut active.effects);
                if now.instant >= expiry_at {
                    expiry_at = now.instant + config.expiry_interval;
                    active
                        .shard
                        .expire(Now { unix: Timestamp(calendar.date().unix_millis), ..now }, &mut active.effects);
                }
            }
            let due = active.shard.due().map_or(expiry_at, |deadline| deadline.min(expiry_at));
            active.wakes_at = due.max(now.instant + pause);
            active.wakes_at
        }) {
            host.timeout_at(wakes_at, self.rescheduled.notified()).await;
        }
    }

    async fn load(&self) {
        let Shared { host, config, images, loading, .. } = &*self.shared;
        let Ok(appended) = self.log_end().await else { return self.resign() };
        let (mut shard, log) = (S::empty(&config.shard, host.random()), self.partition.log().clone());
        let folder = log.path().to_owned();
        let turn = loading.lock().await;
        let replayed = host.blocking(move || load::replay(&mut shard, &log, appended.end).map(|()| shard)).await;
        drop(turn);
        self.partition.resumed().await;
        let mut shard = match replayed {
            Ok(shard) => shard,
            Err(_) if self.partition.log().path() != folder => return,
            Err(error) => {
                tracing::error!("cannot load the coordinator of {:?}: {error}", self.partition.log().path());
                return self.await_reload().await;
            }
        };

        let (now, mut effects, mut phase) = (self.now(), Effects::default(), self.phase.lock());
        if matches!(*phase, Phase::Loading) {
            // Read under the lock, so that any later change finds the shard active.
            let image = images.borrow().clone();
            shard.follow(&image);
            shard.activate(now, &image, &mut effects);
            let (parked, wakes_at) = (BTreeMap::new(), now.instant);
            *phase = Phase::Active(Box::new(Active { shard, effects, appended, parked, tickets_issued: 0, wakes_at }));
            self.changed.notify_waiters();
        }
    }

    /// Waits until a partition that could not be read is worth another try, as it is after a repair.
    async fn await_reload(&self) {
        let (host, damaged) = (&self.shared.host, || self.partition.log().damage().len());
        let (until, before) = (host.now() + RELOAD_PAUSE, damaged());
        while host.timeout_at(host.now() + UNWRITABLE_PAUSE, self.rescheduled.notified()).await.is_none()
            && host.now() < until
            && damaged() >= before
        {}
    }

    /// Whether the controller has chosen another leader, which a slow disk may keep this broker from acting on.
    fn is_deposed(&self) -> bool {
        let image = self.shared.images.borrow();
        image.partition(self.partition.log().id()).is_some_and(|(_, state)| state.leader_epoch > self.epoch)
    }

    /// The end of the log, once all of it is committed.
    async fn log_end(&self) -> Result<CommitPoint, PartitionError> {
        let point = CommitPoint { epoch: self.epoch, end: self.partition.bounds(Some(self.epoch))?.end };
        self.partition.committed(point).await.map(|()| point)
    }

    /// Loading is usually over in a moment, and not every client retries on hearing of it.
    pub(super) async fn loaded(&self) -> Result<(), CoordinatorError> {
        self.partition.resumed().await;
        // The call could be answered from before all that a successor has done.
        if self.partition.is_giving_way() || self.is_deposed() {
            return Err(CoordinatorError::NotCoordinator);
        }
        let settled = self.changed.notified();
        if matches!(*self.phase.lock(), Phase::Loading) {
            self.in_time(settled).await.ok_or(CoordinatorError::Loading)?;
        }
        Ok(())
    }

    pub(super) async fn committed(&self, point: CommitPoint) -> Result<(), CoordinatorError> {
        let committed = self.in_time(self.partition.committed(point)).await.ok_or(CoordinatorError::TimedOut)?;
        committed.map_err(|_| CoordinatorError::NotCoordinator)
    }

    async fn in_time<F: Future>(&self, future: F) -> Option<F::Output> {
        let Shared { host, config, .. } = &*self.shared;
        host.timeout_at(host.now() + config.commit_timeout, future).await
    }

    pub(super) async fn park(
        &self,
        call: impl FnOnce(&mut S, Now, Ticket, &mut Effects),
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
    pub(super) fn with_active<T>(
        &self,
        call: impl FnOnce(&mut Active<S>, Now) -> T,
    ) -> Result<(T, CommitPoint), CoordinatorError> {
        let mut phase = self.phase.lock();
        let active = match &mut *phase {
            Phase::Active(active) => active,
            Phase::Loading => return Err(CoordinatorError::Loading),
            Phase::Resigned => return Err(CoordinatorError::NotCoordinator),
        };
        let now = self.now();
        active.shard.follow(&self.shared.images.borrow());
        let (before, due_before) = (active.appended, active.shard.due());
        let outcome = call(active, now);
        if let Err(error) = self.append_records(active, now.unix) {
            tracing::warn!(
                "reloading the coordinator of {:?}, since a write failed: {error}",
                self.partition.log().path()
            );
            *phase = Phase::Loading;
            self.rescheduled.notify_one();
            return Err(CoordinatorError::Loading);
        }
        if active.appended != before {
            self.changed.notify_waiters();
        }
        for (ticket, reply) in active.effects.replies.drain(..) {
            if let Some(parked) = active.parked.remove(&ticket) {
                // A client that has gone has dropped its end.
                let _ = parked.send((reply, active.appended));
            }
        }
        if let Some(sooner) = active.shard.due().filter(|&due| due < active.wakes_at && Some(due) != due_before) {
            active.wakes_at = sooner;
            self.rescheduled.notify_one();
        }
        Ok((outcome, active.appended))
    }

    fn append_records(&self, active: &mut Active<S>, now: Timestamp) -> Result<(), PartitionError> {
        let mut records = mem::take(&mut active.effects.records).into_iter().peekable();
        let transaction = active.effects.transaction.take();
        while records.peek().is_some() {
            let mut batch = BatchBuilder::new();
            if let Some((producer, epoch)) = transaction {
                let latest = self.partition.log().producer(producer).map(|it| it.latest).filter(|it| it.epoch == epoch);
                let sequence = latest.and_then(|latest| latest.last_sequence.checked_add(1)).unwrap_or(0);
                batch = batch.producer(producer, epoch, sequence).transactional();
            }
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
