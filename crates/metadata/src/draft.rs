//! A change that the controller is still deciding on.

use std::ops::Range;

use kampa_config::{Config, Overrides, Settings};
use kampa_protocol::codec::STRING_LEN_MAX;
use kampa_protocol::{BrokerId, ProducerId, Uuid};

use crate::election::{Cause, Rules, elect};
use crate::image::{ClusterImage, PartitionState, Topic};
use crate::record::Record;
use crate::topic_name::is_internal;

/// How many producer ids a broker takes at a time.
const PRODUCER_ID_BLOCK: i64 = 1000;

/// Decisions that will be committed together or not at all.
///
/// Each sees those before it, and one that is refused adds no record. To validate only, drop the draft.
#[derive(Debug)]
pub struct Draft {
    pub(crate) base: ClusterImage,
    image: ClusterImage,
    settings: Settings,
    pub(crate) config: Config,
    records: Vec<Record>,
    pub(crate) partitions_created: usize,
}

/// A setting whose value could be neither stored nor described.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The value of {key} is longer than {STRING_LEN_MAX} bytes; shorten it.")]
pub struct ValueTooLong {
    /// The setting.
    pub key: String,
}

impl ValueTooLong {
    pub(crate) fn check(configs: &Overrides) -> Result<(), Self> {
        let too_long = configs.iter().find(|(_, value)| value.len() > STRING_LEN_MAX);
        too_long.map_or(Ok(()), |(key, _)| Err(Self { key: key.clone() }))
    }
}

impl Draft {
    /// A draft that changes nothing yet. It decides by the controller's `settings`, under the cluster's live defaults.
    pub fn new(image: &ClusterImage, settings: &Settings) -> Self {
        let config = settings.resolve(image.broker_configs(None), &Overrides::new());
        let (base, image, settings) = (image.clone(), image.clone(), settings.clone());
        Self { base, image, settings, config, records: Vec::new(), partitions_created: 0 }
    }

    /// A draft that starts where this one stands, for decisions that are only to be validated.
    pub fn rehearsal(&self) -> Self {
        Self::new(&self.image, &self.settings)
    }

    /// The cluster as it will be once this is committed.
    pub fn image(&self) -> &ClusterImage {
        &self.image
    }

    /// What to commit.
    pub fn into_records(self) -> Vec<Record> {
        self.records
    }

    pub(crate) fn record(&mut self, record: Record) {
        self.image.apply(&record);
        self.records.push(record);
    }

    /// Gives the cluster an id unless it has one, and returns the one that it has.
    pub fn form_cluster(&mut self, id: Uuid) -> Uuid {
        self.image.cluster_id().unwrap_or_else(|| {
            self.record(Record::Cluster { id });
            id
        })
    }

    pub(crate) fn rules(&self, topic: &Topic, state: &PartitionState) -> Rules {
        let replicas = state.settled_replica_count();
        let config = self.config.topic(&topic.configs, replicas);
        Rules {
            min_isr: config.min_insync_replicas.min(replicas),
            unclean: config.unclean_leader_election,
            caching: config.write_caching && !is_internal(&topic.name),
        }
    }

    /// Changes a partition of `topic`, which must hold that partition's current state.
    pub(crate) fn change(&mut self, topic: &Topic, index: i32, cause: Cause) {
        let old = &topic.partitions[index as usize];
        if let Some(new) = elect(old, cause, self.rules(topic, old), &self.image) {
            self.record(Record::partition(topic.id, index, new));
        }
    }

    /// Records a change of settings, and what follows from it for the partitions of one topic, or of all.
    pub(crate) fn reconfigure(&mut self, record: Record, only: Option<Uuid>) {
        let before = self.rehearsal();
        self.record(record);
        self.config = self.settings.resolve(self.image.broker_configs(None), &Overrides::new());
        let image = self.image.clone();
        let topics = before.image.topics().zip(image.topics());
        for (old, new) in topics.filter(|(topic, _)| only.is_none_or(|id| id == topic.id)) {
            for (index, state) in
                new.indexed_partitions().filter(|(_, state)| !state.elr.is_empty() || state.leader.is_none())
            {
                let same_minimum = before.rules(old, state).min_isr == self.rules(new, state).min_isr;
                self.change(new, index, if same_minimum { Cause::Review } else { Cause::MinIsrChanged });
            }
        }
    }

    /// Replaces the live settings of one broker, or with `None` the defaults of them all.
    pub fn set_broker_configs(&mut self, broker: Option<BrokerId>, configs: Overrides) -> Result<(), ValueTooLong> {
        ValueTooLong::check(&configs)?;
        self.reconfigure(Record::BrokerConfigs { broker, configs }, None);
        Ok(())
    }

    /// Takes producer ids that will never be given out again.
    pub fn allocate_producer_ids(&mut self) -> Range<ProducerId> {
        let first = self.image.next_producer_id();
        let next = ProducerId(first.0 + PRODUCER_ID_BLOCK);
        self.record(Record::ProducerIds { next });
        first..next
    }
}
