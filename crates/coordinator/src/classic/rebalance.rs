//! The way from one generation to the next, and the deadlines that keep any member from holding it up.
//!
//! Every join phase that ends starts a generation, even one without members.

use std::fmt;
use std::time::Duration;

use kampa_protocol::messages::sync_group::SyncGroupResponse;
use kampa_protocol::{ErrorCode, Str};
use tracing::info;

use super::member::Member;
use super::{ClassicGroup, Context, State};
use crate::Reply;
use crate::timers::Timeout;

/// The least time between two looks at a group that nobody has joined, whose rebalance timeout may be zero.
const JOIN_RETRY_MIN: Duration = Duration::from_secs(1);

/// An empty group's wait for further members, which lets a fleet start with one rebalance instead of many (KIP-134).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct InitialDelay {
    /// What is left of the rebalance timeout after the current wait.
    remaining: Duration,
    saw_arrival: bool,
}

impl InitialDelay {
    pub(super) fn note_arrival(&mut self) {
        self.saw_arrival = true;
    }

    /// How much longer to wait, if the last wait brought somebody and there is time left.
    fn extend(&mut self, step: Duration) -> Option<Duration> {
        let wait = (self.saw_arrival && !self.remaining.is_zero()).then(|| step.min(self.remaining))?;
        *self = Self { remaining: self.remaining - wait, saw_arrival: false };
        Some(wait)
    }
}

impl ClassicGroup {
    /// Starts a join phase, unless one is under way.
    pub(super) fn prepare_rebalance(&mut self, cx: &mut Context<'_>, cause: fmt::Arguments<'_>) {
        if matches!(self.state, State::PreparingRebalance(_)) {
            return;
        }
        info!("group {:?} is rebalancing after generation {}: {cause}", cx.group_id, self.generation);
        let refusal = SyncGroupResponse { error_code: ErrorCode::REBALANCE_IN_PROGRESS, ..Default::default() };
        self.release_parked(cx, |_, _| Reply::Sync(refusal.clone()));

        let timeout = self.members.rebalance_timeout();
        let wait = if self.is_empty() { cx.config.initial_rebalance_delay } else { timeout };
        let delay = InitialDelay { remaining: timeout.saturating_sub(wait), saw_arrival: false };
        self.enter(State::PreparingRebalance(self.is_empty().then_some(delay)), cx.now);
        cx.set_timer(&mut self.phase_timer, wait, Timeout::Phase);
    }

    /// Ends the join phase early if nobody is missing.
    pub(super) fn complete_join_if_ready(&mut self, cx: &mut Context<'_>) {
        let all_joined = self.parked.len() == self.members.len() && self.pending.is_empty();
        if self.state == State::PreparingRebalance(None) && all_joined {
            self.complete_join(cx);
        }
    }

    pub(super) fn expire_phase(&mut self, cx: &mut Context<'_>) {
        if let State::PreparingRebalance(delay) = &mut self.state {
            match delay.as_mut().and_then(|delay| delay.extend(cx.config.initial_rebalance_delay)) {
                Some(wait) => cx.set_timer(&mut self.phase_timer, wait, Timeout::Phase),
                None => self.complete_join(cx),
            }
        } else if let count @ 1.. = self.remove_all(cx, |_, member| member.owes_sync) {
            self.prepare_rebalance(cx, format_args!("{count} of its members did not sync in time"));
            self.complete_join_if_ready(cx);
        }
    }

    fn complete_join(&mut self, cx: &mut Context<'_>) {
        // A static member may only be restarting, so it stays for as long as its session lasts.
        let absent =
            self.remove_all(cx, |group, member| member.instance_id.is_none() && !group.parked.contains_key(&member.id));
        let timeout = self.members.rebalance_timeout();
        let joined_leader = self.leader.as_ref().filter(|&leader| self.parked.contains_key(leader));
        let leader = joined_leader.or_else(|| self.parked.keys().next()).cloned();
        if leader.is_none() && !self.members.is_empty() {
            return cx.set_timer(&mut self.phase_timer, timeout.max(JOIN_RETRY_MIN), Timeout::Phase);
        }

        // A negative generation means "none" in a commit, so the count starts over instead of wrapping.
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.leader = leader;
        self.protocol = self.members.elect_protocol();
        info!(
            members = self.members.len(),
            dropped = absent,
            protocol = ?self.protocol.as_deref().unwrap_or_default(),
            "group {:?} is at generation {}", cx.group_id, self.generation
        );

        if self.members.is_empty() {
            self.enter(State::Empty, cx.now);
            cx.timers.cancel(&mut self.phase_timer);
            self.record(cx, self.snapshot());
        } else {
            self.enter(State::CompletingRebalance, cx.now);
            self.members.iter_mut().for_each(|member| member.owes_sync = true);
            cx.set_timer(&mut self.phase_timer, timeout, Timeout::Phase);
            self.record_replaced_ids(cx);
            self.release_parked(cx, |group, member| Reply::Join(group.join_response(&member.id)));
        }
    }

    /// Returns how many members were removed.
    fn remove_all(&mut self, cx: &mut Context<'_>, is_late: impl Fn(&Self, &Member) -> bool) -> usize {
        let late: Vec<Str> =
            self.members.iter().filter(|member| is_late(self, member)).map(|member| member.id.clone()).collect();
        for member_id in &late {
            self.remove(cx, member_id);
        }
        late.len()
    }
}
