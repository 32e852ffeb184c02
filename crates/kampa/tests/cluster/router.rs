//! A client that finds leaders and coordinators, and tries again until one of them answers.

use std::collections::BTreeMap;
use std::time::Duration;

use kampa_harness::{Client, Cluster, requests, soon};
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic, MetadataResponsePartition};
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ErrorCode, Request};

use crate::fixture::{TOPIC, default, produce};

/// A paused broker accepts connections and says nothing, so after this long another is tried.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

/// What a cluster may answer while leadership moves. Any other error fails the test.
const PASSING: [ErrorCode; 8] = [
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::KAFKA_STORAGE_ERROR,
    ErrorCode::NOT_ENOUGH_REPLICAS,
    ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode::OFFSET_NOT_AVAILABLE,
    ErrorCode::NOT_COORDINATOR,
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
];

pub(crate) struct Router {
    /// Each broker's address and connection, in the order of their ids.
    brokers: Vec<(String, Option<Client>)>,
    /// Brokers take turns to give directions, since any of them may be down or out of date.
    turn: usize,
    /// The latest leader epoch heard of for each partition. Like Kafka's clients, this ignores older news (KIP-320).
    epochs: BTreeMap<i32, i32>,
    /// Each group's coordinator, which is kept until it fails: one that has been paused may answer from old state.
    coordinators: BTreeMap<String, i32>,
}

impl Router {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        let brokers = cluster.iter().map(|broker| (broker.address(), None)).collect();
        Self { brokers, turn: 0, epochs: BTreeMap::new(), coordinators: BTreeMap::new() }
    }

    /// Waits until every partition of a topic has a leader and exactly these brokers in sync, and all of them know it.
    #[track_caller]
    pub(crate) fn await_isr(&mut self, topic: &str, brokers: &[i32]) {
        soon(&format!("the ISR of {topic} to be {brokers:?}"), || {
            let mut agrees = |&id: &i32| {
                let is_settled = |mut partition: MetadataResponsePartition| {
                    partition.isr_nodes.sort_unstable();
                    partition.isr_nodes == brokers && brokers.contains(&partition.leader_id)
                };
                self.partitions(id, topic).is_some_and(|all| all.into_iter().all(is_settled))
            };
            brokers.iter().all(&mut agrees).then_some(())
        });
    }

    /// Sends a batch until it is acknowledged, and returns its offset.
    #[track_caller]
    pub(crate) fn deliver(&mut self, request: &ProduceRequest) -> i64 {
        soon("an acknowledgement", || {
            let response = self.call_leader(request.topic_data[0].partition_data[0].index, 12, request)?;
            let partition = &response.responses[0].partition_responses[0];
            succeeded(partition.error_code).then_some(partition.base_offset)
        })
    }

    #[track_caller]
    pub(crate) fn append(&mut self, value: &str) -> i64 {
        self.deliver(&produce(TOPIC, 0, value))
    }

    /// Every value in a partition, once at least `count` can be read.
    #[track_caller]
    pub(crate) fn read(&mut self, partition: i32, count: usize) -> Vec<String> {
        let mut values = Vec::new();
        soon("the records to be readable", || {
            let response =
                self.call_leader(partition, 12, &requests::fetch(TOPIC, &[(partition, values.len() as i64)]))?;
            let data = Some(&response.responses[0].partitions[0]).filter(|data| succeeded(data.error_code))?;
            values.extend(requests::records_of(data).into_iter().map(|(_, value)| String::from_utf8(value).unwrap()));
            (values.len() >= count.max(data.high_watermark as usize)).then_some(())
        });
        values
    }

    #[track_caller]
    pub(crate) fn commit(&mut self, group: &str, offset: i64) {
        let request = requests::commit(group, TOPIC, 0, offset);
        self.ask_coordinator(group, 8, &request, |response| response.topics[0].partitions[0].error_code);
    }

    #[track_caller]
    pub(crate) fn committed(&mut self, group: &str) -> i64 {
        let response = self.ask_coordinator(group, 7, &requests::committed(group, TOPIC, 0), |it| it.error_code);
        response.topics[0].partitions[0].committed_offset
    }

    /// A topic's partitions as one broker knows them.
    pub(crate) fn partitions(&mut self, broker: i32, topic: &str) -> Option<Vec<MetadataResponsePartition>> {
        let topics = Some(vec![MetadataRequestTopic { name: Some(topic.into()), ..default() }]);
        let request = MetadataRequest { topics, allow_auto_topic_creation: false, ..default() };
        Some(self.call(broker, 12, &request)?.topics.remove(0).partitions).filter(|all| !all.is_empty())
    }

    fn call_leader<R: Request>(&mut self, partition: i32, version: i16, request: &R) -> Option<R::Response> {
        let guide = self.next_guide();
        let news = self.partitions(guide, TOPIC)?.into_iter().nth(partition as usize)?;
        let epoch = self.epochs.entry(partition).or_default();
        *epoch = news.leader_epoch.max(*epoch);
        (news.leader_epoch == *epoch).then(|| self.call(news.leader_id, version, request))?
    }

    #[track_caller]
    fn ask_coordinator<R: Request>(
        &mut self,
        group: &str,
        version: i16,
        request: &R,
        error_in: fn(&R::Response) -> ErrorCode,
    ) -> R::Response {
        soon("the coordinator to answer", || {
            let coordinator = self.coordinators.remove(group).or_else(|| self.find_coordinator(group))?;
            let response = self.call(coordinator, version, request).filter(|response| succeeded(error_in(response)))?;
            self.coordinators.insert(group.into(), coordinator);
            Some(response)
        })
    }

    fn find_coordinator(&mut self, group: &str) -> Option<i32> {
        let guide = self.next_guide();
        let found = self.call(guide, 0, &FindCoordinatorRequest { key: group.into(), ..default() })?;
        succeeded(found.error_code).then_some(found.node_id)
    }

    fn next_guide(&mut self) -> i32 {
        self.turn = self.turn % self.brokers.len() + 1;
        self.turn as i32
    }

    fn call<R: Request>(&mut self, broker: i32, version: i16, request: &R) -> Option<R::Response> {
        let (address, connection) = self.brokers.get_mut(usize::try_from(broker - 1).ok()?)?;
        let mut client = connection.take().or_else(|| Client::connect(address).ok())?;
        client.stream().set_read_timeout(Some(REQUEST_TIMEOUT)).ok()?;
        let response = client.try_call(version, request).ok()?;
        *connection = Some(client);
        Some(response)
    }
}

#[track_caller]
fn succeeded(code: ErrorCode) -> bool {
    assert!(code == ErrorCode::NONE || PASSING.contains(&code), "the cluster answered {code:?}");
    code == ErrorCode::NONE
}
