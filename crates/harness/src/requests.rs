//! The requests that most tests need, with the rest of their fields as a plain client sets them.

use kampa_protocol::Timestamp;
use kampa_protocol::batch::{BatchBuilder, RecordBatch, Scratch, batches};
use kampa_protocol::messages::create_topics::{CreatableTopic, CreatableTopicConfig, CreateTopicsRequest};
use kampa_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, PartitionData};
use kampa_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kampa_protocol::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestTopic};
use kampa_protocol::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};

/// Creates a topic with one replica.
pub fn create_topic(name: &str, partitions: i32, settings: &[(&str, &str)]) -> CreateTopicsRequest {
    let setting = |&(name, value): &(&str, &str)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.into()),
        ..Default::default()
    };
    let topic = CreatableTopic {
        name: name.into(),
        num_partitions: partitions,
        replication_factor: 1,
        configs: settings.iter().map(setting).collect(),
        ..Default::default()
    };
    CreateTopicsRequest { topics: vec![topic], ..Default::default() }
}

/// Finishes a batch with one keyless record for each value.
pub fn batch(mut builder: BatchBuilder, timestamp: Timestamp, values: &[impl AsRef<[u8]>]) -> RecordBatch {
    values.iter().for_each(|value| builder.push(timestamp, None, Some(value.as_ref()), &[]));
    builder.finish()
}

/// Produces one batch with `acks=all`.
pub fn produce(topic: &str, partition: i32, batch: &RecordBatch) -> ProduceRequest {
    let data = PartitionProduceData { index: partition, records: batch.to_bytes().into(), ..Default::default() };
    let topic = TopicProduceData { name: topic.into(), partition_data: vec![data], ..Default::default() };
    ProduceRequest { acks: -1, timeout_ms: 30_000, topic_data: vec![topic], ..Default::default() }
}

/// Fetches from each partition at an offset, without waiting.
pub fn fetch(topic: &str, positions: &[(i32, i64)]) -> FetchRequest {
    let partition = |&(partition, fetch_offset): &(i32, i64)| FetchPartition {
        partition,
        fetch_offset,
        partition_max_bytes: 1 << 20,
        ..Default::default()
    };
    let topic =
        FetchTopic { topic: topic.into(), partitions: positions.iter().map(partition).collect(), ..Default::default() };
    FetchRequest { min_bytes: 1, topics: vec![topic], ..Default::default() }
}

/// The offset and value of each record that was fetched, once its checksum has been verified.
pub fn records_of(partition: &PartitionData) -> Vec<(i64, Vec<u8>)> {
    let (bytes, mut scratch, mut found) = (partition.records.clone().into_bytes().unwrap(), Scratch::new(), Vec::new());
    for batch in batches(&bytes).map(Result::unwrap) {
        batch.verify_checksum().unwrap();
        let records = batch.records(&mut scratch).unwrap().map(Result::unwrap);
        found.extend(records.map(|record| (record.offset.0, record.value.unwrap_or_default().to_vec())));
    }
    found
}

/// Commits one offset from outside any generation.
pub fn commit(group: &str, topic: &str, partition: i32, offset: i64) -> OffsetCommitRequest {
    let partition =
        OffsetCommitRequestPartition { partition_index: partition, committed_offset: offset, ..Default::default() };
    let topic = OffsetCommitRequestTopic { name: topic.into(), partitions: vec![partition], ..Default::default() };
    OffsetCommitRequest { group_id: group.into(), topics: vec![topic], ..Default::default() }
}

/// Asks for one committed offset, in the layout of versions up to 7.
pub fn committed(group: &str, topic: &str, partition: i32) -> OffsetFetchRequest {
    let topic =
        OffsetFetchRequestTopic { name: topic.into(), partition_indexes: vec![partition], ..Default::default() };
    OffsetFetchRequest { group_id: group.into(), topics: Some(vec![topic]), ..Default::default() }
}
