//! The cluster as this broker serves it: an image, with the settings and the live partitions that go with it.
//!
//! A view is published only when the partitions in it can be written to, so nothing is advertised too early.

use std::sync::Arc;

use imbl::OrdMap;
use kampa_config::{Config, Settings};
use kampa_metadata::{ClusterImage, PartitionState, Topic};
use kampa_protocol::{BrokerId, LeaderEpoch, Str, Uuid};
use kampa_replication::{Partition, PartitionError};

use crate::topic_settings::TopicSettings;

#[derive(Clone)]
pub(crate) struct View {
    pub(crate) image: ClusterImage,
    pub(crate) config: Arc<Config>,
    pub(crate) topics: OrdMap<Uuid, Arc<LocalTopic>>,
}

/// A topic, and what this broker has of it.
pub(crate) struct LocalTopic {
    pub(crate) topic: Arc<Topic>,
    pub(crate) settings: TopicSettings,
    /// By index.
    pub(crate) partitions: Vec<Result<Arc<Partition>, PartitionError>>,
}

/// A topic as a request names it. Newer versions of several APIs have ids where older ones have names.
#[derive(Clone, Copy)]
pub(crate) enum TopicRef<'a> {
    Name(&'a str),
    Id(Uuid),
}

impl<'a> TopicRef<'a> {
    pub(crate) fn new(by_id: bool, name: &'a Str, id: Uuid) -> Self {
        if by_id { Self::Id(id) } else { Self::Name(name) }
    }
}

impl View {
    pub(crate) fn empty(settings: &Settings) -> Self {
        Self { image: ClusterImage::default(), config: settings.config().clone(), topics: OrdMap::new() }
    }

    pub(crate) fn topic(&self, topic: TopicRef<'_>) -> Result<&LocalTopic, PartitionError> {
        let found = match topic {
            TopicRef::Name(name) => {
                self.image.topic_id(name).and_then(|id| self.topics.get(&id)).ok_or(PartitionError::Unknown)
            }
            TopicRef::Id(id) => self.topics.get(&id).ok_or(PartitionError::UnknownTopicId),
        };
        found.map(|topic| &**topic)
    }

    pub(crate) fn partition(&self, topic: &str, index: i32) -> Result<&Arc<Partition>, PartitionError> {
        self.topic(TopicRef::Name(topic))?.partition(index)
    }

    pub(crate) fn has_partition(&self, topic: &str, index: i32) -> bool {
        self.topic(TopicRef::Name(topic)).is_ok_and(|topic| topic.has_partition(index))
    }

    /// A partition's leader and its epoch, if it has one.
    pub(crate) fn leader(&self, topic: TopicRef<'_>, index: i32) -> Option<(BrokerId, LeaderEpoch)> {
        let state = self.topic(topic).ok()?.state(index)?;
        Some((state.leader?, state.leader_epoch))
    }

    /// The brokers that are registered, by id.
    pub(crate) fn broker_ids(&self) -> impl Iterator<Item = BrokerId> {
        self.image.brokers().map(|broker| broker.id)
    }
}

impl LocalTopic {
    pub(crate) fn state(&self, index: i32) -> Option<&PartitionState> {
        self.topic.partitions.get(usize::try_from(index).ok()?)
    }

    pub(crate) fn has_partition(&self, index: i32) -> bool {
        usize::try_from(index).is_ok_and(|index| index < self.partitions.len())
    }

    pub(crate) fn partition(&self, index: i32) -> Result<&Arc<Partition>, PartitionError> {
        let partition = usize::try_from(index).ok().and_then(|index| self.partitions.get(index));
        partition.ok_or(PartitionError::Unknown)?.as_ref().map_err(Clone::clone)
    }
}
