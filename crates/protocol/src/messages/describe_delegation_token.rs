//! DescribeDelegationToken: the tokens of some or all owners.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeDelegationTokenRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_DELEGATION_TOKEN;
    type Response = DescribeDelegationTokenResponse;
}

messages! {
    pub struct DescribeDelegationTokenRequest(versions 0..=3, flexible 2..) {
        /// `None` means all owners.
        owners: Option<Vec<DescribeDelegationTokenOwner>> = Some(Vec::new()),
    }

    pub struct DescribeDelegationTokenOwner {
        principal_type: Str,
        principal_name: Str,
    }

    pub struct DescribeDelegationTokenResponse(versions 0..=3, flexible 2..) {
        error_code: ErrorCode,
        tokens: Vec<DescribedDelegationToken>,
        throttle_time_ms: i32,
    }

    pub struct DescribedDelegationToken {
        principal_type: Str,
        principal_name: Str,
        token_requester_principal_type: Str [3..],
        token_requester_principal_name: Str [3..],
        issue_timestamp: i64,
        expiry_timestamp: i64,
        max_timestamp: i64,
        token_id: Str,
        /// The token's secret.
        hmac: Bytes,
        renewers: Vec<DescribedDelegationTokenRenewer>,
    }

    pub struct DescribedDelegationTokenRenewer {
        principal_type: Str,
        principal_name: Str,
    }
}
