//! Coming into a group, and the deadlines by which a member is put out of it.
//!
//! Every member has a session running. One that has been asked to give up partitions, or to join or sync again, has a
//! second deadline until it does.

use std::time::Duration;

use kampa_protocol::Str;
use tracing::info;

use super::holding::{Holding, Progress};
use super::rebalance::Change;
use super::{ConsumerGroup, JOINING, Refusal, target_record};
use crate::context::Context;
use crate::record::consumer::{ConsumerRecord, MemberValue};
use crate::timers::{Timeout, Timer};

#[derive(Debug, Default)]
pub(super) struct Deadlines {
    session: Timer,
    reconciliation: Timer,
}

impl Deadlines {
    fn cancel(&mut self, cx: &mut Context<'_>) {
        cx.timers.cancel(&mut self.session);
        cx.timers.cancel(&mut self.reconciliation);
    }
}

fn millis(count: i32) -> Duration {
    Duration::from_millis(count.try_into().unwrap_or(0))
}

impl ConsumerGroup {
    /// Starts every member's deadlines afresh.
    pub(crate) fn restore(&mut self, cx: &mut Context<'_>) {
        for member_id in Vec::from_iter(self.members.iter().map(|(id, _)| id.clone())) {
            self.keep_alive(cx, &member_id);
            self.time_revocation(cx, &member_id);
        }
    }

    /// Cancels every record and deadline.
    pub(crate) fn dissolve(mut self, cx: &mut Context<'_>) {
        cx.effects.records.extend(self.tombstones().map(|record| record.encode(cx.group_id, cx.scratch)));
        self.deadlines.values_mut().for_each(|deadlines| deadlines.cancel(cx));
    }

    pub(crate) fn on_timeout(&mut self, cx: &mut Context<'_>, timeout: Timeout) {
        match timeout {
            Timeout::Session(member_id) => self.remove(cx, &member_id, "its session timed out"),
            Timeout::Reconciliation(member_id) => self.remove(cx, &member_id, "its rebalance timeout passed"),
            Timeout::Phase => unreachable!("only a classic group has phases"),
        }
    }

    /// Checks that one more member fits, unless this one is in or takes over from one that is.
    pub(super) fn check_room(
        &self,
        cx: &Context<'_>,
        member_id: &str,
        instance_id: Option<&Str>,
    ) -> Result<(), Refusal> {
        let has_a_place = self.members.get(member_id).is_some() || self.members.id_of(instance_id).is_some();
        let max_size = cx.config.consumer_max_size;
        if has_a_place || self.members.len() < max_size { Ok(()) } else { Err(Refusal::full(max_size)) }
    }

    /// Records what a member says of itself. A static member that is new gets all that its instance had.
    pub(super) fn enrol(&mut self, cx: &mut Context<'_>, member_id: &Str, member: MemberValue) -> Change {
        if self.members.get(member_id) == Some(&member) {
            return Change::None;
        }
        let predecessor = self.members.id_of(member.instance_id.as_ref()).filter(|&id| id != member_id).cloned();
        if predecessor.is_some() && self.members.get(member_id).is_some() {
            self.remove(cx, member_id, "it joined again as another instance");
        }
        let change = match self.members.get(predecessor.as_ref().unwrap_or(member_id)) {
            None => Change::Members,
            Some(old) if wishes(old) == wishes(&member) => Change::None,
            Some(_) => Change::Subscription,
        };
        let inheritance = predecessor.map(|old_id| {
            let assigned = self.holdings.of(&old_id).assigned.keys().map(|&partition| (partition, JOINING)).collect();
            let records = [
                target_record(member_id, self.target(&old_id)),
                Holding { assigned, ..Holding::NONE }.record(member_id),
            ];
            self.forget(cx, &old_id);
            records
        });
        self.write(cx, ConsumerRecord::Member(member_id.clone(), Some(member)));
        inheritance.into_iter().flatten().for_each(|record| self.write(cx, record));
        change
    }

    /// Frees a member's partitions, which go to others from the next heartbeat on.
    pub(super) fn remove(&mut self, cx: &mut Context<'_>, member_id: &Str, cause: &str) {
        info!("member {member_id:?} is out of group {:?}: {cause}", cx.group_id);
        self.forget(cx, member_id);
        self.review(cx, Change::Members);
        if self.is_empty() {
            // No heartbeat will come to do this, and its time is where the retention of offsets counts from.
            self.assign(cx);
        }
    }

    /// The member's own record goes last, so that wherever the log is cut, what is held has a session that can end.
    fn forget(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        self.deadlines.remove(member_id).unwrap_or_default().cancel(cx);
        self.write(cx, ConsumerRecord::Current(member_id.clone(), None));
        self.write(cx, ConsumerRecord::Target(member_id.clone(), None));
        self.write(cx, ConsumerRecord::Member(member_id.clone(), None));
    }

    pub(super) fn keep_alive(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        let own = self.members.get(member_id).and_then(MemberValue::classic).map(|classic| classic.session_timeout_ms);
        let timeout = own.map_or_else(|| self.settings(cx).session_timeout, millis);
        cx.set_timer(&mut self.deadlines_of(member_id).session, timeout, Timeout::Session(member_id.clone()));
    }

    /// Starts the time for the revocation that a member's holding now calls for, if it calls for one.
    pub(super) fn time_revocation(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        self.stop_expecting(cx, member_id);
        let holding = self.holdings.of(member_id);
        if holding.progress == Progress::Revoking && !holding.revoking.is_empty() {
            self.expect(cx, member_id);
        }
    }

    /// Gives a member its rebalance timeout to take its next step, unless that is running.
    pub(super) fn expect(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        let timeout = millis(self.members.get(member_id).map_or(0, |member| member.rebalance_timeout_ms));
        let timer = &mut self.deadlines_of(member_id).reconciliation;
        if !timer.is_set() {
            cx.set_timer(timer, timeout, Timeout::Reconciliation(member_id.clone()));
        }
    }

    pub(super) fn stop_expecting(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        cx.timers.cancel(&mut self.deadlines_of(member_id).reconciliation);
    }

    fn deadlines_of(&mut self, member_id: &Str) -> &mut Deadlines {
        self.deadlines.entry(member_id.clone()).or_default()
    }
}

/// All that an assignment depends on.
fn wishes(member: &MemberValue) -> impl PartialEq {
    (&member.subscribed_topic_names, member.regex(), &member.server_assignor)
}
