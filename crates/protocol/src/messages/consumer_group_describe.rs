//! ConsumerGroupDescribe: the members and assignments of groups whose broker assigns the partitions (KIP-848).

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for ConsumerGroupDescribeRequest {
    const KEY: ApiKey = ApiKey::CONSUMER_GROUP_DESCRIBE;
    type Response = ConsumerGroupDescribeResponse;
}

messages! {
    pub struct ConsumerGroupDescribeRequest(versions 0..=1, flexible 0..) {
        group_ids: Vec<Str>,
        include_authorized_operations: bool,
    }

    pub struct ConsumerGroupDescribeResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        groups: Vec<DescribedGroup>,
    }

    pub struct DescribedGroup {
        error_code: ErrorCode,
        error_message: Option<Str>,
        group_id: Str,
        group_state: Str,
        group_epoch: i32,
        assignment_epoch: i32,
        assignor_name: Str,
        members: Vec<Member>,
        authorized_operations: i32 = i32::MIN,
    }

    pub struct Member {
        member_id: Str,
        instance_id: Option<Str>,
        rack_id: Option<Str>,
        member_epoch: i32,
        client_id: Str,
        client_host: Str,
        subscribed_topic_names: Vec<Str>,
        subscribed_topic_regex: Option<Str>,
        assignment: Assignment,
        target_assignment: Assignment,
        /// 0 for a member of the classic protocol, 1 for one of the consumer protocol, and -1 if unknown.
        member_type: i8 [1..] = -1,
    }

    pub struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }

    pub struct TopicPartitions {
        topic_id: Uuid,
        topic_name: Str,
        partitions: Vec<i32>,
    }
}
