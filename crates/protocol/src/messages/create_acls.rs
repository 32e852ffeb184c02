//! CreateAcls: add access rules.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for CreateAclsRequest {
    const KEY: ApiKey = ApiKey::CREATE_ACLS;
    type Response = CreateAclsResponse;
}

messages! {
    pub struct CreateAclsRequest(versions 0..=3, flexible 2..) {
        creations: Vec<AclCreation>,
    }

    pub struct AclCreation {
        resource_type: i8,
        resource_name: Str,
        /// 3 if the name is literal, and 4 if it is a prefix.
        resource_pattern_type: i8 [1..] = 3,
        principal: Str,
        host: Str,
        operation: i8,
        /// 2 to deny, and 3 to allow.
        permission_type: i8,
    }

    pub struct CreateAclsResponse(versions 0..=3, flexible 2..) {
        throttle_time_ms: i32,
        results: Vec<AclCreationResult>,
    }

    pub struct AclCreationResult {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
    }
}
