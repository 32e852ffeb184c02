//! ReadShareGroupStateSummary: where a share group stands in some partitions, without its batches.

pub use super::read_share_group_state::{PartitionData, ReadStateData};
use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for ReadShareGroupStateSummaryRequest {
    const KEY: ApiKey = ApiKey::READ_SHARE_GROUP_STATE_SUMMARY;
    type Response = ReadShareGroupStateSummaryResponse;
}

messages! {
    pub struct ReadShareGroupStateSummaryRequest(versions 0..=1, flexible 0..) {
        group_id: Str,
        topics: Vec<ReadStateData>,
    }

    pub struct ReadShareGroupStateSummaryResponse(versions 0..=1, flexible 0..) {
        results: Vec<ReadStateSummaryResult>,
    }

    pub struct ReadStateSummaryResult {
        topic_id: Uuid,
        partitions: Vec<PartitionResult>,
    }

    pub struct PartitionResult {
        partition: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        state_epoch: i32,
        leader_epoch: i32,
        start_offset: i64,
        delivery_complete_count: i32 [1..] = -1,
    }
}
