//! A cluster's members: its controllers' quorum, and its brokers' registrations.

use std::collections::BTreeMap;

use kampa_protocol::messages::add_raft_voter::{AddRaftVoterRequest, Listener};
use kampa_protocol::messages::describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
use kampa_protocol::messages::describe_quorum::{
    DescribeQuorumRequest, Node, PartitionData, RequestedPartition, RequestedTopic,
};
use kampa_protocol::messages::remove_raft_voter::RemoveRaftVoterRequest;
use kampa_protocol::messages::unregister_broker::UnregisterBrokerRequest;
use kampa_protocol::messages::unregister_controller::UnregisterControllerRequest;
use kampa_protocol::{BrokerId, METADATA_TOPIC, Uuid};

use super::{Broker, check};
use crate::{Client, ClientError, Target, routes};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

/// The controllers' quorum, as its leader sees it.
#[derive(Clone, Debug)]
pub struct Quorum {
    /// The metadata log, and how far each node has come in it.
    pub log: PartitionData,
    /// Where the controllers listen.
    pub nodes: Vec<Node>,
}

impl Client {
    /// The cluster's id with its registered brokers, or at a controller's listener with its `controllers`.
    pub async fn registry(
        &self,
        controllers: bool,
        include_fenced_brokers: bool,
    ) -> Result<DescribeClusterResponse, ClientError> {
        let endpoint_type = if controllers { CONTROLLERS } else { BROKERS };
        let request = DescribeClusterRequest { endpoint_type, include_fenced_brokers, ..Default::default() };
        let mut response = self.call(&Target::Any, &request).await?;
        check(response.error_code, response.error_message.take(), || "describe the cluster".into())?;
        response.brokers.sort_by_key(|node| node.broker_id);
        Ok(response)
    }

    /// The controllers, as one of their listeners tells of them.
    pub async fn controllers(&self) -> Result<BTreeMap<BrokerId, Broker>, ClientError> {
        let nodes = self.registry(true, false).await?.brokers.into_iter();
        Ok(nodes
            .map(|it| (BrokerId(it.broker_id), Broker { address: routes::address(&it.host, it.port), rack: it.rack }))
            .collect())
    }

    /// Makes the cluster forget a broker that is gone for good.
    pub async fn unregister_broker(&self, id: BrokerId) -> Result<(), ClientError> {
        let request = UnregisterBrokerRequest { broker_id: id.0, ..Default::default() };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        check(response.error_code, response.error_message, || format!("unregister broker {id}"))
    }

    /// Makes Apache Kafka, from 4.4 on, forget a controller that has left its quorum.
    pub async fn unregister_controller(&self, id: BrokerId) -> Result<(), ClientError> {
        let request = UnregisterControllerRequest { controller_id: id.0, ..Default::default() };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        check(response.error_code, response.error_message, || format!("unregister controller {id}"))
    }

    /// Describes the quorum.
    pub async fn describe_quorum(&self) -> Result<Quorum, ClientError> {
        let partitions = vec![RequestedPartition::default()];
        let topics = vec![RequestedTopic { topic_name: METADATA_TOPIC.into(), partitions, ..Default::default() }];
        let request = DescribeQuorumRequest { topics, ..Default::default() };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        let action = || "describe the quorum".into();
        check(response.error_code, response.error_message, action)?;
        let log = response.topics.into_iter().flat_map(|topic| topic.partitions).next().unwrap_or_default();
        check(log.error_code, log.error_message.clone(), action)?;
        Ok(Quorum { log, nodes: response.nodes })
    }

    /// Gives a vote to a controller that follows the quorum.
    pub async fn add_voter(&self, id: BrokerId, directory: Uuid, listeners: Vec<Listener>) -> Result<(), ClientError> {
        let request = AddRaftVoterRequest {
            timeout_ms: self.timeout_ms(),
            voter_id: id.0,
            voter_directory_id: directory,
            listeners,
            ..Default::default()
        };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        check(response.error_code, response.error_message, || format!("add controller {id}"))
    }

    /// Takes a controller out of the quorum.
    pub async fn remove_voter(&self, id: BrokerId, directory: Uuid) -> Result<(), ClientError> {
        let request = RemoveRaftVoterRequest { voter_id: id.0, voter_directory_id: directory, ..Default::default() };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        check(response.error_code, response.error_message, || format!("remove controller {id}"))
    }
}
