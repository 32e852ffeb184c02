//! SaslHandshake: choose a SASL mechanism. After version 0, the mechanism's own bytes follow without headers.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for SaslHandshakeRequest {
    const KEY: ApiKey = ApiKey::SASL_HANDSHAKE;
    type Response = SaslHandshakeResponse;
}

messages! {
    pub struct SaslHandshakeRequest(versions 0..=1) {
        mechanism: Str,
    }

    pub struct SaslHandshakeResponse(versions 0..=1) {
        error_code: ErrorCode,
        mechanisms: Vec<Str>,
    }
}
