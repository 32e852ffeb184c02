//! Offsets that are committed in a transaction, and count only once its marker says so.

use kampa_protocol::batch::Outcome;
use kampa_protocol::messages::offset_commit::{OffsetCommitRequest, OffsetCommitResponse};
use kampa_protocol::messages::offset_fetch::{OffsetFetchResponseGroup, OffsetFetchResponsePartitions};
use kampa_protocol::{DecodeError, ErrorCode, ProducerId};

use super::GroupShard;
use super::commit::Committer;
use crate::record::Record;
use crate::{Effects, Now};

impl GroupShard {
    /// Like [`commit_offsets`](Self::commit_offsets), for a TxnOffsetCommit. Its records belong in `producer`'s transaction.
    pub fn commit_in_transaction(
        &mut self,
        now: Now,
        producer: ProducerId,
        request: &OffsetCommitRequest,
        effects: &mut Effects,
    ) -> OffsetCommitResponse {
        self.commit_as(now, Committer::Transaction(producer), request, effects)
    }

    /// Like [`replay`](Self::replay), for a record of a producer's transaction.
    pub fn replay_in_transaction(
        &mut self,
        producer: ProducerId,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), DecodeError> {
        if let Some(record) = Record::decode(key, value)? {
            self.hold(producer, record);
        }
        Ok(())
    }

    /// Applies a transaction's marker.
    pub fn end_transaction(&mut self, producer: ProducerId, outcome: Outcome) {
        for group_id in self.transactions.remove(&producer).into_iter().flatten() {
            let Some(group) = self.groups.get_mut(&group_id) else { continue };
            group.offsets.settle(producer, outcome);
            // Compaction drops an aborted commit, so it must leave no group behind.
            group.has_committed |= group.offsets.topics().next().is_some();
            if group.holds_nothing() {
                self.groups.remove(&group_id);
            }
        }
    }

    /// Takes back the offsets in an OffsetFetch's answer that an open transaction may yet replace.
    pub fn withhold_unstable(&self, fetched: &mut OffsetFetchResponseGroup) {
        let Some(group) = self.groups.get(&fetched.group_id) else { return };
        for topic in &mut fetched.topics {
            for partition in
                topic.partitions.iter_mut().filter(|it| group.offsets.is_pending(&topic.name, it.partition_index))
            {
                *partition = OffsetFetchResponsePartitions {
                    partition_index: partition.partition_index,
                    committed_offset: -1,
                    committed_leader_epoch: -1,
                    metadata: Some("".into()),
                    error_code: ErrorCode::UNSTABLE_OFFSET_COMMIT,
                    ..Default::default()
                };
            }
        }
    }

    /// Keeps a commit aside until its transaction ends. No other record is ever written in one.
    pub(super) fn hold(&mut self, producer: ProducerId, record: Record) {
        let Record::Offset(key, Some(value)) = record else { return };
        self.transactions.entry(producer).or_default().insert(key.group.clone());
        self.groups.entry(key.group).or_default().offsets.hold(producer, key.topic, key.partition, value.into());
    }
}
