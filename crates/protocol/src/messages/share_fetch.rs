//! ShareFetch: acquire records for a member of a share group, and acknowledge earlier ones.

pub use super::share_acknowledge::{AcknowledgementBatch, LeaderIdAndEpoch, NodeEndpoint};
use crate::{ApiKey, ErrorCode, Records, Request, Str, Uuid, messages};

impl Request for ShareFetchRequest {
    const KEY: ApiKey = ApiKey::SHARE_FETCH;
    type Response = ShareFetchResponse;
}

messages! {
    pub struct ShareFetchRequest(versions 1..=2, flexible 0..) {
        group_id: Option<Str>,
        member_id: Option<Str> = Some(Str::default()),
        /// 0 to open a session, -1 to close it, and otherwise one more than in the last request.
        share_session_epoch: i32,
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32 = i32::MAX,
        max_records: i32,
        batch_size: i32,
        /// 0 lets whole batches exceed `max_records`, and 1 does not.
        share_acquire_mode: i8 [2..],
        is_renew_ack: bool [2..],
        topics: Vec<FetchTopic>,
        forgotten_topics_data: Vec<ForgottenTopic>,
    }

    pub struct FetchTopic {
        topic_id: Uuid,
        partitions: Vec<FetchPartition>,
    }

    pub struct FetchPartition {
        partition_index: i32,
        acknowledgement_batches: Vec<AcknowledgementBatch>,
    }

    pub struct ForgottenTopic {
        topic_id: Uuid,
        partitions: Vec<i32>,
    }

    pub struct ShareFetchResponse(versions 1..=2, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        acquisition_lock_timeout_ms: i32,
        responses: Vec<ShareFetchableTopicResponse>,
        node_endpoints: Vec<NodeEndpoint>,
    }

    pub struct ShareFetchableTopicResponse {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        acknowledge_error_code: ErrorCode,
        acknowledge_error_message: Option<Str>,
        current_leader: LeaderIdAndEpoch,
        records: Records,
        /// Which of the records are this member's to process.
        acquired_records: Vec<AcquiredRecords>,
    }

    pub struct AcquiredRecords {
        first_offset: i64,
        last_offset: i64,
        delivery_count: i16,
    }
}
