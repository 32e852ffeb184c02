//! LeaveGroup: remove members from a classic group without waiting for their sessions to end.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for LeaveGroupRequest {
    const KEY: ApiKey = ApiKey::LEAVE_GROUP;
    type Response = LeaveGroupResponse;
}

messages! {
    pub struct LeaveGroupRequest(versions 0..=5, flexible 4..) {
        group_id: Str,
        member_id: Str [0..=2],
        members: Vec<MemberIdentity> [3..],
    }

    pub struct MemberIdentity {
        member_id: Str,
        group_instance_id: Option<Str>,
        reason: Option<Str> [5..],
    }

    pub struct LeaveGroupResponse(versions 0..=5, flexible 4..) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        members: Vec<MemberResponse> [3..],
    }

    pub struct MemberResponse {
        member_id: Str,
        group_instance_id: Option<Str> = Some(Str::default()),
        error_code: ErrorCode,
    }
}
