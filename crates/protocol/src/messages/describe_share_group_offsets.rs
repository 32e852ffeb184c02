//! DescribeShareGroupOffsets: where share groups stand in some or all partitions.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for DescribeShareGroupOffsetsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_SHARE_GROUP_OFFSETS;
    type Response = DescribeShareGroupOffsetsResponse;
}

messages! {
    pub struct DescribeShareGroupOffsetsRequest(versions 0..=1, flexible 0..) {
        groups: Vec<DescribeShareGroupOffsetsRequestGroup>,
    }

    pub struct DescribeShareGroupOffsetsRequestGroup {
        group_id: Str,
        /// `None` means all topics.
        topics: Option<Vec<DescribeShareGroupOffsetsRequestTopic>> = Some(Vec::new()),
    }

    pub struct DescribeShareGroupOffsetsRequestTopic {
        topic_name: Str,
        partitions: Vec<i32>,
    }

    pub struct DescribeShareGroupOffsetsResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        groups: Vec<DescribeShareGroupOffsetsResponseGroup>,
    }

    pub struct DescribeShareGroupOffsetsResponseGroup {
        group_id: Str,
        topics: Vec<DescribeShareGroupOffsetsResponseTopic>,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }

    pub struct DescribeShareGroupOffsetsResponseTopic {
        topic_name: Str,
        topic_id: Uuid,
        partitions: Vec<DescribeShareGroupOffsetsResponsePartition>,
    }

    pub struct DescribeShareGroupOffsetsResponsePartition {
        partition_index: i32,
        start_offset: i64,
        leader_epoch: i32,
        lag: i64 [1..] = -1,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
