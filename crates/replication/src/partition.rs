//! A partition that this broker holds.
//!
//! - The high watermark is the durable end of the sole replica. It only rises, and consumers see nothing above it.
//! - An acknowledgement is tied to the epoch of its append, and fails if that epoch ends first: in another, the same
//!   offset may hold a different record.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use kampa_protocol::batch::RecordBatch;
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};
use kampa_storage::{Appended, Log};
use parking_lot::Mutex;
use slab::Slab;

use crate::PartitionError;
use crate::live_dir::Rounds;
use crate::watcher::Watcher;

/// A log, and all who wait on it.
pub struct Partition {
    log: Log,
    rounds: Arc<Rounds>,
    state: Mutex<State>,
}

struct State {
    /// The epoch in which this broker leads, if it does.
    leading: Option<LeaderEpoch>,
    high_watermark: Offset,
    /// Who waits for the high watermark to reach each offset, in the order of the offsets.
    acks: VecDeque<(Offset, Waker)>,
    watchers: Slab<(Arc<Watcher>, usize)>,
}

/// The part of a log that a leader serves, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The leader's epoch.
    pub epoch: LeaderEpoch,
    /// The first offset that can be read.
    pub start: Offset,
    /// The first offset that consumers cannot see yet.
    pub high_watermark: Offset,
    /// The offset that the next record will get.
    pub end: Offset,
}

/// What must be committed before an append is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommitPoint {
    /// The epoch of the append.
    pub epoch: LeaderEpoch,
    /// The first offset after it.
    pub end: Offset,
}

/// A fetch session's interest in a partition, which ends when this is dropped.
pub(crate) struct Subscription {
    pub(crate) partition: Arc<Partition>,
    key: usize,
}

impl Partition {
    pub(crate) fn new(log: Log, rounds: Arc<Rounds>) -> Self {
        let high_watermark = log.offsets().durable_end;
        log.set_high_watermark(high_watermark);
        let state = State { leading: None, high_watermark, acks: VecDeque::new(), watchers: Slab::new() };
        Self { log, rounds, state: Mutex::new(state) }
    }

    /// The log, for reads that [`bounds`](Self::bounds) has allowed.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Leads in `epoch`, which starts at the log's end unless it has begun already.
    pub fn lead(&self, epoch: LeaderEpoch) -> Result<(), PartitionError> {
        let mut state = self.state.lock();
        if state.leading != Some(epoch) {
            state.change_leadership(None);
            self.log.begin_epoch(epoch)?;
            state.change_leadership(Some(epoch));
            self.rounds.request();
        }
        Ok(())
    }

    /// Stops leading, and fails whoever waits.
    pub fn resign(&self) {
        self.state.lock().change_leadership(None);
    }

    /// What can be read, provided that this broker leads, and in the epoch that the client believes if it has one.
    pub fn bounds(&self, believed: Option<LeaderEpoch>) -> Result<Bounds, PartitionError> {
        let state = self.state.lock();
        let current = state.leading.ok_or(PartitionError::NotLeader)?;
        match believed {
            Some(found) if found < current => Err(PartitionError::FencedEpoch { found, current }),
            Some(found) if found > current => Err(PartitionError::FutureEpoch { found, current }),
            _ => {
                let offsets = self.log.offsets();
                let high_watermark = state.high_watermark.max(offsets.start);
                Ok(Bounds { epoch: current, start: offsets.start, high_watermark, end: offsets.end })
            }
        }
    }

    /// Waits until the partition's directory has memory for another batch.
    pub async fn room(&self) {
        self.rounds.room().await;
    }

    /// Appends a validated batch, and has a round make it durable.
    pub fn append(&self, batch: RecordBatch, now: Timestamp) -> Result<(Appended, CommitPoint), PartitionError> {
        let state = self.state.lock();
        let epoch = state.leading.ok_or(PartitionError::NotLeader)?;
        let appended = self.log.append(batch, epoch, now)?;
        drop(state);
        self.rounds.request();
        Ok((appended, CommitPoint { epoch, end: appended.end }))
    }

    /// Ready once the high watermark has reached `point`, or never will in its epoch.
    pub fn poll_committed(&self, cx: &mut Context<'_>, point: CommitPoint) -> Poll<Result<(), PartitionError>> {
        let mut state = self.state.lock();
        if state.leading != Some(point.epoch) {
            return Poll::Ready(Err(PartitionError::NotLeader));
        }
        if state.high_watermark >= point.end {
            return Poll::Ready(Ok(()));
        }
        let place = state.acks.partition_point(|&(end, _)| end <= point.end);
        let mut same_offset = state.acks.range(..place).rev().take_while(|&&(end, _)| end == point.end);
        if !same_offset.any(|(_, waker)| waker.will_wake(cx.waker())) {
            state.acks.insert(place, (point.end, cx.waker().clone()));
        }
        Poll::Pending
    }

    /// Waits as [`poll_committed`](Self::poll_committed) does.
    pub async fn committed(&self, point: CommitPoint) -> Result<(), PartitionError> {
        std::future::poll_fn(|cx| self.poll_committed(cx, point)).await
    }

    pub(crate) fn on_durable(&self, durable_end: Offset) {
        let mut state = self.state.lock();
        assert!(durable_end >= state.high_watermark, "{:?} lost records below its high watermark", self.log);
        state.high_watermark = durable_end;
        self.log.set_high_watermark(durable_end);
        // Consumers first: a record is delivered no later than it is acknowledged.
        state.signal_watchers();
        while let Some((_, waker)) = state.acks.pop_front_if(|(end, _)| *end <= durable_end) {
            waker.wake();
        }
    }

    pub(crate) fn on_start_moved(&self) {
        self.state.lock().signal_watchers();
    }

    pub(crate) fn subscribe(self: Arc<Self>, watcher: Arc<Watcher>, slot: usize) -> Subscription {
        let key = self.state.lock().watchers.insert((watcher, slot));
        Subscription { partition: self, key }
    }
}

impl State {
    fn change_leadership(&mut self, leading: Option<LeaderEpoch>) {
        self.leading = leading;
        self.acks.drain(..).for_each(|(_, waker)| waker.wake());
        self.signal_watchers();
    }

    fn signal_watchers(&self) {
        self.watchers.iter().for_each(|(_, (watcher, slot))| watcher.signal(*slot));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let watchers = &mut self.partition.state.lock().watchers;
        watchers.remove(self.key);
        // A slab is walked to its greatest length, so a crowd that has left must not slow every later round.
        if watchers.is_empty() {
            watchers.clear();
        }
    }
}
