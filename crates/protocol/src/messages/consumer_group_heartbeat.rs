//! ConsumerGroupHeartbeat: join, stay in or leave a group whose broker assigns the partitions (KIP-848).

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for ConsumerGroupHeartbeatRequest {
    const KEY: ApiKey = ApiKey::CONSUMER_GROUP_HEARTBEAT;
    type Response = ConsumerGroupHeartbeatResponse;
}

messages! {
    /// A field that is `None` or -1 has not changed since the member's last heartbeat.
    pub struct ConsumerGroupHeartbeatRequest(versions 0..=1, flexible 0..) {
        group_id: Str,
        member_id: Str,
        /// 0 to join, -1 to leave, and -2 for a static member that will come back.
        member_epoch: i32,
        instance_id: Option<Str>,
        rack_id: Option<Str>,
        rebalance_timeout_ms: i32 = -1,
        subscribed_topic_names: Option<Vec<Str>>,
        subscribed_topic_regex: Option<Str> [1..],
        server_assignor: Option<Str>,
        /// What the member owns now.
        topic_partitions: Option<Vec<TopicPartitions>>,
    }

    pub struct TopicPartitions {
        topic_id: Uuid,
        partitions: Vec<i32>,
    }

    pub struct ConsumerGroupHeartbeatResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
        member_id: Option<Str>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        /// `None` if it has not changed.
        assignment: Option<Assignment>,
    }

    pub struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }
}
