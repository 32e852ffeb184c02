//! EndTxn: commit or abort a transaction.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for EndTxnRequest {
    const KEY: ApiKey = ApiKey::END_TXN;
    type Response = EndTxnResponse;
}

messages! {
    pub struct EndTxnRequest(versions 0..=5, flexible 3..) {
        transactional_id: Str,
        producer_id: i64,
        producer_epoch: i16,
        committed: bool,
    }

    pub struct EndTxnResponse(versions 0..=5, flexible 3..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        /// With `producer_epoch`, what the next transaction must use (KIP-890).
        producer_id: i64 [5..] = -1,
        producer_epoch: i16 [5..] = -1,
    }
}
