//! ExpireDelegationToken: end a token, now or after a while.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, messages};

impl Request for ExpireDelegationTokenRequest {
    const KEY: ApiKey = ApiKey::EXPIRE_DELEGATION_TOKEN;
    type Response = ExpireDelegationTokenResponse;
}

messages! {
    pub struct ExpireDelegationTokenRequest(versions 0..=2, flexible 2..) {
        /// The token's secret.
        hmac: Bytes,
        /// Negative for now.
        expiry_time_period_ms: i64,
    }

    pub struct ExpireDelegationTokenResponse(versions 0..=2, flexible 2..) {
        error_code: ErrorCode,
        expiry_timestamp_ms: i64,
        throttle_time_ms: i32,
    }
}
