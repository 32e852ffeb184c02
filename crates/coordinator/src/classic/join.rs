//! JoinGroup: who may join, and whether that takes a rebalance.
//!
//! A member is admitted only with a protocol that all the others support, so there is always one to elect.

use std::time::Duration;

use kampa_protocol::codec::STRING_LEN_MAX;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember};
use kampa_protocol::{ErrorCode, Str};

use super::member::{Member, Profile};
use super::{ClassicGroup, Context, Parked, State};
use crate::timers::Timeout;
use crate::{Caller, GroupConfig, Reply, Ticket, member_id, record};

/// The first version whose clients understand `MEMBER_ID_REQUIRED` (KIP-394).
pub(crate) const MEMBER_ID_REQUIRED_SINCE: i16 = 4;
/// The first version that can tell a leader not to assign (KIP-814).
const SKIP_ASSIGNMENT_SINCE: i16 = 9;

/// How long a new member may stay parked. A rebalance can last for weeks, and each time that an old client gives up
/// and tries again it leaves a member behind.
const NEW_MEMBER_JOIN_TIMEOUT: Duration = Duration::from_mins(5);

/// How many bytes of a client's reason are logged.
const REASON_LEN_MAX: usize = 255;

/// A JoinGroup that is being served.
struct Join<'a> {
    ticket: Ticket,
    api_version: i16,
    request: &'a JoinGroupRequest,
    profile: Profile,
}

impl ClassicGroup {
    /// The request must be [within the limits](check_limits). On an error, the ticket is the caller's to answer.
    pub(crate) fn join(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        caller: &Caller,
        request: &JoinGroupRequest,
    ) -> Result<(), ErrorCode> {
        let JoinGroupRequest { member_id, group_instance_id, .. } = request;
        let instance_id = group_instance_id.as_ref();
        let id_prefix = instance_id.unwrap_or(&caller.client_id);
        let predecessor = self.members.id_of(instance_id).filter(|_| member_id.is_empty()).cloned();
        if !self.has_room_for(predecessor.as_ref().unwrap_or(member_id), cx.config.max_size) {
            // The rebalance must not wait for somebody who has been turned away.
            self.remove_pending(cx, member_id);
            self.remove(cx, member_id);
            self.complete_join_if_ready(cx);
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }
        if !self.shares_a_protocol_with(request) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }

        let join = Join { ticket, api_version: caller.api_version, request, profile: Profile::new(caller, request) };
        if member_id.is_empty() {
            let new_id = cx.member_ids.draw(id_prefix);
            match predecessor {
                Some(old_id) => self.replace_static_member(cx, &old_id, new_id, join),
                None if instance_id.is_none() && join.api_version >= MEMBER_ID_REQUIRED_SINCE => {
                    self.hand_out_id(cx, new_id, &join);
                }
                None => self.add_member(cx, new_id, join),
            }
        } else if instance_id.is_none() && self.remove_pending(cx, member_id) {
            self.add_member(cx, member_id.clone(), join);
        } else {
            self.rejoin(cx, join)?;
        }
        Ok(())
    }

    fn has_room_for(&self, member_id: &str, max_size: usize) -> bool {
        match self.state {
            // Only those who have joined count, which lets a group shrink to a limit that was lowered.
            State::PreparingRebalance(_) => self.parked.len() < max_size || self.parked.contains_key(member_id),
            _ => self.members.len() < max_size || self.members.contains(member_id),
        }
    }

    fn shares_a_protocol_with(&self, request: &JoinGroupRequest) -> bool {
        let type_agrees = if self.members.is_empty() {
            !request.protocol_type.is_empty()
        } else {
            request.protocol_type == self.protocol_type
        };
        type_agrees && request.protocols.iter().any(|protocol| self.members.all_support(&protocol.name))
    }

    /// Makes the client come back with an id, so that its retries are recognised instead of piling up as members.
    fn hand_out_id(&mut self, cx: &mut Context<'_>, member_id: Str, join: &Join<'_>) {
        Parked::Join(join.ticket).refuse(cx.effects, ErrorCode::MEMBER_ID_REQUIRED, &member_id);
        let timer = self.pending.entry(member_id.clone()).or_default();
        cx.set_timer(timer, join.profile.session_timeout(), Timeout::Session(member_id));
    }

    fn add_member(&mut self, cx: &mut Context<'_>, member_id: Str, join: Join<'_>) {
        let Join { ticket, request, profile, .. } = join;
        self.protocol_type = request.protocol_type.clone();
        self.leader.get_or_insert_with(|| member_id.clone());
        self.members.insert(Member::new(member_id.clone(), request.group_instance_id.clone(), profile));
        if let State::PreparingRebalance(Some(delay)) = &mut self.state {
            delay.note_arrival();
        }
        self.await_next_generation(cx, ticket, &member_id, "is new", request);
        if self.parked.contains_key(&member_id)
            && let Some(member) = self.members.get_mut(&member_id)
        {
            member.expire_after(cx, NEW_MEMBER_JOIN_TIMEOUT);
        }
    }

    fn rejoin(&mut self, cx: &mut Context<'_>, join: Join<'_>) -> Result<(), ErrorCode> {
        let Join { ticket, request, profile, .. } = join;
        let member_id = &request.member_id;
        let member = self.members.identify(member_id, request.group_instance_id.as_ref())?;
        let unchanged = member.profile.protocols == profile.protocols;
        let lost_its_response = match self.state {
            State::CompletingRebalance => unchanged,
            // This is how a leader asks to assign again, as it does when a topic has gained partitions.
            State::Stable => unchanged && !self.is_leader(member_id),
            State::Empty | State::PreparingRebalance(_) => false,
        };
        if lost_its_response {
            self.keep_alive(cx, member_id);
            cx.effects.replies.push((ticket, Reply::Join(self.join_response(member_id))));
        } else {
            self.update_member(member_id, member_id, profile);
            let cause = if unchanged { "is the leader and joined again" } else { "changed its protocols" };
            self.await_next_generation(cx, ticket, member_id, cause, request);
        }
        Ok(())
    }

    /// Gives a restarted instance the place and the assignment of its former self, which is fenced.
    fn replace_static_member(&mut self, cx: &mut Context<'_>, old_id: &Str, new_id: Str, join: Join<'_>) {
        let Join { ticket, api_version, request, profile } = join;
        self.refuse_parked(cx, old_id, ErrorCode::FENCED_INSTANCE_ID);
        self.update_member(old_id, &new_id, profile);
        self.keep_alive(cx, &new_id);
        let was_leader = self.is_leader(old_id);
        if was_leader {
            self.leader = Some(new_id.clone());
        }

        // While a rebalance completes, the leader is assigning to the old id, so that takes a new round as well.
        if self.state != State::Stable || self.members.elect_protocol() != self.protocol {
            return self.await_next_generation(cx, ticket, &new_id, "restarted", request);
        }
        self.record(cx, self.snapshot());
        let mut response = self.join_response(&new_id);
        // A stable group ignores a new assignment. An older leader can be kept from making one only by being told that
        // it follows somebody.
        if api_version >= SKIP_ASSIGNMENT_SINCE {
            response.skip_assignment = was_leader;
        } else if was_leader {
            response.leader = old_id.clone();
            response.members.clear();
        }
        cx.effects.replies.push((ticket, Reply::Join(response)));
    }

    fn update_member(&mut self, old_id: &str, new_id: &Str, profile: Profile) {
        let member = self.members.remove(old_id).expect("the member has been identified");
        self.members.insert(Member { id: new_id.clone(), profile, ..member });
    }

    fn await_next_generation(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        member_id: &Str,
        cause: &str,
        request: &JoinGroupRequest,
    ) {
        let reason = abridged(request.reason.as_deref());
        self.prepare_rebalance(cx, format_args!("member {member_id:?} {cause} (its reason: {reason:?})"));
        self.park(cx, member_id, Parked::Join(ticket));
        self.complete_join_if_ready(cx);
    }

    /// The current generation as one member sees it. Only the leader is told of the others.
    pub(super) fn join_response(&self, member_id: &Str) -> JoinGroupResponse {
        let introduce = |member: &Member| JoinGroupResponseMember {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            metadata: member.metadata(self.protocol.as_ref()),
            ..Default::default()
        };
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            member_id: member_id.clone(),
            members: if self.is_leader(member_id) { self.members.iter().map(introduce).collect() } else { Vec::new() },
            ..Default::default()
        }
    }
}

pub(crate) fn check_limits(config: &GroupConfig, caller: &Caller, request: &JoinGroupRequest) -> Result<(), ErrorCode> {
    let id_prefix = request.group_instance_id.as_ref().unwrap_or(&caller.client_id);
    let allowed = config.min_session_timeout..=config.max_session_timeout;
    if !request.session_timeout_ms.try_into().is_ok_and(|millis| allowed.contains(&Duration::from_millis(millis))) {
        return Err(ErrorCode::INVALID_SESSION_TIMEOUT);
    }
    let protocols = request.protocols.iter().map(|protocol| &protocol.name);
    let mut stored = protocols.chain([&request.protocol_type, &caller.client_id, &caller.client_host]);
    if id_prefix.len() + member_id::SUFFIX_LEN > STRING_LEN_MAX || !stored.all(|text| record::fits(text)) {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    Ok(())
}

/// As much of the reason that a client gave for joining or leaving as belongs in the log.
pub(super) fn abridged(reason: Option<&str>) -> &str {
    reason.map_or("", |reason| &reason[..reason.floor_char_boundary(REASON_LEN_MAX)])
}
