//! Heartbeat: keep a classic group's member alive, and learn of a rebalance.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for HeartbeatRequest {
    const KEY: ApiKey = ApiKey::HEARTBEAT;
    type Response = HeartbeatResponse;
}

messages! {
    pub struct HeartbeatRequest(versions 0..=4, flexible 4..) {
        group_id: Str,
        generation_id: i32,
        member_id: Str,
        group_instance_id: Option<Str> [3..],
    }

    pub struct HeartbeatResponse(versions 0..=4, flexible 4..) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
    }
}
