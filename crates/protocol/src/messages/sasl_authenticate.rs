//! SaslAuthenticate: one step of a SASL exchange. Its bytes can hold a password, so keep them out of logs.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for SaslAuthenticateRequest {
    const KEY: ApiKey = ApiKey::SASL_AUTHENTICATE;
    type Response = SaslAuthenticateResponse;
}

messages! {
    pub struct SaslAuthenticateRequest(versions 0..=2, flexible 2..) {
        auth_bytes: Bytes,
    }

    pub struct SaslAuthenticateResponse(versions 0..=2, flexible 2..) {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        auth_bytes: Bytes,
        /// How soon the client must authenticate again, or 0 for never.
        session_lifetime_ms: i64 [1..],
    }
}
