//! DescribeTransactions: the state and partitions of some transactional ids.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeTransactionsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_TRANSACTIONS;
    type Response = DescribeTransactionsResponse;
}

messages! {
    pub struct DescribeTransactionsRequest(versions 0..=0, flexible 0..) {
        transactional_ids: Vec<Str>,
    }

    pub struct DescribeTransactionsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        transaction_states: Vec<TransactionState>,
    }

    pub struct TransactionState {
        error_code: ErrorCode,
        transactional_id: Str,
        transaction_state: Str,
        transaction_timeout_ms: i32,
        transaction_start_time_ms: i64,
        producer_id: i64,
        producer_epoch: i16,
        topics: Vec<TopicData>,
    }

    pub struct TopicData {
        topic: Str,
        partitions: Vec<i32>,
    }
}
