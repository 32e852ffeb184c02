//! A change that the controller is still deciding on.

use std::collections::BTreeSet;
use std::ops::Range;

use kampa_config::{Config, Disagreement, Overrides, Settings};
use kampa_protocol::codec::STRING_LEN_MAX;
use kampa_protocol::{BrokerId, PartitionId, ProducerId, Str, Uuid};

use crate::election::{Cause, Rules, elect};
use crate::image::{Broker, ClusterImage, PartitionState, Topic};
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
    /// A draft that changes nothing yet. The controller's `settings` count only where the cluster's say nothing.
    pub fn new(image: &ClusterImage, settings: &Settings) -> Self {
        let config = image.config(settings, None);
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
            self.record(Record::Cluster { id, recovered_at: self.image.recovered_at() });
            id
        })
    }

    pub(crate) fn rules(&self, topic: &Topic, state: &PartitionState) -> Rules {
        let config = self.config.topic(&topic.configs, state.settled_replica_count());
        Rules {
            min_isr: state.min_isr(&config),
            unclean: config.unclean_leader_election,
            caching: config.write_caching && !is_internal(&topic.name),
        }
    }

    /// A caller that holds the topic's present `Arc` across this makes it copy every partition.
    pub(crate) fn change(&mut self, id: PartitionId, cause: Cause) {
        let Some((topic, old)) = self.image.partition(id) else { return };
        if let Some(state) = elect(old, cause, self.rules(topic, old), &self.image) {
            self.record(Record::Partition { id, state });
        }
    }

    /// Records a change of settings, and what follows from it for the partitions of one topic, or of all.
    pub(crate) fn reconfigure(&mut self, record: Record, only: Option<Uuid>) {
        let before = self.rehearsal();
        self.record(record);
        self.config = self.image.config(&self.settings, None);
        let (image, mut have_cached) = (self.image.clone(), BTreeSet::new());
        let topics = before.image.topics().zip(image.topics());
        for (old, new) in topics.filter(|(topic, _)| only.is_none_or(|id| id == topic.id)) {
            for (index, state) in new.indexed_partitions() {
                let (old_rules, new_rules) = (before.rules(old, state), self.rules(new, state));
                if old_rules.caching && !new_rules.caching {
                    have_cached.extend(&state.replicas);
                }
                if !state.elr.is_empty() || state.leader.is_none() {
                    let same_minimum = old_rules.min_isr == new_rules.min_isr;
                    self.change(
                        new.partition_id(index),
                        if same_minimum { Cause::Review } else { Cause::MinIsrChanged },
                    );
                }
            }
        }
        for broker in have_cached.into_iter().filter_map(|id| image.broker(id)) {
            self.record(Record::Broker(Broker { cached_until: Some(image.version()), ..Broker::clone(broker) }));
        }
        self.complete_deletions();
    }

    /// The shared settings on which the running brokers' files differ.
    pub fn disagreements(&self) -> Vec<Disagreement> {
        self.agreement().1
    }

    /// Puts in force what the running brokers' files agree on. With none running, the last agreement stands.
    pub(crate) fn agree(&mut self) {
        let (configs, _) = self.agreement();
        if self.image.agreed_configs() != Some(&configs) && self.image.brokers().any(|broker| !broker.is_fenced()) {
            self.reconfigure(Record::AgreedConfigs { configs }, None);
        }
    }

    fn agreement(&self) -> (Overrides, Vec<Disagreement>) {
        let running = self.image.brokers().filter(|broker| !broker.is_fenced());
        let files: Vec<_> = running.map(|broker| (broker.id.0, &broker.registration.settings)).collect();
        kampa_config::agree(&files, &self.settings.shared())
    }

    /// Replaces the live settings of one broker, or with `None` the defaults of them all.
    pub fn set_broker_configs(&mut self, broker: Option<BrokerId>, configs: Overrides) -> Result<(), ValueTooLong> {
        ValueTooLong::check(&configs)?;
        self.reconfigure(Record::BrokerConfigs { broker, configs }, None);
        Ok(())
    }

    /// Replaces the settings of a group.
    pub fn set_group_configs(&mut self, group: Str, configs: Overrides) {
        self.record(Record::GroupConfigs { group, configs });
    }

    /// Takes producer ids that will never be given out again.
    pub fn allocate_producer_ids(&mut self) -> Range<ProducerId> {
        let first = self.image.next_producer_id();
        let next = ProducerId(first.0 + PRODUCER_ID_BLOCK);
        self.record(Record::ProducerIds { next });
        first..next
    }
}
