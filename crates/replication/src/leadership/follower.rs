//! What a leader knows of one follower, in one leader epoch.
//!
//! - `durable_end <= position`, and neither falls while the follower's process lives. A request from a connection that
//!   it has since replaced therefore does no harm.
//! - A follower lags only while the leader has records that it lacks.

use std::mem;
use std::ops::Range;
use std::time::Instant;

use kampa_protocol::Offset;

use crate::{PartitionError, Replica};

#[derive(Debug)]
pub(super) struct Follower {
    pub(super) replica: Replica,
    /// The broker epoch of the process that fetches, and its furthest fetch offset that did not diverge.
    position: Option<(u64, Offset)>,
    pub(super) durable_end: Option<Offset>,
    /// Where its log started when it had that end. This falls if it copies a batch that straddles the start.
    pub(super) start: Offset,
    /// How far its present process has said that it has compacted.
    pub(super) cleaned_end: Offset,
    lag: Option<Lag>,
    /// It keeps up but is not in the ISR yet. The high watermark waits for it, or under load it could never draw level.
    pub(super) is_joining: bool,
}

/// Under load a follower is never level, so it is measured against where the leader's log ended a moment ago.
#[derive(Clone, Copy, Debug)]
struct Lag {
    /// It has everything that the leader had before this.
    since: Instant,
    target: Offset,
    target_set_at: Instant,
}

impl Follower {
    pub(super) fn new(replica: Replica, leader_end: Offset, now: Instant) -> Self {
        let (start, cleaned_end) = (Offset(0), Offset(0));
        let mut follower =
            Self { replica, position: None, durable_end: None, start, cleaned_end, lag: None, is_joining: false };
        follower.fall_behind(leader_end, now);
        follower
    }

    pub(super) fn lags_since(&self) -> Option<Instant> {
        self.lag.map(|lag| lag.since)
    }

    /// Whether the process that made this progress is the one that the controller knows, and is in good standing.
    pub(super) fn is_eligible(&self) -> bool {
        self.replica.is_active && self.position.is_some_and(|(epoch, _)| epoch == self.replica.broker_epoch)
    }

    pub(super) fn fall_behind(&mut self, leader_end: Offset, now: Instant) {
        self.lag.get_or_insert(Lag { since: now, target: leader_end, target_set_at: now });
    }

    /// Gives a new member of the ISR the whole of the time allowed.
    pub(super) fn forgive_lag(&mut self, now: Instant) {
        if let Some(lag) = &mut self.lag {
            (lag.since, lag.target_set_at) = (now, now);
        }
    }

    pub(super) fn on_fetch(&mut self, broker_epoch: u64, offset: Offset) -> Result<(), PartitionError> {
        let known = self.position.map_or(0, |(epoch, _)| epoch);
        if broker_epoch < known.max(self.replica.broker_epoch) {
            return Err(PartitionError::StaleBroker);
        }
        if broker_epoch > known {
            // It may have come back with an empty disk.
            (self.durable_end, self.start, self.cleaned_end, self.is_joining) = (None, Offset(0), Offset(0), false);
        }
        self.position = self.position.max(Some((broker_epoch, offset)));
        Ok(())
    }

    /// Returns whether this is news.
    pub(super) fn on_cleaned(&mut self, broker_epoch: u64, cleaned_end: Offset) -> bool {
        let Some((_, position)) = self.position.filter(|&(epoch, _)| epoch == broker_epoch) else { return false };
        mem::replace(&mut self.cleaned_end, cleaned_end.min(position)) != self.cleaned_end
    }

    /// Returns whether it has reached its target.
    ///
    /// Only what lies below a fetch that did not diverge is known to be the leader's own records.
    pub(super) fn on_ack(
        &mut self,
        broker_epoch: u64,
        on_disk: Range<Offset>,
        leader_end: Offset,
        now: Instant,
    ) -> bool {
        let Some((_, position)) = self.position.filter(|&(epoch, _)| epoch == broker_epoch) else { return false };
        let durable_end = on_disk.end.min(position);
        (self.durable_end, self.start) = (self.durable_end, self.start).max((Some(durable_end), on_disk.start));
        match self.lag {
            _ if durable_end >= leader_end => self.lag = None,
            Some(Lag { target, target_set_at, .. }) if durable_end >= target => {
                self.lag = Some(Lag { since: target_set_at, target: leader_end, target_set_at: now });
            }
            _ => {
                self.fall_behind(leader_end, now);
                return false;
            }
        }
        true
    }
}
