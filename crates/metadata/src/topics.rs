//! The controller's decisions about topics.

use std::sync::Arc;

use kampa_config::Overrides;
use kampa_protocol::{BrokerId, METADATA_TOPIC, Str, Uuid};

use crate::draft::{Draft, ValueTooLong};
use crate::image::{PartitionState, Topic};
use crate::placement::{Layout, PlacementError};
use crate::record::Record;
use crate::topic_name::{NameError, check_topic_name, is_internal};

/// The most partitions that one request may create, as in Kafka.
const NEW_PARTITIONS_MAX: usize = 10_000;

/// The most partitions of one topic, whose indexes must fit in a folder's name after the longest topic name.
const TOPIC_PARTITIONS_MAX: usize = 100_000;

/// A topic to create.
#[derive(Clone, Debug)]
pub struct NewTopic {
    /// Its name.
    pub name: Str,
    /// A random id.
    pub id: Uuid,
    /// Its partitions and their replicas.
    pub layout: Layout,
    /// Its settings, already validated.
    pub configs: Overrides,
}

/// Why a topic cannot be created or changed. Where scripts match on Kafka's wording, it is kept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum TopicError {
    #[error(transparent)]
    BadName(#[from] NameError),
    #[error("Topic '{name}' collides with existing topic: {existing}")]
    Collides { name: Str, existing: Str },
    #[error("The name {METADATA_TOPIC} is reserved for the metadata log; choose another.")]
    Reserved,
    #[error("Topic '{0}' already exists.")]
    Exists(Str),
    #[error("This server does not host this topic-partition.")]
    Unknown,
    #[error(transparent)]
    Placement(#[from] PlacementError),
    #[error("One request may create {NEW_PARTITIONS_MAX} partitions; add the rest with further requests.")]
    TooManyAtOnce,
    #[error("A topic may have {TOPIC_PARTITIONS_MAX} partitions.")]
    TooManyPartitions,
    #[error("Topic already has {0} partition(s).")]
    SameCount(usize),
    #[error("The topic {name} currently has {has} partition(s); {wanted} would not be an increase.")]
    Shrinks { name: Str, has: usize, wanted: i32 },
    #[error("Attempted to add {added} additional partition(s), but {assigned} assignment(s) were specified.")]
    AssignmentCount { added: usize, assigned: usize },
    #[error("The partition count of an internal topic is fixed, since it decides which broker coordinates what.")]
    FixedCount,
    #[error(transparent)]
    ValueTooLong(#[from] ValueTooLong),
}

impl Draft {
    /// Creates a topic, whose partitions are led by their first active replicas.
    pub fn create_topic(&mut self, NewTopic { name, id, layout, configs }: NewTopic) -> Result<Arc<Topic>, TopicError> {
        check_topic_name(&name)?;
        if name == METADATA_TOPIC {
            return Err(TopicError::Reserved);
        }
        if self.image().topic(&name).is_some() {
            return Err(TopicError::Exists(name));
        }
        if let Some(existing) = self.image().topic_colliding_with(&name) {
            return Err(TopicError::Collides { name, existing: existing.name.clone() });
        }
        ValueTooLong::check(&configs)?;
        let assignments = self.place(layout, self.image().topic_count(), None)?;
        self.record(Record::Topic { id, name: name.clone() });
        self.record(Record::TopicConfigs { topic: id, configs });
        self.add_partitions(id, 0, assignments);
        self.topic(&name)
    }

    /// Adds partitions to a topic until it has `count`.
    pub fn grow_topic(&mut self, name: &str, count: i32, manual: Option<Vec<Vec<BrokerId>>>) -> Result<(), TopicError> {
        let topic = self.topic(name)?;
        let has = topic.partitions.len();
        let added = match usize::try_from(count).ok().and_then(|count| count.checked_sub(has)) {
            None => return Err(TopicError::Shrinks { name: name.into(), has, wanted: count }),
            Some(0) => return Err(TopicError::SameCount(has)),
            Some(_) if is_internal(name) => return Err(TopicError::FixedCount),
            Some(added) if has + added > TOPIC_PARTITIONS_MAX => return Err(TopicError::TooManyPartitions),
            Some(added) => added,
        };
        let layout = match manual {
            Some(manual) if manual.len() == added => Layout::Manual(manual),
            Some(manual) => return Err(TopicError::AssignmentCount { added, assigned: manual.len() }),
            None => Layout::Spread { partitions: added as i32, replicas: topic.replication_factor() as i16 },
        };
        let assignments = self.place(layout, has, Some(topic.replication_factor()))?;
        self.add_partitions(topic.id, has as i32, assignments);
        Ok(())
    }

    /// Deletes a topic that the image has.
    pub fn delete_topic(&mut self, topic: &Topic) {
        self.record(Record::RemoveTopic { id: topic.id });
    }

    /// Sets whether a topic that the image has is to be deleted as soon as `delete.topic.enable` allows.
    pub fn mark_for_deletion(&mut self, topic: &Topic, marked: bool) {
        self.record(Record::DeletionMark { topic: topic.id, marked });
        self.complete_deletions();
    }

    pub(crate) fn complete_deletions(&mut self) {
        if self.config.broker.delete_topic_enable {
            for id in self.image().marked_for_deletion().clone() {
                self.record(Record::RemoveTopic { id });
            }
        }
    }

    /// Replaces the settings of a topic that the image has.
    pub fn set_topic_configs(&mut self, topic: &Topic, configs: Overrides) -> Result<(), ValueTooLong> {
        ValueTooLong::check(&configs)?;
        self.reconfigure(Record::TopicConfigs { topic: topic.id, configs }, Some(topic.id));
        Ok(())
    }

    /// The topic of this name.
    pub fn topic(&self, name: &str) -> Result<Arc<Topic>, TopicError> {
        self.image().topic(name).cloned().ok_or(TopicError::Unknown)
    }

    fn place(&self, layout: Layout, turn: usize, replicas: Option<usize>) -> Result<Vec<Vec<BrokerId>>, TopicError> {
        if self.partitions_created + layout.partition_count() > NEW_PARTITIONS_MAX {
            return Err(TopicError::TooManyAtOnce);
        }
        Ok(layout.place(self.image(), turn, replicas)?)
    }

    fn add_partitions(&mut self, topic: Uuid, first_index: i32, assignments: Vec<Vec<BrokerId>>) {
        self.partitions_created += assignments.len();
        for (index, replicas) in (first_index..).zip(assignments) {
            let isr: Vec<_> = replicas.iter().copied().filter(|&id| self.image().is_active(id)).collect();
            let state = PartitionState { leader: isr.first().copied(), isr, replicas, ..Default::default() };
            self.record(Record::partition(topic, index, state));
        }
    }
}
