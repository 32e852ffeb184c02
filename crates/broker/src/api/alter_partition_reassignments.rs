use kampa_metadata::Draft;
use kampa_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse, ReassignablePartition,
    ReassignablePartitionResponse, ReassignableTopicResponse,
};

use super::{Call, Refusal, cluster, partitions};

pub(super) async fn handle(
    call: &Call<'_>,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    let AlterPartitionReassignmentsRequest { allow_replication_factor_change, topics, .. } = request;
    let target = |it: ReassignablePartition| (it.partition_index, it.replicas.as_deref().map(cluster::from_wire));
    let wanted = partitions::gather(topics.into_iter().map(|it| (it.name, it.partitions.into_iter().map(target))));
    let reassign = if allow_replication_factor_change { Draft::reassign } else { Draft::reassign_keeping_factor };
    let outcomes = call
        .decide_each_partition(wanted, move |draft, topic, index, target| Ok(reassign(draft, topic, index, target)?));

    let partition = |(partition_index, outcome)| {
        let (error_code, error_message) = Refusal::fields(&outcome);
        ReassignablePartitionResponse { partition_index, error_code, error_message, ..Default::default() }
    };
    let responses = outcomes.await.into_iter().map(|(name, outcomes)| ReassignableTopicResponse {
        name,
        partitions: outcomes.into_iter().map(partition).collect(),
        ..Default::default()
    });
    AlterPartitionReassignmentsResponse {
        allow_replication_factor_change,
        responses: responses.collect(),
        ..Default::default()
    }
}
