//! IncrementalAlterConfigs: change some of a resource's dynamic settings and keep the rest.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for IncrementalAlterConfigsRequest {
    const KEY: ApiKey = ApiKey::INCREMENTAL_ALTER_CONFIGS;
    type Response = IncrementalAlterConfigsResponse;
}

messages! {
    pub struct IncrementalAlterConfigsRequest(versions 0..=1, flexible 1..) {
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
        /// 0 to set, 1 to delete, 2 to append to a list, and 3 to remove from one.
        config_operation: i8,
        value: Option<Str> = Some(Str::default()),
    }

    pub struct IncrementalAlterConfigsResponse(versions 0..=1, flexible 1..) {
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
