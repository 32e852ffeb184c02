//! Clusters, and the steps that tests of several areas take.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kampa_harness::{Cluster, Server, requests, soon};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::create_topics::CreatableReplicaAssignment;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ErrorCode, Timestamp};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_kampa");

/// Records carry small timestamps, which Kafka's week of retention would count as long expired.
pub(crate) const SETTINGS: &str = "offsets.topic.num.partitions=2\nlog.retention.ms=-1";

pub(crate) const TOPIC: &str = "events";

/// Messages have many fields, and a test names the few that matter to it.
pub(crate) fn default<T: Default>() -> T {
    T::default()
}

/// Nodes that are both broker and controller, not started.
pub(crate) fn combined(nodes: usize) -> Cluster {
    Cluster::kampa(Path::new(BINARY), nodes, SETTINGS)
}

/// Nodes with one role each, not started.
pub(crate) fn separate(controllers: usize, brokers: usize) -> Cluster {
    Cluster::with_controllers(Path::new(BINARY), controllers, brokers, SETTINGS)
}

/// The ZooKeeper era's spelling, under a chroot, not started.
pub(crate) fn zookeeper(controllers: usize, brokers: usize) -> Cluster {
    Cluster::with_zookeeper(Path::new(BINARY), controllers, brokers, "/kafka", SETTINGS)
}

#[track_caller]
pub(crate) fn assert_refuses(node: &mut Server, cause: &str) {
    node.launch();
    assert!(!node.wait().success());
    assert!(node.log().contains(cause), "the log does not say {cause:?}");
}

#[track_caller]
pub(crate) fn await_log(node: &Server, text: &str) {
    soon(&format!("the log to say {text:?}"), || node.log().contains(text).then_some(()));
}

/// Creates a topic with a partition on each list of brokers.
#[track_caller]
pub(crate) fn create(through: &Server, topic: &str, replicas: &[&[i32]], settings: &[(&str, &str)]) {
    let assignment = |(partition_index, ids): (i32, &&[i32])| CreatableReplicaAssignment {
        partition_index,
        broker_ids: ids.to_vec(),
        ..default()
    };
    let mut request = requests::create_topic(topic, -1, settings);
    request.topics[0].replication_factor = -1;
    request.topics[0].assignments = (0..).zip(replicas).map(assignment).collect();
    let created = through.client().call(7, &request).topics.remove(0);
    assert_eq!(created.error_code, ErrorCode::NONE, "{:?}", created.error_message);
}

pub(crate) fn produce(topic: &str, partition: i32, value: &str) -> ProduceRequest {
    requests::produce(topic, partition, &requests::batch(BatchBuilder::new(), Timestamp(1_000), &[value]))
}

/// The offset that one broker gives a record at the first attempt, or why it gives none.
pub(crate) fn offer(broker: &Server, request: &ProduceRequest) -> Result<i64, ErrorCode> {
    let response = &broker.client().call(12, request).responses[0].partition_responses[0];
    response.error_code.into_result().map(|()| response.base_offset)
}

/// The partitions of a topic that have a folder on a broker.
pub(crate) fn folders(broker: &Server, topic: &str) -> BTreeSet<i32> {
    let names = fs::read_dir(broker.data_dir()).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter_map(|name| name.to_str()?.strip_prefix(topic)?.strip_prefix('-')?.parse().ok()).collect()
}
