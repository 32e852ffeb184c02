//! One group of the consumer protocol (KIP-848), in which the coordinator assigns and members only send heartbeats.
//!
//! A change of members, subscriptions or topics begins a group epoch. The assignor gives each member a target for that
//! epoch, and each member's holding then moves towards its target at the member's own pace.
//!
//! - A partition enters a holding only while no other has it, and leaves one only when its member has given it up or
//!   has been removed. So no partition has two owners.
//! - All but the timers changes only by applying a record, and each key has a place of its own that no other record
//!   touches. So a replay gives the same group, whatever compaction has removed.

mod assignor;
mod classic_members;
mod describe;
mod heartbeat;
mod holding;
mod migration;
mod offsets;
mod pattern;
mod rebalance;
mod refusal;
mod roster;
mod session;
mod validation;

use std::collections::{BTreeMap, BTreeSet};

use kampa_config::GroupSettings;
use kampa_metadata::ClusterImage;
use kampa_protocol::{PartitionId, Str, Uuid};

use self::holding::Holdings;
pub(crate) use self::migration::upgrade;
pub use self::pattern::check_regex;
pub(crate) use self::refusal::Refusal;
use self::roster::Roster;
use self::session::Deadlines;
pub(crate) use self::validation::validate;
use crate::context::Context;
use crate::record::consumer::{ConsumerRecord, MetadataValue, TargetMetadataValue, TargetValue, TopicPartitions};

/// The epoch with which a member joins.
pub(crate) const JOINING: i32 = 0;
/// The epoch with which a member leaves.
const LEAVING: i32 = -1;
/// The epoch with which a static member leaves for a while, and which it has until its successor joins.
const AWAY: i32 = -2;
/// The epoch of a new group. It is above [`JOINING`], so that a member can be given it before anything is assigned.
const FIRST_EPOCH: i32 = 1;

type Partitions = BTreeSet<PartitionId>;

#[derive(Debug, Default)]
pub(crate) struct ConsumerGroup {
    metadata: Option<MetadataValue>,
    members: Roster,
    target_metadata: Option<TargetMetadataValue>,
    /// By member id.
    targets: BTreeMap<Str, Partitions>,
    holdings: Holdings,
    /// The topics that each regular expression matches.
    matches: BTreeMap<Str, Vec<Str>>,

    /// By member id.
    deadlines: BTreeMap<Str, Deadlines>,
    /// The catalog's version of the topics, when the subscriptions were last compared with them.
    reviewed: Option<u64>,
    /// The image whose topics the regular expressions have all been matched with, if there are any.
    matched_in: Option<ClusterImage>,
    /// With the version of the image that they come from.
    settings: Option<(u64, GroupSettings)>,
}

impl ConsumerGroup {
    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether it has the record that is written last when a group is made, and cancelled last when it is deleted.
    pub(crate) fn is_founded(&self) -> bool {
        self.metadata.is_some()
    }

    pub(crate) fn has_records(&self) -> bool {
        self.is_founded() || self.tombstones().next().is_some()
    }

    /// One for each record.
    pub(crate) fn tombstones(&self) -> impl Iterator<Item = ConsumerRecord> {
        let holdings = self.holdings.ids().map(|id| ConsumerRecord::Current(id.clone(), None));
        holdings
            .chain(self.targets.keys().map(|id| ConsumerRecord::Target(id.clone(), None)))
            .chain(self.target_metadata.iter().map(|_| ConsumerRecord::TargetMetadata(None)))
            .chain(self.members.iter().map(|(id, _)| ConsumerRecord::Member(id.clone(), None)))
            .chain(self.matches.keys().map(|regex| ConsumerRecord::Regex(regex.clone(), None)))
            .chain(self.metadata.iter().map(|_| ConsumerRecord::Metadata(None)))
    }

    pub(crate) fn write(&mut self, cx: &mut Context<'_>, record: ConsumerRecord) {
        cx.effects.records.push(record.encode(cx.group_id, cx.scratch));
        self.apply(record);
    }

    /// Takes note of a record, whether it was just written or is being replayed.
    pub(crate) fn apply(&mut self, record: ConsumerRecord) {
        match record {
            ConsumerRecord::Metadata(value) => self.metadata = value,
            ConsumerRecord::Member(id, value) => self.members.set(id, value),
            ConsumerRecord::TargetMetadata(value) => self.target_metadata = value,
            ConsumerRecord::Target(id, Some(value)) => {
                let topics = value.topic_partitions.iter();
                self.targets.insert(id, topics.flat_map(|topic| each(topic.topic_id, &topic.partitions)).collect());
            }
            ConsumerRecord::Target(id, None) => drop(self.targets.remove(&id)),
            ConsumerRecord::Current(id, value) => self.holdings.set(id, value.map(Into::into)),
            ConsumerRecord::Regex(regex, Some(value)) => drop(self.matches.insert(regex, value.topics)),
            ConsumerRecord::Regex(regex, None) => drop(self.matches.remove(&regex)),
        }
    }

    fn epoch(&self) -> i32 {
        self.metadata.as_ref().map_or(FIRST_EPOCH, |metadata| metadata.epoch)
    }

    /// The group epoch that the targets were computed for.
    fn assignment_epoch(&self) -> i32 {
        self.target_metadata.as_ref().map_or(FIRST_EPOCH, |metadata| metadata.assignment_epoch)
    }

    fn target(&self, member_id: &str) -> &Partitions {
        static NONE: Partitions = Partitions::new();
        self.targets.get(member_id).unwrap_or(&NONE)
    }

    fn settings(&mut self, cx: &Context<'_>) -> GroupSettings {
        let image = &cx.catalog.image;
        self.settings.take_if(|(version, _)| *version != image.version());
        let resolve = || (image.version(), image.group_defaults().resolve(image.group_configs(cx.group_id)));
        self.settings.get_or_insert_with(resolve).1
    }
}

fn each(topic: Uuid, indexes: &[i32]) -> impl Iterator<Item = PartitionId> {
    indexes.iter().map(move |&index| PartitionId { topic, index })
}

/// Gathers partitions that are in order under their topics.
fn by_topic<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>) -> impl Iterator<Item = (Uuid, Vec<i32>)> {
    let mut partitions = partitions.into_iter().peekable();
    std::iter::from_fn(move || {
        let topic = partitions.peek()?.topic;
        let run = std::iter::from_fn(|| partitions.next_if(|partition| partition.topic == topic));
        Some((topic, run.map(|partition| partition.index).collect()))
    })
}

fn target_record(member_id: &Str, target: &Partitions) -> ConsumerRecord {
    let topic = |(topic_id, partitions)| TopicPartitions { topic_id, partitions, ..Default::default() };
    let value = TargetValue { topic_partitions: by_topic(target).map(topic).collect(), ..Default::default() };
    ConsumerRecord::Target(member_id.clone(), Some(value))
}
