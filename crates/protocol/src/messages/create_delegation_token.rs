//! CreateDelegationToken: get a secret that stands in for a principal's credentials for a time.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for CreateDelegationTokenRequest {
    const KEY: ApiKey = ApiKey::CREATE_DELEGATION_TOKEN;
    type Response = CreateDelegationTokenResponse;
}

messages! {
    pub struct CreateDelegationTokenRequest(versions 0..=3, flexible 2..) {
        /// `None` if the sender is to own the token.
        owner_principal_type: Option<Str> [3..] = Some(Str::default()),
        owner_principal_name: Option<Str> [3..] = Some(Str::default()),
        renewers: Vec<CreatableRenewers>,
        /// -1 leaves it to the broker.
        max_lifetime_ms: i64,
    }

    pub struct CreatableRenewers {
        principal_type: Str,
        principal_name: Str,
    }

    pub struct CreateDelegationTokenResponse(versions 0..=3, flexible 2..) {
        error_code: ErrorCode,
        principal_type: Str,
        principal_name: Str,
        token_requester_principal_type: Str [3..],
        token_requester_principal_name: Str [3..],
        issue_timestamp_ms: i64,
        expiry_timestamp_ms: i64,
        max_timestamp_ms: i64,
        token_id: Str,
        /// The token's secret.
        hmac: Bytes,
        throttle_time_ms: i32,
    }
}
