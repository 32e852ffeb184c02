//! OffsetForLeaderEpoch: where a leader epoch ended, which tells a reader whether the log was truncated under it.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for OffsetForLeaderEpochRequest {
    const KEY: ApiKey = ApiKey::OFFSET_FOR_LEADER_EPOCH;
    type Response = OffsetForLeaderEpochResponse;
}

messages! {
    pub struct OffsetForLeaderEpochRequest(versions 0..=4, flexible 4..) {
        replica_id: i32 [3..] = -2,
        topics: Vec<OffsetForLeaderTopic>,
    }

    pub struct OffsetForLeaderTopic {
        topic: Str,
        partitions: Vec<OffsetForLeaderPartition>,
    }

    pub struct OffsetForLeaderPartition {
        partition: i32,
        current_leader_epoch: i32 [2..] = -1,
        leader_epoch: i32,
    }

    pub struct OffsetForLeaderEpochResponse(versions 0..=4, flexible 4..) {
        throttle_time_ms: i32 [2..],
        topics: Vec<OffsetForLeaderTopicResult>,
    }

    pub struct OffsetForLeaderTopicResult {
        topic: Str,
        partitions: Vec<EpochEndOffset>,
    }

    pub struct EpochEndOffset {
        error_code: ErrorCode,
        partition: i32,
        leader_epoch: i32 [1..] = -1,
        end_offset: i64 = -1,
    }
}
