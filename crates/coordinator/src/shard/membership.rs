//! The requests that members send: JoinGroup, SyncGroup, Heartbeat and LeaveGroup.

use kampa_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kampa_protocol::messages::join_group::JoinGroupRequest;
use kampa_protocol::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse, MemberIdentity, MemberResponse};
use kampa_protocol::messages::sync_group::SyncGroupRequest;

use super::{GroupShard, check_named, code_of};
use crate::classic::Parked;
use crate::{Caller, Effects, Now, Ticket};

/// The first version of LeaveGroup that has a list of members instead of one.
const BATCH_LEAVE_SINCE: i16 = 3;

impl GroupShard {
    /// Serves a JoinGroup. Its [`Reply`](crate::Reply) is among the effects of this call or of a later one.
    pub fn join(
        &mut self,
        now: Now,
        ticket: Ticket,
        caller: &Caller,
        request: &JoinGroupRequest,
        effects: &mut Effects,
    ) {
        let outcome = check_named(&request.group_id).and_then(|()| {
            self.with_group(now, &request.group_id, effects, |group, cx| group.join(cx, ticket, caller, request))
        });
        if let Err(error_code) = outcome {
            Parked::Join(ticket).refuse(effects, error_code, &request.member_id);
        }
    }

    /// Serves a SyncGroup. Its [`Reply`](crate::Reply) is among the effects of this call or of a later one.
    pub fn sync(&mut self, now: Now, ticket: Ticket, request: &SyncGroupRequest, effects: &mut Effects) {
        let outcome = check_named(&request.group_id).and_then(|()| {
            self.with_group(now, &request.group_id, effects, |group, cx| group.sync(cx, ticket, request))
        });
        if let Err(error_code) = outcome {
            Parked::Sync(ticket).refuse(effects, error_code, &request.member_id);
        }
    }

    /// Serves a Heartbeat.
    pub fn heartbeat(&mut self, now: Now, request: &HeartbeatRequest, effects: &mut Effects) -> HeartbeatResponse {
        let outcome = check_named(&request.group_id)
            .and_then(|()| self.with_group(now, &request.group_id, effects, |group, cx| group.heartbeat(cx, request)));
        HeartbeatResponse { error_code: code_of(outcome), ..Default::default() }
    }

    /// Serves a LeaveGroup, for one member or for several as its version has it.
    pub fn leave(
        &mut self,
        now: Now,
        api_version: i16,
        request: &LeaveGroupRequest,
        effects: &mut Effects,
    ) -> LeaveGroupResponse {
        if let Err(error_code) = check_named(&request.group_id) {
            return LeaveGroupResponse { error_code, ..Default::default() };
        }
        let mut leave =
            |leavers| self.with_group(now, &request.group_id, effects, |group, cx| group.leave(cx, leavers));
        if api_version < BATCH_LEAVE_SINCE {
            let leaver = [MemberIdentity { member_id: request.member_id.clone(), ..Default::default() }];
            return LeaveGroupResponse { error_code: code_of(leave(&leaver)[0]), ..Default::default() };
        }
        let members = request.members.iter().zip(leave(&request.members)).map(|(leaver, outcome)| MemberResponse {
            member_id: leaver.member_id.clone(),
            group_instance_id: leaver.group_instance_id.clone(),
            error_code: code_of(outcome),
            ..Default::default()
        });
        LeaveGroupResponse { members: members.collect(), ..Default::default() }
    }
}
