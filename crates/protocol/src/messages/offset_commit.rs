//! OffsetCommit: save a group's position in some partitions.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for OffsetCommitRequest {
    const KEY: ApiKey = ApiKey::OFFSET_COMMIT;
    type Response = OffsetCommitResponse;
}

messages! {
    pub struct OffsetCommitRequest(versions 0..=10, flexible 8..) {
        group_id: Str,
        generation_id_or_member_epoch: i32 [1..] = -1,
        member_id: Str [1..],
        group_instance_id: Option<Str> [7..],
        /// -1 leaves it to the broker.
        retention_time_ms: i64 [2..=4] = -1,
        topics: Vec<OffsetCommitRequestTopic>,
    }

    pub struct OffsetCommitRequestTopic {
        name: Str [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitRequestPartition>,
    }

    pub struct OffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [6..] = -1,
        /// -1 leaves it to the broker.
        commit_timestamp: i64 [1] = -1,
        committed_metadata: Option<Str> = Some(Str::default()),
    }

    pub struct OffsetCommitResponse(versions 0..=10, flexible 8..) {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetCommitResponseTopic>,
    }

    pub struct OffsetCommitResponseTopic {
        name: Str [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitResponsePartition>,
    }

    pub struct OffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
