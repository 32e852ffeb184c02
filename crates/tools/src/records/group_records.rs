//! The records of `__consumer_offsets` as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use kampa_coordinator::record::{GroupMetadataValue, MemberMetadata, OffsetCommitValue, Record};
use kampa_protocol::Uuid;
use kampa_protocol::messages::consumer_protocol::{
    self, ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE, TopicPartition,
};
use serde_json::{Value, json};

use super::consumer_group_records;
use super::internal_record::{InternalRecord, prefixes};

/// How long Kafka 0.11 kept an offset, which it showed as a deadline.
const OLD_RETENTION_MS: i64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Offset,
    Group,
    ConsumerGroup,
}

/// Whose formatter to follow.
#[derive(Clone, Copy)]
pub(super) enum Wording {
    Json,
    /// Kafka 2.1's.
    V2,
    /// Kafka 0.11's.
    V0,
}

/// A record, with the numbers that open its key and its value.
pub(super) struct GroupRecord {
    key_type: i16,
    version: i16,
    record: Record,
}

impl GroupRecord {
    /// `None` for a type of record that Kampa does not write.
    pub(super) fn read(record: &kampa_protocol::batch::Record<'_>) -> Result<Option<Self>, String> {
        let Some(key) = record.key else { return Ok(None) };
        let [key_type, version] = prefixes(record);
        let decoded = Record::decode(key, record.value).map_err(|error| error.to_string())?;
        Ok(decoded.map(|record| Self { key_type, version, record }))
    }

    pub(super) fn kind(&self) -> Kind {
        match self.record {
            Record::Offset(..) => Kind::Offset,
            Record::Group(..) => Kind::Group,
            Record::Consumer(..) => Kind::ConsumerGroup,
        }
    }

    pub(super) fn show(&self, wording: Wording) -> String {
        let (key, value) = match (&self.record, wording) {
            (_, Wording::Json) | (Record::Consumer(..), _) => return self.fields(false).formatted(),
            (Record::Offset(key, value), _) => (
                format!("[{},{},{}]", key.group, key.topic, key.partition),
                value.as_ref().map(|value| old_offset(value, wording)),
            ),
            (Record::Group(key, value), _) => {
                (key.group.to_string(), value.as_ref().map(|value| old_group(&key.group, value, wording)))
            }
        };
        format!("{key}::{}", value.as_deref().unwrap_or("NULL"))
    }

    /// With `unpack`, consumers' opaque bytes are shown as fields too.
    pub(super) fn fields(&self, unpack: bool) -> InternalRecord {
        InternalRecord { key_type: self.key_type, key: self.key(), version: self.version, value: self.value(unpack) }
    }

    fn key(&self) -> Value {
        match &self.record {
            Record::Offset(key, _) => json!({"group": *key.group, "topic": *key.topic, "partition": key.partition}),
            Record::Group(key, _) => json!({"group": *key.group}),
            Record::Consumer(group, record) => consumer_group_records::key(group, record),
        }
    }

    /// The fields that the value's version has.
    fn value(&self, unpack: bool) -> Option<Value> {
        let version = self.version;
        Some(match &self.record {
            Record::Offset(_, value) => {
                let value = value.as_ref()?;
                object([
                    ("offset", true, json!(value.offset)),
                    ("leaderEpoch", version >= 3, json!(value.leader_epoch)),
                    ("metadata", true, json!(*value.metadata)),
                    ("commitTimestamp", true, json!(value.commit_timestamp)),
                    ("expireTimestamp", version == 1, json!(value.expire_timestamp)),
                    ("topicId", value.topic_id != Uuid::ZERO, json!(value.topic_id.to_string())),
                ])
            }
            Record::Group(_, value) => {
                let value = value.as_ref()?;
                let unpack = unpack && value.protocol_type == PROTOCOL_TYPE;
                object([
                    ("protocolType", true, json!(*value.protocol_type)),
                    ("generation", true, json!(value.generation)),
                    ("protocol", true, json!(value.protocol.as_deref())),
                    ("leader", true, json!(value.leader.as_deref())),
                    ("currentStateTimestamp", version >= 2, json!(value.current_state_timestamp)),
                    ("members", true, value.members.iter().map(|one| member(one, version, unpack)).collect()),
                ])
            }
            Record::Consumer(_, record) => consumer_group_records::value(record)?,
        })
    }
}

/// An object of those fields that are present.
pub(super) fn object<const N: usize>(fields: [(&str, bool, Value); N]) -> Value {
    fields.into_iter().filter(|(_, present, _)| *present).map(|(name, _, value)| (name, value)).collect()
}

pub(super) fn base64(bytes: &Bytes) -> Value {
    BASE64_STANDARD.encode(bytes).into()
}

fn member(member: &MemberMetadata, version: i16, unpack: bool) -> Value {
    let shown =
        |bytes, read: fn(&Bytes) -> Option<Value>| unpack.then(|| read(bytes)).flatten().unwrap_or(base64(bytes));
    object([
        ("memberId", true, json!(*member.member_id)),
        ("groupInstanceId", version >= 3, json!(member.group_instance_id.as_deref())),
        ("clientId", true, json!(*member.client_id)),
        ("clientHost", true, json!(*member.client_host)),
        ("rebalanceTimeout", version >= 1, json!(member.rebalance_timeout)),
        ("sessionTimeout", true, json!(member.session_timeout)),
        ("subscription", true, shown(&member.subscription, subscription)),
        ("assignment", true, shown(&member.assignment, assignment)),
    ])
}

fn subscription(bytes: &Bytes) -> Option<Value> {
    let version = i16::from_be_bytes(*bytes.first_chunk()?);
    let found: ConsumerProtocolSubscription = consumer_protocol::decode(bytes).ok()?;
    Some(object([
        ("topics", true, found.topics.iter().map(|topic| topic.as_str()).collect()),
        ("userData", true, found.user_data.as_ref().map(base64).into()),
        ("ownedPartitions", version >= 1, partitions(&found.owned_partitions)),
        ("generationId", version >= 2, json!(found.generation_id)),
        ("rackId", version >= 3, json!(found.rack_id.as_deref())),
    ]))
}

fn assignment(bytes: &Bytes) -> Option<Value> {
    let found: ConsumerProtocolAssignment = consumer_protocol::decode(bytes).ok()?;
    let user_data = found.user_data.as_ref().map(base64);
    Some(json!({"assignedPartitions": partitions(&found.assigned_partitions), "userData": user_data}))
}

fn partitions(topics: &[TopicPartition]) -> Value {
    topics.iter().map(|one| json!({"topic": *one.topic, "partitions": one.partitions})).collect()
}

fn old_offset(value: &OffsetCommitValue, wording: Wording) -> String {
    let OffsetCommitValue { offset, leader_epoch, metadata, commit_timestamp, expire_timestamp, .. } = value;
    let expiry = Some(*expire_timestamp).filter(|&time| time >= 0);
    if let Wording::V0 = wording {
        let metadata = if metadata.is_empty() { "NO_METADATA" } else { metadata };
        let expiry = expiry.unwrap_or(commit_timestamp.saturating_add(OLD_RETENTION_MS));
        return format!("[OffsetMetadata[{offset},{metadata}],CommitTime {commit_timestamp},ExpirationTime {expiry}]");
    }
    let epoch = if *leader_epoch < 0 { ".empty".to_owned() } else { format!("[{leader_epoch}]") };
    let expiry = expiry.map_or("None".to_owned(), |time| format!("Some({time})"));
    format!(
        "OffsetAndMetadata(offset={offset}, leaderEpoch=Optional{epoch}, metadata={metadata}, \
         commitTimestamp={commit_timestamp}, expireTimestamp={expiry})"
    )
}

fn old_group(group: &str, value: &GroupMetadataValue, wording: Wording) -> String {
    let GroupMetadataValue { protocol_type, generation, protocol, members, .. } = value;
    let protocol = protocol.as_deref().unwrap_or_default();
    let member = |MemberMetadata { member_id, client_id, client_host, session_timeout, rebalance_timeout, .. }: &_| {
        format!(
            "{member_id} -> MemberMetadata(memberId={member_id}, clientId={client_id}, clientHost={client_host}, \
             sessionTimeoutMs={session_timeout}, rebalanceTimeoutMs={rebalance_timeout}, \
             supportedProtocols=List({protocol}), )"
        )
    };
    let state = if members.is_empty() { "Empty" } else { "Stable" };
    // Kafka 0.11 knew a group's type only from its members.
    let is_unknown = protocol_type.is_empty() || (members.is_empty() && matches!(wording, Wording::V0));
    let protocol_type = if is_unknown { "None".to_owned() } else { format!("Some({protocol_type})") };
    format!(
        "GroupMetadata(groupId={group}, generation={generation}, protocolType={protocol_type}, currentState={state}, \
         members=Map({}))",
        members.iter().map(member).collect::<Vec<_>>().join(", ")
    )
}
