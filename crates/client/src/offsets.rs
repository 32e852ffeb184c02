//! Offsets: those that partitions hold, and those that groups have committed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use kampa_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic};
use kampa_protocol::messages::metadata::MetadataResponse;
use kampa_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic, OffsetCommitResponse,
};
use kampa_protocol::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestTopic};
use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch, Offset, Str, Timestamp};

use crate::{Client, ClientError, Target, TopicPartition, by_topic};

/// A place in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The first record that is still kept.
    Earliest,
    /// Just after the last record.
    Latest,
    /// The first record at or after a time. Other negative numbers have ListOffsets' meanings.
    Time(Timestamp),
}

/// Whether a reader sees transactions that are open or were aborted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// It does.
    #[default]
    ReadUncommitted,
    /// It does not.
    ReadCommitted,
}

/// An offset for each of some partitions.
pub type Offsets = BTreeMap<TopicPartition, Offset>;

impl Client {
    /// Asks the leaders of `partitions` for the offset at `position`. A partition with no record that late is left out.
    pub async fn offsets_at(
        &self,
        partitions: &BTreeSet<TopicPartition>,
        position: Position,
        isolation: Isolation,
    ) -> Result<Offsets, ClientError> {
        self.retrying(|| async {
            let leaders = leaders(&self.metadata_once(Some(&topics_of(partitions)), false).await?);
            let mut shares: BTreeMap<BrokerId, Vec<&TopicPartition>> = BTreeMap::new();
            for partition in partitions {
                match leaders.get(partition) {
                    Some(Some(leader)) => shares.entry(*leader).or_default().push(partition),
                    Some(None) => return Err(no_offset(partition, ErrorCode::LEADER_NOT_AVAILABLE)),
                    None => return Err(no_offset(partition, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)),
                }
            }
            let mut calls = Vec::new();
            for (&leader, share) in &shares {
                calls.push(self.offsets_from(leader, share, position, isolation));
            }
            Ok(try_join_all(calls).await?.into_iter().flatten().collect())
        })
        .await
    }

    /// Asks one leader, once.
    pub(crate) async fn offsets_from(
        &self,
        leader: BrokerId,
        partitions: &[&TopicPartition],
        position: Position,
        isolation: Isolation,
    ) -> Result<Offsets, ClientError> {
        let timestamp = match position {
            Position::Earliest => -2,
            Position::Latest => -1,
            Position::Time(time) => time.0,
        };
        let topics = by_topic(
            partitions.iter().map(|&partition| {
                (partition, ListOffsetsPartition { partition_index: partition.index, timestamp, ..Default::default() })
            }),
            |name, partitions| ListOffsetsTopic { name, partitions, ..Default::default() },
        );
        let request =
            ListOffsetsRequest { replica_id: -1, isolation_level: isolation as i8, topics, ..Default::default() };
        let mut found = Offsets::new();
        for topic in self.call_once(&Target::Broker(leader), &request, Duration::ZERO).await?.topics {
            for answer in topic.partitions {
                let partition = TopicPartition::new(topic.name.clone(), answer.partition_index);
                answer.error_code.into_result().map_err(|code| no_offset(&partition, code))?;
                found.extend(Offset::from_wire(answer.offset).map(|offset| (partition, offset)));
            }
        }
        Ok(found)
    }

    /// What `group` has committed for `partitions`, or for any partition.
    pub async fn committed(
        &self,
        group: &Str,
        partitions: Option<&BTreeSet<TopicPartition>>,
    ) -> Result<Offsets, ClientError> {
        let found = self.committed_with_epochs(group, partitions).await?;
        Ok(found.into_iter().map(|(partition, (offset, _))| (partition, offset)).collect())
    }

    /// Like [`committed`](Self::committed), with the leader epoch of the record before each offset.
    pub async fn committed_with_epochs(
        &self,
        group: &Str,
        partitions: Option<&BTreeSet<TopicPartition>>,
    ) -> Result<BTreeMap<TopicPartition, (Offset, Option<LeaderEpoch>)>, ClientError> {
        let topics = partitions.map(|partitions| {
            by_topic(partitions.iter().map(|partition| (partition, partition.index)), |name, partition_indexes| {
                OffsetFetchRequestTopic { name, partition_indexes, ..Default::default() }
            })
        });
        let request = OffsetFetchRequest { group_id: group.clone(), topics, ..Default::default() };
        let coordinator = Target::Coordinator(group.clone());
        let response = self.call_settled(&coordinator, &request, |response| response.error_code).await?;
        let refused = |code| ClientError::refused(format!("read the offsets of group {group}"), code);
        response.error_code.into_result().map_err(refused)?;
        let mut found = BTreeMap::new();
        for topic in response.topics {
            for answer in topic.partitions {
                answer.error_code.into_result().map_err(refused)?;
                let partition = TopicPartition::new(topic.name.clone(), answer.partition_index);
                let epoch = LeaderEpoch::from_wire(answer.committed_leader_epoch);
                found.extend(Offset::from_wire(answer.committed_offset).map(|offset| (partition, (offset, epoch))));
            }
        }
        Ok(found)
    }

    /// Commits `offsets` for `group` from outside it, which is refused while it has members.
    pub async fn commit(&self, group: &Str, offsets: &Offsets) -> Result<(), ClientError> {
        self.commit_as(OffsetCommitRequest { group_id: group.clone(), ..Default::default() }, offsets).await
    }

    /// Commits `offsets` under the group and member that `request` names.
    pub(crate) async fn commit_as(
        &self,
        mut request: OffsetCommitRequest,
        offsets: &Offsets,
    ) -> Result<(), ClientError> {
        request.topics = by_topic(
            offsets.iter().map(|(partition, offset)| {
                let (partition_index, committed_offset) = (partition.index, offset.0);
                (partition, OffsetCommitRequestPartition { partition_index, committed_offset, ..Default::default() })
            }),
            |name, partitions| OffsetCommitRequestTopic { name, partitions, ..Default::default() },
        );
        let group = &request.group_id;
        let response = self.call_settled(&Target::Coordinator(group.clone()), &request, first_error).await?;
        let refused = |code| ClientError::refused(format!("commit the offsets of group {group}"), code);
        first_error(&response).into_result().map_err(refused)
    }
}

/// The names of the topics of `partitions`, which come sorted.
pub(crate) fn topics_of<'a>(partitions: impl IntoIterator<Item = &'a TopicPartition>) -> Vec<Str> {
    by_topic(partitions.into_iter().map(|partition| (partition, ())), |name, _| name)
}

/// Every partition in `metadata`, with its leader if it has one.
pub(crate) fn leaders(metadata: &MetadataResponse) -> BTreeMap<TopicPartition, Option<BrokerId>> {
    let mut leaders = BTreeMap::new();
    for topic in &metadata.topics {
        for partition in &topic.partitions {
            let name = TopicPartition::new(topic.name.clone().unwrap_or_default(), partition.partition_index);
            leaders.insert(name, BrokerId::from_wire(partition.leader_id));
        }
    }
    leaders
}

fn no_offset(partition: &TopicPartition, code: ErrorCode) -> ClientError {
    ClientError::refused(format!("look up an offset in {partition}"), code)
}

fn first_error(response: &OffsetCommitResponse) -> ErrorCode {
    let mut codes = response.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code);
    codes.find(|code| code.is_error()).unwrap_or_default()
}
