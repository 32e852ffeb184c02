//! SyncGroup: the leader's assignment is recorded, and then each member gets its part.

use bytes::Bytes;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment, SyncGroupResponse};

use super::{ClassicGroup, Context, Parked, State};
use crate::{Reply, Ticket};

impl ClassicGroup {
    /// On an error, the ticket is the caller's to answer.
    pub(crate) fn sync(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        request: &SyncGroupRequest,
    ) -> Result<(), ErrorCode> {
        let SyncGroupRequest { member_id, protocol_type, protocol_name, .. } = request;
        self.check_current(member_id, request.group_instance_id.as_ref(), request.generation_id)?;
        if protocol_type.as_ref().is_some_and(|claimed| *claimed != self.protocol_type)
            || (protocol_name.is_some() && *protocol_name != self.protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        if matches!(self.state, State::PreparingRebalance(_)) {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }

        if let Some(member) = self.members.get_mut(member_id) {
            member.owes_sync = false;
        }
        let completes = self.state == State::CompletingRebalance && self.is_leader(member_id);
        if completes {
            self.assign(&request.assignments);
            if self.stored_size() > cx.config.record_bytes_max {
                self.prepare_rebalance(cx, format_args!("its record would not fit offsets.topic.segment.bytes"));
                return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
            }
        }
        self.park(cx, member_id, Parked::Sync(ticket));
        if completes {
            self.enter(State::Stable, cx.now);
            self.record(cx, self.snapshot());
        }
        if self.state == State::Stable {
            self.release_parked(cx, |group, member| {
                Reply::Sync(SyncGroupResponse {
                    protocol_type: Some(group.protocol_type.clone()),
                    protocol_name: group.protocol.clone(),
                    assignment: member.assignment.clone(),
                    ..Default::default()
                })
            });
        }
        Ok(())
    }

    fn assign(&mut self, assignments: &[SyncGroupRequestAssignment]) {
        // A member that the leader left out must not keep what may now be somebody else's.
        self.members.iter_mut().for_each(|member| member.assignment = Bytes::new());
        for SyncGroupRequestAssignment { member_id, assignment, .. } in assignments {
            if let Some(member) = self.members.get_mut(member_id) {
                // A slice would keep the connection's whole read buffer alive.
                member.assignment = Bytes::copy_from_slice(assignment);
            }
        }
    }
}
