//! FindCoordinator: the broker in charge of a group or a transactional id.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for FindCoordinatorRequest {
    const KEY: ApiKey = ApiKey::FIND_COORDINATOR;
    type Response = FindCoordinatorResponse;
}

messages! {
    pub struct FindCoordinatorRequest(versions 0..=6, flexible 3..) {
        key: Str [0..=3],
        /// 0 for a group, 1 for a transactional id, and 2 for a share partition.
        key_type: i8 [1..],
        coordinator_keys: Vec<Str> [4..],
    }

    pub struct FindCoordinatorResponse(versions 0..=6, flexible 3..) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..=3],
        error_message: Option<Str> [1..=3] = Some(Str::default()),
        node_id: i32 [0..=3],
        host: Str [0..=3],
        port: i32 [0..=3],
        coordinators: Vec<Coordinator> [4..],
    }

    pub struct Coordinator {
        key: Str,
        node_id: i32,
        host: Str,
        port: i32,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
    }
}
