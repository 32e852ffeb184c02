//! DescribeProducers: the producers that a partition's leader remembers.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeProducersRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_PRODUCERS;
    type Response = DescribeProducersResponse;
}

messages! {
    pub struct DescribeProducersRequest(versions 0..=0, flexible 0..) {
        topics: Vec<TopicRequest>,
    }

    pub struct TopicRequest {
        name: Str,
        partition_indexes: Vec<i32>,
    }

    pub struct DescribeProducersResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        topics: Vec<TopicResponse>,
    }

    pub struct TopicResponse {
        name: Str,
        partitions: Vec<PartitionResponse>,
    }

    pub struct PartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        active_producers: Vec<ProducerState>,
    }

    pub struct ProducerState {
        producer_id: i64,
        producer_epoch: i32,
        last_sequence: i32 = -1,
        last_timestamp: i64 = -1,
        coordinator_epoch: i32,
        /// -1 if no transaction is open.
        current_txn_start_offset: i64 = -1,
    }
}
