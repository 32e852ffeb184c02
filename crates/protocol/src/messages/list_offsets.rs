//! ListOffsets: find a partition's offset by time, or one of its ends.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ListOffsetsRequest {
    const KEY: ApiKey = ApiKey::LIST_OFFSETS;
    type Response = ListOffsetsResponse;
}

messages! {
    pub struct ListOffsetsRequest(versions 0..=11, flexible 6..) {
        replica_id: i32,
        isolation_level: i8 [2..],
        topics: Vec<ListOffsetsTopic>,
        timeout_ms: i32 [10..],
    }

    pub struct ListOffsetsTopic {
        name: Str,
        partitions: Vec<ListOffsetsPartition>,
    }

    pub struct ListOffsetsPartition {
        partition_index: i32,
        current_leader_epoch: i32 [4..] = -1,
        /// A time, or -1 for the end, -2 for the start and -3 for the latest timestamp. Lower values concern tiered
        /// storage.
        timestamp: i64,
        max_num_offsets: i32 [0] = 1,
    }

    pub struct ListOffsetsResponse(versions 0..=11, flexible 6..) {
        throttle_time_ms: i32 [2..],
        topics: Vec<ListOffsetsTopicResponse>,
    }

    pub struct ListOffsetsTopicResponse {
        name: Str,
        partitions: Vec<ListOffsetsPartitionResponse>,
    }

    pub struct ListOffsetsPartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        old_style_offsets: Vec<i64> [0],
        timestamp: i64 [1..] = -1,
        offset: i64 [1..] = -1,
        leader_epoch: i32 [4..] = -1,
    }
}
