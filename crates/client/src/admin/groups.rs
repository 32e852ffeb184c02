//! Groups, seen from outside.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use kampa_protocol::messages::consumer_group_describe::{
    self, Assignment, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
};
use kampa_protocol::messages::consumer_protocol::{self, ConsumerProtocolAssignment};
use kampa_protocol::messages::delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse};
use kampa_protocol::messages::describe_groups::{DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroupMember};
use kampa_protocol::messages::list_groups::ListGroupsRequest;
use kampa_protocol::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kampa_protocol::{ErrorCode, Str};

use super::{Outcomes, check};
use crate::{Client, ClientError, Endpoint, Target, TopicPartition, by_topic};

/// A group, in brief.
#[derive(Clone, Debug)]
pub struct GroupListing {
    /// What its members speak, such as `consumer`. Empty for a group that only keeps offsets.
    pub protocol: Str,
    /// Such as `Stable`. Empty before Kafka 2.6.
    pub state: Str,
    /// How it rebalances, such as `classic`. Empty before Kafka 3.8.
    pub kind: Str,
}

/// A group of either protocol.
#[derive(Clone, Debug)]
pub struct Group {
    /// The broker that keeps it.
    pub coordinator: Endpoint,
    /// Such as `Stable`.
    pub state: Str,
    /// How its partitions are shared out. In a classic group, empty unless that is stable.
    pub assignor: Str,
    /// Its members, in the order of their ids.
    pub members: Vec<Member>,
    /// Its epoch, if it has the consumer protocol (KIP-848).
    pub epoch: Option<i32>,
    /// The epoch that its members' targets are for, likewise.
    pub assignment_epoch: Option<i32>,
}

/// A member of a group.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its id in the group.
    pub id: Str,
    /// Its `group.instance.id`.
    pub instance_id: Option<Str>,
    /// Its `client.id`.
    pub client_id: Str,
    /// Where it connects from, after a slash.
    pub host: Str,
    /// The partitions that it reads.
    pub assignment: BTreeSet<TopicPartition>,
    /// Those that it is meant to read, in a group of the consumer protocol.
    pub target: BTreeSet<TopicPartition>,
    /// Its epoch, in such a group.
    pub epoch: Option<i32>,
    /// Whether it speaks the consumer protocol itself, in such a group on Kafka 4 or later.
    pub is_upgraded: Option<bool>,
}

impl Client {
    /// Every group that any live broker keeps, by id.
    pub async fn list_groups(&self) -> Result<BTreeMap<Str, GroupListing>, ClientError> {
        let ask = async |broker| {
            let request = ListGroupsRequest::default();
            let response = self.call_settled(&Target::Broker(broker), &request, |it| it.error_code).await?;
            check(response.error_code, None, || format!("list the groups of broker {broker}")).map(|()| response.groups)
        };
        let brokers = self.brokers().await?;
        if brokers.is_empty() {
            return Err(ClientError::NoBrokers);
        }
        let listed = try_join_all(brokers.into_keys().map(ask)).await?.into_iter().flatten();
        let listings = listed.map(|it| {
            (it.group_id, GroupListing { protocol: it.protocol_type, state: it.group_state, kind: it.group_type })
        });
        Ok(listings.collect())
    }

    /// A group, if it exists.
    pub async fn describe_group(&self, id: &Str) -> Result<Option<Group>, ClientError> {
        let mut group = match self.describe_classic_group(id).await? {
            None => self.describe_consumer_group(id).await?,
            classic => classic,
        };
        group.iter_mut().for_each(|group| group.members.sort_by(|a, b| a.id.cmp(&b.id)));
        Ok(group)
    }

    async fn describe_classic_group(&self, id: &Str) -> Result<Option<Group>, ClientError> {
        let request = DescribeGroupsRequest { groups: vec![id.clone()], ..Default::default() };
        let code = |it: &DescribeGroupsResponse| it.groups.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let found = self.call_settled(&Target::Coordinator(id.clone()), &request, code).await?.groups.pop();
        let Some(found) = found.filter(|it| it.error_code != ErrorCode::GROUP_ID_NOT_FOUND && it.group_state != "Dead")
        else {
            return Ok(None);
        };
        check(found.error_code, found.error_message, || format!("describe group {id}"))?;
        Ok(Some(Group {
            coordinator: self.coordinator(id).await?,
            state: found.group_state,
            assignor: found.protocol_data,
            members: found.members.into_iter().map(classic_member).collect(),
            epoch: None,
            assignment_epoch: None,
        }))
    }

    async fn describe_consumer_group(&self, id: &Str) -> Result<Option<Group>, ClientError> {
        let request = ConsumerGroupDescribeRequest { group_ids: vec![id.clone()], ..Default::default() };
        let code = |it: &ConsumerGroupDescribeResponse| it.groups.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let found = match self.call_settled(&Target::Coordinator(id.clone()), &request, code).await {
            Err(ClientError::Unsupported { .. }) => None,
            response => response?.groups.pop(),
        };
        // The second is from a cluster that has the protocol turned off.
        let absent = [ErrorCode::GROUP_ID_NOT_FOUND, ErrorCode::UNSUPPORTED_VERSION];
        let Some(found) = found.filter(|it| !absent.contains(&it.error_code)) else { return Ok(None) };
        check(found.error_code, found.error_message, || format!("describe group {id}"))?;
        Ok(Some(Group {
            coordinator: self.coordinator(id).await?,
            state: found.group_state,
            assignor: found.assignor_name,
            members: found.members.into_iter().map(member).collect(),
            epoch: Some(found.group_epoch),
            assignment_epoch: Some(found.assignment_epoch),
        }))
    }

    /// Deletes a group that has no members, and its offsets.
    pub async fn delete_group(&self, id: &Str) -> Result<(), ClientError> {
        let request = DeleteGroupsRequest { groups_names: vec![id.clone()], ..Default::default() };
        let code = |it: &DeleteGroupsResponse| it.results.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let mut results =
            self.call_settled(&Target::Coordinator(id.clone()), &request, code).await?.results.into_iter();
        results.try_for_each(|it| check(it.error_code, it.error_message, || format!("delete group {id}")))
    }

    /// Deletes a group's offsets in partitions that it is not reading.
    pub async fn delete_offsets(
        &self,
        id: &Str,
        partitions: &BTreeSet<TopicPartition>,
    ) -> Result<Outcomes, ClientError> {
        let entry =
            |it: &TopicPartition| OffsetDeleteRequestPartition { partition_index: it.index, ..Default::default() };
        let topics = by_topic(partitions.iter().map(|it| (it, entry(it))), |name, partitions| {
            OffsetDeleteRequestTopic { name, partitions, ..Default::default() }
        });
        let request = OffsetDeleteRequest { group_id: id.clone(), topics, ..Default::default() };
        let response = self.call_settled(&Target::Coordinator(id.clone()), &request, |it| it.error_code).await?;
        check(response.error_code, None, || format!("delete offsets of group {id}"))?;
        let mut outcomes = Outcomes::new();
        for topic in response.topics {
            for result in topic.partitions {
                let partition = TopicPartition::new(topic.name.clone(), result.partition_index);
                let outcome = check(result.error_code, None, || format!("delete the offset of {id} in {partition}"));
                outcomes.insert(partition, outcome);
            }
        }
        Ok(outcomes)
    }
}

/// A member that is no consumer, or has no assignment yet, reads nothing.
fn classic_member(found: DescribedGroupMember) -> Member {
    let assigned =
        consumer_protocol::decode::<ConsumerProtocolAssignment>(&found.member_assignment).unwrap_or_default();
    let partitions = (assigned.assigned_partitions.iter())
        .flat_map(|it| it.partitions.iter().map(|&index| TopicPartition::new(it.topic.clone(), index)));
    Member {
        id: found.member_id,
        instance_id: found.group_instance_id,
        client_id: found.client_id,
        host: found.client_host,
        assignment: partitions.collect(),
        target: BTreeSet::new(),
        epoch: None,
        is_upgraded: None,
    }
}

fn member(found: consumer_group_describe::Member) -> Member {
    let partitions = |assignment: &Assignment| {
        let topics = assignment.topic_partitions.iter();
        topics
            .flat_map(|it| it.partitions.iter().map(|&index| TopicPartition::new(it.topic_name.clone(), index)))
            .collect()
    };
    Member {
        assignment: partitions(&found.assignment),
        target: partitions(&found.target_assignment),
        epoch: Some(found.member_epoch),
        is_upgraded: (found.member_type >= 0).then_some(found.member_type > 0),
        id: found.member_id,
        instance_id: found.instance_id,
        client_id: found.client_id,
        host: found.client_host,
    }
}
