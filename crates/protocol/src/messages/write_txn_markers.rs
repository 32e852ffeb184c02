//! WriteTxnMarkers: have partition leaders append the markers that end transactions.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for WriteTxnMarkersRequest {
    const KEY: ApiKey = ApiKey::WRITE_TXN_MARKERS;
    type Response = WriteTxnMarkersResponse;
}

messages! {
    pub struct WriteTxnMarkersRequest(versions 0..=2, flexible 1..) {
        markers: Vec<WritableTxnMarker>,
    }

    pub struct WritableTxnMarker {
        producer_id: i64,
        producer_epoch: i16,
        /// True to commit, and false to abort.
        transaction_result: bool,
        topics: Vec<WritableTxnMarkerTopic>,
        coordinator_epoch: i32,
        /// The level of the feature `transaction.version` under which the transaction ran.
        transaction_version: i8 [2..],
    }

    pub struct WritableTxnMarkerTopic {
        name: Str,
        partition_indexes: Vec<i32>,
    }

    pub struct WriteTxnMarkersResponse(versions 0..=2, flexible 1..) {
        markers: Vec<WritableTxnMarkerResult>,
    }

    pub struct WritableTxnMarkerResult {
        producer_id: i64,
        topics: Vec<WritableTxnMarkerTopicResult>,
    }

    pub struct WritableTxnMarkerTopicResult {
        name: Str,
        partitions: Vec<WritableTxnMarkerPartitionResult>,
    }

    pub struct WritableTxnMarkerPartitionResult {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
