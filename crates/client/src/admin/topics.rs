//! Creating, growing and deleting topics.

use std::collections::BTreeMap;

use kampa_protocol::messages::create_partitions::{
    CreatePartitionsAssignment, CreatePartitionsRequest, CreatePartitionsTopic,
};
use kampa_protocol::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use kampa_protocol::messages::delete_topics::DeleteTopicsRequest;
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::{Deletion, check, to_wire};
use crate::{Client, ClientError};

/// A topic to create.
#[derive(Clone, Debug)]
pub struct NewTopic {
    /// Its name.
    pub name: Str,
    /// Its partitions and their replicas.
    pub placement: Placement,
    /// Its own settings.
    pub configs: BTreeMap<Str, Str>,
}

/// Where a new topic's partitions go.
#[derive(Clone, Debug)]
pub enum Placement {
    /// Wherever the controller chooses. A count that is left out is the brokers' default.
    Spread {
        /// How many partitions.
        partitions: Option<i32>,
        /// How many replicas each has.
        replicas: Option<i16>,
    },
    /// On these brokers, for each partition in turn.
    Manual(Vec<Vec<BrokerId>>),
}

impl Client {
    /// Creates a topic.
    pub async fn create_topic(&self, NewTopic { name, placement, configs }: NewTopic) -> Result<(), ClientError> {
        let config = |(name, value)| CreatableTopicConfig { name, value: Some(value), ..Default::default() };
        let configs = configs.into_iter().map(config).collect();
        let (partitions, replicas, manual) = match placement {
            Placement::Spread { partitions, replicas } => (partitions, replicas, Vec::new()),
            Placement::Manual(manual) => (None, None, manual),
        };
        let assignment = |(partition_index, brokers): (i32, &Vec<BrokerId>)| CreatableReplicaAssignment {
            partition_index,
            broker_ids: to_wire(brokers),
            ..Default::default()
        };
        let topic = CreatableTopic {
            name,
            num_partitions: partitions.unwrap_or(-1),
            replication_factor: replicas.unwrap_or(-1),
            assignments: (0..).zip(&manual).map(assignment).collect(),
            configs,
            ..Default::default()
        };
        let request = CreateTopicsRequest { topics: vec![topic], timeout_ms: self.timeout_ms(), ..Default::default() };
        let response =
            self.ask_controller(&request, |it| it.topics.first().map_or(ErrorCode::NONE, |it| it.error_code)).await?;
        let mut results = response.topics.into_iter();
        results.try_for_each(|it| check(it.error_code, it.error_message, || format!("create topic {}", it.name)))
    }

    /// Adds partitions to a topic until it has `count`. `manual` places the new ones.
    pub async fn grow_topic(&self, name: Str, count: i32, manual: Option<&[Vec<BrokerId>]>) -> Result<(), ClientError> {
        let assignment =
            |brokers: &Vec<BrokerId>| CreatePartitionsAssignment { broker_ids: to_wire(brokers), ..Default::default() };
        let assignments = manual.map(|manual| manual.iter().map(assignment).collect());
        let topics = vec![CreatePartitionsTopic { name, count, assignments, ..Default::default() }];
        let request = CreatePartitionsRequest { topics, timeout_ms: self.timeout_ms(), ..Default::default() };
        let response =
            self.ask_controller(&request, |it| it.results.first().map_or(ErrorCode::NONE, |it| it.error_code)).await?;
        let mut results = response.results.into_iter();
        results.try_for_each(|it| check(it.error_code, it.error_message, || format!("add partitions to {}", it.name)))
    }

    /// Deletes topics. Apache Kafka takes every kind of [`Deletion`] for a plain one.
    pub async fn delete_topics(&self, topic_names: Vec<Str>, deletion: Deletion) -> Result<(), ClientError> {
        let (timeout_ms, deletion) = (self.timeout_ms(), deletion as i8);
        let request = DeleteTopicsRequest { topic_names, timeout_ms, deletion, ..Default::default() };
        let response = self
            .ask_controller(&request, |it| it.responses.first().map_or(ErrorCode::NONE, |it| it.error_code))
            .await?;
        response.responses.into_iter().try_for_each(|it| {
            check(it.error_code, it.error_message, || format!("delete topic {}", it.name.unwrap_or_default()))
        })
    }
}
