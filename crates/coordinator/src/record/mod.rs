//! The records of `__consumer_offsets`, in Kafka's formats.
//!
//! A key opens with the record's type and a value with its version, in two bytes each. Every version is read, and the
//! ones written are those that Kafka 4.4 writes.

pub mod consumer;

use bytes::Bytes;
use kampa_protocol::codec::{Problem, STRING_LEN_MAX};
use kampa_protocol::{DecodeError, Encoder, Message, Str, Uuid, messages};

use self::consumer::ConsumerRecord;

/// The type of the very first offset records. Their keys and values read like those of `OFFSET_COMMIT`.
const LEGACY_OFFSET_COMMIT: i16 = 0;
const OFFSET_COMMIT: i16 = 1;
const GROUP_METADATA: i16 = 2;

messages! {
    pub struct OffsetCommitKey(versions 0..=0) {
        group: Str,
        topic: Str,
        partition: i32,
    }

    pub struct OffsetCommitValue(versions 0..=4, flexible 4..) {
        offset: i64,
        leader_epoch: i32 [3..] = -1,
        metadata: Str,
        commit_timestamp: i64,
        expire_timestamp: i64 [1] = -1,
        topic_id: Uuid [4.., tag 0],
    }

    pub struct GroupMetadataKey(versions 0..=0) {
        group: Str,
    }

    pub struct GroupMetadataValue(versions 0..=4, flexible 4..) {
        protocol_type: Str,
        generation: i32,
        protocol: Option<Str>,
        leader: Option<Str>,
        current_state_timestamp: i64 [2..] = -1,
        members: Vec<MemberMetadata>,
    }

    pub struct MemberMetadata {
        member_id: Str,
        group_instance_id: Option<Str> [3..],
        client_id: Str,
        client_host: Str,
        rebalance_timeout: i32 [1..] = -1,
        session_timeout: i32,
        subscription: Bytes,
        assignment: Bytes,
    }
}

/// Whether a record can hold this text whole. The encoder would cut a longer one, and a replay would then differ.
pub(crate) fn fits(text: &str) -> bool {
    text.len() <= STRING_LEN_MAX
}

/// A key with its value, or with `None` for a tombstone.
#[derive(Debug)]
pub enum Record {
    /// A group's place in one partition.
    Offset(OffsetCommitKey, Option<OffsetCommitValue>),
    /// A classic group's generation and members.
    Group(GroupMetadataKey, Option<GroupMetadataValue>),
    /// One part of the group of the consumer protocol that has this id.
    Consumer(Str, ConsumerRecord),
}

impl Record {
    pub(crate) fn offset(group: &Str, topic: &Str, partition: i32, value: Option<OffsetCommitValue>) -> Self {
        let key = OffsetCommitKey { group: group.clone(), topic: topic.clone(), partition, ..Default::default() };
        Self::Offset(key, value)
    }

    pub(crate) fn group(group: &Str, value: Option<GroupMetadataValue>) -> Self {
        Self::Group(GroupMetadataKey { group: group.clone(), ..Default::default() }, value)
    }

    /// Reads a record into memory of its own, or gives `None` if its type is unknown.
    pub fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Self>, DecodeError> {
        let (record_type, key) = split_prefix(key)?;
        Ok(match record_type {
            LEGACY_OFFSET_COMMIT | OFFSET_COMMIT => Some(Self::Offset(Message::decode(&key, 0)?, decode_value(value)?)),
            GROUP_METADATA => Some(Self::Group(Message::decode(&key, 0)?, decode_value(value)?)),
            _ => ConsumerRecord::decode(record_type, &key, value)?,
        })
    }

    /// The key and the value. Building them in `scratch` makes each a single allocation.
    pub(crate) fn encode(&self, scratch: &mut Encoder) -> (Bytes, Option<Bytes>) {
        match self {
            Self::Offset(key, value) => {
                let value = value.as_ref().map(|value| prefixed(scratch, value.version(), value, value.version()));
                (prefixed(scratch, OFFSET_COMMIT, key, 0), value)
            }
            Self::Group(key, value) => {
                let value = value.as_ref().map(|value| prefixed(scratch, 3, value, 3));
                (prefixed(scratch, GROUP_METADATA, key, 0), value)
            }
            Self::Consumer(group, record) => record.encode(group, scratch),
        }
    }
}

impl OffsetCommitValue {
    /// Gives the offset a deadline of its own, at the price of the fields that the one version with a deadline lacks.
    pub(crate) fn expiring_at(self, expire_timestamp: i64) -> Self {
        Self { expire_timestamp, leader_epoch: -1, topic_id: Uuid::ZERO, ..self }
    }

    fn version(&self) -> i16 {
        if self.expire_timestamp < 0 { 4 } else { 1 }
    }
}

pub(crate) fn split_prefix(bytes: &[u8]) -> Result<(i16, Bytes), DecodeError> {
    let (prefix, rest) = bytes.split_first_chunk().ok_or(Problem::Truncated)?;
    Ok((i16::from_be_bytes(*prefix), Bytes::copy_from_slice(rest)))
}

pub(crate) fn decode_value<M: Message>(value: Option<&[u8]>) -> Result<Option<M>, DecodeError> {
    value.map(|value| split_prefix(value).and_then(|(version, rest)| M::decode(&rest, version))).transpose()
}

pub(crate) fn prefixed(scratch: &mut Encoder, prefix: i16, message: &impl Message, version: i16) -> Bytes {
    scratch.clear();
    scratch.put(&prefix.to_be_bytes());
    message.encode(scratch, version);
    Bytes::copy_from_slice(scratch.bytes())
}
