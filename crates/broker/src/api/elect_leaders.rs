use kampa_metadata::Election;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResult, ReplicaElectionResult,
};

use super::{Call, Refusal, partitions};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub(super) async fn handle(call: &Call<'_>, request: ElectLeadersRequest) -> ElectLeadersResponse {
    let election = match request.election_type {
        PREFERRED => Election::Preferred,
        UNCLEAN => Election::Unclean,
        _ => return ElectLeadersResponse { error_code: ErrorCode::INVALID_REQUEST, ..Default::default() },
    };
    let is_for_all = request.topic_partitions.is_none();
    let held_in = |index| (index, election);
    let wanted = match request.topic_partitions {
        Some(topics) => {
            partitions::gather(topics.into_iter().map(|it| (it.topic, it.partitions.into_iter().map(held_in))))
        }
        None => partitions::gather(
            (call.node.view().image.topics())
                .map(|topic| (topic.name.clone(), topic.indexed_partitions().map(|(index, _)| held_in(index)))),
        ),
    };
    let outcomes = call
        .decide_each_partition(wanted, |draft, topic, index, election| Ok(draft.elect_leader(topic, index, election)?));

    // Whoever asks about every partition is told only of those that needed an election.
    let partition = |(partition_id, outcome)| {
        let (error_code, error_message) = Refusal::fields(&outcome);
        let result = PartitionResult { partition_id, error_code, error_message, ..Default::default() };
        (!is_for_all || error_code != ErrorCode::ELECTION_NOT_NEEDED).then_some(result)
    };
    let topics = outcomes.await.into_iter().map(|(topic, outcomes)| ReplicaElectionResult {
        topic,
        partition_result: outcomes.into_iter().filter_map(partition).collect(),
        ..Default::default()
    });
    ElectLeadersResponse { replica_election_results: topics.collect(), ..Default::default() }
}
