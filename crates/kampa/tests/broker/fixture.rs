//! A running broker, and the steps that tests of several areas take.

use std::io::{ErrorKind, Read};
use std::path::Path;

use kampa_harness::{Client, Server, requests, soon};
use kampa_protocol::batch::{BatchBuilder, RecordBatch};
use kampa_protocol::messages::delete_records::*;
use kampa_protocol::messages::delete_topics::DeleteTopicsRequest;
use kampa_protocol::messages::fetch::{FetchRequest, PartitionData};
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::list_offsets::*;
use kampa_protocol::messages::metadata::*;
use kampa_protocol::messages::offset_fetch::OffsetFetchResponsePartition;
use kampa_protocol::messages::produce::{PartitionProduceResponse, ProduceRequest};
use kampa_protocol::{ErrorCode, Request, Timestamp};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_kampa");

/// The topic of a test that needs only one.
pub(crate) const TOPIC: &str = "events";
pub(crate) const GROUP: &str = "readers";

/// The timestamps that ask ListOffsets for a log's two ends.
pub(crate) const LATEST: i64 = -1;
pub(crate) const EARLIEST: i64 = -2;

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Messages have many fields, and a test names the few that matter to it.
pub(crate) fn default<T: Default>() -> T {
    T::default()
}

/// A server that has not been started.
pub(crate) fn server(settings: &str) -> Server {
    // Records carry small timestamps, which Kafka's week of retention would count as long expired.
    let settings = format!("offsets.topic.num.partitions=2\nlog.retention.ms=-1\n{settings}");
    // Several reactors, as on a large machine, whatever this one has.
    Server::kampa(Path::new(BINARY), &settings).with_arguments(&["--threads", "3"])
}

pub(crate) fn batch(values: &[impl AsRef<[u8]>]) -> RecordBatch {
    requests::batch(BatchBuilder::new(), Timestamp(1_000), values)
}

/// A batch with one record at each time.
pub(crate) fn timed_batch(mut builder: BatchBuilder, times: &[i64]) -> RecordBatch {
    times.iter().for_each(|&time| builder.push(Timestamp(time), Some(b"key"), Some(b"value"), &[]));
    builder.finish()
}

/// A batch whose checksum is right, whatever `edit` has done to it.
pub(crate) fn edited(mut batch: RecordBatch, edit: impl FnOnce(&mut RecordBatch)) -> RecordBatch {
    edit(&mut batch);
    batch.header.seal(&batch.body);
    batch
}

pub(crate) fn values(partition: &PartitionData) -> Vec<String> {
    requests::records_of(partition).into_iter().map(|(_, value)| String::from_utf8(value).unwrap()).collect()
}

pub(crate) fn metadata_of(name: &str, allow_auto_topic_creation: bool) -> MetadataRequest {
    let topic = MetadataRequestTopic { name: Some(name.into()), ..default() };
    MetadataRequest { topics: Some(vec![topic]), allow_auto_topic_creation, ..default() }
}

pub(crate) fn is_closed(client: &mut Client) -> bool {
    client.stream().read(&mut [0]).map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |read| read == 0)
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    Clean,
    Kill,
}

/// A server and a connection to it. Methods that name no partition mean the first of [`TOPIC`].
pub(crate) struct Broker {
    pub(crate) server: Server,
    pub(crate) client: Client,
}

impl Broker {
    pub(crate) fn start(settings: &str) -> Self {
        let server = server(settings).started();
        Self { client: server.client(), server }
    }

    pub(crate) fn with_topic(partitions: i32, settings: Pairs) -> Self {
        let mut broker = Self::start("");
        broker.create(TOPIC, partitions, settings);
        broker
    }

    pub(crate) fn restart(&mut self, stop: Stop) {
        match stop {
            Stop::Clean => assert!(self.server.stop().success()),
            Stop::Kill => self.server.kill(),
        }
        self.server.start();
        self.client = self.server.client();
    }

    #[track_caller]
    pub(crate) fn call<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        self.client.call(version, request)
    }

    #[track_caller]
    pub(crate) fn create(&mut self, name: &str, partitions: i32, settings: Pairs) {
        let created = self.call(7, &requests::create_topic(name, partitions, settings)).topics.remove(0);
        assert_eq!(created.error_code, ErrorCode::NONE, "{:?}", created.error_message);
    }

    pub(crate) fn delete(&mut self, name: &str) -> ErrorCode {
        let request = DeleteTopicsRequest { topic_names: vec![name.into()], timeout_ms: 30_000, ..default() };
        self.call(5, &request).responses[0].error_code
    }

    pub(crate) fn describe(&mut self, name: &str) -> MetadataResponseTopic {
        self.call(12, &metadata_of(name, false)).topics.remove(0)
    }

    pub(crate) fn produce(&mut self, version: i16, request: &ProduceRequest) -> PartitionProduceResponse {
        self.call(version, request).responses.remove(0).partition_responses.remove(0)
    }

    /// The offset that a batch got, or why it got none.
    pub(crate) fn offer(&mut self, topic: &str, partition: i32, batch: &RecordBatch) -> Result<i64, ErrorCode> {
        let response = self.produce(12, &requests::produce(topic, partition, batch));
        assert_eq!(response.error_code.is_error(), response.base_offset == -1, "a refusal names no offset");
        response.error_code.into_result().map(|()| response.base_offset)
    }

    #[track_caller]
    pub(crate) fn append(&mut self, batch: &RecordBatch) -> i64 {
        self.offer(TOPIC, 0, batch).unwrap()
    }

    pub(crate) fn fetch(&mut self, version: i16, request: &FetchRequest) -> PartitionData {
        self.call(version, request).responses.remove(0).partitions.remove(0)
    }

    pub(crate) fn read(&mut self, topic: &str, partition: i32, offset: i64) -> PartitionData {
        self.fetch(12, &requests::fetch(topic, &[(partition, offset)]))
    }

    pub(crate) fn first_batch(&mut self, topic: &str) -> RecordBatch {
        RecordBatch::parse(self.read(topic, 0, 0).records.into_bytes().unwrap()).unwrap()
    }

    pub(crate) fn list_offset(&mut self, topic: &str, timestamp: i64) -> ListOffsetsPartitionResponse {
        self.list_offsets(11, topic, vec![ListOffsetsPartition { timestamp, ..default() }])
    }

    pub(crate) fn list_offsets(
        &mut self,
        version: i16,
        topic: &str,
        partitions: Vec<ListOffsetsPartition>,
    ) -> ListOffsetsPartitionResponse {
        let topics = vec![ListOffsetsTopic { name: topic.into(), partitions, ..default() }];
        self.call(version, &ListOffsetsRequest { replica_id: -1, topics, ..default() }).topics[0].partitions.remove(0)
    }

    /// The log's new start.
    pub(crate) fn delete_records(&mut self, topic: &str, offset: i64) -> Result<i64, ErrorCode> {
        let partitions = vec![DeleteRecordsPartition { offset, ..default() }];
        let topics = vec![DeleteRecordsTopic { name: topic.into(), partitions, ..default() }];
        let result =
            &self.call(2, &DeleteRecordsRequest { topics, timeout_ms: 30_000, ..default() }).topics[0].partitions[0];
        result.error_code.into_result().map(|()| result.low_watermark)
    }

    /// Finds the coordinator of [`GROUP`], as a client does before anything else.
    pub(crate) fn find_coordinator(&mut self) {
        let found = self.call(0, &FindCoordinatorRequest { key: GROUP.into(), ..default() });
        assert_eq!(
            (found.error_code, format!("{}:{}", found.host, found.port)),
            (ErrorCode::NONE, self.server.address())
        );
    }

    pub(crate) fn commit(&mut self, topic: &str, offset: i64) -> ErrorCode {
        self.call(8, &requests::commit(GROUP, topic, 0, offset)).topics[0].partitions[0].error_code
    }

    pub(crate) fn committed(&mut self) -> OffsetFetchResponsePartition {
        soon("the coordinator to load", || {
            let mut response = self.call(7, &requests::committed(GROUP, TOPIC, 0));
            (response.error_code == ErrorCode::NONE).then(|| response.topics.remove(0).partitions.remove(0))
        })
    }
}
