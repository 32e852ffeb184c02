//! Staying in a group, by heartbeats and commits, and going, by request or by silence.

use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::leave_group::MemberIdentity;
use kampa_protocol::messages::offset_commit::OffsetCommitRequest;
use kampa_protocol::{ErrorCode, Str};

use super::join::abridged;
use super::{ClassicGroup, Context, State};

impl ClassicGroup {
    pub(crate) fn heartbeat(&mut self, cx: &mut Context<'_>, request: &HeartbeatRequest) -> Result<(), ErrorCode> {
        self.check_current(&request.member_id, request.group_instance_id.as_ref(), request.generation_id)?;
        self.keep_alive(cx, &request.member_id);
        match self.state {
            State::PreparingRebalance(_) => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            // Between its join and its sync a member already has the new generation, and need not join again.
            State::CompletingRebalance | State::Stable | State::Empty => Ok(()),
        }
    }

    /// Decides whether the sender may commit, which also counts as its heartbeat.
    pub(crate) fn admit_commit(
        &mut self,
        cx: &mut Context<'_>,
        request: &OffsetCommitRequest,
    ) -> Result<(), ErrorCode> {
        let generation = request.generation_id_or_member_epoch;
        if generation < 0 && self.is_empty() {
            // A tool or a consumer that assigns itself partitions, with no member to get in the way of.
            return Ok(());
        }
        self.check_current(&request.member_id, request.group_instance_id.as_ref(), generation)?;
        // While a rebalance is prepared, members save their positions in what they are about to give up. While it
        // completes, they own nothing yet.
        if self.state == State::CompletingRebalance {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.keep_alive(cx, &request.member_id);
        Ok(())
    }

    /// Gives an outcome for each of `leavers`, who cause one rebalance between them.
    pub(crate) fn leave(&mut self, cx: &mut Context<'_>, leavers: &[MemberIdentity]) -> Vec<Result<(), ErrorCode>> {
        let outcomes = leavers.iter().map(|leaver| self.dismiss(cx, leaver)).collect();
        self.complete_join_if_ready(cx);
        outcomes
    }

    fn dismiss(&mut self, cx: &mut Context<'_>, leaver: &MemberIdentity) -> Result<(), ErrorCode> {
        if self.remove_pending(cx, &leaver.member_id) {
            return Ok(());
        }
        let instance_id = leaver.group_instance_id.as_ref();
        let member_id = match self.members.id_of(instance_id) {
            // An operator names a static member by its instance alone.
            Some(current) if leaver.member_id.is_empty() => current.clone(),
            _ => self.members.identify(&leaver.member_id, instance_id)?.id.clone(),
        };
        self.remove(cx, &member_id);
        let reason = abridged(leaver.reason.as_deref());
        self.prepare_rebalance(cx, format_args!("member {member_id:?} left (its reason: {reason:?})"));
        Ok(())
    }

    pub(super) fn expire_session(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        if !self.remove_pending(cx, member_id) {
            self.remove(cx, member_id);
            self.prepare_rebalance(cx, format_args!("the session of member {member_id:?} timed out"));
        }
        self.complete_join_if_ready(cx);
    }

    /// Checks that a request comes from a member, and that the member has missed no rebalance.
    pub(super) fn check_current(
        &self,
        member_id: &Str,
        instance_id: Option<&Str>,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        self.members.identify(member_id, instance_id)?;
        if generation == self.generation { Ok(()) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    pub(super) fn keep_alive(&mut self, cx: &mut Context<'_>, member_id: &str) {
        if !self.parked.contains_key(member_id)
            && let Some(member) = self.members.get_mut(member_id)
        {
            member.restart_session(cx);
        }
    }

    /// Forgets a member, if there is one by this id. The rebalance that must follow is up to the caller.
    pub(super) fn remove(&mut self, cx: &mut Context<'_>, member_id: &Str) {
        let Some(mut member) = self.members.remove(member_id) else { return };
        cx.timers.cancel(&mut member.session);
        self.refuse_parked(cx, member_id, ErrorCode::UNKNOWN_MEMBER_ID);
        self.leader.take_if(|leader| leader == member_id);
    }

    /// Returns whether the id was pending.
    pub(super) fn remove_pending(&mut self, cx: &mut Context<'_>, member_id: &str) -> bool {
        self.pending.remove(member_id).map(|mut timer| cx.timers.cancel(&mut timer)).is_some()
    }
}
