//! InitProducerId: get the id and epoch that make a producer idempotent.
//!
//! Version 6, for two-phase commit, is left out because Kafka 4.4 marks it unstable.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for InitProducerIdRequest {
    const KEY: ApiKey = ApiKey::INIT_PRODUCER_ID;
    type Response = InitProducerIdResponse;
}

messages! {
    pub struct InitProducerIdRequest(versions 0..=5, flexible 2..) {
        transactional_id: Option<Str> = Some(Str::default()),
        transaction_timeout_ms: i32,
        producer_id: i64 [3..] = -1,
        producer_epoch: i16 [3..] = -1,
    }

    pub struct InitProducerIdResponse(versions 0..=5, flexible 2..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: i64 = -1,
        producer_epoch: i16,
    }
}
