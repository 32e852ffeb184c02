//! Who may commit a group's offsets, and read them as a member.

use kampa_protocol::messages::offset_commit::OffsetCommitRequest;
use kampa_protocol::messages::offset_fetch::OffsetFetchRequestGroup;
use kampa_protocol::{ErrorCode, PartitionId, Timestamp};

use super::ConsumerGroup;
use crate::record::consumer::MemberValue;

impl ConsumerGroup {
    /// A commit may have been sent just before its member's epoch rose. It stands if the member has held each of its
    /// partitions ever since (KIP-1251).
    pub(crate) fn admit_commit(&self, knows_epochs: bool, request: &OffsetCommitRequest) -> Result<(), ErrorCode> {
        let epoch = request.generation_id_or_member_epoch;
        if epoch < 0 && self.is_empty() {
            return Ok(());
        }
        let member = self.members.get(&request.member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if !knows_epochs && member.classic().is_none() {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        let holding = self.holdings.of(&request.member_id);
        let mut partitions = request.topics.iter().flat_map(|topic| {
            topic
                .partitions
                .iter()
                .map(|partition| PartitionId { topic: topic.topic_id, index: partition.partition_index })
        });
        let has_held = |partition| holding.since(&partition).is_some_and(|since| since <= epoch);
        let stands = epoch == holding.epoch || (epoch < holding.epoch && partitions.all(has_held));
        if stands { Ok(()) } else { Err(stale(member)) }
    }

    /// Anybody may read who does not claim to be a member.
    pub(crate) fn admit_fetch(&self, request: &OffsetFetchRequestGroup) -> Result<(), ErrorCode> {
        let member_id = request.member_id.as_deref().unwrap_or_default();
        if member_id.is_empty() && request.member_epoch < 0 {
            return Ok(());
        }
        let member = self.members.get(member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if request.member_epoch == self.holdings.of(member_id).epoch { Ok(()) } else { Err(stale(member)) }
    }

    /// When the last member went, if there was one and none has come since.
    pub(crate) fn empty_since(&self) -> Option<Timestamp> {
        let assigned_at = self.target_metadata.as_ref()?.assignment_timestamp;
        (self.is_empty() && assigned_at > 0).then_some(Timestamp(assigned_at))
    }
}

fn stale(member: &MemberValue) -> ErrorCode {
    if member.classic().is_some() { ErrorCode::ILLEGAL_GENERATION } else { ErrorCode::STALE_MEMBER_EPOCH }
}
