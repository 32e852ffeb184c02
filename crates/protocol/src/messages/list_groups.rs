//! ListGroups: the groups that one broker coordinates.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ListGroupsRequest {
    const KEY: ApiKey = ApiKey::LIST_GROUPS;
    type Response = ListGroupsResponse;
}

messages! {
    pub struct ListGroupsRequest(versions 0..=5, flexible 3..) {
        states_filter: Vec<Str> [4..],
        types_filter: Vec<Str> [5..],
    }

    pub struct ListGroupsResponse(versions 0..=5, flexible 3..) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        groups: Vec<ListedGroup>,
    }

    pub struct ListedGroup {
        group_id: Str,
        protocol_type: Str,
        group_state: Str [4..],
        group_type: Str [5..],
    }
}
