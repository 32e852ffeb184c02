//! The requests of one member of a classic group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kampa_protocol::messages::consumer_protocol::{
    self, ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE,
};
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse};
use kampa_protocol::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use kampa_protocol::messages::metadata::MetadataResponse;
use kampa_protocol::messages::offset_commit::OffsetCommitRequest;
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use kampa_protocol::{ErrorCode, Offset, Str};
use parking_lot::Mutex;

use super::{Assignor, GroupConfig};
use crate::peer::millis;
use crate::{Client, ClientError, Offsets, Target, TopicPartition, by_topic};

/// The version of subscriptions and assignments that every client reads.
const PROTOCOL_VERSION: i16 = 0;

pub(super) struct Member {
    pub(super) client: Client,
    pub(super) config: GroupConfig,
    coordinator: Target,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Empty until the coordinator has given one.
    id: Str,
    generation: i32,
    marks: Offsets,
    committed: Offsets,
}

/// How many partitions each of some topics has. Those that do not exist have none.
pub(super) type Counts = BTreeMap<Str, usize>;

pub(super) struct Generation {
    pub(super) partitions: BTreeSet<TopicPartition>,
    /// What the partitions were shared out by, if this member did that.
    pub(super) led_with: Option<Counts>,
}

impl Member {
    pub(super) fn new(client: Client, config: GroupConfig) -> Self {
        Self { client, coordinator: Target::Coordinator(config.id.clone()), config, state: Mutex::default() }
    }

    fn identity(&self) -> (Str, i32) {
        let state = self.state.lock();
        (state.id.clone(), state.generation)
    }

    /// Whether the member is still in step with its group. If not, it must join again.
    fn in_step(&self, code: ErrorCode) -> Result<bool, ClientError> {
        match code {
            ErrorCode::NONE => Ok(true),
            ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::ILLEGAL_GENERATION | ErrorCode::MEMBER_ID_REQUIRED => {
                Ok(false)
            }
            ErrorCode::UNKNOWN_MEMBER_ID => {
                self.state.lock().id = Str::default();
                Ok(false)
            }
            code => {
                self.client.forget(&self.coordinator);
                Err(ClientError::refused(format!("take part in group {}", self.config.id), code))
            }
        }
    }

    /// Enters the group's next generation, or returns `None` if it must ask again.
    pub(super) async fn join(&self, topics: &[Str]) -> Result<Option<Generation>, ClientError> {
        let Self { client, config, coordinator, .. } = self;
        let subscription = ConsumerProtocolSubscription { topics: topics.to_vec(), ..Default::default() };
        let metadata = consumer_protocol::encode(&subscription, PROTOCOL_VERSION);
        let protocol = |assignor: &Assignor| JoinGroupRequestProtocol {
            name: assignor.name().into(),
            metadata: metadata.clone(),
            ..Default::default()
        };
        let request = JoinGroupRequest {
            group_id: config.id.clone(),
            session_timeout_ms: millis(config.session_timeout),
            rebalance_timeout_ms: millis(config.rebalance_timeout),
            member_id: self.identity().0,
            group_instance_id: config.instance_id.clone(),
            protocol_type: PROTOCOL_TYPE.into(),
            protocols: config.assignors.iter().map(protocol).collect(),
            ..Default::default()
        };
        let joined = client.call_once(coordinator, &request, config.rebalance_timeout).await?;
        if matches!(joined.error_code, ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED) {
            *self.state.lock() =
                State { id: joined.member_id.clone(), generation: joined.generation_id, ..State::default() };
        }
        if !self.in_step(joined.error_code)? {
            return Ok(None);
        }
        let leads = joined.leader == joined.member_id;
        let (assignments, counts) = if leads { self.share_out(&joined).await? } else { Default::default() };
        let request = SyncGroupRequest {
            group_id: config.id.clone(),
            generation_id: joined.generation_id,
            member_id: joined.member_id,
            group_instance_id: config.instance_id.clone(),
            protocol_type: Some(PROTOCOL_TYPE.into()),
            protocol_name: joined.protocol_name,
            assignments: if joined.skip_assignment { Vec::new() } else { assignments },
            ..Default::default()
        };
        let synced = client.call_once(coordinator, &request, config.rebalance_timeout).await?;
        // A member that its leader has left out gets no bytes at all.
        let share: ConsumerProtocolAssignment = consumer_protocol::decode(&synced.assignment).unwrap_or_default();
        let mut partitions = BTreeSet::new();
        for topic in share.assigned_partitions {
            partitions.extend(topic.partitions.iter().map(|&index| TopicPartition::new(topic.topic.clone(), index)));
        }
        Ok(self.in_step(synced.error_code)?.then_some(Generation { partitions, led_with: leads.then_some(counts) }))
    }

    async fn share_out(
        &self,
        joined: &JoinGroupResponse,
    ) -> Result<(Vec<SyncGroupRequestAssignment>, Counts), ClientError> {
        let mut members: Vec<_> = joined.members.iter().collect();
        // Static members sort first and by their lasting names, so that a restart moves no partition.
        members
            .sort_by_key(|member| (member.group_instance_id.is_none(), &member.group_instance_id, &member.member_id));
        let subscribed = |bytes| consumer_protocol::decode::<ConsumerProtocolSubscription>(bytes).unwrap_or_default();
        let subscriptions: Vec<_> = members.iter().map(|member| subscribed(&member.metadata).topics).collect();
        let topics = Vec::from_iter(subscriptions.iter().flatten().cloned().collect::<BTreeSet<_>>());
        let counts = counts(&self.client.metadata_once(Some(&topics), false).await?);
        let chosen = self.config.assignors.iter().find(|one| Some(one.name()) == joined.protocol_name.as_deref());
        let shares = chosen.unwrap_or(&Assignor::Range).assign(&subscriptions, &counts);
        let assignments = members.iter().zip(shares).map(|(member, share)| {
            let assigned_partitions = by_topic(share.iter().map(|name| (name, name.index)), |topic, partitions| {
                consumer_protocol::TopicPartition { topic, partitions, ..Default::default() }
            });
            let share = ConsumerProtocolAssignment { assigned_partitions, ..Default::default() };
            let assignment = consumer_protocol::encode(&share, PROTOCOL_VERSION);
            SyncGroupRequestAssignment { member_id: member.member_id.clone(), assignment, ..Default::default() }
        });
        Ok((assignments.collect(), counts))
    }

    /// Says that the member lives, and returns whether its generation still does.
    pub(super) async fn heartbeat(&self) -> Result<bool, ClientError> {
        let (member_id, generation_id) = self.identity();
        let (group_id, group_instance_id) = (self.config.id.clone(), self.config.instance_id.clone());
        let request = HeartbeatRequest { group_id, generation_id, member_id, group_instance_id, ..Default::default() };
        self.in_step(self.client.call_once(&self.coordinator, &request, Duration::ZERO).await?.error_code)
    }

    pub(super) fn mark(&self, partition: &TopicPartition, next: Offset) {
        self.state.lock().marks.insert(partition.clone(), next);
    }

    pub(super) fn drop_marks(&self) {
        self.state.lock().marks.clear();
    }

    pub(super) async fn commit(&self) -> Result<(), ClientError> {
        let (member_id, generation) = self.identity();
        let marks = {
            let state = self.state.lock();
            if state.marks.is_empty() || state.marks == state.committed {
                return Ok(());
            }
            state.marks.clone()
        };
        let request = OffsetCommitRequest {
            group_id: self.config.id.clone(),
            generation_id_or_member_epoch: generation,
            member_id,
            group_instance_id: self.config.instance_id.clone(),
            ..Default::default()
        };
        self.client.commit_as(request, &marks).await?;
        self.state.lock().committed = marks;
        Ok(())
    }

    pub(super) async fn auto_commit(&self) -> Result<(), ClientError> {
        if self.config.auto_commit.is_some() { self.commit().await } else { Ok(()) }
    }

    /// Spares the group the wait for a session to end, which is all that a failure here costs.
    pub(super) async fn leave(&self) {
        let (member_id, _) = self.identity();
        if !member_id.is_empty() && self.config.instance_id.is_none() {
            let members = vec![MemberIdentity { member_id: member_id.clone(), ..Default::default() }];
            let request =
                LeaveGroupRequest { group_id: self.config.id.clone(), member_id, members, ..Default::default() };
            let (host, patience) = (self.client.host(), self.client.config().connect_timeout);
            let leaving = self.client.call_once(&self.coordinator, &request, Duration::ZERO);
            host.timeout_at(host.now() + patience, leaving).await;
        }
    }
}

pub(super) fn counts(metadata: &MetadataResponse) -> Counts {
    metadata.topics.iter().map(|topic| (topic.name.clone().unwrap_or_default(), topic.partitions.len())).collect()
}
