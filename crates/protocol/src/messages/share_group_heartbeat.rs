//! ShareGroupHeartbeat: join, stay in or leave a group whose members share partitions like a queue (KIP-932).

pub use super::consumer_group_heartbeat::{Assignment, TopicPartitions};
use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ShareGroupHeartbeatRequest {
    const KEY: ApiKey = ApiKey::SHARE_GROUP_HEARTBEAT;
    type Response = ShareGroupHeartbeatResponse;
}

messages! {
    pub struct ShareGroupHeartbeatRequest(versions 1..=1, flexible 0..) {
        group_id: Str,
        member_id: Str,
        /// 0 to join, and -1 to leave.
        member_epoch: i32,
        rack_id: Option<Str>,
        /// `None` if they have not changed.
        subscribed_topic_names: Option<Vec<Str>>,
    }

    pub struct ShareGroupHeartbeatResponse(versions 1..=1, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        member_id: Option<Str>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        /// `None` if it has not changed.
        assignment: Option<Assignment>,
    }
}
