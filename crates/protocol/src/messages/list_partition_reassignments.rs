//! ListPartitionReassignments: the partitions that are on their way to other brokers.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ListPartitionReassignmentsRequest {
    const KEY: ApiKey = ApiKey::LIST_PARTITION_REASSIGNMENTS;
    type Response = ListPartitionReassignmentsResponse;
}

messages! {
    pub struct ListPartitionReassignmentsRequest(versions 0..=0, flexible 0..) {
        timeout_ms: i32 = 60_000,
        /// Null stands for every partition.
        topics: Option<Vec<ListPartitionReassignmentsTopics>>,
    }

    pub struct ListPartitionReassignmentsTopics {
        name: Str,
        partition_indexes: Vec<i32>,
    }

    pub struct ListPartitionReassignmentsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        topics: Vec<OngoingTopicReassignment>,
    }

    pub struct OngoingTopicReassignment {
        name: Str,
        partitions: Vec<OngoingPartitionReassignment>,
    }

    pub struct OngoingPartitionReassignment {
        partition_index: i32,
        replicas: Vec<i32>,
        adding_replicas: Vec<i32>,
        removing_replicas: Vec<i32>,
    }
}
