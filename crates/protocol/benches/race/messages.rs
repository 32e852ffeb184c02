//! The three busiest APIs, read and written in both directions.

use std::hint::black_box;

use bytes::{Bytes, BytesMut};
use criterion::{BatchSize, Criterion};
use kafka_protocol::messages as peer;
use kafka_protocol::protocol::{Decodable, Encodable};
use kampa_protocol::messages::{fetch, metadata, produce};
use kampa_protocol::{Encoder, Message, Records, Str};

/// A version that all three APIs have, and in which they are flexible and name their topics.
const VERSION: i16 = 12;

/// A struct with these fields, and defaults for the rest.
macro_rules! with {
    ($module:ident::$name:ident, $($field:ident: $value:expr),*) => {
        $module::$name { $($field: $value,)* ..Default::default() }
    };
}

/// Decoding includes dropping the message. Each side is handed its frame, and encodes into a buffer that it reuses.
fn race<M: Message, Peer: Decodable + Encodable>(criterion: &mut Criterion, size: &str, message: &M) {
    let bytes = message.to_bytes(VERSION);
    let theirs = Peer::decode(&mut bytes.clone(), VERSION).unwrap();
    let (mut encoder, mut buffer) = (Encoder::new(), BytesMut::new());
    let frames = BatchSize::NumIterations(500);

    let mut group = criterion.benchmark_group(format!("{}/{size}", M::NAME));
    group.bench_function("decode/kampa", |bencher| {
        let decode = |frame: &mut Bytes| _ = black_box(&M::decode(frame, VERSION));
        bencher.iter_batched_ref(|| bytes.clone(), decode, frames);
    });
    group.bench_function("decode/kafka-protocol", |bencher| {
        let decode = |frame: &mut Bytes| _ = black_box(&Peer::decode(frame, VERSION));
        bencher.iter_batched_ref(|| bytes.clone(), decode, frames);
    });
    group.bench_function("encode/kampa", |bencher| {
        bencher.iter(|| {
            encoder.clear();
            black_box(message).encode(&mut encoder, VERSION);
        });
    });
    group.bench_function("encode/kafka-protocol", |bencher| {
        bencher.iter(|| {
            buffer.clear();
            black_box(&theirs).encode(&mut buffer, VERSION).unwrap();
        });
    });
    assert!(M::decode(&bytes, VERSION).is_ok_and(|read| read.to_bytes(VERSION) == bytes));
}

pub(super) fn race_all(criterion: &mut Criterion) {
    let (name, records) = (|| Str::new("page-views"), || Records::from(Bytes::from(vec![0; 200])));
    for (size, topics, partitions) in [("small", 1, 1), ("large", 20, 50)] {
        let partition = with!(produce::PartitionProduceData, records: records());
        let topic = with!(produce::TopicProduceData, name: name(), partition_data: vec![partition; partitions]);
        let request = with!(produce::ProduceRequest, topic_data: vec![topic; topics]);
        race::<_, peer::ProduceRequest>(criterion, size, &request);

        let outcomes = vec![Default::default(); partitions];
        let topic = with!(produce::TopicProduceResponse, name: name(), partition_responses: outcomes);
        let response = with!(produce::ProduceResponse, responses: vec![topic; topics]);
        race::<_, peer::ProduceResponse>(criterion, size, &response);

        let topic = with!(fetch::FetchTopic, topic: name(), partitions: vec![Default::default(); partitions]);
        let request = with!(fetch::FetchRequest, topics: vec![topic; topics]);
        race::<_, peer::FetchRequest>(criterion, size, &request);

        let partition = with!(fetch::PartitionData, records: records());
        let topic = with!(fetch::FetchableTopicResponse, topic: name(), partitions: vec![partition; partitions]);
        let response = with!(fetch::FetchResponse, responses: vec![topic; topics]);
        race::<_, peer::FetchResponse>(criterion, size, &response);

        // This request names no partitions, so it grows by its topics alone.
        let topic = with!(metadata::MetadataRequestTopic, name: Some(name()));
        let request = with!(metadata::MetadataRequest, topics: Some(vec![topic; topics * partitions]));
        race::<_, peer::MetadataRequest>(criterion, size, &request);

        let nodes = || [1, 2, 3].into();
        let partition = with!(metadata::MetadataResponsePartition, replica_nodes: nodes(), isr_nodes: nodes());
        let topic = with!(metadata::MetadataResponseTopic, name: Some(name()), partitions: vec![partition; partitions]);
        let response = with!(metadata::MetadataResponse, topics: vec![topic; topics]);
        race::<_, peer::MetadataResponse>(criterion, size, &response);
    }
}
