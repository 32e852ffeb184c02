//! What the run itself asks of the cluster. `None` means that it should ask again.

use std::time::Duration;

use kampa_harness::{Client, requests};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::describe_quorum::{DescribeQuorumRequest, RequestedTopic};
use kampa_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic};
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataResponse};
use kampa_protocol::{ErrorCode, METADATA_TOPIC, Offset, Request, Timestamp};

use crate::clients::{PARTITIONS, TOPIC};
use crate::network::{Host, NODES};
use crate::node::client_address;

fn call<R: Request>(node: Host, version: i16, request: &R) -> Option<R::Response> {
    let mut client = Client::connect(&client_address(node)).ok()?;
    client.stream().set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    client.try_call(version, request).ok()
}

fn metadata(node: Host) -> Option<MetadataResponse> {
    call(node, 9, &MetadataRequest { topics: None, ..Default::default() })
}

fn call_leader<R: Request>(partition: i32, version: i16, request: &R) -> Option<R::Response> {
    let topic = metadata(NODES[0])?.topics.into_iter().find(|topic| topic.name.as_deref() == Some(TOPIC))?;
    let leader = topic.partitions.iter().find(|it| it.partition_index == partition)?.leader_id;
    call(leader.try_into().ok()?, version, request)
}

/// Whether every node votes and is up to date, and says that every replica is in sync.
pub(crate) fn whole() -> Option<()> {
    let log = RequestedTopic {
        topic_name: METADATA_TOPIC.into(),
        partitions: vec![Default::default()],
        ..Default::default()
    };
    let described = call(NODES[0], 2, &DescribeQuorumRequest { topics: vec![log], ..Default::default() })?;
    let quorum = described.topics.first()?.partitions.first()?;
    let voters = quorum.current_voters.iter().filter(|voter| voter.log_end_offset >= quorum.high_watermark).count();
    let is_in_sync = |MetadataResponse { brokers, topics, .. }| {
        let mut partitions = topics.iter().flat_map(|topic| &topic.partitions);
        brokers.len() == NODES.len() && partitions.all(|it| it.isr_nodes.len() == NODES.len())
    };
    let all_vote = voters == NODES.len() && quorum.observers.is_empty();
    (all_vote && NODES.into_iter().all(|node| metadata(node).is_some_and(is_in_sync))).then_some(())
}

/// Its segments roll often, so that there are closed ones to damage.
pub(crate) fn create_topic() -> Option<()> {
    let mut request = requests::create_topic(TOPIC, PARTITIONS, &[("segment.ms", "5000")]);
    request.topics[0].replication_factor = NODES.len() as i16;
    let code = call(NODES[0], 7, &request)?.topics[0].error_code;
    [ErrorCode::NONE, ErrorCode::TOPIC_ALREADY_EXISTS].contains(&code).then_some(())
}

/// Appends one record with this key, and returns its offset.
pub(crate) fn append(partition: i32, key: &str) -> Option<Offset> {
    let mut batch = BatchBuilder::new();
    batch.push(Timestamp(-1), Some(key.as_bytes()), None, &[]);
    let response = call_leader(partition, 9, &requests::produce(TOPIC, partition, &batch.finish()))?;
    let appended = &response.responses[0].partition_responses[0];
    (appended.error_code == ErrorCode::NONE).then_some(Offset(appended.base_offset))
}

/// The high watermark, if the last stable offset has reached it.
pub(crate) fn stable_end(partition: i32) -> Option<Offset> {
    let [stable, high_watermark] = [1, 0].map(|isolation_level| {
        let partitions = vec![ListOffsetsPartition { partition_index: partition, timestamp: -1, ..Default::default() }];
        let topics = vec![ListOffsetsTopic { name: TOPIC.into(), partitions, ..Default::default() }];
        let request = ListOffsetsRequest { replica_id: -1, isolation_level, topics, ..Default::default() };
        Offset::from_wire(call_leader(partition, 7, &request)?.topics[0].partitions[0].offset)
    });
    high_watermark.filter(|_| stable == high_watermark)
}
