//! AlterPartitionReassignments: start moving partitions to other brokers, or cancel the moves.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AlterPartitionReassignmentsRequest {
    const KEY: ApiKey = ApiKey::ALTER_PARTITION_REASSIGNMENTS;
    type Response = AlterPartitionReassignmentsResponse;
}

messages! {
    pub struct AlterPartitionReassignmentsRequest(versions 0..=1, flexible 0..) {
        timeout_ms: i32 = 60_000,
        allow_replication_factor_change: bool [1..] = true,
        topics: Vec<ReassignableTopic>,
    }

    pub struct ReassignableTopic {
        name: Str,
        partitions: Vec<ReassignablePartition>,
    }

    pub struct ReassignablePartition {
        partition_index: i32,
        /// Null cancels the move that is under way.
        replicas: Option<Vec<i32>>,
    }

    pub struct AlterPartitionReassignmentsResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        allow_replication_factor_change: bool [1..] = true,
        error_code: ErrorCode,
        error_message: Option<Str>,
        responses: Vec<ReassignableTopicResponse>,
    }

    pub struct ReassignableTopicResponse {
        name: Str,
        partitions: Vec<ReassignablePartitionResponse>,
    }

    pub struct ReassignablePartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
