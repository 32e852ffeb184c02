use kampa_protocol::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreatePartitionsTopic, CreatePartitionsTopicResult,
};

use super::{Call, Refusal, cluster, keep_first};

pub(super) async fn handle(call: &Call<'_>, mut request: CreatePartitionsRequest) -> CreatePartitionsResponse {
    let repeated = keep_first(&mut request.topics, |topic| topic.name.clone());
    let admit = |wanted: &CreatePartitionsTopic| match repeated.contains(&wanted.name) {
        true => Err(Refusal::invalid_request("Duplicate topic name.")),
        false => Ok(wanted.clone()),
    };
    let topics = request.topics.iter().map(admit).collect();
    let outcomes = call.decide_each(topics, request.validate_only, |draft, wanted: CreatePartitionsTopic| {
        let manual = wanted.assignments.map(|all| all.iter().map(|one| cluster::from_wire(&one.broker_ids)).collect());
        Ok(draft.grow_topic(&wanted.name, wanted.count, manual)?)
    });
    let result = |(wanted, outcome): (CreatePartitionsTopic, _)| {
        let (error_code, error_message) = Refusal::fields(&outcome);
        CreatePartitionsTopicResult { name: wanted.name, error_code, error_message, ..Default::default() }
    };
    let outcomes = outcomes.await;
    CreatePartitionsResponse {
        results: request.topics.into_iter().zip(outcomes).map(result).collect(),
        ..Default::default()
    }
}
