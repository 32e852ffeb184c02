//! The records of a group of the consumer protocol as JSON. A tagged field is shown unless it has its default.

use kampa_coordinator::record::consumer::{
    ClassicMember, ClassicProtocol, ConsumerRecord, MemberValue, TopicPartitions,
};
use kampa_protocol::Str;
use serde_json::{Value, json};

use super::group_records::{base64, object};

pub(super) fn key(group: &str, record: &ConsumerRecord) -> Value {
    match record {
        ConsumerRecord::Metadata(_) | ConsumerRecord::TargetMetadata(_) => json!({"groupId": group}),
        ConsumerRecord::Member(id, _) | ConsumerRecord::Target(id, _) | ConsumerRecord::Current(id, _) => {
            json!({"groupId": group, "memberId": **id})
        }
        ConsumerRecord::Regex(regex, _) => json!({"groupId": group, "regularExpression": **regex}),
    }
}

/// `None` for a tombstone.
pub(super) fn value(record: &ConsumerRecord) -> Option<Value> {
    match record {
        ConsumerRecord::Metadata(value) => value.as_ref().map(|value| {
            object([
                ("epoch", true, json!(value.epoch)),
                ("metadataHash", value.metadata_hash != 0, json!(value.metadata_hash)),
            ])
        }),
        ConsumerRecord::Member(_, value) => value.as_ref().map(member),
        ConsumerRecord::TargetMetadata(value) => value.as_ref().map(|value| {
            object([
                ("assignmentEpoch", true, json!(value.assignment_epoch)),
                ("assignmentTimestamp", value.assignment_timestamp != 0, json!(value.assignment_timestamp)),
            ])
        }),
        ConsumerRecord::Target(_, value) => {
            value.as_ref().map(|value| json!({"topicPartitions": partitions(&value.topic_partitions)}))
        }
        ConsumerRecord::Current(_, value) => value.as_ref().map(|value| {
            json!({
                "memberEpoch": value.member_epoch,
                "previousMemberEpoch": value.previous_member_epoch,
                "state": value.state,
                "assignedPartitions": partitions(&value.assigned_partitions),
                "partitionsPendingRevocation": partitions(&value.partitions_pending_revocation),
            })
        }),
        ConsumerRecord::Regex(_, value) => value.as_ref().map(
            |value| json!({"topics": names(&value.topics), "version": value.version, "timestamp": value.timestamp}),
        ),
    }
}

fn member(member: &MemberValue) -> Value {
    let classic = member.classic_member_metadata.0.as_ref();
    object([
        ("instanceId", true, json!(member.instance_id.as_deref())),
        ("rackId", true, json!(member.rack_id.as_deref())),
        ("clientId", true, json!(*member.client_id)),
        ("clientHost", true, json!(*member.client_host)),
        ("subscribedTopicNames", true, names(&member.subscribed_topic_names)),
        ("subscribedTopicRegex", true, json!(member.subscribed_topic_regex.as_deref())),
        ("rebalanceTimeoutMs", true, json!(member.rebalance_timeout_ms)),
        ("serverAssignor", true, json!(member.server_assignor.as_deref())),
        ("classicMemberMetadata", classic != Some(&ClassicMember::default()), classic.map(classic_member).into()),
    ])
}

fn classic_member(member: &ClassicMember) -> Value {
    let protocol = |protocol: &ClassicProtocol| json!({"name": *protocol.name, "metadata": base64(&protocol.metadata)});
    let protocols = Value::from_iter(member.supported_protocols.iter().map(protocol));
    json!({"sessionTimeoutMs": member.session_timeout_ms, "supportedProtocols": protocols})
}

fn names(names: &[Str]) -> Value {
    names.iter().map(Str::as_str).collect()
}

fn partitions(topics: &[TopicPartitions]) -> Value {
    let topic = |TopicPartitions { topic_id, partitions, assignment_epochs, .. }: &TopicPartitions| {
        object([
            ("topicId", true, json!(topic_id.to_string())),
            ("partitions", true, json!(partitions)),
            ("assignmentEpochs", !assignment_epochs.as_ref().is_some_and(Vec::is_empty), json!(assignment_epochs)),
        ])
    };
    topics.iter().map(topic).collect()
}
