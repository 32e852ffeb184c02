//! ListTransactions: the transactional ids that one broker coordinates.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ListTransactionsRequest {
    const KEY: ApiKey = ApiKey::LIST_TRANSACTIONS;
    type Response = ListTransactionsResponse;
}

messages! {
    pub struct ListTransactionsRequest(versions 0..=2, flexible 0..) {
        /// Empty for every state.
        state_filters: Vec<Str>,
        /// Empty for every producer.
        producer_id_filters: Vec<i64>,
        /// Keeps those that have run for more milliseconds than this, or all if it is negative.
        duration_filter: i64 [1..] = -1,
        transactional_id_pattern: Option<Str> [2..],
    }

    pub struct ListTransactionsResponse(versions 0..=2, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        unknown_state_filters: Vec<Str>,
        transaction_states: Vec<TransactionState>,
    }

    pub struct TransactionState {
        transactional_id: Str,
        producer_id: i64,
        transaction_state: Str,
    }
}
