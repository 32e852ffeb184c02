//! The partitions that each member may be consuming, and the one step by which a holding nears its target.

use std::collections::BTreeMap;

use kampa_protocol::{PartitionId, Str};

use super::{JOINING, Partitions, by_topic, each};
use crate::record::consumer::{ConsumerRecord, CurrentValue, TopicPartitions};
use crate::tally::Tally;

/// Partitions, each with the member epoch in which it was assigned (KIP-1251).
pub(super) type Since = BTreeMap<PartitionId, i32>;

/// Numbered as in the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// The member has its target for its epoch.
    Stable = 0,
    /// It stays in its epoch until it has given up some partitions.
    Revoking = 1,
    /// It waits for partitions that others have yet to give up.
    Waiting = 2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Holding {
    pub(super) epoch: i32,
    /// The epoch that the member still has if the last response was lost.
    pub(super) previous_epoch: i32,
    pub(super) progress: Progress,
    pub(super) assigned: Since,
    pub(super) revoking: Since,
}

impl Holding {
    pub(super) const NONE: Self = Self {
        epoch: JOINING,
        previous_epoch: JOINING,
        progress: Progress::Stable,
        assigned: Since::new(),
        revoking: Since::new(),
    };

    pub(super) fn has_reached(&self, assignment_epoch: i32) -> bool {
        self.progress == Progress::Stable && self.epoch == assignment_epoch
    }

    /// The epoch since which the member may have been consuming a partition.
    pub(super) fn since(&self, partition: &PartitionId) -> Option<i32> {
        self.assigned.get(partition).or_else(|| self.revoking.get(partition)).copied()
    }

    pub(super) fn record(&self, member_id: &Str) -> ConsumerRecord {
        let store = |since: &Since| {
            let mut epochs = since.values().copied();
            let topic = |(topic_id, partitions): (_, Vec<i32>)| {
                let assignment_epochs = Some(epochs.by_ref().take(partitions.len()).collect());
                TopicPartitions { topic_id, partitions, assignment_epochs, ..Default::default() }
            };
            by_topic(since.keys()).map(topic).collect()
        };
        let value = CurrentValue {
            member_epoch: self.epoch,
            previous_member_epoch: self.previous_epoch,
            state: self.progress as i8,
            assigned_partitions: store(&self.assigned),
            partitions_pending_revocation: store(&self.revoking),
            ..Default::default()
        };
        ConsumerRecord::Current(member_id.clone(), Some(value))
    }

    fn partitions(&self) -> impl Iterator<Item = &PartitionId> {
        self.assigned.keys().chain(self.revoking.keys())
    }
}

impl From<CurrentValue> for Holding {
    fn from(value: CurrentValue) -> Self {
        let load = |topics: &[TopicPartitions]| {
            let partitions = topics.iter().flat_map(|topic| {
                // Kafka has stored these only since 4.3.
                let epochs = topic.assignment_epochs.iter().flatten().copied();
                each(topic.topic_id, &topic.partitions).zip(epochs.chain(std::iter::repeat(value.member_epoch.max(0))))
            });
            partitions.collect()
        };
        Self {
            epoch: value.member_epoch,
            previous_epoch: value.previous_member_epoch,
            progress: match value.state {
                0 => Progress::Stable,
                2 => Progress::Waiting,
                _ => Progress::Revoking,
            },
            assigned: load(&value.assigned_partitions),
            revoking: load(&value.partitions_pending_revocation),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Holdings {
    by_member: BTreeMap<Str, Holding>,
    /// Counted, because in the middle of a compacted log an outdated record can overlap a later one.
    held: Tally<PartitionId>,
}

impl Holdings {
    pub(super) fn ids(&self) -> impl Iterator<Item = &Str> {
        self.by_member.keys()
    }

    pub(super) fn of(&self, member_id: &str) -> &Holding {
        static NONE: Holding = Holding::NONE;
        self.by_member.get(member_id).unwrap_or(&NONE)
    }

    pub(super) fn set(&mut self, member_id: Str, holding: Option<Holding>) {
        let old = self.by_member.remove(&member_id);
        old.iter().flat_map(Holding::partitions).for_each(|partition| self.held.subtract(partition));
        holding.iter().flat_map(Holding::partitions).for_each(|partition| self.held.add(partition));
        self.by_member.extend(holding.map(|holding| (member_id, holding)));
    }

    /// Whether any holding but `own` has this partition.
    pub(super) fn is_taken(&self, own: &Holding, partition: &PartitionId) -> bool {
        self.held.count(partition) > usize::from(own.since(partition).is_some())
    }

    /// What a member's holding becomes, if it changes. `owned` is what the member says that it has, if it has said.
    pub(super) fn step(
        &self,
        member_id: &str,
        assignment_epoch: i32,
        target: &Partitions,
        owned: Option<&Partitions>,
    ) -> Option<Holding> {
        let old = self.of(member_id);
        let may_own_any = |partitions: &Since| match owned {
            Some(owned) => partitions.keys().any(|partition| owned.contains(partition)),
            None => !partitions.is_empty(),
        };
        if old.has_reached(assignment_epoch) || may_own_any(&old.revoking) {
            return None;
        }

        let (mut assigned, revoking): (Since, Since) = old.assigned.iter().partition(|(it, _)| target.contains(it));
        if may_own_any(&revoking) {
            return Some(Holding { progress: Progress::Revoking, assigned, revoking, ..*old });
        }
        for partition in target.iter().filter(|partition| !old.assigned.contains_key(partition)) {
            if !self.is_taken(old, partition) {
                assigned.insert(*partition, assignment_epoch);
            }
        }
        let progress = if assigned.len() == target.len() { Progress::Stable } else { Progress::Waiting };
        Some(Holding { epoch: assignment_epoch, progress, assigned, revoking: Since::new(), ..*old })
            .filter(|new| new != old)
    }
}
