//! UnregisterBroker: make the cluster forget a broker.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for UnregisterBrokerRequest {
    const KEY: ApiKey = ApiKey::UNREGISTER_BROKER;
    type Response = UnregisterBrokerResponse;
}

messages! {
    pub struct UnregisterBrokerRequest(versions 0..=0, flexible 0..) {
        broker_id: i32,
    }

    pub struct UnregisterBrokerResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str>,
    }
}
