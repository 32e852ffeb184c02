//! DescribeUserScramCredentials: which SCRAM mechanisms some or all users have passwords for.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeUserScramCredentialsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_USER_SCRAM_CREDENTIALS;
    type Response = DescribeUserScramCredentialsResponse;
}

messages! {
    pub struct DescribeUserScramCredentialsRequest(versions 0..=0, flexible 0..) {
        /// `None` and an empty list both mean all users.
        users: Option<Vec<UserName>> = Some(Vec::new()),
    }

    pub struct UserName {
        name: Str,
    }

    pub struct DescribeUserScramCredentialsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        results: Vec<DescribeUserScramCredentialsResult>,
    }

    pub struct DescribeUserScramCredentialsResult {
        user: Str,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        credential_infos: Vec<CredentialInfo>,
    }

    pub struct CredentialInfo {
        /// 1 for SCRAM-SHA-256, and 2 for SCRAM-SHA-512.
        mechanism: i8,
        iterations: i32,
    }
}
