//! The records of `__transaction_state`, in Kafka's format. Each holds the whole state of one transactional id.

use bytes::Bytes;
use kampa_protocol::{DecodeError, Encoder, Message, Str, messages};

use crate::record::{decode_value, prefixed, split_prefix};

const TRANSACTION_LOG: i16 = 0;

messages! {
    pub struct TransactionLogKey(versions 0..=0) {
        transactional_id: Str,
    }

    pub struct TransactionLogValue(versions 0..=1, flexible 1..) {
        producer_id: i64,
        /// The id that went with the epoch before this one, if whoever had that may still repeat its last request.
        previous_producer_id: i64 [1.., tag 0] = -1,
        next_producer_id: i64 [1.., tag 1] = -1,
        producer_epoch: i16,
        transaction_timeout_ms: i32,
        transaction_status: i8,
        transaction_partitions: Option<Vec<TopicPartitions>>,
        transaction_last_update_timestamp_ms: i64,
        transaction_start_timestamp_ms: i64,
        client_transaction_version: i16 [1.., tag 2],
        next_producer_epoch: i16 [1.., tag 3] = -1,
    }

    pub struct TopicPartitions {
        topic: Str,
        partition_ids: Vec<i32>,
    }
}

/// A transactional id with its state, or with `None` for a tombstone. A record of an unknown type gives nothing.
pub fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<(Str, Option<TransactionLogValue>)>, DecodeError> {
    let (TRANSACTION_LOG, key) = split_prefix(key)? else { return Ok(None) };
    Ok(Some((TransactionLogKey::decode(&key, 0)?.transactional_id, decode_value(value)?)))
}

pub(super) fn encode(scratch: &mut Encoder, id: &Str, value: Option<&TransactionLogValue>) -> (Bytes, Option<Bytes>) {
    let key = TransactionLogKey { transactional_id: id.clone(), ..Default::default() };
    (prefixed(scratch, TRANSACTION_LOG, &key, 0), value.map(|value| prefixed(scratch, 1, value, 1)))
}
