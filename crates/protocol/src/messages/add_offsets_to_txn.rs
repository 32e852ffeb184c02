//! AddOffsetsToTxn: enlist a group's committed offsets in a transaction.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AddOffsetsToTxnRequest {
    const KEY: ApiKey = ApiKey::ADD_OFFSETS_TO_TXN;
    type Response = AddOffsetsToTxnResponse;
}

messages! {
    pub struct AddOffsetsToTxnRequest(versions 0..=4, flexible 3..) {
        transactional_id: Str,
        producer_id: i64,
        producer_epoch: i16,
        group_id: Str,
    }

    pub struct AddOffsetsToTxnResponse(versions 0..=4, flexible 3..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }
}
