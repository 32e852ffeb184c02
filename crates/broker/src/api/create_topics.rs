use std::sync::Arc;

use kampa_config::{BrokerConfig, Config, ConfigEntry, Overrides, validate_topic};
use kampa_metadata::{Layout, NewTopic, Topic};
use kampa_protocol::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreatableTopicConfigs, CreatableTopicResult, CreateTopicsRequest,
    CreateTopicsResponse,
};
use kampa_protocol::{ErrorCode, Str};
use kampa_quorum::random_id;

use super::{Call, Refusal, cluster, keep_first};

/// Asks for the broker's default, or for a manual assignment.
const UNSET: i16 = -1;

/// Answers only once the topics can be written to.
pub(super) async fn handle(call: &Call<'_>, mut request: CreateTopicsRequest) -> CreateTopicsResponse {
    let config = call.node.view().config.clone();
    let repeated = keep_first(&mut request.topics, |topic| topic.name.clone());
    let translate = |wanted: &CreatableTopic| {
        if repeated.contains(&wanted.name) {
            return Err(Refusal::invalid_request("Duplicate topic name."));
        }
        let (configs, layout) = (overrides(&wanted.configs)?, layout(wanted, &config.broker)?);
        Ok(NewTopic { name: wanted.name.clone(), id: random_id(&*call.node.host), layout, configs })
    };
    let topics = request.topics.iter().map(translate).collect();
    let outcomes = call.decide_each(topics, request.validate_only, |draft, topic| Ok(draft.create_topic(topic)?)).await;
    for topic in outcomes.iter().flatten().filter(|_| !request.validate_only) {
        tracing::info!("created topic {} with {} partitions", topic.name, topic.partitions.len());
    }
    let results =
        request.topics.into_iter().zip(outcomes).map(|(wanted, outcome)| result(wanted.name, outcome, &config));
    CreateTopicsResponse { topics: results.collect(), ..Default::default() }
}

fn overrides(configs: &[CreatableTopicConfig]) -> Result<Overrides, Refusal> {
    let entry = |CreatableTopicConfig { name, value, .. }: &CreatableTopicConfig| match value {
        Some(value) => Ok((name.to_string(), value.to_string())),
        None => {
            Err(Refusal::new(ErrorCode::INVALID_CONFIG, format!("Null value not supported for topic configs: {name}")))
        }
    };
    Ok(validate_topic(&configs.iter().map(entry).collect::<Result<_, _>>()?)?)
}

fn layout(wanted: &CreatableTopic, config: &BrokerConfig) -> Result<Layout, Refusal> {
    let partitions = Some(wanted.num_partitions).filter(|&count| count != UNSET.into());
    let replicas = Some(wanted.replication_factor).filter(|&count| count != UNSET);
    if wanted.assignments.is_empty() {
        return Ok(Layout::Spread {
            partitions: partitions.unwrap_or(config.num_partitions),
            replicas: replicas.unwrap_or(config.default_replication_factor),
        });
    }
    if partitions.is_some() || replicas.is_some() {
        let message = "With a manual partition assignment, the partition count and the replication factor must be -1.";
        return Err(Refusal::invalid_request(message));
    }
    let mut assignments: Vec<_> = wanted.assignments.iter().collect();
    assignments.sort_by_key(|assignment| assignment.partition_index);
    if !assignments.iter().zip(0..).all(|(assignment, index)| assignment.partition_index == index) {
        let message = "A manual partition assignment must number its partitions from 0, each once and with no gap.";
        return Err(Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
    }
    Ok(Layout::Manual(assignments.iter().map(|assignment| cluster::from_wire(&assignment.broker_ids)).collect()))
}

fn result(name: Str, outcome: Result<Arc<Topic>, Refusal>, config: &Config) -> CreatableTopicResult {
    let (error_code, error_message) = Refusal::fields(&outcome);
    let result = CreatableTopicResult { name, error_code, error_message, ..Default::default() };
    let Ok(topic) = outcome else { return result };
    let entry = |entry: ConfigEntry| CreatableTopicConfigs {
        name: Str::new_static(entry.name),
        value: entry.value.map(Str::from),
        read_only: entry.read_only,
        config_source: entry.source as i8,
        is_sensitive: entry.sensitive,
        ..Default::default()
    };
    CreatableTopicResult {
        topic_id: topic.id,
        num_partitions: topic.partitions.len() as i32,
        replication_factor: topic.replication_factor() as i16,
        configs: Some(
            config.describe_topic(&topic.configs, topic.replication_factor()).into_iter().map(entry).collect(),
        ),
        ..result
    }
}
