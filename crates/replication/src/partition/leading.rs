//! A partition as its leader: drives the [rules](crate::leadership), and wakes whoever they release.
//!
//! An acknowledgement is tied to the epoch of its append, and fails if that epoch ends first: in another, the same
//! offset may hold a different record.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use kampa_protocol::batch::RecordBatch;
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};
use kampa_storage::disk::Room;
use kampa_storage::{Appended, Offsets};

use super::{Partition, Role, State, check_epoch};
use crate::ack::AckedPartition;
use crate::fetch::{Position, Reader};
use crate::leadership::{Leadership, Marks};
use crate::reviews::Reviews;
use crate::{Assignment, FollowerId, PartitionError, divergence};

pub(super) struct Leading {
    pub(super) rules: Leadership,
    reviews: Arc<Reviews>,
    /// The review that is booked. One that proves too early books the next, so a busy partition seldom does.
    review_at: Option<Instant>,
}

/// The part of a log that a leader serves, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The leader's epoch.
    pub epoch: LeaderEpoch,
    /// Where that starts. Until the high watermark is here, an earlier leader may have shown a higher one (KIP-207).
    pub epoch_start: Offset,
    /// The first offset that can be read.
    pub start: Offset,
    /// The first offset that consumers cannot see yet.
    pub high_watermark: Offset,
    /// The first offset that consumers with `read_committed` cannot see yet.
    pub last_stable: Offset,
    /// The offset that the next record will get.
    pub end: Offset,
    /// For a follower, how far every replica has compacted. Zero for anyone else.
    pub cleaned_everywhere: Offset,
}

impl Bounds {
    pub(super) fn new(epoch: LeaderEpoch, epoch_start: Offset, high_watermark: Offset, offsets: Offsets) -> Self {
        let Offsets { start, end, first_undecided, .. } = offsets;
        let last_stable = first_undecided.map_or(high_watermark, |undecided| undecided.min(high_watermark)).max(start);
        Self {
            epoch,
            epoch_start,
            start,
            high_watermark: high_watermark.max(start),
            last_stable,
            end,
            cleaned_everywhere: Offset(0),
        }
    }

    /// The first offset that a consumer cannot see yet.
    pub fn visible_end(&self, read_committed: bool) -> Offset {
        if read_committed { self.last_stable } else { self.high_watermark }
    }
}

/// What must be committed before an append is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommitPoint {
    /// The epoch of the append.
    pub epoch: LeaderEpoch,
    /// The first offset after it.
    pub end: Offset,
}

/// Whose disks an acknowledgement speaks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    /// The leader's.
    Leader,
    /// Those of all in-sync replicas, of which there must be enough.
    All,
}

impl Partition {
    /// What can be read, provided that this broker leads, and in the epoch that the client believes if it has one.
    pub fn bounds(&self, believed: Option<LeaderEpoch>) -> Result<Bounds, PartitionError> {
        Ok(self.bounds_under(self.state.lock().role.leadership(believed)?))
    }

    /// Whether an [`append`](Self::append) would be refused for now, for lack of in-sync replicas or of a usable disk.
    pub fn is_unwritable(&self) -> bool {
        self.state.lock().role.leadership(None).is_ok_and(|rules| !rules.has_enough_replicas())
            || self.rounds.fitness.admit(self.log.id(), Room::Short).and(self.check_unpaused()).is_err()
    }

    /// Whether this broker leads, and another replica could take over.
    pub fn has_followers_in_sync(&self) -> bool {
        self.state.lock().role.leadership(None).is_ok_and(|rules| rules.has_followers_in_sync())
    }

    /// Whether its broker has asked for another leader and will get one, which its disk may keep it from hearing of.
    pub fn is_giving_way(&self) -> bool {
        match self.rounds.fitness.admit(self.log.id(), Room::Short) {
            Ok(()) => false,
            Err(PartitionError::NoRoom) => self.state.lock().role.leadership(None).is_ok_and(|it| it.can_be_spared()),
            Err(_) => true,
        }
    }

    /// Appends a validated batch that is to be [`committed`](Self::committed).
    pub fn append(
        self: &Arc<Self>,
        batch: RecordBatch,
        now: Timestamp,
    ) -> Result<(Appended, CommitPoint), PartitionError> {
        self.append_for(Acks::All, batch, now)
    }

    /// Appends a validated batch, and has a round make it durable while the followers fetch it.
    pub fn append_for(
        self: &Arc<Self>,
        acks: Acks,
        batch: RecordBatch,
        now: Timestamp,
    ) -> Result<(Appended, CommitPoint), PartitionError> {
        self.append_if(acks, batch, now, |_| Ok(()))
    }

    /// Appends unless `check`, given the leader's epoch, objects. No other append comes between the two.
    pub(super) fn append_if(
        self: &Arc<Self>,
        acks: Acks,
        batch: RecordBatch,
        now: Timestamp,
        check: impl FnOnce(LeaderEpoch) -> Result<(), PartitionError>,
    ) -> Result<(Appended, CommitPoint), PartitionError> {
        let mut state = self.state.lock();
        let Role::Leader(leading) = &mut state.role else { return Err(PartitionError::NotLeader) };
        if acks == Acks::All && !leading.rules.has_enough_replicas() {
            return Err(PartitionError::NotEnoughReplicas);
        }
        let epoch = leading.rules.epoch();
        self.rounds.fitness.admit(self.log.id(), Room::Short)?;
        self.check_unpaused()?;
        check(epoch)?;
        let appended = self.log.append(batch, epoch, now)?;
        leading.rules.on_append(appended.end, || leading.reviews.now());
        leading.book_review(self);
        state.waiters.replicas.signal();
        drop(state);
        self.rounds.request();
        Ok((appended, CommitPoint { epoch, end: appended.end }))
    }

    /// Ready once a producer can be answered, for better or worse.
    pub fn poll_acknowledged(
        &self,
        cx: &mut Context<'_>,
        acks: Acks,
        point: CommitPoint,
    ) -> Poll<Result<(), PartitionError>> {
        let state = &mut *self.state.lock();
        let reached = state.poll_reached(cx, acks, point);
        if reached.is_pending() && acks == Acks::All && !state.role.leadership(None)?.has_enough_replicas() {
            return Poll::Ready(Err(PartitionError::NotEnoughReplicasAfterAppend));
        }
        reached
    }

    /// Waits until the high watermark has reached `point`, or never will in its epoch. This outlasts a small ISR.
    pub async fn committed(&self, point: CommitPoint) -> Result<(), PartitionError> {
        std::future::poll_fn(|cx| self.state.lock().poll_reached(cx, Acks::All, point)).await
    }

    /// Waits until no follower that is alive or electable has a record below `start`, so that none comes back.
    pub async fn deleted_below(&self, start: Offset) -> Result<(), PartitionError> {
        std::future::poll_fn(|cx| {
            let state = &mut *self.state.lock();
            if state.role.leadership(None)?.followers_start().is_none_or(|lowest| lowest >= start) {
                return Poll::Ready(Ok(()));
            }
            state.waiters.for_low_watermark.add(start, cx.waker());
            Poll::Pending
        })
        .await
    }

    /// Takes a follower's word for what it has on disk.
    pub fn on_ack(self: &Arc<Self>, from: FollowerId, acked: &AckedPartition, now: Instant) {
        let has_cleaned = self.with_rules(|rules| {
            rules.on_ack(from, acked.leader_epoch, acked.start..acked.durable_end, now);
            rules.on_cleaned(from, acked.leader_epoch, acked.cleaned_end)
        });
        if has_cleaned == Some(true) {
            self.on_cleaned();
        }
    }

    /// Leads as `assignment` says. If its epoch is a new one, returns the offset at which that starts.
    pub(crate) fn lead(
        self: &Arc<Self>,
        assignment: Assignment,
        reviews: &Arc<Reviews>,
    ) -> Result<Option<Offset>, PartitionError> {
        let (state, now) = (&mut *self.state.lock(), reviews.now());
        if let Ok(rules) = state.role.leadership(Some(assignment.leader_epoch)) {
            rules.on_assignment(assignment, now);
            if !rules.has_enough_replicas() {
                state.waiters.for_high_watermark.wake_all();
            }
            self.carry_out(state);
            return Ok(None);
        }
        state.change_role(Role::Neither);
        self.log.begin_epoch(assignment.leader_epoch)?;
        // The controller has been told of any doubt, and has found no better replica.
        self.log.accept();
        self.rounds.request();
        let offsets = self.log.offsets();
        let epoch_start = self.log.latest_epoch().map_or(offsets.end, |latest| latest.start);
        let high_watermark = state.high_watermark.max(offsets.start);
        let Offsets { start, durable_end, end, .. } = offsets;
        let marks = Marks { start, epoch_start, high_watermark, durable_end, end };
        let rules = Leadership::new(self.log.id(), assignment, marks, reviews.lag_max, now);
        state.change_role(Role::Leader(Box::new(Leading { rules, reviews: reviews.clone(), review_at: None })));
        self.carry_out(state);
        Ok(Some(epoch_start))
    }

    /// The bounds for a fetch, if its position is a place in this log.
    pub(crate) fn admit_fetch(&self, position: &Position) -> Result<Bounds, PartitionError> {
        let mut state = self.state.lock();
        if let (&Role::Follower(epoch), Reader::RackAwareConsumer) = (&state.role, position.reader) {
            return self.admit_nearby_fetch(position, epoch, state.high_watermark);
        }
        let rules = state.role.leadership(position.epoch)?;
        let mut bounds = self.bounds_under(rules);
        if position.reader.is_follower()
            && position.offset >= bounds.start
            && let Some(last_epoch) = position.last_fetched_epoch
        {
            let ours = self.log.end_of_epoch(last_epoch);
            let ours = ours.ok_or(PartitionError::FutureEpoch { found: last_epoch, current: bounds.epoch })?;
            if divergence::diverges(last_epoch, position.offset, ours) {
                return Err(PartitionError::Diverged(ours));
            }
        }
        if !(bounds.start..=bounds.end).contains(&position.offset) {
            return Err(PartitionError::OutOfRange { start: bounds.start });
        }
        if let Reader::Follower(follower) = position.reader {
            rules.on_fetch(follower, position.offset)?;
            bounds.cleaned_everywhere = rules.cleaned_everywhere(self.log.cleaned_end());
        }
        Ok(bounds)
    }

    /// Lets the rules take an event, if this broker leads, and carries out what they decide.
    pub(crate) fn with_rules<T>(self: &Arc<Self>, event: impl FnOnce(&mut Leadership) -> T) -> Option<T> {
        let state = &mut *self.state.lock();
        let outcome = event(state.role.leadership(None).ok()?);
        self.carry_out(state);
        Some(outcome)
    }

    /// Notes that the review booked for `at` has come, so that the next event books another.
    pub(crate) fn close_booking(&self, at: Instant) {
        if let Role::Leader(leading) = &mut self.state.lock().role {
            leading.review_at.take_if(|booked| *booked == at);
        }
    }

    pub(super) fn carry_out(self: &Arc<Self>, state: &mut State) {
        let Role::Leader(leading) = &mut state.role else { return };
        leading.book_review(self);
        if !state.waiters.for_low_watermark.is_empty() {
            state.waiters.for_low_watermark.wake_through(leading.rules.followers_start().unwrap_or(Offset(i64::MAX)));
        }
        let high_watermark = leading.rules.high_watermark();
        if high_watermark > state.high_watermark {
            self.set_high_watermark(state, high_watermark);
            // Consumers first: a record is delivered no later than it is acknowledged.
            state.waiters.signal_watchers();
            state.waiters.for_high_watermark.wake_through(high_watermark);
        }
    }

    fn bounds_under(&self, rules: &Leadership) -> Bounds {
        let Marks { epoch_start, high_watermark, .. } = rules.marks();
        Bounds::new(rules.epoch(), epoch_start, high_watermark, self.log.offsets())
    }
}

impl Leading {
    fn book_review(&mut self, partition: &Arc<Partition>) {
        if let Some(due) = self.rules.next_review()
            && self.review_at.is_none_or(|booked| due < booked)
        {
            self.reviews.book(partition, self.review_at.replace(due), due);
        }
    }
}

impl Role {
    fn leadership(&mut self, believed: Option<LeaderEpoch>) -> Result<&mut Leadership, PartitionError> {
        let Self::Leader(leading) = self else { return Err(PartitionError::NotLeader) };
        check_epoch(believed, leading.rules.epoch()).map(|()| &mut leading.rules)
    }
}

impl State {
    fn poll_reached(
        &mut self,
        cx: &mut Context<'_>,
        acks: Acks,
        point: CommitPoint,
    ) -> Poll<Result<(), PartitionError>> {
        let marks = self.role.leadership(Some(point.epoch)).map_err(|_| PartitionError::NotLeader)?.marks();
        let (mark, waiters) = match acks {
            Acks::Leader => (marks.durable_end, &mut self.waiters.for_durable_end),
            Acks::All => (marks.high_watermark, &mut self.waiters.for_high_watermark),
        };
        if mark >= point.end {
            return Poll::Ready(Ok(()));
        }
        waiters.add(point.end, cx.waker());
        Poll::Pending
    }
}
