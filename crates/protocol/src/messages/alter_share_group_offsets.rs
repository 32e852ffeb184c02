//! AlterShareGroupOffsets: set where an empty share group starts in some partitions.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for AlterShareGroupOffsetsRequest {
    const KEY: ApiKey = ApiKey::ALTER_SHARE_GROUP_OFFSETS;
    type Response = AlterShareGroupOffsetsResponse;
}

messages! {
    pub struct AlterShareGroupOffsetsRequest(versions 0..=0, flexible 0..) {
        group_id: Str,
        topics: Vec<AlterShareGroupOffsetsRequestTopic>,
    }

    pub struct AlterShareGroupOffsetsRequestTopic {
        topic_name: Str,
        partitions: Vec<AlterShareGroupOffsetsRequestPartition>,
    }

    pub struct AlterShareGroupOffsetsRequestPartition {
        partition_index: i32,
        start_offset: i64,
    }

    pub struct AlterShareGroupOffsetsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        responses: Vec<AlterShareGroupOffsetsResponseTopic>,
    }

    pub struct AlterShareGroupOffsetsResponseTopic {
        topic_name: Str,
        topic_id: Uuid,
        partitions: Vec<AlterShareGroupOffsetsResponsePartition>,
    }

    pub struct AlterShareGroupOffsetsResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
