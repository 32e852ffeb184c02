//! Saving a group's positions and reading them back: OffsetCommit and OffsetFetch.

use kampa_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitResponse, OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
};
use kampa_protocol::messages::offset_fetch::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics, OffsetFetchResponseGroup, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopics,
};
use kampa_protocol::{ErrorCode, ProducerId, Timestamp, Uuid};

use super::{GroupShard, check_storable, code_of};
use crate::offsets::{Committed, Offsets};
use crate::record::{self, OffsetCommitValue, Record};
use crate::{Effects, Now};

/// The first version of OffsetCommit whose clients understand `GROUP_ID_NOT_FOUND`.
const GROUP_ID_NOT_FOUND_SINCE: i16 = 9;

/// The first version of OffsetCommit that carries a member epoch.
const MEMBER_EPOCH_SINCE: i16 = 9;

/// The most that one commit may write. Each record repeats the group's id, so a small request can stand for a lot.
const COMMIT_BYTES_MAX: usize = 16 << 20;

/// What a record takes besides its strings, roughly.
const RECORD_OVERHEAD: usize = 64;

/// Who commits.
#[derive(Clone, Copy)]
pub(super) enum Committer {
    /// A consumer, with this version of OffsetCommit.
    Consumer(i16),
    Transaction(ProducerId),
}

fn stored_size(request: &OffsetCommitRequest) -> usize {
    let records =
        request.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |partition| (topic, partition)));
    let strings = records
        .map(|(topic, partition)| topic.name.len() + partition.committed_metadata.as_deref().map_or(0, str::len));
    strings.map(|strings| RECORD_OVERHEAD + request.group_id.len() + strings).sum()
}

impl GroupShard {
    /// Serves an OffsetCommit. Every topic and partition in it must exist, and have both its name and its id filled in.
    pub fn commit_offsets(
        &mut self,
        now: Now,
        api_version: i16,
        request: &OffsetCommitRequest,
        effects: &mut Effects,
    ) -> OffsetCommitResponse {
        self.commit_as(now, Committer::Consumer(api_version), request, effects)
    }

    pub(super) fn commit_as(
        &mut self,
        now: Now,
        committer: Committer,
        request: &OffsetCommitRequest,
        effects: &mut Effects,
    ) -> OffsetCommitResponse {
        let admitted = self.admit_commit(now, committer, request);
        let topics = request.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|partition| {
                let partition_index = partition.partition_index;
                let outcome = admitted.and_then(|()| {
                    let value = self.value_of(now, request, topic.topic_id, partition)?;
                    let record = Record::offset(&request.group_id, &topic.name, partition_index, Some(value));
                    effects.records.push(record.encode(&mut self.scratch));
                    match committer {
                        Committer::Consumer(_) => self.apply(record),
                        Committer::Transaction(producer) => self.hold(producer, record),
                    }
                    Ok(())
                });
                OffsetCommitResponsePartition { partition_index, error_code: code_of(outcome), ..Default::default() }
            });
            OffsetCommitResponseTopic {
                name: topic.name.clone(),
                topic_id: topic.topic_id,
                partitions: partitions.collect(),
                ..Default::default()
            }
        });
        OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
    }

    fn admit_commit(&mut self, now: Now, committer: Committer, request: &OffsetCommitRequest) -> Result<(), ErrorCode> {
        check_storable(&request.group_id)?;
        if stored_size(request) > COMMIT_BYTES_MAX {
            return Err(ErrorCode::INVALID_COMMIT_OFFSET_SIZE);
        }
        if request.generation_id_or_member_epoch >= 0 && !self.groups.contains_key(&request.group_id) {
            return Err(match committer {
                Committer::Consumer(GROUP_ID_NOT_FOUND_SINCE..) => ErrorCode::GROUP_ID_NOT_FOUND,
                _ => ErrorCode::ILLEGAL_GENERATION,
            });
        }
        let is_anonymous = request.generation_id_or_member_epoch < 0
            && request.member_id.is_empty()
            && request.group_instance_id.is_none();
        let knows_epochs = !matches!(committer, Committer::Consumer(..MEMBER_EPOCH_SINCE));
        let admitted =
            self.with_group_quietly(now, &request.group_id, |group, cx| group.admit_commit(cx, knows_epochs, request));
        match (committer, admitted) {
            // Producers from before KIP-447 name no member. And none can tell that its consumer is rebalancing.
            (Committer::Transaction(_), _) if is_anonymous => Ok(()),
            (Committer::Transaction(_), Err(ErrorCode::REBALANCE_IN_PROGRESS)) => Ok(()),
            (Committer::Transaction(_), Err(ErrorCode::STALE_MEMBER_EPOCH)) => Err(ErrorCode::ILLEGAL_GENERATION),
            _ => admitted,
        }
    }

    fn value_of(
        &self,
        now: Now,
        request: &OffsetCommitRequest,
        topic_id: Uuid,
        partition: &OffsetCommitRequestPartition,
    ) -> Result<OffsetCommitValue, ErrorCode> {
        let metadata = partition.committed_metadata.clone().unwrap_or_default();
        if !record::fits(&metadata) || metadata.encode_utf16().count() > self.config.offset_metadata_max_bytes {
            return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
        }
        let value = OffsetCommitValue {
            offset: partition.committed_offset,
            leader_epoch: partition.committed_leader_epoch.max(-1),
            metadata,
            commit_timestamp: Timestamp::from_wire(partition.commit_timestamp).unwrap_or(now.unix).0,
            topic_id,
            ..Default::default()
        };
        Ok(match request.retention_time_ms {
            ..0 => value,
            retention => value.expiring_at(now.unix.0.saturating_add(retention)),
        })
    }

    /// Serves one group's part of an OffsetFetch. An unknown group is one that has committed nothing.
    ///
    /// Topics are found by name. Where one also has an id, what was committed to a namesake is left out. The answer to
    /// a request for all topics has only their names.
    pub fn fetch_offsets(&self, request: &OffsetFetchRequestGroup) -> OffsetFetchResponseGroup {
        let group = self.groups.get(&request.group_id);
        if let Some(Err(error_code)) = group.and_then(|it| it.membership.consumer()).map(|it| it.admit_fetch(request)) {
            return OffsetFetchResponseGroup { group_id: request.group_id.clone(), error_code, ..Default::default() };
        }
        let none = Offsets::default();
        let offsets = group.map_or(&none, |group| &group.offsets);
        let topics = match &request.topics {
            Some(topics) => topics.iter().map(|topic| fetch_topic(offsets, topic)).collect(),
            None => fetch_all(offsets),
        };
        OffsetFetchResponseGroup { group_id: request.group_id.clone(), topics, ..Default::default() }
    }
}

fn fetch_topic(offsets: &Offsets, topic: &OffsetFetchRequestTopics) -> OffsetFetchResponseTopics {
    let OffsetFetchRequestTopics { name, topic_id, partition_indexes, .. } = topic;
    let is_current =
        |commit: &&Committed| *topic_id == Uuid::ZERO || commit.topic_id().is_none_or(|id| id == *topic_id);
    let partitions = partition_indexes.iter().map(|&index| fetched(index, offsets.get(name, index).filter(is_current)));
    OffsetFetchResponseTopics {
        name: name.clone(),
        topic_id: *topic_id,
        partitions: partitions.collect(),
        ..Default::default()
    }
}

fn fetch_all(offsets: &Offsets) -> Vec<OffsetFetchResponseTopics> {
    let topics = offsets.topics().map(|(name, partitions)| OffsetFetchResponseTopics {
        name: name.clone(),
        partitions: partitions.iter().map(|(&index, committed)| fetched(index, Some(committed))).collect(),
        ..Default::default()
    });
    topics.collect()
}

fn fetched(partition_index: i32, committed: Option<&Committed>) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: committed.map_or(-1, |committed| committed.offset),
        committed_leader_epoch: committed.map_or(-1, |committed| committed.leader_epoch),
        // Never null, which Sarama cannot read.
        metadata: Some(committed.map(Committed::metadata).unwrap_or_default()),
        ..Default::default()
    }
}
