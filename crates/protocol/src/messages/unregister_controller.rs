//! UnregisterController: remove the registration of a controller that has gone for good.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for UnregisterControllerRequest {
    const KEY: ApiKey = ApiKey::UNREGISTER_CONTROLLER;
    type Response = UnregisterControllerResponse;
}

messages! {
    pub struct UnregisterControllerRequest(versions 0..=0, flexible 0..) {
        controller_id: i32,
    }

    pub struct UnregisterControllerResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
    }
}
