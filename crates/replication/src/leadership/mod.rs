//! A leader's rules for one epoch: the high watermark and the ISR. There is no I/O here, and no clock.
//!
//! - The high watermark is the lowest durable end in the maximal ISR: the committed one and whoever has been proposed
//!   for it. So every replica that the controller might elect has every committed record on disk.
//! - The high watermark only rises, and stands still while the committed ISR is below its minimum.
//! - At most one proposal is open. It closes when the partition's epoch moves on, or when it is definitely refused.
//!
//! After any event, the driver reads [`Leadership::high_watermark`] and [`Leadership::next_review`].

mod follower;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::time::{Duration, Instant};

use kampa_protocol::{BrokerId, LeaderEpoch, Offset, PartitionId};

use self::follower::Follower;
use crate::{Assignment, IsrProposal, IsrVerdict, PartitionError, Replica};

/// The pause after a proposal that was refused or went unanswered.
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The high watermark waits for a follower that is joining, so producers may stall for as long as that one lags.
const JOINING_LAG_MAX: Duration = Duration::from_secs(1);

/// One process of a follower's broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FollowerId {
    /// The broker.
    pub broker: BrokerId,
    /// The epoch in which this process registered.
    pub broker_epoch: u64,
}

/// The leader's own log.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marks {
    pub(crate) start: Offset,
    pub(crate) epoch_start: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) durable_end: Offset,
    pub(crate) end: Offset,
}

#[derive(Debug)]
pub(crate) struct Leadership {
    partition: PartitionId,
    assignment: Assignment,
    lag_max: Duration,
    marks: Marks,
    followers: Vec<Follower>,
    proposal: Option<Proposal>,
    /// Nothing is sent to the controller before this.
    quiet_until: Instant,
}

#[derive(Debug)]
struct Proposal {
    isr: Vec<(BrokerId, u64)>,
    needs_sending: bool,
}

impl Leadership {
    pub(crate) fn new(
        partition: PartitionId,
        assignment: Assignment,
        marks: Marks,
        lag_max: Duration,
        now: Instant,
    ) -> Self {
        let mut leadership =
            Self { partition, assignment, lag_max, marks, followers: Vec::new(), proposal: None, quiet_until: now };
        leadership.enrol_followers(now);
        leadership.raise_high_watermark();
        leadership
    }

    pub(crate) fn epoch(&self) -> LeaderEpoch {
        self.assignment.leader_epoch
    }

    pub(crate) fn marks(&self) -> Marks {
        self.marks
    }

    pub(crate) fn high_watermark(&self) -> Offset {
        self.marks.high_watermark
    }

    /// The lowest start among the followers that are alive, unless there is none. While the ISR is below its minimum
    /// the others count too, since they may be elected as they are.
    pub(crate) fn followers_start(&self) -> Option<Offset> {
        let awaited = self.followers.iter().filter(|it| it.replica.is_active || !self.has_enough_replicas());
        awaited.map(|follower| follower.start).min()
    }

    /// The lowest cleaned end of all replicas, given the leader's own. One that is away counts like any other: it may
    /// hold a record whose tombstone, or a transaction whose marker, it has yet to fetch.
    pub(crate) fn cleaned_everywhere(&self, own: Offset) -> Offset {
        self.followers.iter().map(|follower| follower.cleaned_end).fold(own, Ord::min)
    }

    pub(crate) fn has_enough_replicas(&self) -> bool {
        self.assignment.isr.len() >= self.assignment.min_isr
    }

    pub(crate) fn has_followers_in_sync(&self) -> bool {
        self.assignment.isr.len() > 1
    }

    /// Whether the followers that are in sync would be enough by themselves.
    pub(crate) fn can_be_spared(&self) -> bool {
        self.assignment.isr.len() > self.assignment.min_isr
    }

    /// Takes in newer metadata of the same leader epoch.
    pub(crate) fn on_assignment(&mut self, assignment: Assignment, now: Instant) {
        if assignment.partition_epoch != self.assignment.partition_epoch {
            self.proposal = None;
        }
        self.assignment = assignment;
        self.enrol_followers(now);
        self.raise_high_watermark();
    }

    /// The clock is read only if there are followers, which keeps it off a sole replica's path.
    pub(crate) fn on_append(&mut self, end: Offset, now: impl FnOnce() -> Instant) {
        if end > self.marks.end {
            self.marks.end = end;
            if !self.followers.is_empty() {
                let now = now();
                self.followers.iter_mut().for_each(|follower| follower.fall_behind(end, now));
            }
        }
    }

    pub(crate) fn on_start_moved(&mut self, start: Offset) {
        self.marks.start = start;
    }

    pub(crate) fn on_durable(&mut self, durable_end: Offset) {
        self.marks.durable_end = durable_end;
        self.raise_high_watermark();
    }

    /// Notes a fetch that does not diverge. It shows what the follower has read, and not what it has kept.
    pub(crate) fn on_fetch(&mut self, from: FollowerId, offset: Offset) -> Result<(), PartitionError> {
        let follower = self.followers.iter_mut().find(|follower| follower.replica.id == from.broker);
        follower.ok_or(PartitionError::NotLeader)?.on_fetch(from.broker_epoch, offset)
    }

    pub(crate) fn on_ack(&mut self, from: FollowerId, epoch: LeaderEpoch, on_disk: Range<Offset>, now: Instant) {
        let joining_lag_max = self.joining_lag_max();
        let follower = self.followers.iter_mut().find(|follower| follower.replica.id == from.broker);
        let Some(follower) = follower.filter(|_| epoch == self.assignment.leader_epoch) else { return };
        if follower.on_ack(from.broker_epoch, on_disk, self.marks.end, now) {
            follower.is_joining = !self.assignment.isr.contains(&from.broker)
                && follower.is_eligible()
                && !is_late(follower, joining_lag_max, now);
        }
        self.raise_high_watermark();
    }

    /// Notes how far a follower has compacted, and returns whether that is news.
    pub(crate) fn on_cleaned(&mut self, from: FollowerId, epoch: LeaderEpoch, cleaned_end: Offset) -> bool {
        let follower = self.followers.iter_mut().find(|follower| follower.replica.id == from.broker);
        epoch == self.assignment.leader_epoch
            && follower.is_some_and(|it| it.on_cleaned(from.broker_epoch, cleaned_end))
    }

    /// When [`review`](Self::review) next has something to do. That is never, while every follower is level.
    pub(crate) fn next_review(&self) -> Option<Instant> {
        let may_propose = self.proposal.is_none();
        let wants_to_send = match &self.proposal {
            Some(proposal) => proposal.needs_sending,
            None => self.followers.iter().any(|follower| self.admits(follower)),
        };
        if wants_to_send {
            return Some(self.quiet_until);
        }
        let late_at = |follower: &Follower| match follower.is_joining {
            true => follower.lags_since()?.checked_add(self.joining_lag_max()),
            false => {
                follower.lags_since().filter(|_| may_propose && self.is_in_isr(follower))?.checked_add(self.lag_max)
            }
        };
        let late_at = self.followers.iter().filter_map(late_at).min()?;
        Some(late_at.max(self.quiet_until))
    }

    /// Gives up on followers that are late and admits those that have caught up, by a proposal for the controller.
    pub(crate) fn review(&mut self, now: Instant) -> Option<IsrProposal> {
        if now < self.quiet_until {
            return None;
        }
        let joining_lag_max = self.joining_lag_max();
        for follower in &mut self.followers {
            follower.is_joining &= !is_late(follower, joining_lag_max, now);
        }
        if self.proposal.is_none() {
            self.proposal = self.propose(now);
        }
        self.raise_high_watermark();
        let proposal = self.proposal.as_mut().filter(|proposal| proposal.needs_sending)?;
        proposal.needs_sending = false;
        let Assignment { leader_epoch, partition_epoch, .. } = self.assignment;
        Some(IsrProposal { partition: self.partition, leader_epoch, partition_epoch, isr: proposal.isr.clone() })
    }

    pub(crate) fn on_verdict(&mut self, on: &IsrProposal, verdict: IsrVerdict, now: Instant) {
        let is_current = (on.leader_epoch, on.partition_epoch) == (self.epoch(), self.assignment.partition_epoch);
        let Some(proposal) = self.proposal.as_mut().filter(|_| is_current) else { return };
        match verdict {
            IsrVerdict::Committed | IsrVerdict::Stale => return,
            IsrVerdict::Unknown => proposal.needs_sending = true,
            IsrVerdict::Refused => {
                self.proposal = None;
                self.followers.iter_mut().for_each(|follower| follower.is_joining = false);
            }
        }
        self.quiet_until = now + RETRY_PAUSE;
        self.raise_high_watermark();
    }

    /// Those who stay keep their order, and those who return come last.
    fn propose(&mut self, now: Instant) -> Option<Proposal> {
        let is_late = |id| self.followers.iter().any(|it| it.replica.id == id && is_late(it, self.lag_max, now));
        let mut isr = Vec::from_iter(self.assignment.isr.iter().copied().filter(|&id| !is_late(id)));
        let staying = isr.len();
        isr.extend(self.followers.iter().filter(|it| self.admits(it)).map(|it| it.replica.id));
        for follower in self.followers.iter_mut().filter(|it| isr[staying..].contains(&it.replica.id)) {
            follower.forgive_lag(now);
        }
        let broker_epoch = |id| self.assignment.replicas.iter().find(|it| it.id == id).map_or(0, |it| it.broker_epoch);
        (isr != self.assignment.isr)
            .then(|| Proposal { isr: isr.iter().map(|&id| (id, broker_epoch(id))).collect(), needs_sending: true })
    }

    /// The previous leader may have committed anything below this epoch's start. And a follower that still has deleted
    /// records would bring them back if it were elected.
    fn admits(&self, follower: &Follower) -> bool {
        !self.is_in_isr(follower)
            && follower.is_eligible()
            && (follower.is_joining || follower.lags_since().is_none())
            && follower.durable_end >= Some(self.marks.high_watermark.max(self.marks.epoch_start))
            && follower.start >= self.marks.start
    }

    fn joining_lag_max(&self) -> Duration {
        self.lag_max.min(JOINING_LAG_MAX)
    }

    fn is_in_isr(&self, follower: &Follower) -> bool {
        self.assignment.isr.contains(&follower.replica.id)
    }

    fn is_awaited(&self, follower: &Follower) -> bool {
        let is_proposed = |proposal: &Proposal| proposal.isr.iter().any(|&(id, _)| id == follower.replica.id);
        self.is_in_isr(follower) || follower.is_joining || self.proposal.as_ref().is_some_and(is_proposed)
    }

    fn raise_high_watermark(&mut self) {
        let awaited = self.followers.iter().filter(|follower| self.is_awaited(follower));
        let everywhere = awaited.map(|follower| follower.durable_end).fold(Some(self.marks.durable_end), Ord::min);
        if let Some(everywhere) = everywhere.filter(|_| self.has_enough_replicas()) {
            self.marks.high_watermark = self.marks.high_watermark.max(everywhere);
        }
    }

    fn enrol_followers(&mut self, now: Instant) {
        let Assignment { replicas, leader, isr, .. } = &self.assignment;
        let mut known = std::mem::take(&mut self.followers);
        let enrol = |&replica: &Replica| {
            let known = known.extract_if(.., |follower| follower.replica.id == replica.id).next();
            let mut follower = known.unwrap_or_else(|| Follower::new(replica, self.marks.end, now));
            follower.replica = replica;
            follower.is_joining &= follower.is_eligible() && !isr.contains(&replica.id);
            follower
        };
        self.followers = replicas.iter().filter(|replica| Some(replica.id) != *leader).map(enrol).collect();
    }
}

fn is_late(follower: &Follower, lag_max: Duration, now: Instant) -> bool {
    follower.lags_since().is_some_and(|since| now.saturating_duration_since(since) >= lag_max)
}
