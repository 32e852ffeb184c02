//! The broker under test, as the harness's raw client sees it.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::LazyLock;

use kampa_harness::{Cluster, Profile, Server, build_kampa, requests, soon};
use kampa_protocol::batch::{RecordBatch, batches};
use kampa_protocol::messages::describe_groups::{DescribeGroupsRequest, DescribedGroup};
use kampa_protocol::messages::fetch::PartitionData;
use kampa_protocol::{ErrorCode, Offset};

use crate::Release;

static KAMPA: LazyLock<PathBuf> = LazyLock::new(|| build_kampa(Profile::Dev));

/// Starts three Kampa nodes that are both broker and controller, whatever `INTEROP_BROKER` says.
pub fn three_nodes(settings: &str) -> Cluster {
    Cluster::kampa(&KAMPA, 3, settings).started()
}

/// A running one-node cluster.
pub struct Broker(Server);

impl Broker {
    /// Starts Kampa, or Apache Kafka if `INTEROP_BROKER` is `kafka`.
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// Like [`start`](Self::start), with these lines in its properties file.
    pub fn start_with(settings: &str) -> Self {
        match std::env::var("INTEROP_BROKER").as_deref().unwrap_or("kampa") {
            "kampa" => Self(Server::kampa(&KAMPA, settings).started()),
            "kafka" => Self::kafka_with(settings),
            other => panic!("INTEROP_BROKER is {other:?}, but can only be kampa or kafka"),
        }
    }

    /// Starts Apache Kafka.
    pub fn start_kafka() -> Self {
        Self::kafka_with("")
    }

    fn kafka_with(settings: &str) -> Self {
        Self(Server::kafka(&Release::V4_4.install(), &format!("offsets.topic.num.partitions=1\n{settings}")).started())
    }

    /// Creates a topic, and waits for its partitions, which Kafka opens only after it has answered.
    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let response = self.client().call(7, &requests::create_topic(name, partitions, settings));
        assert_eq!(response.topics[0].error_code, ErrorCode::NONE);
        for partition in 0..partitions {
            soon("a new partition", || (self.fetch(name, partition, 0).error_code == ErrorCode::NONE).then_some(()));
        }
    }

    /// Produces a batch, and says where it begins.
    pub fn produce(&self, topic: &str, partition: i32, batch: &RecordBatch) -> Offset {
        let response = self.client().call(9, &requests::produce(topic, partition, batch));
        let appended = &response.responses[0].partition_responses[0];
        assert_eq!(appended.error_code, ErrorCode::NONE);
        Offset(appended.base_offset)
    }

    /// Up to a megabyte of a partition, or the reason why not.
    pub fn fetch(&self, topic: &str, partition: i32, offset: i64) -> PartitionData {
        let mut response = self.client().call(12, &requests::fetch(topic, &[(partition, offset)]));
        response.responses.remove(0).partitions.remove(0)
    }

    /// All of a partition's batches.
    pub fn batches(&self, topic: &str, partition: i32) -> Vec<RecordBatch> {
        let mut found: Vec<RecordBatch> = Vec::new();
        loop {
            let from = found.last().map_or(0, |batch| batch.header.next_offset().0);
            let fetched = self.fetch(topic, partition, from);
            assert_eq!(fetched.error_code, ErrorCode::NONE);
            if from == fetched.high_watermark {
                return found;
            }
            let bytes = fetched.records.into_bytes().expect("records are never null");
            assert!(batches(&bytes).next().is_some(), "offset {from} is below the high watermark, yet gave no batch");
            for batch in batches(&bytes).map(|batch| batch.expect("the batch is well formed")) {
                found.push(RecordBatch { header: batch.header, body: bytes.slice_ref(batch.body) });
            }
        }
    }

    /// The offset that a group has committed.
    pub fn committed(&self, group: &str, topic: &str, partition: i32) -> Option<Offset> {
        let response = self.client().call(7, &requests::committed(group, topic, partition));
        assert_eq!(response.error_code, ErrorCode::NONE);
        Offset::from_wire(response.topics[0].partitions[0].committed_offset)
    }

    /// A group's state and members.
    pub fn group(&self, group: &str) -> DescribedGroup {
        let request = DescribeGroupsRequest { groups: vec![group.into()], ..Default::default() };
        self.client().call(5, &request).groups.remove(0)
    }
}

impl Deref for Broker {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

impl DerefMut for Broker {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.0
    }
}
