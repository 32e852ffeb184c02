//! DescribeAcls: the access rules that match a filter.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeAclsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_ACLS;
    type Response = DescribeAclsResponse;
}

messages! {
    /// In a filter, `None` and the code 1 match anything.
    pub struct DescribeAclsRequest(versions 0..=3, flexible 2..) {
        resource_type_filter: i8,
        resource_name_filter: Option<Str> = Some(Str::default()),
        /// 2 for every pattern that applies to the name, 3 for literal ones, and 4 for prefixes.
        pattern_type_filter: i8 [1..] = 3,
        principal_filter: Option<Str> = Some(Str::default()),
        host_filter: Option<Str> = Some(Str::default()),
        operation: i8,
        permission_type: i8,
    }

    pub struct DescribeAclsResponse(versions 0..=3, flexible 2..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        resources: Vec<DescribeAclsResource>,
    }

    pub struct DescribeAclsResource {
        resource_type: i8,
        resource_name: Str,
        pattern_type: i8 [1..] = 3,
        acls: Vec<AclDescription>,
    }

    pub struct AclDescription {
        principal: Str,
        host: Str,
        operation: i8,
        permission_type: i8,
    }
}
