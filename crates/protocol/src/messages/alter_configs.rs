//! AlterConfigs: replace all of a resource's dynamic settings.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AlterConfigsRequest {
    const KEY: ApiKey = ApiKey::ALTER_CONFIGS;
    type Response = AlterConfigsResponse;
}

messages! {
    pub struct AlterConfigsRequest(versions 0..=2, flexible 2..) {
        resources: Vec<AlterConfigsResource>,
        validate_only: bool,
    }

    pub struct AlterConfigsResource {
        resource_type: i8,
        resource_name: Str,
        configs: Vec<AlterableConfig>,
    }

    pub struct AlterableConfig {
        name: Str,
        value: Option<Str> = Some(Str::default()),
    }

    pub struct AlterConfigsResponse(versions 0..=2, flexible 2..) {
        throttle_time_ms: i32,
        responses: Vec<AlterConfigsResourceResponse>,
    }

    pub struct AlterConfigsResourceResponse {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        resource_type: i8,
        resource_name: Str,
    }
}
