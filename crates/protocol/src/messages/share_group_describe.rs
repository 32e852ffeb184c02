//! ShareGroupDescribe: the members and assignments of share groups.

pub use super::consumer_group_describe::{Assignment, TopicPartitions};
use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ShareGroupDescribeRequest {
    const KEY: ApiKey = ApiKey::SHARE_GROUP_DESCRIBE;
    type Response = ShareGroupDescribeResponse;
}

messages! {
    pub struct ShareGroupDescribeRequest(versions 1..=1, flexible 0..) {
        group_ids: Vec<Str>,
        include_authorized_operations: bool,
    }

    pub struct ShareGroupDescribeResponse(versions 1..=1, flexible 0..) {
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
        rack_id: Option<Str>,
        member_epoch: i32,
        client_id: Str,
        client_host: Str,
        subscribed_topic_names: Vec<Str>,
        assignment: Assignment,
    }
}
