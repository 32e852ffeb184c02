//! DeleteAcls: remove the access rules that match some filters.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DeleteAclsRequest {
    const KEY: ApiKey = ApiKey::DELETE_ACLS;
    type Response = DeleteAclsResponse;
}

messages! {
    pub struct DeleteAclsRequest(versions 0..=3, flexible 2..) {
        filters: Vec<DeleteAclsFilter>,
    }

    /// `None` and the code 1 match anything.
    pub struct DeleteAclsFilter {
        resource_type_filter: i8,
        resource_name_filter: Option<Str> = Some(Str::default()),
        pattern_type_filter: i8 [1..] = 3,
        principal_filter: Option<Str> = Some(Str::default()),
        host_filter: Option<Str> = Some(Str::default()),
        operation: i8,
        permission_type: i8,
    }

    pub struct DeleteAclsResponse(versions 0..=3, flexible 2..) {
        throttle_time_ms: i32,
        filter_results: Vec<DeleteAclsFilterResult>,
    }

    pub struct DeleteAclsFilterResult {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        matching_acls: Vec<DeleteAclsMatchingAcl>,
    }

    pub struct DeleteAclsMatchingAcl {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        resource_type: i8,
        resource_name: Str,
        pattern_type: i8 [1..] = 3,
        principal: Str,
        host: Str,
        operation: i8,
        permission_type: i8,
    }
}
