//! DescribeTopicPartitions: topics and their partitions, a page at a time (KIP-966).

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for DescribeTopicPartitionsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_TOPIC_PARTITIONS;
    type Response = DescribeTopicPartitionsResponse;
}

messages! {
    pub struct DescribeTopicPartitionsRequest(versions 0..=0, flexible 0..) {
        topics: Vec<TopicRequest>,
        response_partition_limit: i32 = 2000,
        cursor: Option<Cursor>,
    }

    pub struct TopicRequest {
        name: Str,
    }

    pub struct Cursor {
        topic_name: Str,
        partition_index: i32,
    }

    pub struct DescribeTopicPartitionsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        topics: Vec<DescribeTopicPartitionsResponseTopic>,
        next_cursor: Option<Cursor>,
    }

    pub struct DescribeTopicPartitionsResponseTopic {
        error_code: ErrorCode,
        name: Option<Str> = Some(Str::default()),
        topic_id: Uuid,
        is_internal: bool,
        partitions: Vec<DescribeTopicPartitionsResponsePartition>,
        topic_authorized_operations: i32 = i32::MIN,
    }

    pub struct DescribeTopicPartitionsResponsePartition {
        error_code: ErrorCode,
        partition_index: i32,
        leader_id: i32,
        leader_epoch: i32 = -1,
        replica_nodes: Vec<i32>,
        isr_nodes: Vec<i32>,
        eligible_leader_replicas: Option<Vec<i32>>,
        last_known_elr: Option<Vec<i32>>,
        offline_replicas: Vec<i32>,
    }
}
