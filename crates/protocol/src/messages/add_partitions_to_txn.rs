//! AddPartitionsToTxn: enlist partitions in a transaction. Clients send up to version 3, and brokers the later ones.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AddPartitionsToTxnRequest {
    const KEY: ApiKey = ApiKey::ADD_PARTITIONS_TO_TXN;
    type Response = AddPartitionsToTxnResponse;
}

messages! {
    pub struct AddPartitionsToTxnRequest(versions 0..=5, flexible 3..) {
        transactions: Vec<AddPartitionsToTxnTransaction> [4..],
        v3_and_below_transactional_id: Str [0..=3],
        v3_and_below_producer_id: i64 [0..=3],
        v3_and_below_producer_epoch: i16 [0..=3],
        v3_and_below_topics: Vec<AddPartitionsToTxnTopic> [0..=3],
    }

    pub struct AddPartitionsToTxnTransaction {
        transactional_id: Str,
        producer_id: i64,
        producer_epoch: i16,
        /// Asks whether the partitions are in the transaction, and adds none (KIP-890).
        verify_only: bool,
        topics: Vec<AddPartitionsToTxnTopic>,
    }

    pub struct AddPartitionsToTxnTopic {
        name: Str,
        partitions: Vec<i32>,
    }

    pub struct AddPartitionsToTxnResponse(versions 0..=5, flexible 3..) {
        throttle_time_ms: i32,
        error_code: ErrorCode [4..],
        results_by_transaction: Vec<AddPartitionsToTxnResult> [4..],
        results_by_topic_v3_and_below: Vec<AddPartitionsToTxnTopicResult> [0..=3],
    }

    pub struct AddPartitionsToTxnResult {
        transactional_id: Str,
        topic_results: Vec<AddPartitionsToTxnTopicResult>,
    }

    pub struct AddPartitionsToTxnTopicResult {
        name: Str,
        results_by_partition: Vec<AddPartitionsToTxnPartitionResult>,
    }

    pub struct AddPartitionsToTxnPartitionResult {
        partition_index: i32,
        partition_error_code: ErrorCode,
    }
}
