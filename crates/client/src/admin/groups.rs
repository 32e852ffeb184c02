//! Groups, seen from outside.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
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

/// A group of the classic protocol.
#[derive(Clone, Debug)]
pub struct Group {
    /// The broker that keeps it.
    pub coordinator: Endpoint,
    /// Such as `Stable`.
    pub state: Str,
    /// How its partitions are shared out. Empty unless it is stable.
    pub assignor: Str,
    /// Its members, in the order of their ids.
    pub members: Vec<Member>,
}

/// A member of a group.
#[derive(Clone, Debug)]
pub struct Member {
    /// The id that the coordinator gave it.
    pub id: Str,
    /// Its `group.instance.id`.
    pub instance_id: Option<Str>,
    /// Its `client.id`.
    pub client_id: Str,
    /// Where it connects from, after a slash.
    pub host: Str,
    /// The partitions that it reads.
    pub assignment: BTreeSet<TopicPartition>,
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
        let request = DescribeGroupsRequest { groups: vec![id.clone()], ..Default::default() };
        let code = |it: &DescribeGroupsResponse| it.groups.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let found = self.call_settled(&Target::Coordinator(id.clone()), &request, code).await?.groups.pop();
        let Some(found) = found.filter(|it| it.error_code != ErrorCode::GROUP_ID_NOT_FOUND && it.group_state != "Dead")
        else {
            return Ok(None);
        };
        check(found.error_code, found.error_message, || format!("describe group {id}"))?;
        let mut members = Vec::from_iter(found.members.into_iter().map(member));
        members.sort_by(|a, b| a.id.cmp(&b.id));
        let coordinator = self.coordinator(id).await?;
        Ok(Some(Group { coordinator, state: found.group_state, assignor: found.protocol_data, members }))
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
fn member(found: DescribedGroupMember) -> Member {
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
    }
}
