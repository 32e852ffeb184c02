use kampa_client::TopicPartition;
use kampa_coordinator::transactions::Producer;
use kampa_metadata::{OFFSETS_TOPIC, is_internal};
use kampa_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, AddPartitionsToTxnTopic,
    AddPartitionsToTxnTopicResult,
};
use kampa_protocol::{ErrorCode, ProducerId, Str};

use super::Call;

/// Later versions are for Kafka's brokers to ask each other.
pub(super) const VERSION_MAX: i16 = 3;

/// Either all of the partitions are added, or none.
pub(super) async fn handle(call: &Call<'_>, request: AddPartitionsToTxnRequest) -> AddPartitionsToTxnResponse {
    if call.version() > VERSION_MAX {
        return AddPartitionsToTxnResponse { error_code: ErrorCode::UNSUPPORTED_VERSION, ..Default::default() };
    }
    let (view, topics) = (call.node.view(), &request.v3_and_below_topics);
    let objection = |topic: &Str, index| match view.has_partition(topic, index) {
        false => Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        // A marker there would not pass through the partition's coordinator.
        true => (is_internal(topic) && topic != OFFSETS_TOPIC).then_some(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
    };
    let partitions: Vec<_> = topics
        .iter()
        .flat_map(|it| it.partitions.iter().map(|&index| TopicPartition::new(it.name.clone(), index)))
        .collect();
    let producer =
        Producer { id: ProducerId(request.v3_and_below_producer_id), epoch: request.v3_and_below_producer_epoch };
    let shared = match partitions.iter().any(|it| objection(&it.topic, it.index).is_some()) {
        true => ErrorCode::OPERATION_NOT_ATTEMPTED,
        false => add(call, &request.v3_and_below_transactional_id, producer, &partitions).await,
    };
    let answer = |AddPartitionsToTxnTopic { name, partitions, .. }: &AddPartitionsToTxnTopic| {
        let result = |&partition_index| AddPartitionsToTxnPartitionResult {
            partition_index,
            partition_error_code: objection(name, partition_index).unwrap_or(shared),
            ..Default::default()
        };
        AddPartitionsToTxnTopicResult {
            name: name.clone(),
            results_by_partition: partitions.iter().map(result).collect(),
            ..Default::default()
        }
    };
    AddPartitionsToTxnResponse {
        results_by_topic_v3_and_below: topics.iter().map(answer).collect(),
        ..Default::default()
    }
}

pub(super) async fn add(call: &Call<'_>, id: &Str, producer: Producer, partitions: &[TopicPartition]) -> ErrorCode {
    let added = call
        .node
        .in_transaction(id, |shard, now, _, effects| shard.add_partitions(now, id, producer, partitions, effects));
    added.await.map_or_else(|code| call.fenced_since(2, code), |()| ErrorCode::NONE)
}
