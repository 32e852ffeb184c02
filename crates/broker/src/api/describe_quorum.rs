use kampa_protocol::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, Listener, Node, PartitionData, ReplicaState, TopicData,
};
use kampa_protocol::{BrokerId, ErrorCode, METADATA_TOPIC, Str, Uuid};
use kampa_quorum::{MemberStatus, QuorumStatus};

use super::Call;

pub(super) async fn handle(call: &Call<'_>, request: DescribeQuorumRequest) -> DescribeQuorumResponse {
    let refusal = |error_code, message: String| DescribeQuorumResponse {
        error_code,
        error_message: Some(message.into()),
        ..Default::default()
    };
    if !names_only_the_metadata_log(&request) {
        let message = format!("Only the metadata log has a quorum; ask for partition 0 of {METADATA_TOPIC} alone.");
        return refusal(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message);
    }
    let Some(status) = call.node.quorum.status().filter(|_| call.node.quorum.is_active()) else {
        return refusal(ErrorCode::REQUEST_TIMED_OUT, "No controller has answered; start a majority of them.".into());
    };
    let listener = controller_listener(call);
    let node = |MemberStatus { id, address, .. }: &MemberStatus| {
        let (name, host, port) = (listener.clone(), address.host.clone(), address.port);
        // A lone node has no controller listener.
        let listeners = Vec::from_iter((port != 0).then(|| Listener { name, host, port, ..Default::default() }));
        Node { node_id: id.0, listeners, ..Default::default() }
    };
    let topic = TopicData { topic_name: METADATA_TOPIC.into(), partitions: vec![log(&status)], ..Default::default() };
    DescribeQuorumResponse {
        topics: vec![topic],
        nodes: status.members.iter().map(node).collect(),
        ..Default::default()
    }
}

fn names_only_the_metadata_log(request: &DescribeQuorumRequest) -> bool {
    let [topic] = &request.topics[..] else { return false };
    topic.topic_name == METADATA_TOPIC && matches!(&topic.partitions[..], [only] if only.partition_index == 0)
}

/// Every controller is taken to call its listener what this one does.
fn controller_listener(call: &Call<'_>) -> Str {
    let view = call.node.view();
    let own = view.config.broker.listeners.iter().find(|listener| listener.is_controller);
    own.map_or("CONTROLLER", |listener| &listener.name).into()
}

fn log(status: &QuorumStatus) -> PartitionData {
    let replica = |id: BrokerId, replica_directory_id, log_end: u64| ReplicaState {
        replica_id: id.0,
        replica_directory_id,
        log_end_offset: log_end as i64,
        ..Default::default()
    };
    let members = |votes: bool| {
        status.members.iter().filter(move |it| it.votes == votes).map(|it| replica(it.id, it.directory, it.log_end))
    };
    let brokers = status.observers.iter().map(|&(id, log_end)| replica(id, Uuid::ZERO, log_end));
    PartitionData {
        leader_id: BrokerId::to_wire(status.leader),
        leader_epoch: status.term.try_into().unwrap_or(i32::MAX),
        high_watermark: status.committed as i64,
        current_voters: members(true).collect(),
        observers: members(false).chain(brokers).collect(),
        ..Default::default()
    }
}
