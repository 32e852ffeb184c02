//! DeleteGroups: delete empty groups along with their offsets.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DeleteGroupsRequest {
    const KEY: ApiKey = ApiKey::DELETE_GROUPS;
    type Response = DeleteGroupsResponse;
}

messages! {
    pub struct DeleteGroupsRequest(versions 0..=3, flexible 2..) {
        groups_names: Vec<Str>,
    }

    pub struct DeleteGroupsResponse(versions 0..=3, flexible 2..) {
        throttle_time_ms: i32,
        results: Vec<DeletableGroupResult>,
    }

    pub struct DeletableGroupResult {
        group_id: Str,
        error_code: ErrorCode,
        error_message: Option<Str> [3..],
    }
}
