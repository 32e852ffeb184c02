//! What the driver does for groups in particular.

use kampa_metadata::{ClusterImage, OFFSETS_TOPIC};
use kampa_protocol::batch::Outcome;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kampa_protocol::messages::offset_commit::{OffsetCommitRequest, OffsetCommitResponse};
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use kampa_protocol::{DecodeError, ProducerId, Str, Uuid};
use kampa_replication::{CommitPoint, Ending, PartitionError, Permit};
use std::time::Instant;

use super::{Coordinator, CoordinatorError, Coordinators, Shard};
use crate::{Caller, Effects, GroupConfig, GroupShard, Now, Reply};

/// The group coordinators that run on this broker.
pub type Groups = Coordinators<GroupShard>;

impl Shard for GroupShard {
    const TOPIC: &str = OFFSETS_TOPIC;
    type Config = GroupConfig;

    fn empty(config: &GroupConfig, seed: u128) -> Self {
        Self::new(config.clone(), seed)
    }

    fn replay_record(&mut self, by: Option<ProducerId>, key: &[u8], value: Option<&[u8]>) -> Result<(), DecodeError> {
        match by {
            Some(producer) => self.replay_in_transaction(producer, key, value),
            None => self.replay(key, value),
        }
    }

    fn replay_marker(&mut self, producer: ProducerId, outcome: Outcome) {
        self.end_transaction(producer, outcome);
    }

    fn follow(&mut self, image: &ClusterImage) {
        self.observe(image);
    }

    fn activate(&mut self, now: Now, image: &ClusterImage, effects: &mut Effects) {
        self.finish_loading(now);
        let exists = |name: &str, id: Option<Uuid>| image.topic(name).is_some_and(|it| id.is_none_or(|id| id == it.id));
        self.retain_offsets(exists, effects);
    }

    fn due(&self) -> Option<Instant> {
        self.next_deadline()
    }

    fn on_due(&mut self, now: Now, effects: &mut Effects) {
        self.tick(now, effects);
    }

    fn expire(&mut self, now: Now, effects: &mut Effects) {
        self.expire_offsets(now, effects);
    }
}

impl Groups {
    /// Deletes the offsets of topics that are gone. A shard that is still loading drops them by itself afterwards.
    pub fn topics_deleted(&self, topics: &[(Str, Uuid)]) {
        for coordinator in self.coordinators() {
            let _ = coordinator.with_active(|active, _| active.shard.topics_deleted(topics, &mut active.effects));
        }
    }
}

impl Coordinator<GroupShard> {
    /// Serves an OffsetCommit whose topics existed a moment ago, and have both their names and their ids filled in.
    pub async fn commit(
        &self,
        version: i16,
        request: &OffsetCommitRequest,
    ) -> Result<OffsetCommitResponse, CoordinatorError> {
        self.call(|shard, now, effects| {
            let response = shard.commit_offsets(now, version, request, effects);
            self.forget_overtaken(shard, request, effects);
            response
        })
        .await
    }

    /// Like [`commit`](Self::commit), in a transaction. The inner error says that this has ended since `permit`.
    pub async fn commit_in_transaction(
        &self,
        permit: Permit,
        request: &OffsetCommitRequest,
    ) -> Result<Result<OffsetCommitResponse, PartitionError>, CoordinatorError> {
        self.loaded().await?;
        let (response, _) = self.with_active(|active, now| {
            // Only the holder of the shard's lock appends, so the permit cannot lapse before the append.
            self.partition.check_permit(permit)?;
            active.effects.transaction = Some((permit.producer, permit.epoch));
            Ok(active.shard.commit_in_transaction(now, permit.producer, request, &mut active.effects))
        })?;
        self.call(|shard, _, effects| self.forget_overtaken(shard, request, effects)).await.map(|()| response)
    }

    /// Appends a transaction's marker, and settles the offsets that it has committed here.
    pub fn end_transaction(&self, ending: Ending) -> Result<Result<CommitPoint, PartitionError>, CoordinatorError> {
        let (appended, _) = self.with_active(|active, now| {
            active.appended = self.partition.append_marker(ending, now.unix)?;
            active.shard.end_transaction(ending.producer, ending.marker.outcome);
            Ok(active.appended)
        })?;
        Ok(appended)
    }

    /// A deletion that has overtaken a commit may already have been here, and will not come again.
    fn forget_overtaken(&self, shard: &mut GroupShard, request: &OffsetCommitRequest, effects: &mut Effects) {
        let image = self.shared.images.borrow();
        let overtaken = request.topics.iter().filter(|topic| image.topic_by_id(topic.topic_id).is_none());
        let overtaken: Vec<_> = overtaken.map(|topic| (topic.name.clone(), topic.topic_id)).collect();
        if !overtaken.is_empty() {
            shard.topics_deleted(&overtaken, effects);
        }
    }

    /// Serves a JoinGroup, which may wait for the group's other members.
    pub async fn join(
        &self,
        caller: &Caller,
        request: JoinGroupRequest,
    ) -> Result<JoinGroupResponse, CoordinatorError> {
        match self.park(move |shard, now, ticket, effects| shard.join(now, ticket, caller, &request, effects)).await? {
            Reply::Join(response) => Ok(response),
            Reply::Sync(_) => unreachable!("a ticket is answered in kind"),
        }
    }

    /// Serves a SyncGroup, which may wait for the group's leader.
    pub async fn sync(&self, request: SyncGroupRequest) -> Result<SyncGroupResponse, CoordinatorError> {
        match self.park(move |shard, now, ticket, effects| shard.sync(now, ticket, &request, effects)).await? {
            Reply::Sync(response) => Ok(response),
            Reply::Join(_) => unreachable!("a ticket is answered in kind"),
        }
    }
}
