use kampa_metadata::{PartitionState, Topic};
use kampa_protocol::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse, OngoingPartitionReassignment,
    OngoingTopicReassignment,
};

use super::partitions::{self, ByPartition};
use super::{Call, Refusal, cluster};

pub(super) async fn handle(
    call: &Call<'_>,
    request: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    // Only a draft's image is known to be the latest.
    let image = match call.node.change(|draft| draft.image().clone()).await {
        Ok(image) => image,
        Err(error) => {
            let Refusal { code, message } = error.into();
            let error_message = Some(message);
            return ListPartitionReassignmentsResponse { error_code: code, error_message, ..Default::default() };
        }
    };
    let wanted = request.topics.map(|topics| {
        partitions::gather(topics.into_iter().map(|it| (it.name, it.partition_indexes.into_iter().map(|i| (i, ())))))
    });
    let topics = image.topics().filter_map(|topic| ongoing_in(topic, wanted.as_ref())).collect();
    ListPartitionReassignmentsResponse { topics, ..Default::default() }
}

fn ongoing_in(topic: &Topic, wanted: Option<&ByPartition<()>>) -> Option<OngoingTopicReassignment> {
    let is_wanted = |index| wanted.is_none_or(|all| all.get(&topic.name).is_some_and(|it| it.contains_key(&index)));
    let describe = |(partition_index, state): (i32, &PartitionState)| OngoingPartitionReassignment {
        partition_index,
        replicas: cluster::to_wire(&state.replicas),
        adding_replicas: cluster::to_wire(&state.adding),
        removing_replicas: cluster::to_wire(&state.removing),
        ..Default::default()
    };
    let ongoing = topic.indexed_partitions().filter(|&(index, state)| state.is_reassigning() && is_wanted(index));
    let partitions: Vec<_> = ongoing.map(describe).collect();
    (!partitions.is_empty()).then(|| OngoingTopicReassignment {
        name: topic.name.clone(),
        partitions,
        ..Default::default()
    })
}
