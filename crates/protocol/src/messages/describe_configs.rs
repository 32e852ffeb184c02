//! DescribeConfigs: the settings of topics, brokers and other resources, and where each value comes from.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeConfigsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_CONFIGS;
    type Response = DescribeConfigsResponse;
}

messages! {
    pub struct DescribeConfigsRequest(versions 0..=4, flexible 4..) {
        resources: Vec<DescribeConfigsResource>,
        include_synonyms: bool [1..],
        include_documentation: bool [3..],
    }

    pub struct DescribeConfigsResource {
        resource_type: i8,
        resource_name: Str,
        configuration_keys: Option<Vec<Str>> = Some(Vec::new()),
    }

    pub struct DescribeConfigsResponse(versions 0..=4, flexible 4..) {
        throttle_time_ms: i32,
        results: Vec<DescribeConfigsResult>,
    }

    pub struct DescribeConfigsResult {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        resource_type: i8,
        resource_name: Str,
        configs: Vec<DescribeConfigsResourceResult>,
    }

    pub struct DescribeConfigsResourceResult {
        name: Str,
        value: Option<Str> = Some(Str::default()),
        read_only: bool,
        is_default: bool [0],
        config_source: i8 [1..] = -1,
        is_sensitive: bool,
        synonyms: Vec<DescribeConfigsSynonym> [1..],
        config_type: i8 [3..],
        documentation: Option<Str> [3..] = Some(Str::default()),
    }

    pub struct DescribeConfigsSynonym {
        name: Str,
        value: Option<Str> = Some(Str::default()),
        source: i8,
    }
}
