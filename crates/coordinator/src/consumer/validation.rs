//! What a heartbeat must satisfy before it may change anything.

use kampa_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use kampa_protocol::{ErrorCode, Str};

use super::{AWAY, ConsumerGroup, JOINING, Refusal, check_regex};
use crate::{Caller, GroupConfig, record};

/// The first version in which a member chooses its own id (KIP-1082).
const OWN_MEMBER_ID_SINCE: i16 = 1;

pub(crate) fn validate(
    config: &GroupConfig,
    group: Option<&ConsumerGroup>,
    caller: &Caller,
    request: &ConsumerGroupHeartbeatRequest,
) -> Result<(), Refusal> {
    if let Some(flaw) = flaw(config, caller, request) {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, flaw));
    }
    let offered = || config.assignors.iter().map(|assignor| assignor.name());
    if let Some(wanted) = request.server_assignor.as_ref().filter(|&wanted| !offered().any(|name| wanted == name)) {
        let message = format!("There is no assignor {wanted}; choose from {}.", Vec::from_iter(offered()).join(", "));
        return Err(Refusal::new(ErrorCode::UNSUPPORTED_ASSIGNOR, message));
    }
    let is_new = |regex: &&Str| !regex.is_empty() && !group.is_some_and(|group| group.matches.contains_key(*regex));
    if let Some(Err(cause)) = request.subscribed_topic_regex.as_ref().filter(is_new).map(|it| check_regex(it)) {
        let message = format!("The subscription is not a valid regular expression in RE2's syntax: {cause}.");
        return Err(Refusal::new(ErrorCode::INVALID_REGULAR_EXPRESSION, message));
    }
    Ok(())
}

fn flaw(config: &GroupConfig, caller: &Caller, request: &ConsumerGroupHeartbeatRequest) -> Option<&'static str> {
    let ConsumerGroupHeartbeatRequest { group_id, member_id, instance_id, rack_id, member_epoch, .. } = request;
    let (names, regex) = (&request.subscribed_topic_names, &request.subscribed_topic_regex);
    let is_blank = |text: &Str| text.trim().is_empty();
    let joins = *member_epoch == JOINING;
    let optional = [instance_id, rack_id, regex].into_iter().flatten();
    let stored = [group_id, member_id, &caller.client_id].into_iter().chain(optional).chain(names.iter().flatten());
    let flaws = [
        (is_blank(group_id), "GroupId must not be empty."),
        (is_blank(member_id) && (!joins || caller.api_version >= OWN_MEMBER_ID_SINCE), "MemberId must not be empty."),
        (instance_id.as_ref().is_some_and(is_blank), "InstanceId must not be empty; leave it null."),
        (rack_id.as_ref().is_some_and(is_blank), "RackId must not be empty; leave it null."),
        (*member_epoch < AWAY, "MemberEpoch must be at least -2."),
        (*member_epoch == AWAY && instance_id.is_none(), "Only a static member may leave with MemberEpoch -2."),
        (joins && request.rebalance_timeout_ms < 0, "A joining member must give RebalanceTimeoutMs."),
        (
            joins && request.topic_partitions.as_ref().is_none_or(|owned| !owned.is_empty()),
            "A joining member must give an empty list of TopicPartitions.",
        ),
        (
            joins && names.is_none() && regex.is_none(),
            "A joining member must give SubscribedTopicNames or SubscribedTopicRegex.",
        ),
        (!stored.clone().all(|text| record::fits(text)), "No id, name or expression may exceed 32,767 bytes."),
        (
            !fits_a_record(config, stored.map(|text| text.len())),
            "The subscription exceeds offsets.topic.segment.bytes.",
        ),
    ];
    flaws.into_iter().find_map(|(applies, flaw)| applies.then_some(flaw))
}

/// Whether a member's record can hold fields of these lengths.
pub(super) fn fits_a_record(config: &GroupConfig, lengths: impl Iterator<Item = usize>) -> bool {
    const FIELD_OVERHEAD: usize = 8;
    lengths.map(|length| length + FIELD_OVERHEAD).sum::<usize>() <= config.record_bytes_max
}
