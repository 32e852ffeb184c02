//! PushTelemetry: send a client's metrics to a broker (KIP-714).

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, Uuid, messages};

impl Request for PushTelemetryRequest {
    const KEY: ApiKey = ApiKey::PUSH_TELEMETRY;
    type Response = PushTelemetryResponse;
}

messages! {
    pub struct PushTelemetryRequest(versions 0..=0, flexible 0..) {
        client_instance_id: Uuid,
        subscription_id: i32,
        terminating: bool,
        compression_type: i8,
        /// In OpenTelemetry's protobuf encoding.
        metrics: Bytes,
    }

    pub struct PushTelemetryResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }
}
