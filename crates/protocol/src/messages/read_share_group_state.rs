//! ReadShareGroupState: which records of some partitions a share group has been given, and finished.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for ReadShareGroupStateRequest {
    const KEY: ApiKey = ApiKey::READ_SHARE_GROUP_STATE;
    type Response = ReadShareGroupStateResponse;
}

messages! {
    pub struct ReadShareGroupStateRequest(versions 0..=0, flexible 0..) {
        group_id: Str,
        topics: Vec<ReadStateData>,
    }

    pub struct ReadStateData {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition: i32,
        leader_epoch: i32,
    }

    pub struct ReadShareGroupStateResponse(versions 0..=0, flexible 0..) {
        results: Vec<ReadStateResult>,
    }

    pub struct ReadStateResult {
        topic_id: Uuid,
        partitions: Vec<PartitionResult>,
    }

    pub struct PartitionResult {
        partition: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        state_epoch: i32,
        start_offset: i64,
        state_batches: Vec<StateBatch>,
    }

    pub struct StateBatch {
        first_offset: i64,
        last_offset: i64,
        /// 0 for available, 2 for acknowledged, and 4 for archived.
        delivery_state: i8,
        delivery_count: i16,
    }
}
