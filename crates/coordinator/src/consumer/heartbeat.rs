//! ConsumerGroupHeartbeat: the one request with which a member joins, reports, learns its partitions and leaves.
//!
//! A heartbeat that changes nothing writes nothing, and visits neither other members nor partitions.

use std::collections::BTreeSet;

use kampa_protocol::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use kampa_protocol::{ErrorCode, Str};

use super::holding::{Holding, Progress};
use super::rebalance::Change;
use super::{AWAY, ConsumerGroup, JOINING, LEAVING, Partitions, Refusal, by_topic, each};
use crate::Caller;
use crate::context::Context;
use crate::record::consumer::{MemberValue, TaggedOption};

/// How many times as often a member is told to call while it waits for partitions, which nobody consumes meanwhile.
const WAITING_HASTE: u32 = 10;

impl ConsumerGroup {
    /// The request must have been [validated](super::validate).
    pub(crate) fn heartbeat(
        &mut self,
        cx: &mut Context<'_>,
        caller: &Caller,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let epoch = request.member_epoch;
        let owned = request.topic_partitions.as_ref().map(|topics| {
            Partitions::from_iter(topics.iter().flat_map(|topic| each(topic.topic_id, &topic.partitions)))
        });
        let member_id = match epoch {
            LEAVING | AWAY => return self.depart(cx, request),
            JOINING => self.admit(cx, request)?,
            _ => self.check_epoch(request, owned.as_ref())?,
        };
        let missed_a_response = epoch != self.holdings.of(&member_id).epoch;

        let change = match self.updated(&member_id, caller, request) {
            Some(member) => self.enrol(cx, &member_id, member),
            None => Change::None,
        };
        self.rebalance(cx, change);
        let reassigned = self.reconcile(cx, &member_id, epoch, owned.as_ref());
        self.keep_alive(cx, &member_id);

        let mut interval = self.settings(cx).heartbeat_interval;
        let holding = self.holdings.of(&member_id);
        if holding.progress == Progress::Waiting || self.assignment_epoch() != self.epoch() {
            interval /= WAITING_HASTE;
        }
        // After any error a client says everything again, and needs to hear everything again.
        let subscribes = request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some();
        let is_full = request.rebalance_timeout_ms >= 0 && subscribes && owned.is_some();
        Ok(ConsumerGroupHeartbeatResponse {
            member_id: Some(member_id),
            member_epoch: holding.epoch,
            heartbeat_interval_ms: interval.as_millis().max(1) as i32,
            assignment: (reassigned || is_full || missed_a_response).then(|| assignment(holding)),
            ..Default::default()
        })
    }

    /// Returns the id of a member that may join.
    fn admit(&self, cx: &mut Context<'_>, request: &ConsumerGroupHeartbeatRequest) -> Result<Str, Refusal> {
        let (member_id, instance_id) = (&request.member_id, request.instance_id.as_ref());
        self.check_room(cx, member_id, instance_id)?;
        // A classic static member never says that it leaves.
        let is_present = |id: &&Str| {
            self.holdings.of(id).epoch != AWAY && self.members.get(id).is_some_and(|member| member.classic().is_none())
        };
        if let Some(holder) = self.members.id_of(instance_id).filter(|&id| id != member_id).filter(is_present) {
            let message = format!("Member {holder} has this group.instance.id, until it leaves or its session ends.");
            return Err(Refusal::new(ErrorCode::UNRELEASED_INSTANCE_ID, message));
        }
        Ok(if member_id.trim().is_empty() { cx.member_ids.draw("member") } else { member_id.clone() })
    }

    /// Returns the id of a member that has its epoch, or has only missed the response that would have told it.
    fn check_epoch(&self, request: &ConsumerGroupHeartbeatRequest, owned: Option<&Partitions>) -> Result<Str, Refusal> {
        let (member_id, claimed) = (&request.member_id, request.member_epoch);
        self.members.identify(member_id, request.instance_id.as_ref())?;
        let holding = self.holdings.of(member_id);
        let owns_only_its_own = |owned: &Partitions| owned.iter().all(|partition| holding.since(partition).is_some());
        if claimed == holding.epoch || (claimed == holding.previous_epoch && owned.is_some_and(owns_only_its_own)) {
            return Ok(member_id.clone());
        }
        let message =
            format!("The member is in epoch {}, not {claimed}; drop its partitions and join again.", holding.epoch);
        Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, message))
    }

    /// The member as this request leaves it, unless the request says nothing new.
    fn updated(
        &self,
        member_id: &str,
        caller: &Caller,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> Option<MemberValue> {
        let ConsumerGroupHeartbeatRequest { rack_id, subscribed_topic_names, subscribed_topic_regex, .. } = request;
        let old = self.members.get(member_id).filter(|_| request.member_epoch != JOINING);
        let is_silent = [rack_id, subscribed_topic_regex, &request.server_assignor].iter().all(|field| field.is_none())
            && subscribed_topic_names.is_none()
            && request.rebalance_timeout_ms < 0;
        if is_silent && old.is_some_and(|old| old.client_host == caller.client_host) {
            return None;
        }
        let old = old.cloned().unwrap_or_default();
        Some(MemberValue {
            instance_id: request.instance_id.clone().or(old.instance_id),
            rack_id: rack_id.clone().or(old.rack_id),
            client_id: caller.client_id.clone(),
            client_host: caller.client_host.clone(),
            subscribed_topic_names: subscribed_topic_names.as_deref().map_or(old.subscribed_topic_names, distinct),
            subscribed_topic_regex: Some(
                subscribed_topic_regex.clone().or(old.subscribed_topic_regex).unwrap_or_default(),
            ),
            rebalance_timeout_ms: match request.rebalance_timeout_ms {
                ..0 => old.rebalance_timeout_ms,
                given => given,
            },
            server_assignor: request.server_assignor.clone().or(old.server_assignor),
            classic_member_metadata: TaggedOption(None),
            ..Default::default()
        })
    }

    fn depart(
        &mut self,
        cx: &mut Context<'_>,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let (member_id, member_epoch) = (&request.member_id, request.member_epoch);
        self.members.identify(member_id, request.instance_id.as_ref())?;
        if member_epoch == LEAVING {
            self.remove(cx, member_id, "it left");
        } else {
            // Its partitions are kept for it until its session ends, except those that it was giving up anyway.
            let assigned = self.holdings.of(member_id).assigned.clone();
            self.write(cx, Holding { epoch: AWAY, assigned, ..Holding::NONE }.record(member_id));
            self.stop_expecting(cx, member_id);
        }
        Ok(ConsumerGroupHeartbeatResponse { member_id: Some(member_id.clone()), member_epoch, ..Default::default() })
    }
}

/// In order, so that equal subscriptions compare equal.
pub(super) fn distinct(names: &[Str]) -> Vec<Str> {
    BTreeSet::from_iter(names).into_iter().cloned().collect()
}

fn assignment(holding: &Holding) -> Assignment {
    let topic = |(topic_id, partitions)| TopicPartitions { topic_id, partitions, ..Default::default() };
    Assignment { topic_partitions: by_topic(holding.assigned.keys()).map(topic).collect(), ..Default::default() }
}
