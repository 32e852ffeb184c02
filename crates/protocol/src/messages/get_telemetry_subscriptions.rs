//! GetTelemetrySubscriptions: which of its metrics a client should send, and how often (KIP-714).

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for GetTelemetrySubscriptionsRequest {
    const KEY: ApiKey = ApiKey::GET_TELEMETRY_SUBSCRIPTIONS;
    type Response = GetTelemetrySubscriptionsResponse;
}

messages! {
    pub struct GetTelemetrySubscriptionsRequest(versions 0..=0, flexible 0..) {
        /// Zero asks for an id.
        client_instance_id: Uuid,
    }

    pub struct GetTelemetrySubscriptionsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        client_instance_id: Uuid,
        subscription_id: i32,
        accepted_compression_types: Vec<i8>,
        push_interval_ms: i32,
        telemetry_max_bytes: i32,
        delta_temporality: bool,
        /// Prefixes of the metrics' names.
        requested_metrics: Vec<Str>,
    }
}
