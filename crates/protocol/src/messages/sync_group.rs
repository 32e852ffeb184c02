//! SyncGroup: a classic group's leader hands in the assignments, and every member gets its own.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for SyncGroupRequest {
    const KEY: ApiKey = ApiKey::SYNC_GROUP;
    type Response = SyncGroupResponse;
}

messages! {
    pub struct SyncGroupRequest(versions 0..=5, flexible 4..) {
        group_id: Str,
        generation_id: i32,
        member_id: Str,
        group_instance_id: Option<Str> [3..],
        protocol_type: Option<Str> [5..],
        protocol_name: Option<Str> [5..],
        assignments: Vec<SyncGroupRequestAssignment>,
    }

    pub struct SyncGroupRequestAssignment {
        member_id: Str,
        assignment: Bytes,
    }

    pub struct SyncGroupResponse(versions 0..=5, flexible 4..) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        protocol_type: Option<Str> [5..],
        protocol_name: Option<Str> [5..],
        assignment: Bytes,
    }
}
