//! ListConfigResources: the resources that have settings. Version 0 lists only client metrics subscriptions.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ListConfigResourcesRequest {
    const KEY: ApiKey = ApiKey::LIST_CONFIG_RESOURCES;
    type Response = ListConfigResourcesResponse;
}

messages! {
    pub struct ListConfigResourcesRequest(versions 0..=1, flexible 0..) {
        resource_types: Vec<i8> [1..],
    }

    pub struct ListConfigResourcesResponse(versions 0..=1, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        config_resources: Vec<ConfigResource>,
    }

    pub struct ConfigResource {
        resource_name: Str,
        resource_type: i8 [1..] = 16,
    }
}
