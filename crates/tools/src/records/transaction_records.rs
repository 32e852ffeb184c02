//! The records of `__transaction_state` as fields.

use kampa_coordinator::transactions::State;
use kampa_coordinator::transactions::record::{TopicPartitions, TransactionLogValue, decode};
use kampa_protocol::batch::Record;
use serde_json::{Value, json};

use super::group_records::object;
use super::internal_record::{InternalRecord, prefixes};

/// `None` for a type of record that Kampa does not write.
pub(super) fn read(record: &Record<'_>) -> Result<Option<InternalRecord>, String> {
    let Some(key) = record.key else { return Ok(None) };
    let [key_type, version] = prefixes(record);
    Ok(decode(key, record.value).map_err(|error| error.to_string())?.map(|(id, value)| InternalRecord {
        key_type,
        key: json!({"transactionalId": id}),
        version,
        value: value.as_ref().map(fields),
    }))
}

/// Tagged fields are shown only when they are set.
fn fields(value: &TransactionLogValue) -> Value {
    let status = value.transaction_status;
    let status = State::from_status(status).map_or_else(|| status.to_string(), |state| state.name().into());
    let topic = |it: &TopicPartitions| json!({"topic": it.topic, "partitionIds": it.partition_ids});
    let partitions = value.transaction_partitions.as_ref().map(|topics| Value::from_iter(topics.iter().map(topic)));
    object([
        ("producerId", true, json!(value.producer_id)),
        ("previousProducerId", value.previous_producer_id != -1, json!(value.previous_producer_id)),
        ("nextProducerId", value.next_producer_id != -1, json!(value.next_producer_id)),
        ("producerEpoch", true, json!(value.producer_epoch)),
        ("nextProducerEpoch", value.next_producer_epoch != -1, json!(value.next_producer_epoch)),
        ("transactionTimeoutMs", true, json!(value.transaction_timeout_ms)),
        ("transactionStatus", true, json!(status)),
        ("transactionPartitions", true, json!(partitions)),
        ("transactionLastUpdateTimestampMs", true, json!(value.transaction_last_update_timestamp_ms)),
        ("transactionStartTimestampMs", true, json!(value.transaction_start_timestamp_ms)),
        ("clientTransactionVersion", value.client_transaction_version != 0, json!(value.client_transaction_version)),
    ])
}
