//! Ack, a request of Kampa's own: a follower tells its leader what it has on disk.
//!
//! A follower fetches again as soon as it has appended, so unlike Kafka's its fetch offset promises nothing. An Ack
//! travels on the connection of the fetches and has no response.

use kampa_protocol::messages::fetch::PartitionData;
use kampa_protocol::{ApiKey, BrokerId, LeaderEpoch, Offset, Request, Uuid, messages};

/// Far above the tags that Kafka gives out.
const CLEANED_EVERYWHERE_TAG: u32 = 10_000;

impl Request for AckRequest {
    const KEY: ApiKey = ApiKey(1000);
    type Response = NoResponse;
}

messages! {
    /// The partitions whose durable end, start or cleaned end has moved.
    pub struct AckRequest(versions 0..=0, flexible 0..) {
        replica_id: BrokerId,
        broker_epoch: u64,
        /// Asks for the parked fetch to be answered now, since the follower has another to send.
        ends_fetch: bool,
        partitions: Vec<AckedPartition>,
    }

    /// One partition's progress.
    pub struct AckedPartition {
        topic_id: Uuid,
        index: i32,
        leader_epoch: LeaderEpoch,
        durable_end: Offset,
        /// Where its log starts, which DeleteRecords waits for.
        start: Offset,
        /// How far it has compacted, which tombstones and markers wait for.
        cleaned_end: Offset [0.., tag 0],
    }

    /// Never sent.
    pub struct NoResponse(versions 0..=0, flexible 0..) {
        error_code: kampa_protocol::ErrorCode,
    }
}

/// Hands the lowest cleaned end of all replicas back to a follower, in a tagged field of its fetch's answer.
pub fn set_cleaned_everywhere(answer: &mut PartitionData, offset: Offset) {
    if offset > Offset(0) {
        answer.unknown_tags.insert(CLEANED_EVERYWHERE_TAG, &offset.0.to_be_bytes());
    }
}

pub(crate) fn cleaned_everywhere(answer: &PartitionData) -> Offset {
    let field = answer.unknown_tags.iter().find(|&(tag, _)| tag == CLEANED_EVERYWHERE_TAG);
    Offset(field.and_then(|(_, bytes)| bytes.try_into().ok()).map_or(0, i64::from_be_bytes))
}
