//! The ways in which offsets and groups end: on request, with their topic, or with time.
//!
//! A group's tombstone follows those of its offsets, so the log is sound wherever it is cut.

use std::collections::BTreeSet;

use kampa_protocol::messages::delete_groups::DeletableGroupResult;
use kampa_protocol::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteResponse, OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kampa_protocol::{ErrorCode, Str, Uuid};

use super::{Group, GroupShard, check_named, code_of};
use crate::offsets::Committed;
use crate::record::Record;
use crate::{Effects, Now};

impl GroupShard {
    /// Serves an OffsetDelete, which spares the topics that the group's members subscribe to.
    pub fn delete_offsets(&mut self, request: &OffsetDeleteRequest, effects: &mut Effects) -> OffsetDeleteResponse {
        let group_id = &request.group_id;
        let subscribed = match self.admit_offset_deletion(group_id) {
            Ok(group) => group.membership.subscribed_topics(),
            Err(error_code) => return OffsetDeleteResponse { error_code, ..Default::default() },
        };
        let topics = request.topics.iter().map(|topic| {
            let in_use = subscribed.as_ref().is_none_or(|subscribed| subscribed.contains(&topic.name));
            let error_code = if in_use { ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC } else { ErrorCode::NONE };
            let partitions = topic.partitions.iter().map(|partition| {
                let partition_index = partition.partition_index;
                let offsets = &self.groups[group_id].offsets;
                if !in_use
                    && (offsets.get(&topic.name, partition_index).is_some()
                        || offsets.is_pending(&topic.name, partition_index))
                {
                    self.write(Record::offset(group_id, &topic.name, partition_index, None), effects);
                }
                OffsetDeleteResponsePartition { partition_index, error_code, ..Default::default() }
            });
            let partitions = partitions.collect();
            OffsetDeleteResponseTopic { name: topic.name.clone(), partitions, ..Default::default() }
        });
        OffsetDeleteResponse { topics: topics.collect(), ..Default::default() }
    }

    fn admit_offset_deletion(&self, group_id: &str) -> Result<&Group, ErrorCode> {
        check_named(group_id)?;
        match self.groups.get(group_id) {
            None => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            Some(group) if group.membership.is_empty() || group.membership.is_of_consumers() => Ok(group),
            Some(_) => Err(ErrorCode::NON_EMPTY_GROUP),
        }
    }

    /// Serves one group's part of a DeleteGroups. Only an empty group can go, and its offsets go with it.
    pub fn delete_group(&mut self, group_id: &Str, effects: &mut Effects) -> DeletableGroupResult {
        let outcome = match self.groups.get(group_id) {
            None => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            Some(group) if !group.membership.is_empty() => Err(ErrorCode::NON_EMPTY_GROUP),
            Some(group) => {
                let mut tombstones = group.offset_tombstones(group_id, |_, _, _| true);
                tombstones.extend(group.membership.tombstones(group_id));
                self.write_all(tombstones, effects);
                Ok(())
            }
        };
        DeletableGroupResult { group_id: group_id.clone(), error_code: code_of(outcome), ..Default::default() }
    }

    /// Deletes the offsets of these topics, given by name and id. Those of a later namesake stay.
    pub fn topics_deleted(&mut self, topics: &[(Str, Uuid)], effects: &mut Effects) {
        let names: BTreeSet<&str> = topics.iter().map(|(name, _)| name.as_str()).collect();
        let ids: BTreeSet<Uuid> = topics.iter().map(|&(_, id)| id).collect();
        self.retain_offsets(|name, id| !id.map_or_else(|| names.contains(name), |id| ids.contains(&id)), effects);
    }

    /// Deletes every offset whose topic `keep` rejects, given its name and, if the commit was stored with one, its id.
    ///
    /// Use it after loading, for the topics that were deleted while the partition had no coordinator.
    pub fn retain_offsets(&mut self, mut keep: impl FnMut(&str, Option<Uuid>) -> bool, effects: &mut Effects) {
        let tombstones = self.groups.iter().flat_map(|(group_id, group)| {
            group.offset_tombstones(group_id, |topic, _, committed| !keep(topic, committed.topic_id()))
        });
        self.write_all(tombstones.collect(), effects);
    }

    /// Deletes the offsets that have been out of use for too long, and then the groups that have nothing left.
    pub fn expire_offsets(&mut self, now: Now, effects: &mut Effects) {
        let expired = self.groups.iter().flat_map(|(group_id, group)| self.expired_offsets(now, group_id, group));
        self.write_all(expired.collect(), effects);

        let spent = self.groups.iter().filter(|(_, group)| group.membership.is_deserted() && group.offsets.is_empty());
        self.write_all(spent.flat_map(|(group_id, group)| group.membership.tombstones(group_id)).collect(), effects);
    }

    fn expired_offsets(&self, now: Now, group_id: &Str, group: &Group) -> Vec<Record> {
        let membership = &group.membership;
        // During a rebalance, or with subscriptions that cannot be read, any topic may be in use.
        let Some(subscribed) = membership.is_settled().then(|| membership.subscribed_topics()).flatten() else {
            return Vec::new();
        };
        group.offset_tombstones(group_id, |topic, partition, committed| {
            !subscribed.contains(topic)
                && !group.offsets.is_pending(topic, partition)
                && committed.expiry(membership.empty_since(), self.config.offsets_retention) <= now.unix
        })
    }

    fn write_all(&mut self, records: Vec<Record>, effects: &mut Effects) {
        records.into_iter().for_each(|record| self.write(record, effects));
    }
}

impl Group {
    fn offset_tombstones(
        &self,
        group_id: &Str,
        mut is_doomed: impl FnMut(&Str, i32, &Committed) -> bool,
    ) -> Vec<Record> {
        let doomed =
            self.offsets.latest().filter(|&(topic, partition, committed)| is_doomed(topic, partition, committed));
        doomed.map(|(topic, partition, _)| Record::offset(group_id, topic, partition, None)).collect()
    }
}
