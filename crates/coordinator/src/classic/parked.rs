//! Requests that wait for other members. Whatever leaves `parked` is answered, here or by the caller.

use kampa_protocol::messages::join_group::JoinGroupResponse;
use kampa_protocol::messages::sync_group::SyncGroupResponse;
use kampa_protocol::{ErrorCode, Str};

use super::member::Member;
use super::{ClassicGroup, Context};
use crate::{Effects, Reply, Ticket};

/// A request that has not been answered yet.
#[derive(Debug)]
#[must_use = "a client is waiting for the answer"]
pub(crate) enum Parked {
    Join(Ticket),
    Sync(Ticket),
}

impl Parked {
    pub(crate) fn refuse(self, effects: &mut Effects, error_code: ErrorCode, member_id: &Str) {
        let reply = match self {
            Self::Join(_) => Reply::Join(JoinGroupResponse {
                error_code,
                // The encoder makes this an empty name in the versions that have no null.
                protocol_name: None,
                member_id: member_id.clone(),
                ..Default::default()
            }),
            Self::Sync(_) => Reply::Sync(SyncGroupResponse { error_code, ..Default::default() }),
        };
        self.answer(effects, reply);
    }

    fn answer(self, effects: &mut Effects, reply: Reply) {
        let (Self::Join(ticket) | Self::Sync(ticket)) = self;
        effects.replies.push((ticket, reply));
    }
}

impl ClassicGroup {
    /// Suspends the member's session, because its connection cannot carry a heartbeat until it has its answer.
    pub(super) fn park(&mut self, cx: &mut Context<'_>, member_id: &Str, request: Parked) {
        if let Some(superseded) = self.parked.insert(member_id.clone(), request) {
            superseded.refuse(cx.effects, ErrorCode::REBALANCE_IN_PROGRESS, member_id);
        } else if let Some(member) = self.members.get_mut(member_id) {
            cx.timers.cancel(&mut member.session);
        }
    }

    pub(super) fn refuse_parked(&mut self, cx: &mut Context<'_>, member_id: &Str, error_code: ErrorCode) {
        if let Some(request) = self.parked.remove(member_id) {
            request.refuse(cx.effects, error_code, member_id);
        }
    }

    /// Answers every parked request, and resumes those members' sessions.
    pub(super) fn release_parked(&mut self, cx: &mut Context<'_>, reply: impl Fn(&Self, &Member) -> Reply) {
        for (member_id, request) in std::mem::take(&mut self.parked) {
            let member = self.members.get(&member_id).expect("a member's request is refused when it is removed");
            request.answer(cx.effects, reply(self, member));
            self.keep_alive(cx, &member_id);
        }
    }
}
