//! Members of the classic protocol in a group of the consumer protocol.
//!
//! Such a member's generation is its epoch, and it is always a follower. Its JoinGroup is its report of what it owns,
//! and is answered at once. It learns that its holding can move from a heartbeat that tells it to join again.

use bytes::Bytes;
use kampa_metadata::ClusterImage;
use kampa_protocol::messages::consumer_protocol::{
    self, ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE, TopicPartition,
};
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kampa_protocol::messages::leave_group::MemberIdentity;
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use kampa_protocol::{ErrorCode, Message, Str};

use super::heartbeat::distinct;
use super::holding::Progress;
use super::rebalance::Change;
use super::validation::fits_a_record;
use super::{ConsumerGroup, Partitions, by_topic, each};
use crate::classic::{MEMBER_ID_REQUIRED_SINCE, Parked, Profile};
use crate::context::Context;
use crate::record::consumer::{ClassicMember, ClassicProtocol, MemberValue, TaggedOption};
use crate::{Caller, Reply, Ticket};

impl ConsumerGroup {
    /// On an error, the ticket is the caller's to answer.
    pub(crate) fn join(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        caller: &Caller,
        request: &JoinGroupRequest,
    ) -> Result<(), ErrorCode> {
        let (mut member_id, instance_id) = (request.member_id.clone(), request.group_instance_id.as_ref());
        self.check_room(cx, &member_id, instance_id)?;
        let subscription = self.subscription_of(cx, request).ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;
        let lengths = request.protocols.iter().flat_map(|protocol| [protocol.name.len(), protocol.metadata.len()]);
        if !fits_a_record(cx.config, lengths.chain(subscription.topics.iter().map(|topic| topic.len()))) {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        if member_id.is_empty() {
            member_id = cx.member_ids.draw(instance_id.unwrap_or(&caller.client_id));
            // Any id is let in, so this one need not be remembered.
            if instance_id.is_none() && caller.api_version >= MEMBER_ID_REQUIRED_SINCE {
                Parked::Join(ticket).refuse(cx.effects, ErrorCode::MEMBER_ID_REQUIRED, &member_id);
                return Ok(());
            }
        } else if instance_id.is_some() {
            self.members.identify(&member_id, instance_id)?;
        }

        let change = self.enrol(cx, &member_id, member(instance_id, &Profile::new(caller, request), &subscription));
        self.rebalance(cx, change);
        let owned = by_id(&cx.catalog.image, &subscription.owned_partitions);
        self.reconcile(cx, &member_id, self.holdings.of(&member_id).epoch, Some(&owned));
        self.keep_alive(cx, &member_id);
        // Now it is the sync that is expected.
        self.stop_expecting(cx, &member_id);
        self.expect(cx, &member_id);

        let response = JoinGroupResponse {
            generation_id: self.holdings.of(&member_id).epoch,
            protocol_type: Some(request.protocol_type.clone()),
            protocol_name: Some(request.protocols[0].name.clone()),
            member_id,
            ..Default::default()
        };
        cx.effects.replies.push((ticket, Reply::Join(response)));
        Ok(())
    }

    /// `None` if the member could not be in a classic group with the others, should the group become one again.
    fn subscription_of(&self, cx: &Context<'_>, request: &JoinGroupRequest) -> Option<ConsumerProtocolSubscription> {
        let policy = cx.config.migration_policy;
        let may_mix = policy.upgrade || policy.downgrade || self.members.get(&request.member_id).is_some();
        let shares = request.protocols.iter().any(|protocol| self.members.all_classic_support(&protocol.name));
        let is_welcome = may_mix && shares && request.protocol_type == PROTOCOL_TYPE;
        consumer_protocol::decode(&request.protocols.first().filter(|_| is_welcome)?.metadata).ok()
    }

    /// On an error, the ticket is the caller's to answer.
    pub(crate) fn sync(
        &mut self,
        cx: &mut Context<'_>,
        ticket: Ticket,
        request: &SyncGroupRequest,
    ) -> Result<(), ErrorCode> {
        let SyncGroupRequest { member_id, protocol_type, protocol_name, .. } = request;
        let classic = self.check_generation(member_id, request.group_instance_id.as_ref(), request.generation_id)?;
        // One that joined before the group was upgraded may have been told any of its protocols.
        let is_supported = |name: &Str| classic.supported_protocols.iter().any(|protocol| protocol.name == *name);
        if protocol_type.as_ref().is_some_and(|claimed| claimed != PROTOCOL_TYPE)
            || !protocol_name.as_ref().is_none_or(is_supported)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let holding = self.holdings.of(member_id);
        if holding.epoch != self.assignment_epoch() && holding.progress != Progress::Revoking {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        let response = SyncGroupResponse {
            protocol_type: protocol_type.clone(),
            protocol_name: protocol_name.clone(),
            assignment: self.classic_assignment(&cx.catalog.image, member_id, classic),
            ..Default::default()
        };
        cx.effects.replies.push((ticket, Reply::Sync(response)));
        self.keep_alive(cx, member_id);
        self.time_revocation(cx, member_id);
        Ok(())
    }

    pub(crate) fn classic_heartbeat(
        &mut self,
        cx: &mut Context<'_>,
        request: &HeartbeatRequest,
    ) -> Result<(), ErrorCode> {
        let member_id = &request.member_id;
        self.check_generation(member_id, request.group_instance_id.as_ref(), request.generation_id)?;
        self.keep_alive(cx, member_id);
        self.rebalance(cx, Change::None);
        let holding = self.holdings.of(member_id);
        let can_move = match holding.progress {
            Progress::Stable => false,
            Progress::Revoking => true,
            // An eager member stops all its partitions to join, so it is asked only once all that it lacks are free.
            Progress::Waiting => !self.target(member_id).iter().any(|it| self.holdings.is_taken(holding, it)),
        };
        if !can_move && holding.epoch == self.assignment_epoch() {
            return Ok(());
        }
        self.expect(cx, member_id);
        Err(ErrorCode::REBALANCE_IN_PROGRESS)
    }

    /// Gives an outcome for each of `leavers`. This is also how an operator removes a member of either protocol.
    pub(crate) fn leave(&mut self, cx: &mut Context<'_>, leavers: &[MemberIdentity]) -> Vec<Result<(), ErrorCode>> {
        let dismiss = |MemberIdentity { member_id, group_instance_id, .. }: &MemberIdentity| {
            let named_by_instance = self.members.id_of(group_instance_id.as_ref()).filter(|_| member_id.is_empty());
            let member_id = named_by_instance.unwrap_or(member_id).clone();
            self.members.identify(&member_id, group_instance_id.as_ref())?;
            self.remove(cx, &member_id, "it left, or was removed");
            Ok(())
        };
        leavers.iter().map(dismiss).collect()
    }

    fn check_generation(
        &self,
        member_id: &Str,
        instance_id: Option<&Str>,
        generation: i32,
    ) -> Result<&ClassicMember, ErrorCode> {
        let classic = self.members.identify(member_id, instance_id)?.classic().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if generation == self.holdings.of(member_id).epoch { Ok(classic) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    /// What a leader would have sent the member, in the version of the member's subscription.
    pub(super) fn classic_assignment(&self, image: &ClusterImage, member_id: &str, classic: &ClassicMember) -> Bytes {
        let named = |(id, partitions)| {
            Some(TopicPartition { topic: image.topic_by_id(id)?.name.clone(), partitions, ..Default::default() })
        };
        let assigned_partitions = by_topic(self.holdings.of(member_id).assigned.keys()).filter_map(named).collect();
        let version = classic.supported_protocols[0].metadata.first_chunk().map_or(0, |&two| i16::from_be_bytes(two));
        let version = version.clamp(0, *ConsumerProtocolAssignment::VERSIONS.end());
        consumer_protocol::encode(&ConsumerProtocolAssignment { assigned_partitions, ..Default::default() }, version)
    }
}

/// The record of a member of the classic protocol.
pub(super) fn member(
    instance_id: Option<&Str>,
    profile: &Profile,
    subscription: &ConsumerProtocolSubscription,
) -> MemberValue {
    let supported_protocols = Vec::from_iter(profile.protocols.iter().map(|protocol| ClassicProtocol {
        name: protocol.name.clone(),
        metadata: protocol.metadata.clone(),
        ..Default::default()
    }));
    let classic =
        ClassicMember { session_timeout_ms: profile.session_timeout_ms, supported_protocols, ..Default::default() };
    MemberValue {
        instance_id: instance_id.cloned(),
        rack_id: subscription.rack_id.clone(),
        client_id: profile.client_id.clone(),
        client_host: profile.client_host.clone(),
        subscribed_topic_names: distinct(&subscription.topics),
        subscribed_topic_regex: Some(Str::default()),
        rebalance_timeout_ms: profile.rebalance_timeout().as_millis() as i32,
        classic_member_metadata: TaggedOption(Some(classic)),
        ..Default::default()
    }
}

/// Those of these partitions whose topics exist.
pub(super) fn by_id(image: &ClusterImage, topics: &[TopicPartition]) -> Partitions {
    topics.iter().filter_map(|topic| Some(each(image.topic_id(&topic.topic)?, &topic.partitions))).flatten().collect()
}
