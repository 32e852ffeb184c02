//! ElectLeaders: give partitions to their preferred replicas, or to any replica that is left.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ElectLeadersRequest {
    const KEY: ApiKey = ApiKey::ELECT_LEADERS;
    type Response = ElectLeadersResponse;
}

messages! {
    pub struct ElectLeadersRequest(versions 0..=2, flexible 2..) {
        /// 0 for a preferred election, and 1 for an unclean one.
        election_type: i8 [1..],
        /// Null stands for every partition.
        topic_partitions: Option<Vec<TopicPartitions>> = Some(Vec::new()),
        timeout_ms: i32 = 60_000,
    }

    pub struct TopicPartitions {
        topic: Str,
        partitions: Vec<i32>,
    }

    pub struct ElectLeadersResponse(versions 0..=2, flexible 2..) {
        throttle_time_ms: i32,
        error_code: ErrorCode [1..],
        replica_election_results: Vec<ReplicaElectionResult>,
    }

    pub struct ReplicaElectionResult {
        topic: Str,
        partition_result: Vec<PartitionResult>,
    }

    pub struct PartitionResult {
        partition_id: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
