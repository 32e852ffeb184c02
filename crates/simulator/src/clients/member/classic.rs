//! A member's side of the classic protocol, with an assignor that suits both eager and cooperative members.

use std::collections::BTreeSet;

use kampa_protocol::ErrorCode;
use kampa_protocol::messages::consumer_protocol::{
    self, ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE, TopicPartition,
};
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse, JoinGroupResponseMember,
};
use kampa_protocol::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};

use super::{GROUP, Member, ORDERS, Protocol, REBALANCE_TIMEOUT_MS, SESSION_TIMEOUT_MS, now};

impl Member {
    pub(super) async fn poll_classic(&mut self) -> Option<()> {
        if !self.must_report {
            self.heartbeat().await?;
        }
        if self.must_report
            && let Some(joined) = self.join().await?
        {
            self.sync(joined).await?;
        }
        Some(())
    }

    /// A static member never says that it leaves.
    pub(super) async fn leave_classic(&mut self) {
        if self.instance_id.is_none() {
            let members = vec![MemberIdentity { member_id: self.id.clone(), ..Default::default() }];
            self.client.try_call(4, &LeaveGroupRequest { group_id: GROUP.into(), members, ..Default::default() }).await;
        }
    }

    async fn heartbeat(&mut self) -> Option<()> {
        let request = HeartbeatRequest {
            group_id: GROUP.into(),
            generation_id: self.epoch,
            member_id: self.id.clone(),
            group_instance_id: self.instance_id.clone(),
            ..Default::default()
        };
        let sent_at = now();
        let code = self.client.call_lossily(4, &request).await?.error_code;
        if self.heed(code)? {
            self.renew(sent_at);
        }
        Some(())
    }

    async fn join(&mut self) -> Option<Option<JoinGroupResponse>> {
        if self.protocol == Protocol::Eager {
            self.own(BTreeSet::new());
        }
        let subscription = ConsumerProtocolSubscription {
            topics: vec![ORDERS.into()],
            owned_partitions: listed(self.owned.iter().copied()),
            generation_id: if self.epoch > 0 { self.epoch } else { -1 },
            ..Default::default()
        };
        let metadata = consumer_protocol::encode(&subscription, 3);
        let request = JoinGroupRequest {
            group_id: GROUP.into(),
            session_timeout_ms: SESSION_TIMEOUT_MS,
            rebalance_timeout_ms: REBALANCE_TIMEOUT_MS,
            member_id: self.id.clone(),
            group_instance_id: self.instance_id.clone(),
            protocol_type: PROTOCOL_TYPE.into(),
            protocols: vec![JoinGroupRequestProtocol { name: "rotating".into(), metadata, ..Default::default() }],
            ..Default::default()
        };
        let version = if self.identity.is_multiple_of(2) { 5 } else { 9 };
        let response = self.client.call_lossily(version, &request).await?;
        if matches!(response.error_code, ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED) {
            self.id = response.member_id.clone();
        }
        Some(self.heed(response.error_code)?.then_some(response))
    }

    async fn sync(&mut self, joined: JoinGroupResponse) -> Option<()> {
        // A rebalance goes on without a static member that is late, and may hand its partitions to others.
        if self.instance_id.is_some() && joined.generation_id > self.epoch + 1 {
            self.own(BTreeSet::new());
        }
        let assigns = joined.leader == self.id && !joined.skip_assignment;
        let request = SyncGroupRequest {
            group_id: GROUP.into(),
            generation_id: joined.generation_id,
            member_id: self.id.clone(),
            group_instance_id: self.instance_id.clone(),
            assignments: if assigns { self.assign(&joined.members) } else { Vec::new() },
            ..Default::default()
        };
        let sent_at = now();
        let response = self.client.call_lossily(4, &request).await?;
        if self.heed(response.error_code)? {
            let assignment = (!response.assignment.is_empty()).then(|| consumer_protocol::decode(&response.assignment));
            let assignment: ConsumerProtocolAssignment =
                assignment.transpose().expect("an assignment is well formed").unwrap_or_default();
            self.epoch = joined.generation_id;
            self.must_report = self.own(indexes(assignment.assigned_partitions));
            self.renew(sent_at);
        }
        Some(())
    }

    /// Deals the partitions out, but holds back each that another member has yet to give up.
    fn assign(&self, members: &[JoinGroupResponseMember]) -> Vec<SyncGroupRequestAssignment> {
        let owned = Vec::from_iter(members.iter().map(|member| {
            let subscription: ConsumerProtocolSubscription =
                consumer_protocol::decode(&member.metadata).expect("a subscription is well formed");
            indexes(subscription.owned_partitions)
        }));
        let count = self.client.ledger.partitions_of(ORDERS).len() as i32;
        let assignment = |(place, member): (usize, &JoinGroupResponseMember)| {
            let rank = members.iter().filter(|other| other.member_id < member.member_id).count();
            let is_free =
                |index: &i32| owned.iter().enumerate().all(|(other, it)| other == place || !it.contains(index));
            let assigned_partitions = listed((rank as i32..count).step_by(members.len()).filter(is_free));
            let assignment = ConsumerProtocolAssignment { assigned_partitions, ..Default::default() };
            SyncGroupRequestAssignment {
                member_id: member.member_id.clone(),
                assignment: consumer_protocol::encode(&assignment, 3),
                ..Default::default()
            }
        };
        members.iter().enumerate().map(assignment).collect()
    }

    /// Does what a code calls for, and says whether that was nothing. `None` if the coordinator must be found again.
    fn heed(&mut self, code: ErrorCode) -> Option<bool> {
        match code {
            ErrorCode::NONE => {}
            ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::MEMBER_ID_REQUIRED => self.must_report = true,
            ErrorCode::ILLEGAL_GENERATION => self.lose(),
            ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_INSTANCE_ID => {
                self.lose();
                self.id = Default::default();
            }
            _ => return None,
        }
        Some(code == ErrorCode::NONE)
    }
}

fn listed(indexes: impl Iterator<Item = i32>) -> Vec<TopicPartition> {
    vec![TopicPartition { topic: ORDERS.into(), partitions: indexes.collect(), ..Default::default() }]
}

fn indexes(topics: Vec<TopicPartition>) -> BTreeSet<i32> {
    topics.into_iter().flat_map(|topic| topic.partitions).collect()
}
