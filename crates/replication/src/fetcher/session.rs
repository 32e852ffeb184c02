//! A follower's side of a fetch session: what its leader has been told of each partition, and what it is owed.
//!
//! - A request names only the partitions that have moved, so an idle one costs nothing.
//! - An answer counts only for a partition whose position, in its present epoch, the leader was given.
//! - The leader caps an Ack at the last fetch offset, so none here goes further: the rest would be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use kampa_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, ForgottenTopic};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId};
use slab::Slab;

use super::Followed;
use crate::ack::AckedPartition;
use crate::partition::{Audience, Subscription};
use crate::watcher::Watcher;

const PARTITION_BYTES_MAX: usize = 4 << 20;

/// A throttled replica asks for less, but for no less than Kafka's do, since it may well be in sync.
const PARTITION_BYTES_MIN: usize = 1 << 20;

/// The usual error is a leader that has not yet heard of its election, so the first retry comes soon.
const BACKOFF_MIN: Duration = Duration::from_millis(5);
const BACKOFF_MAX: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Session {
    id: i32,
    epoch: i32,
    entries: Slab<Entry>,
    slots: BTreeMap<PartitionId, usize>,
    /// To be named in the next fetch.
    moved: BTreeSet<PartitionId>,
    /// To be dropped from the leader's side by the next fetch.
    forgotten: BTreeSet<PartitionId>,
    /// Left out after an error, or for a throttle, until a time.
    resting: BTreeSet<(Instant, PartitionId)>,
    /// Signalled for a new durable end, start, cleaned end or role.
    watcher: Arc<Watcher>,
    signalled: Vec<usize>,
}

struct Entry {
    followed: Followed,
    _subscription: Subscription,
    /// The fetch offset that the leader has.
    position: Option<Offset>,
    /// The start, the durable end and the cleaned end that the leader has.
    acked: Option<[Offset; 3]>,
    /// The last pause, if nothing has succeeded since.
    backoff: Duration,
    /// Whether it waits for its throttle.
    is_throttled: bool,
}

impl Session {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether the fetch that is parked lacks a partition.
    pub(super) fn has_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    pub(super) fn add(&mut self, followed: Followed) {
        let (id, partition) = (followed.partition.log().id(), followed.partition.clone());
        self.remove(id);
        let slot = self.entries.vacant_key();
        let _subscription = partition.subscribe(Audience::Replicas, self.watcher.clone(), slot);
        let (position, acked, backoff, is_throttled) = Default::default();
        self.entries.insert(Entry { followed, _subscription, position, acked, backoff, is_throttled });
        self.slots.insert(id, slot);
        self.moved.insert(id);
        // Its role may have changed again before the subscription began.
        self.watcher.signal(slot);
    }

    pub(super) fn remove(&mut self, id: PartitionId) {
        if let Some(slot) = self.slots.remove(&id) {
            self.entries.remove(slot);
            self.moved.remove(&id);
            self.forgotten.insert(id);
        }
    }

    /// Starts again with a leader that knows nothing.
    pub(super) fn reset(&mut self) {
        self.epoch = 0;
        self.forgotten.clear();
        for (_, entry) in &mut self.entries {
            entry.acked = None;
            if entry.position.take().is_some() {
                self.moved.insert(entry.followed.partition.log().id());
            }
        }
    }

    /// The partition that an answer is for, unless that answer is stale.
    pub(super) fn awaiting(&self, id: PartitionId) -> Option<&Followed> {
        let entry = &self.entries[*self.slots.get(&id)?];
        entry.position.map(|_| &entry.followed)
    }

    pub(super) fn on_replicated(&mut self, id: PartitionId) {
        let Some(entry) = self.slots.get(&id).map(|&slot| &mut self.entries[slot]) else { return };
        entry.backoff = Duration::ZERO;
        if entry.position != Some(entry.followed.partition.fetch_position().0) {
            self.moved.insert(id);
        }
    }

    /// Leaves a partition out until its throttle allows more.
    pub(super) fn on_throttled(&mut self, id: PartitionId, now: Instant) {
        let Some(entry) = self.withdraw(id) else { return };
        (entry.backoff, entry.is_throttled) = (Duration::ZERO, true);
        self.forgotten.insert(id);
        self.resting.insert((now, id));
    }

    pub(super) fn on_truncated(&mut self, id: PartitionId) {
        if self.withdraw(id).is_some() {
            self.moved.insert(id);
        }
    }

    /// Leaves a partition out for a while. Returns whether its failures have just turned out to last.
    pub(super) fn on_failed(&mut self, id: PartitionId, now: Instant) -> bool {
        let Some(entry) = self.withdraw(id) else { return false };
        let backoff = (entry.backoff * 2).clamp(BACKOFF_MIN, BACKOFF_MAX);
        let previous = mem::replace(&mut entry.backoff, backoff);
        self.forgotten.insert(id);
        self.resting.insert((now + backoff, id));
        backoff == BACKOFF_MAX && previous < BACKOFF_MAX
    }

    /// Takes the session id of a response, which is 0 if the leader keeps none.
    pub(super) fn on_response(&mut self, id: i32) {
        (self.id, self.epoch) = (id, self.epoch.checked_add(1).unwrap_or(1));
        if id == 0 {
            self.reset();
        }
    }

    pub(super) fn next_retry(&self) -> Option<Instant> {
        self.resting.first().map(|&(at, _)| at)
    }

    pub(super) fn retry_due(&mut self, now: Instant) {
        while let Some(&(_, id)) = self.resting.first().filter(|&&(at, _)| at <= now) {
            self.resting.pop_first();
            let Some(entry) = self.slots.get(&id).map(|&slot| &mut self.entries[slot]) else { continue };
            let throttle = entry.followed.partition.throttle().filter(|_| entry.is_throttled);
            match throttle.and_then(|throttle| throttle.resumes_at(now)) {
                // The throttle may be lifted meanwhile.
                Some(at) => _ = self.resting.insert((at.min(now + BACKOFF_MAX), id)),
                None => {
                    entry.is_throttled = false;
                    self.moved.insert(id);
                }
            }
        }
    }

    /// Ready once [`take_acks`](Self::take_acks) has something to look at.
    pub(super) fn poll_signalled(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.watcher.poll_signalled(cx)
    }

    /// The session's part of the next fetch.
    pub(super) fn next_fetch(&mut self) -> FetchRequest {
        let mut topics = Vec::<FetchTopic>::new();
        for id in mem::take(&mut self.moved) {
            let slot = self.slots[&id];
            let wanted = self.entries[slot].seek();
            self.forgotten.remove(&id);
            self.watcher.signal(slot);
            match topics.last_mut().filter(|last| last.topic_id == id.topic) {
                Some(last) => last.partitions.push(wanted),
                None => topics.push(FetchTopic { topic_id: id.topic, partitions: vec![wanted], ..Default::default() }),
            }
        }
        let forget =
            |id: PartitionId| ForgottenTopic { topic_id: id.topic, partitions: vec![id.index], ..Default::default() };
        let forgotten_topics_data = mem::take(&mut self.forgotten).into_iter().map(forget).collect();
        FetchRequest {
            session_id: self.id,
            session_epoch: self.epoch,
            topics,
            forgotten_topics_data,
            ..Default::default()
        }
    }

    /// Up to `max` durable ends that the leader lacks. Partitions that no longer follow it are dropped on the way.
    pub(super) fn take_acks(&mut self, max: usize) -> Vec<AckedPartition> {
        let (mut signalled, mut acks) = (mem::take(&mut self.signalled), Vec::new());
        self.watcher.take(&mut signalled);
        for slot in signalled.drain(..) {
            let Some(entry) = self.entries.get_mut(slot) else { continue };
            let Followed { partition, epoch, .. } = &entry.followed;
            if !partition.follows(*epoch) {
                let id = partition.log().id();
                self.remove(id);
            } else if acks.len() < max {
                acks.extend(entry.ack());
            } else {
                self.watcher.signal(slot);
            }
        }
        self.signalled = signalled;
        acks
    }

    fn withdraw(&mut self, id: PartitionId) -> Option<&mut Entry> {
        let entry = &mut self.entries[*self.slots.get(&id)?];
        (entry.position, entry.acked) = (None, None);
        Some(entry)
    }
}

impl Entry {
    fn seek(&mut self) -> FetchPartition {
        let log = self.followed.partition.log();
        let (offset, last_epoch) = self.followed.partition.fetch_position();
        self.position = Some(offset);
        let portion = self.followed.partition.throttle().map_or(usize::MAX, |throttle| throttle.portion());
        FetchPartition {
            partition: log.id().index,
            current_leader_epoch: self.followed.epoch.0,
            fetch_offset: offset.0,
            last_fetched_epoch: LeaderEpoch::to_wire(last_epoch),
            log_start_offset: log.offsets().start.0,
            partition_max_bytes: portion.clamp(PARTITION_BYTES_MIN, PARTITION_BYTES_MAX) as i32,
            ..Default::default()
        }
    }

    fn ack(&mut self) -> Option<AckedPartition> {
        let (log, leader_epoch) = (self.followed.partition.log(), self.followed.epoch);
        let (PartitionId { topic: topic_id, index }, offsets) = (log.id(), log.offsets());
        let position = self.position.filter(|_| log.doubted_from().is_none())?;
        let (start, durable_end) = (offsets.start, position.min(offsets.durable_end));
        let cleaned_end = log.cleaned_end().min(durable_end);
        let is_news = self.acked.replace([start, durable_end, cleaned_end]) != self.acked;
        is_news.then(|| AckedPartition {
            topic_id,
            index,
            leader_epoch,
            durable_end,
            start,
            cleaned_end,
            ..Default::default()
        })
    }
}
