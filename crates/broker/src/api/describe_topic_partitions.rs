use std::collections::BTreeSet;
use std::sync::Arc;

use kampa_metadata::{PartitionState, Topic, check_topic_name, is_internal};
use kampa_protocol::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, DescribeTopicPartitionsResponsePartition,
    DescribeTopicPartitionsResponseTopic,
};
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::refusal::WireError;
use super::{Call, cluster, operations};
use crate::view::View;

/// Topics come in the order of their names, a page of partitions at a time.
pub(super) async fn handle(
    call: &Call<'_>,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let view = call.node.view();
    let names: BTreeSet<Str> = request.topics.into_iter().map(|topic| topic.name).collect();
    let cursor = request.cursor.as_ref();
    if cursor.is_some_and(|at| at.partition_index < 0 || !(names.is_empty() || names.contains(&at.topic_name))) {
        let topics = names.into_iter().map(|name| failed(name, ErrorCode::INVALID_REQUEST)).collect();
        return DescribeTopicPartitionsResponse { topics, ..Default::default() };
    }
    let (from, from_index) =
        cursor.map_or((Str::default(), 0), |at| (at.topic_name.clone(), at.partition_index as usize));
    let all = view.image.topics_from(&from).take_while(|_| names.is_empty()).map(|topic| (&topic.name, Some(topic)));
    let named = names.range(from.clone()..).map(|name| (name, view.image.topic(name)));

    let mut room = (request.response_partition_limit.max(1) as usize).min(view.config.broker.max_request_partitions);
    let mut response = DescribeTopicPartitionsResponse::default();
    for (name, topic) in all.chain(named) {
        let first = if *name == from { from_index } else { 0 };
        let resume_at = |index: usize| {
            Some(Cursor { topic_name: name.clone(), partition_index: index as i32, ..Default::default() })
        };
        if room == 0 {
            response.next_cursor = resume_at(first);
            break;
        }
        let Some(topic) = topic else {
            let code =
                check_topic_name(name).map_or_else(|error| error.code(), |()| ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            response.topics.push(failed(name.clone(), code));
            continue;
        };
        let page = describe(&view, topic, first, room);
        let end = first + page.partitions.len();
        room -= page.partitions.len();
        response.topics.push(page);
        if end < topic.partitions.len() {
            response.next_cursor = resume_at(end);
            break;
        }
    }
    response
}

fn describe(view: &View, topic: &Arc<Topic>, first: usize, count: usize) -> DescribeTopicPartitionsResponseTopic {
    let partition = |(partition_index, state): (i32, &PartitionState)| DescribeTopicPartitionsResponsePartition {
        partition_index,
        leader_id: BrokerId::to_wire(state.leader),
        leader_epoch: state.leader_epoch.0,
        replica_nodes: cluster::to_wire(&state.replicas),
        isr_nodes: cluster::to_wire(&state.isr),
        offline_replicas: cluster::offline_replicas(view, state),
        eligible_leader_replicas: Some(cluster::to_wire(&state.elr)),
        last_known_elr: Some(Vec::new()),
        ..Default::default()
    };
    DescribeTopicPartitionsResponseTopic {
        topic_id: topic.id,
        partitions: topic.indexed_partitions().skip(first).take(count).map(partition).collect(),
        ..failed(topic.name.clone(), ErrorCode::NONE)
    }
}

fn failed(name: Str, error_code: ErrorCode) -> DescribeTopicPartitionsResponseTopic {
    DescribeTopicPartitionsResponseTopic {
        error_code,
        is_internal: is_internal(&name),
        name: Some(name),
        topic_authorized_operations: operations::ON_TOPIC,
        ..Default::default()
    }
}
