//! The records of a group of the consumer protocol (KIP-848), in which each member has keys of its own.

use bytes::Bytes;
use kampa_protocol::codec::{Decoder, Field, Format};
use kampa_protocol::{DecodeError, Encoder, Message, Str, Uuid, messages};

use super::{GroupMetadataKey, Record, decode_value, prefixed};

const METADATA: i16 = 3;
const MEMBER_METADATA: i16 = 5;
const TARGET_ASSIGNMENT_METADATA: i16 = 6;
const TARGET_ASSIGNMENT_MEMBER: i16 = 7;
const CURRENT_MEMBER_ASSIGNMENT: i16 = 8;
const REGULAR_EXPRESSION: i16 = 16;

messages! {
    /// The name is a member's id, or a regular expression.
    struct NamedKey(versions 0..=0) {
        group: Str,
        name: Str,
    }

    pub struct MetadataValue(versions 0..=0, flexible 0..) {
        epoch: i32,
        /// Stands for the ids and sizes of the topics that members subscribe to.
        metadata_hash: i64 [0.., tag 0],
    }

    pub struct MemberValue(versions 0..=0, flexible 0..) {
        instance_id: Option<Str>,
        rack_id: Option<Str>,
        client_id: Str,
        client_host: Str,
        subscribed_topic_names: Vec<Str>,
        subscribed_topic_regex: Option<Str>,
        rebalance_timeout_ms: i32 = -1,
        server_assignor: Option<Str>,
        classic_member_metadata: TaggedOption<ClassicMember> [0.., tag 0] = TaggedOption(Some(Default::default())),
    }

    pub struct ClassicMember {
        session_timeout_ms: i32,
        supported_protocols: Vec<ClassicProtocol>,
    }

    pub struct ClassicProtocol {
        name: Str,
        metadata: Bytes,
    }

    pub struct TargetMetadataValue(versions 0..=0, flexible 0..) {
        assignment_epoch: i32,
        assignment_timestamp: i64 [0.., tag 0],
    }

    pub struct TargetValue(versions 0..=0, flexible 0..) {
        topic_partitions: Vec<TopicPartitions>,
    }

    pub struct CurrentValue(versions 0..=0, flexible 0..) {
        member_epoch: i32,
        previous_member_epoch: i32,
        state: i8,
        assigned_partitions: Vec<TopicPartitions>,
        partitions_pending_revocation: Vec<TopicPartitions>,
    }

    pub struct TopicPartitions {
        topic_id: Uuid,
        partitions: Vec<i32>,
        /// In a current assignment, the epoch in which the member got each partition.
        assignment_epochs: Option<Vec<i32>> [0.., tag 0] = Some(Vec::new()),
    }

    pub struct RegexValue(versions 0..=0, flexible 0..) {
        topics: Vec<Str>,
        version: i64,
        timestamp: i64,
    }
}

/// A struct that may be null, as a tagged field. Kafka marks its null with 0 there, and with -1 elsewhere.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaggedOption<T>(pub Option<T>);

impl<T: Field> Field for TaggedOption<T> {
    fn read(&mut self, decoder: &mut Decoder<'_>, format: Format) -> Result<(), DecodeError> {
        let mut marker = 0_i8;
        marker.read(decoder, format)?;
        self.0 = (marker > 0).then(T::default);
        self.0.as_mut().map_or(Ok(()), |value| value.read(decoder, format))
    }

    fn write(&self, encoder: &mut Encoder, format: Format) {
        i8::from(self.0.is_some()).write(encoder, format);
        self.0.iter().for_each(|value| value.write(encoder, format));
    }
}

impl MemberValue {
    /// Its regular expression, unless that is empty, which is how a member takes one back.
    pub(crate) fn regex(&self) -> Option<&Str> {
        self.subscribed_topic_regex.as_ref().filter(|regex| !regex.is_empty())
    }

    /// What a member that speaks the classic protocol said in its JoinGroup.
    pub(crate) fn classic(&self) -> Option<&ClassicMember> {
        self.classic_member_metadata.0.as_ref().filter(|classic| !classic.supported_protocols.is_empty())
    }
}

/// What follows the group's id in a key, with the value, or with `None` for a tombstone.
#[derive(Debug)]
pub enum ConsumerRecord {
    /// The group's epoch.
    Metadata(Option<MetadataValue>),
    /// What a member has said of itself.
    Member(Str, Option<MemberValue>),
    /// The epoch that the targets were computed for.
    TargetMetadata(Option<TargetMetadataValue>),
    /// The partitions that a member is meant to have.
    Target(Str, Option<TargetValue>),
    /// The partitions that a member has.
    Current(Str, Option<CurrentValue>),
    /// The topics that a regular expression matches.
    Regex(Str, Option<RegexValue>),
}

impl ConsumerRecord {
    pub(super) fn decode(record_type: i16, key: &Bytes, value: Option<&[u8]>) -> Result<Option<Record>, DecodeError> {
        let name = || NamedKey::decode(key, 0).map(|key| key.name);
        let record = match record_type {
            METADATA => Self::Metadata(decode_value(value)?),
            MEMBER_METADATA => Self::Member(name()?, decode_value(value)?),
            TARGET_ASSIGNMENT_METADATA => Self::TargetMetadata(decode_value(value)?),
            TARGET_ASSIGNMENT_MEMBER => Self::Target(name()?, decode_value(value)?),
            CURRENT_MEMBER_ASSIGNMENT => Self::Current(name()?, decode_value(value)?),
            REGULAR_EXPRESSION => Self::Regex(name()?, decode_value(value)?),
            _ => return Ok(None),
        };
        Ok(Some(Record::Consumer(GroupMetadataKey::decode(key, 0)?.group, record)))
    }

    pub(crate) fn encode(&self, group: &Str, scratch: &mut Encoder) -> (Bytes, Option<Bytes>) {
        fn encoded(scratch: &mut Encoder, value: &Option<impl Message>) -> Option<Bytes> {
            value.as_ref().map(|value| prefixed(scratch, 0, value, 0))
        }
        let (record_type, name, value) = match self {
            Self::Metadata(value) => (METADATA, None, encoded(scratch, value)),
            Self::Member(id, value) => (MEMBER_METADATA, Some(id), encoded(scratch, value)),
            Self::TargetMetadata(value) => (TARGET_ASSIGNMENT_METADATA, None, encoded(scratch, value)),
            Self::Target(id, value) => (TARGET_ASSIGNMENT_MEMBER, Some(id), encoded(scratch, value)),
            Self::Current(id, value) => (CURRENT_MEMBER_ASSIGNMENT, Some(id), encoded(scratch, value)),
            Self::Regex(regex, value) => (REGULAR_EXPRESSION, Some(regex), encoded(scratch, value)),
        };
        let group = group.clone();
        let key = match name.cloned() {
            Some(name) => prefixed(scratch, record_type, &NamedKey { group, name, ..Default::default() }, 0),
            None => prefixed(scratch, record_type, &GroupMetadataKey { group, ..Default::default() }, 0),
        };
        (key, value)
    }
}
