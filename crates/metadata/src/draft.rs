//! A change that the controller is still deciding on.

use std::ops::Range;

use kampa_config::Overrides;
use kampa_protocol::codec::STRING_LEN_MAX;
use kampa_protocol::{BrokerId, LeaderEpoch, ProducerId, Uuid};

use crate::image::{Broker, ClusterImage, PartitionState, Registration};
use crate::record::Record;

/// How many producer ids a broker takes at a time.
const PRODUCER_ID_BLOCK: i64 = 1000;

/// Decisions that will be committed together or not at all.
///
/// Each sees those before it, and one that is refused adds no record. To validate only, drop the draft.
#[derive(Debug)]
pub struct Draft {
    image: ClusterImage,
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
    /// A draft that changes nothing yet.
    pub fn new(image: &ClusterImage) -> Self {
        Self { image: image.clone(), records: Vec::new(), partitions_created: 0 }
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

    /// Notes that a broker has started. What it led, it leads in a new epoch, since it may have lost records that it
    /// had not synced, and clients find that out by the epoch.
    pub fn register_broker(&mut self, id: BrokerId, registration: Registration) {
        let epoch = self.image.broker(id).map_or(0, |broker| broker.epoch + 1);
        self.record(Record::Broker(Broker { id, epoch, registration }));
        for topic in self.image.clone().topics() {
            for (index, state) in topic.indexed_partitions().filter(|(_, state)| state.leader == Some(id)) {
                let leader_epoch = LeaderEpoch(state.leader_epoch.0 + 1);
                self.record(Record::partition(topic.id, index, PartitionState { leader_epoch, ..state.clone() }));
            }
        }
    }

    /// Replaces the live settings of one broker, or with `None` the defaults of them all.
    pub fn set_broker_configs(&mut self, broker: Option<BrokerId>, configs: Overrides) -> Result<(), ValueTooLong> {
        ValueTooLong::check(&configs)?;
        self.record(Record::BrokerConfigs { broker, configs });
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
