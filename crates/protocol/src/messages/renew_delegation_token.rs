//! RenewDelegationToken: put off a token's expiry.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, messages};

impl Request for RenewDelegationTokenRequest {
    const KEY: ApiKey = ApiKey::RENEW_DELEGATION_TOKEN;
    type Response = RenewDelegationTokenResponse;
}

messages! {
    pub struct RenewDelegationTokenRequest(versions 0..=2, flexible 2..) {
        /// The token's secret.
        hmac: Bytes,
        renew_period_ms: i64,
    }

    pub struct RenewDelegationTokenResponse(versions 0..=2, flexible 2..) {
        error_code: ErrorCode,
        expiry_timestamp_ms: i64,
        throttle_time_ms: i32,
    }
}
