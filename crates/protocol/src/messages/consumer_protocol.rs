//! What consumers put inside the opaque bytes of JoinGroup and SyncGroup, when the protocol type is `consumer`.

use bytes::Bytes;

use crate::codec::Decoder;
use crate::{DecodeError, Encoder, Message, Str, messages};

/// The `protocol_type` of a group whose members exchange these messages.
pub const PROTOCOL_TYPE: &str = "consumer";

messages! {
    pub struct ConsumerProtocolSubscription(versions 0..=3) {
        topics: Vec<Str>,
        user_data: Option<Bytes>,
        owned_partitions: Vec<TopicPartition> [1..],
        generation_id: i32 [2..] = -1,
        rack_id: Option<Str> [3..],
    }

    pub struct TopicPartition {
        topic: Str,
        partitions: Vec<i32>,
    }

    pub struct ConsumerProtocolAssignment(versions 0..=3) {
        assigned_partitions: Vec<TopicPartition>,
        user_data: Option<Bytes>,
    }
}

/// Reads a subscription or an assignment, which opens with its version.
///
/// Later versions only add fields at the end, so one that is too new is read as the newest that is known.
pub fn decode<M: Message>(bytes: &Bytes) -> Result<M, DecodeError> {
    let mut decoder = Decoder::new(bytes);
    let version: i16 = decoder.header_field(M::NAME)?;
    decoder.message(version.min(*M::VERSIONS.end()))
}

/// Writes a subscription or an assignment after its version.
pub fn encode(message: &impl Message, version: i16) -> Bytes {
    let mut encoder = Encoder::new();
    encoder.put(&version.to_be_bytes());
    message.encode(&mut encoder, version);
    encoder.take().0
}
