//! The three busiest APIs, read and written by this crate and by `kafka-protocol`.

use std::hint::black_box;

use bytes::{Bytes, BytesMut};
use criterion::{Criterion, Throughput, criterion_main};
use kafka_protocol::messages as peer;
use kafka_protocol::protocol::{Decodable, Encodable};
use kampa_protocol::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, FetchableTopicResponse, PartitionData,
};
use kampa_protocol::messages::metadata::{MetadataResponse, MetadataResponsePartition, MetadataResponseTopic};
use kampa_protocol::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use kampa_protocol::{Encoder, Message, Records};

/// A version that all three APIs have, and in which they are flexible and name their topics.
const VERSION: i16 = 12;

fn race<M: Message, Peer: Decodable + Encodable>(criterion: &mut Criterion, size: &str, message: &M) {
    let bytes = message.to_bytes(VERSION);
    let theirs = Peer::decode(&mut bytes.clone(), VERSION).unwrap();
    let (mut encoder, mut buffer) = (Encoder::new(), BytesMut::new());

    let mut group = criterion.benchmark_group(format!("{}/{size}", M::NAME));
    group.throughput(Throughput::Elements(1));
    group.bench_function("decode/kampa", |bencher| bencher.iter(|| M::decode(black_box(&bytes), VERSION).unwrap()));
    group.bench_function("decode/kafka-protocol", |bencher| {
        bencher.iter(|| Peer::decode(&mut black_box(&bytes).clone(), VERSION).unwrap());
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
}

fn benches() {
    let criterion = &mut Criterion::default().configure_from_args();
    let records = || Records::from(Bytes::from(vec![0; 200]));
    for (size, topics, partitions) in [("small", 1, 1), ("large", 20, 50)] {
        let topic = TopicProduceData {
            name: "page-views".into(),
            partition_data: vec![PartitionProduceData { records: records(), ..Default::default() }; partitions],
            ..Default::default()
        };
        let request = ProduceRequest { topic_data: vec![topic; topics], ..Default::default() };
        race::<_, peer::ProduceRequest>(criterion, size, &request);

        let topic = FetchTopic {
            topic: "page-views".into(),
            partitions: vec![FetchPartition::default(); partitions],
            ..Default::default()
        };
        let request = FetchRequest { topics: vec![topic; topics], ..Default::default() };
        race::<_, peer::FetchRequest>(criterion, size, &request);

        let topic = FetchableTopicResponse {
            topic: "page-views".into(),
            partitions: vec![PartitionData { records: records(), ..Default::default() }; partitions],
            ..Default::default()
        };
        let response = FetchResponse { responses: vec![topic; topics], ..Default::default() };
        race::<_, peer::FetchResponse>(criterion, size, &response);

        let partition =
            MetadataResponsePartition { replica_nodes: vec![1, 2, 3], isr_nodes: vec![1, 2, 3], ..Default::default() };
        let topic = MetadataResponseTopic {
            name: Some("page-views".into()),
            partitions: vec![partition; partitions],
            ..Default::default()
        };
        let response = MetadataResponse { topics: vec![topic; topics], ..Default::default() };
        race::<_, peer::MetadataResponse>(criterion, size, &response);
    }
}

criterion_main!(benches);
