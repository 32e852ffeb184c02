//! CreatePartitions: raise the number of partitions in topics.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for CreatePartitionsRequest {
    const KEY: ApiKey = ApiKey::CREATE_PARTITIONS;
    type Response = CreatePartitionsResponse;
}

messages! {
    pub struct CreatePartitionsRequest(versions 0..=3, flexible 2..) {
        topics: Vec<CreatePartitionsTopic>,
        timeout_ms: i32,
        validate_only: bool,
    }

    pub struct CreatePartitionsTopic {
        name: Str,
        count: i32,
        assignments: Option<Vec<CreatePartitionsAssignment>> = Some(Vec::new()),
    }

    pub struct CreatePartitionsAssignment {
        broker_ids: Vec<i32>,
    }

    pub struct CreatePartitionsResponse(versions 0..=3, flexible 2..) {
        throttle_time_ms: i32,
        results: Vec<CreatePartitionsTopicResult>,
    }

    pub struct CreatePartitionsTopicResult {
        name: Str,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
