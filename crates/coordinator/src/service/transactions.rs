//! What the driver does for transactions in particular: it carries each decision to the partitions that it concerns.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use kampa_client::{Backoff, TopicPartition};
use kampa_host::BoxFuture;
use kampa_metadata::{ClusterImage, TRANSACTIONS_TOPIC};
use kampa_protocol::batch::Marker;
use kampa_protocol::{DecodeError, ErrorCode, LeaderEpoch, ProducerId};
use kampa_replication::{CommitPoint, Ending};

use super::coordinator::UNWRITABLE_PAUSE;
use super::{Coordinator, CoordinatorError, Coordinators, Shard};
use crate::transactions::{Decision, Refusal, TransactionConfig, TransactionShard};
use crate::{Effects, Now};

/// How long a request waits for the markers of its producer's last transaction. They take a round trip and a sync,
/// where a client that is told to retry pauses for 20 ms or more.
const MARKER_PATIENCE: Duration = Duration::from_millis(100);

/// The transaction coordinators that run on this broker.
pub type Transactions = Coordinators<TransactionShard>;

/// A coordinator's way to the leaders of other partitions.
pub trait MarkerWriter: Send + Sync {
    /// Has a partition's leader append a marker, and waits until that is committed.
    ///
    /// A marker must never be appended after one that was asked for later.
    fn write<'a>(&'a self, partition: &'a TopicPartition, ending: Ending) -> BoxFuture<'a, ErrorCode>;
}

impl Shard for TransactionShard {
    const TOPIC: &str = TRANSACTIONS_TOPIC;
    type Config = (TransactionConfig, Arc<dyn MarkerWriter>);

    fn empty((config, _): &Self::Config, _: u128) -> Self {
        Self::new(*config)
    }

    fn replay_record(&mut self, _: Option<ProducerId>, key: &[u8], value: Option<&[u8]>) -> Result<(), DecodeError> {
        self.replay(key, value)
    }

    fn activate(&mut self, now: Now, _: &ClusterImage, _: &mut Effects) {
        self.finish_loading(now);
    }

    fn due(&self) -> Option<Instant> {
        self.next_deadline()
    }

    fn on_due(&mut self, now: Now, effects: &mut Effects) {
        self.abort_overdue(now, effects);
    }

    fn expire(&mut self, now: Now, effects: &mut Effects) {
        self.expire_ids(now, effects);
    }

    async fn attend(coordinator: &Coordinator<Self>) -> Infallible {
        let mut underway = FuturesUnordered::new();
        loop {
            let changed = coordinator.changed.notified();
            if let Ok((decisions, point)) = coordinator.with_active(|active, _| active.shard.take_decisions()) {
                underway.extend(decisions.into_iter().map(|decision| coordinator.carry_out(decision, point)));
            }
            tokio::select! {
                biased;
                () = changed => {}
                Some(()) = underway.next() => {}
            }
        }
    }
}

impl Coordinator<TransactionShard> {
    /// The leader epoch of its partition, which its markers carry.
    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    /// Like [`call`](Self::call), but tries again for a moment while the producer's last transaction is being ended.
    pub async fn call_patiently<T>(
        &self,
        mut call: impl FnMut(&mut TransactionShard, Now, &mut Effects) -> Result<T, Refusal>,
    ) -> Result<Result<T, Refusal>, CoordinatorError> {
        self.loaded().await?;
        // A write that fails costs a reload, and clients would keep asking for one.
        if self.partition.is_unwritable() {
            return Err(CoordinatorError::TimedOut);
        }
        let (host, mut deadline) = (&*self.shared.host, None);
        loop {
            let changed = self.changed.notified();
            let (outcome, point) = self.with_active(|active, now| {
                active.shard.complete_marked(now, &mut active.effects);
                call(&mut active.shard, now, &mut active.effects)
            })?;
            let mut deadline = || *deadline.get_or_insert_with(|| host.now() + MARKER_PATIENCE);
            if !matches!(outcome, Err(Refusal::Ending))
                || host.now() >= deadline()
                || host.timeout_at(deadline(), changed).await.is_none()
            {
                return self.committed(point).await.map(|()| outcome);
            }
        }
    }

    /// A decision is final only once it is committed, at `point`. Until then a successor could take the opposite one.
    async fn carry_out(&self, decision: Decision, point: CommitPoint) {
        let Decision { transactional_id, producer, epoch, outcome, bumps_epoch, partitions } = decision;
        let ending =
            Ending { producer, epoch, marker: Marker { outcome, coordinator_epoch: self.epoch.0 }, bumps_epoch };
        if self.partition.committed(point).await.is_ok() {
            join_all(partitions.iter().map(|partition| self.mark(partition, ending))).await;
            while self.partition.is_unwritable() {
                self.shared.host.sleep(UNWRITABLE_PAUSE).await;
            }
            // A request that waits goes first, so that one sync serves this transaction's end and the next one's start.
            let _ = self.with_active(|active, _| active.shard.note_marked(transactional_id));
            self.changed.notify_waiters();
            tokio::task::yield_now().await;
            let _ = self.with_active(|active, now| active.shard.complete_marked(now, &mut active.effects));
        }
    }

    /// Returns once the partition has the marker, or is gone.
    async fn mark(&self, partition: &TopicPartition, ending: Ending) {
        let (shared, mut backoff) = (&*self.shared, Backoff::default());
        let (_, writer) = &shared.config.shard;
        while shared.images.borrow().topic(&partition.topic).is_some_and(|it| it.partition(partition.index).is_some()) {
            match writer.write(partition, ending).await {
                // The producer has gone on to a later epoch there, which it could only after this marker.
                ErrorCode::NONE | ErrorCode::INVALID_PRODUCER_EPOCH => return,
                error => tracing::debug!(
                    "cannot end the transaction of producer {} in {partition} yet: {error}",
                    ending.producer
                ),
            }
            shared.host.sleep(backoff.next()).await;
        }
    }
}
