//! A shard with a log and a clock, and clients that remember what they were told.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kampa_coordinator::{Caller, Effects, GroupConfig, GroupShard, Now, Reply, Ticket};
use kampa_metadata::ClusterImage;
use kampa_protocol::messages::consumer_protocol::{self, ConsumerProtocolSubscription};
use kampa_protocol::messages::describe_groups::DescribedGroup;
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse};
use kampa_protocol::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use kampa_protocol::messages::offset_commit::*;
use kampa_protocol::messages::offset_delete::*;
use kampa_protocol::messages::offset_fetch::*;
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment, SyncGroupResponse};
use kampa_protocol::{ErrorCode, Str, Timestamp, Uuid};

pub(crate) const GROUP: Str = Str::new_static("g");
pub(crate) const TOPIC_ID: Uuid = Uuid(0x0102_0304_0506_0708_090a_0b0c_0d0e_0f10);
pub(crate) const START: Timestamp = Timestamp(1_700_000_000_000);
pub(crate) const SESSION: u64 = 10;
pub(crate) const REBALANCE: u64 = 60;
pub(crate) const DAY: u64 = 24 * 60 * 60;
pub(crate) const OK: ErrorCode = ErrorCode::NONE;

/// A consumer of the topic `t`.
#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) caller: Caller,
    pub(crate) request: JoinGroupRequest,
    pub(crate) generation: i32,
}

impl Client {
    /// One that is too old for `MEMBER_ID_REQUIRED`, and so joins in one step.
    pub(crate) fn new(name: &str) -> Self {
        let request = JoinGroupRequest {
            group_id: GROUP,
            session_timeout_ms: SESSION as i32 * 1000,
            rebalance_timeout_ms: REBALANCE as i32 * 1000,
            protocol_type: "consumer".into(),
            ..Default::default()
        };
        let caller = Caller { api_version: 3, client_id: name.into(), client_host: "/127.0.0.1".into() };
        Self { caller, request, generation: -1 }.offering(&["range"], "t")
    }

    pub(crate) fn instance(name: &str) -> Self {
        let mut client = Self::new(name).version(9);
        client.request.group_instance_id = Some(name.into());
        client
    }

    pub(crate) fn version(mut self, api_version: i16) -> Self {
        self.caller.api_version = api_version;
        self
    }

    pub(crate) fn offering(mut self, protocols: &[&str], topic: &str) -> Self {
        let subscription = ConsumerProtocolSubscription { topics: vec![topic.into()], ..Default::default() };
        let metadata = consumer_protocol::encode(&subscription, 0);
        let offer = |&name: &&str| JoinGroupRequestProtocol {
            name: name.into(),
            metadata: metadata.clone(),
            ..Default::default()
        };
        self.request.protocols = protocols.iter().map(offer).collect();
        self
    }

    pub(crate) fn id(&self) -> Str {
        self.request.member_id.clone()
    }

    pub(crate) fn learn(&mut self, response: &JoinGroupResponse) {
        if matches!(response.error_code, OK | ErrorCode::MEMBER_ID_REQUIRED) {
            self.request.member_id = response.member_id.clone();
            self.generation = response.generation_id;
        }
    }

    /// Gives each of `assignees` its own client id as its assignment.
    pub(crate) fn sync_request(&self, assignees: &[Self]) -> SyncGroupRequest {
        let assign = |client: &Self| SyncGroupRequestAssignment {
            member_id: client.id(),
            assignment: Bytes::from(client.caller.client_id.to_string()),
            ..Default::default()
        };
        SyncGroupRequest {
            group_id: self.request.group_id.clone(),
            generation_id: self.generation,
            member_id: self.id(),
            group_instance_id: self.request.group_instance_id.clone(),
            assignments: assignees.iter().map(assign).collect(),
            ..Default::default()
        }
    }

    /// A commit to partition 0.
    pub(crate) fn commit_request(&self, topic: &str, committed_offset: i64) -> OffsetCommitRequest {
        let partitions = vec![OffsetCommitRequestPartition { committed_offset, ..Default::default() }];
        let topic =
            OffsetCommitRequestTopic { name: topic.into(), topic_id: TOPIC_ID, partitions, ..Default::default() };
        OffsetCommitRequest {
            group_id: self.request.group_id.clone(),
            generation_id_or_member_epoch: self.generation,
            member_id: self.id(),
            group_instance_id: self.request.group_instance_id.clone(),
            topics: vec![topic],
            ..Default::default()
        }
    }
}

/// A client that commits without joining.
pub(crate) fn standalone() -> Client {
    Client::new("standalone")
}

pub(crate) struct Rig {
    pub(crate) shard: GroupShard,
    pub(crate) config: GroupConfig,
    pub(crate) image: ClusterImage,
    pub(crate) now: Now,
    pub(crate) log: Vec<(Bytes, Option<Bytes>)>,
    /// Every ticket that this shard was given, with its answer once there is one.
    pub(crate) tickets: BTreeMap<Ticket, Option<Reply>>,
    restarts: u128,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(GroupConfig::default())
    }

    #[expect(clippy::disallowed_methods, reason = "there is no other way to get a first `Instant`")]
    pub(crate) fn with(config: GroupConfig) -> Self {
        let now = Now { instant: Instant::now(), unix: START };
        let shard = GroupShard::new(config.clone(), 0);
        Self {
            shard,
            config,
            image: ClusterImage::default(),
            now,
            log: Vec::new(),
            tickets: BTreeMap::new(),
            restarts: 0,
        }
    }

    /// A group in which these clients have joined and synced. The first one leads.
    pub(crate) fn stable<const N: usize>(mut clients: [Client; N]) -> (Self, [Client; N]) {
        let mut rig = Self::new();
        rig.join_all(&mut clients);
        rig.sync_all(&clients);
        (rig, clients)
    }

    pub(crate) fn call<T>(&mut self, call: impl FnOnce(&mut GroupShard, Now, &mut Effects) -> T) -> T {
        let mut effects = Effects::default();
        let outcome = call(&mut self.shard, self.now, &mut effects);
        self.log.extend(effects.records);
        for (ticket, reply) in effects.replies {
            assert_eq!(self.tickets.insert(ticket, Some(reply)), Some(None), "{ticket:?} was not waiting");
        }
        outcome
    }

    /// Lets seconds pass, waking the shard exactly when it asks to be.
    pub(crate) fn wait(&mut self, seconds: u64) {
        let end = self.now.instant + Duration::from_secs(seconds);
        while let Some(deadline) = self.shard.next_deadline().filter(|&deadline| deadline <= end) {
            self.advance_to(deadline);
            self.call(GroupShard::tick);
        }
        self.advance_to(end);
    }

    fn advance_to(&mut self, instant: Instant) {
        self.now = Now { instant, unix: Timestamp(self.now.unix.0 + (instant - self.now.instant).as_millis() as i64) };
    }

    /// Lets seconds pass while a client keeps up its heartbeats.
    pub(crate) fn wait_beating(&mut self, client: &Client, seconds: u64) {
        for _ in 0..seconds {
            self.heartbeat(client);
            self.wait(1);
        }
    }

    pub(crate) fn replayed(&self) -> GroupShard {
        let mut shard = GroupShard::new(self.config.clone(), self.restarts + 1);
        for (key, value) in &self.log {
            shard.replay(key, value.as_deref()).expect("the log is readable");
        }
        shard.observe(&self.image);
        shard.finish_loading(self.now);
        shard
    }

    pub(crate) fn restart(&mut self) {
        self.shard = self.replayed();
        self.restarts += 1;
        self.tickets.clear();
    }

    fn ticket(&mut self) -> Ticket {
        let ticket = Ticket(self.tickets.len() as u64);
        self.tickets.insert(ticket, None);
        ticket
    }

    pub(crate) fn is_parked(&self, ticket: Ticket) -> bool {
        self.tickets[&ticket].is_none()
    }

    pub(crate) fn send_join(&mut self, client: &Client) -> Ticket {
        let ticket = self.ticket();
        self.call(|shard, now, effects| shard.join(now, ticket, &client.caller, &client.request, effects));
        ticket
    }

    #[track_caller]
    pub(crate) fn joined(&self, ticket: Ticket, client: &mut Client) -> JoinGroupResponse {
        let Some(Reply::Join(response)) = &self.tickets[&ticket] else { panic!("{ticket:?} has no JoinGroup reply") };
        client.learn(response);
        response.clone()
    }

    /// A join that must be answered at once.
    #[track_caller]
    pub(crate) fn join(&mut self, client: &mut Client) -> JoinGroupResponse {
        let ticket = self.send_join(client);
        self.joined(ticket, client)
    }

    pub(crate) fn join_all(&mut self, clients: &mut [Client]) -> Vec<JoinGroupResponse> {
        let tickets: Vec<_> = clients.iter().map(|client| self.send_join(client)).collect();
        while self.is_parked(tickets[0]) {
            self.wait(1);
        }
        tickets.into_iter().zip(clients).map(|(ticket, client)| self.joined(ticket, client)).collect()
    }

    pub(crate) fn send_sync(&mut self, request: &SyncGroupRequest) -> Ticket {
        let ticket = self.ticket();
        self.call(|shard, now, effects| shard.sync(now, ticket, request, effects));
        ticket
    }

    #[track_caller]
    pub(crate) fn synced(&self, ticket: Ticket) -> SyncGroupResponse {
        let Some(Reply::Sync(response)) = &self.tickets[&ticket] else { panic!("{ticket:?} has no SyncGroup reply") };
        response.clone()
    }

    /// A sync that must be answered at once.
    #[track_caller]
    pub(crate) fn sync(&mut self, client: &Client, assignees: &[Client]) -> SyncGroupResponse {
        let ticket = self.send_sync(&client.sync_request(assignees));
        self.synced(ticket)
    }

    /// The first client leads.
    pub(crate) fn sync_all(&mut self, clients: &[Client]) {
        for (index, client) in clients.iter().enumerate() {
            let assignees = if index == 0 { clients } else { &[] };
            assert_eq!(self.sync(client, assignees).assignment, client.caller.client_id.as_str());
        }
    }

    pub(crate) fn heartbeat(&mut self, client: &Client) -> ErrorCode {
        let request = HeartbeatRequest {
            group_id: client.request.group_id.clone(),
            generation_id: client.generation,
            member_id: client.id(),
            group_instance_id: client.request.group_instance_id.clone(),
            ..Default::default()
        };
        self.call(|shard, now, effects| shard.heartbeat(now, &request, effects)).error_code
    }

    pub(crate) fn leave(&mut self, client: &Client) -> ErrorCode {
        let group_instance_id = client.request.group_instance_id.clone();
        let members = vec![MemberIdentity { member_id: client.id(), group_instance_id, ..Default::default() }];
        let request = LeaveGroupRequest { group_id: client.request.group_id.clone(), members, ..Default::default() };
        let response = self.call(|shard, now, effects| shard.leave(now, 5, &request, effects));
        response.members.first().map_or(response.error_code, |member| member.error_code)
    }

    pub(crate) fn send_commit(&mut self, api_version: i16, request: &OffsetCommitRequest) -> ErrorCode {
        let response = self.call(|shard, now, effects| shard.commit_offsets(now, api_version, request, effects));
        response.topics[0].partitions[0].error_code
    }

    pub(crate) fn commit(&mut self, client: &Client, topic: &str, offset: i64) -> ErrorCode {
        self.send_commit(8, &client.commit_request(topic, offset))
    }

    pub(crate) fn fetch(&self, topic: &str, topic_id: Uuid) -> OffsetFetchResponsePartitions {
        let topic =
            OffsetFetchRequestTopics { name: topic.into(), topic_id, partition_indexes: vec![0], ..Default::default() };
        let request = OffsetFetchRequestGroup { group_id: GROUP, topics: Some(vec![topic]), ..Default::default() };
        self.shard.fetch_offsets(&request).topics[0].partitions[0].clone()
    }

    pub(crate) fn offset(&self, topic: &str) -> i64 {
        self.fetch(topic, Uuid::ZERO).committed_offset
    }

    pub(crate) fn delete_offset(&mut self, group_id: &str, topic: &str) -> ErrorCode {
        let partitions = vec![OffsetDeleteRequestPartition::default()];
        let topics = vec![OffsetDeleteRequestTopic { name: topic.into(), partitions, ..Default::default() }];
        let request = OffsetDeleteRequest { group_id: group_id.into(), topics, ..Default::default() };
        let response = self.call(|shard, _, effects| shard.delete_offsets(&request, effects));
        response.topics.first().map_or(response.error_code, |topic| topic.partitions[0].error_code)
    }

    pub(crate) fn delete_group(&mut self, group_id: &str) -> ErrorCode {
        self.call(|shard, _, effects| shard.delete_group(&group_id.into(), effects)).error_code
    }

    pub(crate) fn expire_after(&mut self, seconds: u64) {
        self.wait(seconds);
        self.call(GroupShard::expire_offsets);
    }

    pub(crate) fn describe(&self) -> DescribedGroup {
        self.shard.describe(5, &GROUP)
    }

    pub(crate) fn state(&self) -> Str {
        self.describe().group_state
    }

    /// The members' client ids.
    pub(crate) fn members(&self) -> Vec<Str> {
        self.describe().members.into_iter().map(|member| member.client_id).collect()
    }
}
