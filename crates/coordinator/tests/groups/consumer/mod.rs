//! Groups of the consumer protocol, and a client that behaves as Java's does.

mod assignors;
mod churn;
mod heartbeats;
mod migration;
mod offsets;
mod records;

use std::collections::BTreeSet;

use kampa_coordinator::Caller;
use kampa_metadata::{PartitionState, Record};
use kampa_protocol::messages::consumer_group_describe::DescribedGroup;
use kampa_protocol::messages::consumer_group_heartbeat::*;
use kampa_protocol::messages::consumer_protocol::{self, ConsumerProtocolAssignment};
use kampa_protocol::{ErrorCode, PartitionId, Str, Uuid};

use crate::rig::*;

type Partitions = BTreeSet<PartitionId>;

#[derive(Clone, Debug)]
struct Consumer {
    /// All that it has to say, which it does when it joins and after an error.
    full: ConsumerGroupHeartbeatRequest,
    says_everything: bool,
    assigned: Partitions,
    /// What it was assigned, and what it has yet to let go of.
    owned: Partitions,
    reported: Partitions,
}

impl Consumer {
    fn new(id: &str, topics: &[&str]) -> Self {
        let full = ConsumerGroupHeartbeatRequest {
            group_id: GROUP,
            member_id: id.into(),
            rebalance_timeout_ms: REBALANCE as i32 * 1000,
            subscribed_topic_names: Some(topics.iter().map(|&topic| topic.into()).collect()),
            ..Default::default()
        };
        let none = Partitions::new;
        Self { full, says_everything: true, assigned: none(), owned: none(), reported: none() }
    }

    fn with(mut self, change: impl FnOnce(&mut ConsumerGroupHeartbeatRequest)) -> Self {
        change(&mut self.full);
        self.says_everything = true;
        self
    }

    fn instance(self, instance_id: &str) -> Self {
        self.with(|request| request.instance_id = Some(instance_id.into()))
    }

    fn matching(self, regex: &str) -> Self {
        self.with(|request| request.subscribed_topic_regex = Some(regex.into()))
    }

    fn in_epoch(&self, epoch: i32) -> Self {
        self.clone().with(|request| request.member_epoch = epoch)
    }

    fn request(&mut self) -> ConsumerGroupHeartbeatRequest {
        let ConsumerGroupHeartbeatRequest { group_id, member_id, member_epoch, instance_id, .. } = self.full.clone();
        let brief =
            ConsumerGroupHeartbeatRequest { group_id, member_id, member_epoch, instance_id, ..Default::default() };
        let mut request = if self.says_everything { self.full.clone() } else { brief };
        if self.says_everything || self.owned != self.reported {
            let one = |it: &PartitionId| TopicPartitions {
                topic_id: it.topic,
                partitions: vec![it.index],
                ..Default::default()
            };
            request.topic_partitions = Some(self.owned.iter().map(one).collect());
            self.reported = self.owned.clone();
        }
        // Until a response says otherwise.
        self.says_everything = true;
        request
    }

    fn learn(&mut self, response: &ConsumerGroupHeartbeatResponse) {
        if response.error_code.is_error() {
            self.full.member_epoch = 0;
            self.assigned.clear();
            return self.revoke();
        }
        (self.full.member_epoch, self.says_everything) = (response.member_epoch, false);
        if let Some(assignment) = &response.assignment {
            self.assigned = flatten(assignment.topic_partitions.iter().map(|it| (it.topic_id, &it.partitions)));
            self.owned.extend(&self.assigned);
        }
    }

    fn revoke(&mut self) {
        self.owned = self.assigned.clone();
    }

    fn indexes(&self) -> Vec<i32> {
        self.owned.iter().map(|partition| partition.index).collect()
    }
}

fn flatten<'a>(topics: impl Iterator<Item = (Uuid, &'a Vec<i32>)>) -> Partitions {
    topics.flat_map(|(topic, indexes)| indexes.iter().map(move |&index| PartitionId { topic, index })).collect()
}

impl Rig {
    /// A group in which these consumers have divided a topic `t` of four partitions.
    fn settled<const N: usize>(mut consumers: [Consumer; N]) -> (Self, [Consumer; N]) {
        let mut rig = Self::new();
        rig.set_topic("t", 4);
        rig.settle(&mut consumers);
        (rig, consumers)
    }

    fn change_cluster(&mut self, records: &[Record]) {
        self.image.replay(self.image.version() + 1, records);
        self.shard.observe(&self.image);
    }

    /// Creates a topic, or lets it grow. The first one has [`TOPIC_ID`].
    fn set_topic(&mut self, name: &str, partitions: i32) {
        let known = self.image.topic_id(name);
        let id = known.unwrap_or(Uuid(TOPIC_ID.0 + u128::from(self.image.version())));
        let created = known.is_none().then(|| Record::Topic { id, name: name.into() });
        let partition =
            |index| Record::Partition { id: PartitionId { topic: id, index }, state: PartitionState::default() };
        self.change_cluster(&Vec::from_iter(created.into_iter().chain((0..partitions).map(partition))));
    }

    fn remove_topic(&mut self, name: &str) {
        self.change_cluster(&Vec::from_iter(self.image.topic_id(name).map(|id| Record::RemoveTopic { id })));
    }

    fn configure(&mut self, key: &str, value: &str) {
        self.change_cluster(&[Record::GroupConfigs { group: GROUP, configs: [(key.into(), value.into())].into() }]);
    }

    fn partitions_of(&self, topic: &str) -> Partitions {
        let topic = self.image.topic(topic).into_iter();
        topic.flat_map(|topic| topic.indexed_partitions().map(|(index, _)| topic.partition_id(index))).collect()
    }

    fn send(&mut self, request: &ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatResponse {
        let caller = Caller { api_version: 1, client_id: "c".into(), client_host: "/127.0.0.1".into() };
        self.call(|shard, now, effects| shard.consumer_heartbeat(now, &caller, request, effects))
    }

    fn beat(&mut self, consumer: &mut Consumer) -> ConsumerGroupHeartbeatResponse {
        let response = self.send(&consumer.request());
        consumer.learn(&response);
        response
    }

    /// Lets all send heartbeats, and revoke what they are asked to, each second until that changes nothing.
    #[track_caller]
    fn settle(&mut self, consumers: &mut [Consumer]) {
        for _ in 0..10 {
            for consumer in consumers.iter_mut() {
                assert_eq!(self.beat(consumer).error_code, OK);
                consumer.revoke();
            }
            self.wait(1);
            if self.consumer_group().group_state == "Stable" && consumers.iter().all(|it| it.owned == it.reported) {
                return;
            }
        }
        panic!("the group does not settle: {:#?}", self.consumer_group());
    }

    fn consumer_group(&self) -> DescribedGroup {
        self.shard.describe_consumer_group(&GROUP)
    }

    fn member_ids(&self) -> Vec<Str> {
        self.consumer_group().members.into_iter().map(|member| member.member_id).collect()
    }

    /// What the bytes of a SyncGroup response assign.
    fn assigned_by(&self, bytes: &bytes::Bytes) -> Partitions {
        let assignment: ConsumerProtocolAssignment = consumer_protocol::decode(bytes).unwrap();
        let topics = assignment.assigned_partitions.iter();
        flatten(topics.filter_map(|it| Some((self.image.topic_id(&it.topic)?, &it.partitions))))
    }

    /// The error that a request gets, having checked that it changed nothing.
    #[track_caller]
    fn refusal(&mut self, request: &ConsumerGroupHeartbeatRequest) -> ErrorCode {
        let before = (self.log.len(), self.consumer_group(), self.describe());
        let response = self.send(request);
        assert!(response.error_message.is_some(), "{response:?}");
        assert_eq!((self.log.len(), self.consumer_group(), self.describe()), before);
        response.error_code
    }
}

/// What a classic leader sends a member that is to have these partitions of `t`.
fn classic_assignment(partitions: impl IntoIterator<Item = i32>) -> bytes::Bytes {
    let partitions = partitions.into_iter().collect();
    let assigned_partitions =
        vec![consumer_protocol::TopicPartition { topic: "t".into(), partitions, ..Default::default() }];
    consumer_protocol::encode(&ConsumerProtocolAssignment { assigned_partitions, ..Default::default() }, 0)
}

fn pair() -> [Consumer; 2] {
    ["a", "b"].map(|id| Consumer::new(id, &["t"]))
}
