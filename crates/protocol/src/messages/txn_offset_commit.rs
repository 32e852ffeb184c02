//! TxnOffsetCommit: save a group's position as part of a transaction.

use crate::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

impl Request for TxnOffsetCommitRequest {
    const KEY: ApiKey = ApiKey::TXN_OFFSET_COMMIT;
    type Response = TxnOffsetCommitResponse;
}

messages! {
    pub struct TxnOffsetCommitRequest(versions 0..=6, flexible 3..) {
        transactional_id: Str,
        group_id: Str,
        producer_id: i64,
        producer_epoch: i16,
        generation_id_or_member_epoch: i32 [3..] = -1,
        member_id: Str [3..],
        group_instance_id: Option<Str> [3..],
        topics: Vec<TxnOffsetCommitRequestTopic>,
    }

    pub struct TxnOffsetCommitRequestTopic {
        name: Str [0..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitRequestPartition>,
    }

    pub struct TxnOffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [2..] = -1,
        committed_metadata: Option<Str> = Some(Str::default()),
    }

    pub struct TxnOffsetCommitResponse(versions 0..=6, flexible 3..) {
        throttle_time_ms: i32,
        topics: Vec<TxnOffsetCommitResponseTopic>,
    }

    pub struct TxnOffsetCommitResponseTopic {
        name: Str [0..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitResponsePartition>,
    }

    pub struct TxnOffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
