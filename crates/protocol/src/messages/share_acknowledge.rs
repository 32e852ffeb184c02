//! ShareAcknowledge: say what became of the records that a member of a share group acquired.

pub use super::fetch::NodeEndpoint;
use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for ShareAcknowledgeRequest {
    const KEY: ApiKey = ApiKey::SHARE_ACKNOWLEDGE;
    type Response = ShareAcknowledgeResponse;
}

messages! {
    pub struct ShareAcknowledgeRequest(versions 1..=2, flexible 0..) {
        group_id: Option<Str>,
        member_id: Option<Str> = Some(Str::default()),
        share_session_epoch: i32,
        is_renew_ack: bool [2..],
        topics: Vec<AcknowledgeTopic>,
    }

    pub struct AcknowledgeTopic {
        topic_id: Uuid,
        partitions: Vec<AcknowledgePartition>,
    }

    pub struct AcknowledgePartition {
        partition_index: i32,
        acknowledgement_batches: Vec<AcknowledgementBatch>,
    }

    pub struct AcknowledgementBatch {
        first_offset: i64,
        last_offset: i64,
        /// One for all the offsets, or one for each: 0 is a gap, 1 accepts, 2 releases, 3 rejects and 4 renews.
        acknowledge_types: Vec<i8>,
    }

    pub struct ShareAcknowledgeResponse(versions 1..=2, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        acquisition_lock_timeout_ms: i32 [2..],
        responses: Vec<ShareAcknowledgeTopicResponse>,
        node_endpoints: Vec<NodeEndpoint>,
    }

    pub struct ShareAcknowledgeTopicResponse {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        current_leader: LeaderIdAndEpoch,
    }

    pub struct LeaderIdAndEpoch {
        leader_id: i32,
        leader_epoch: i32,
    }
}
