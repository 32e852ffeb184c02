//! The records of the metadata log, and their bytes.
//!
//! A record is stored as its kind, its version and a struct in Kafka's flexible encoding. A later release adds a tagged
//! field where an older one may ignore it, and a new kind or version where it must not.

use bytes::{Buf, Bytes};
use kampa_config::Overrides;
use kampa_protocol::{
    BrokerId, DecodeError, Encoder, LeaderEpoch, Message, PartitionId, ProducerId, Str, Uuid, messages,
};

use crate::image::{Broker, Directory, Endpoint, PartitionState, Registration};

/// One change to the cluster. It replaces whatever was recorded before about the same thing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of the image")]
pub enum Record {
    /// The cluster has been formed.
    Cluster { id: Uuid },
    /// A broker has started.
    Broker(Broker),
    /// The live settings of one broker, or the defaults of them all.
    BrokerConfigs { broker: Option<BrokerId>, configs: Overrides },
    /// A topic has been created. Its partitions follow.
    Topic { id: Uuid, name: Str },
    /// A topic's settings.
    TopicConfigs { topic: Uuid, configs: Overrides },
    /// A partition's replicas and leader.
    Partition { id: PartitionId, state: PartitionState },
    /// A topic has been deleted.
    RemoveTopic { id: Uuid },
    /// Every producer id below `next` has been given to a broker.
    ProducerIds { next: ProducerId },
}

/// Bytes that are not records that this build knows.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// The record is of a kind from a later release.
    #[error("a metadata record is of kind {0}, which this build does not know; run a newer build")]
    UnknownKind(i16),
    /// The record is malformed, or in a version from a later release.
    #[error("a metadata record cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
}

const CLUSTER: i16 = 0;
const BROKER: i16 = 1;
const BROKER_CONFIGS: i16 = 2;
const TOPIC: i16 = 3;
const TOPIC_CONFIGS: i16 = 4;
const PARTITION: i16 = 5;
const REMOVE_TOPIC: i16 = 6;
const PRODUCER_IDS: i16 = 7;

messages! {
    struct Header(versions 0..=0) { kind: i16, version: i16 }

    struct StoredId(versions 0..=0, flexible 0..) { id: Uuid }

    struct StoredBroker(versions 0..=0, flexible 0..) {
        id: i32,
        epoch: i64,
        endpoints: Vec<StoredEndpoint>,
        rack: Option<Str>,
        directories: Vec<StoredDirectory>,
    }

    struct StoredDirectory { id: Uuid, path: Str }

    struct StoredEndpoint { listener: Str, host: Option<Str>, port: i32 }

    struct StoredBrokerConfigs(versions 0..=0, flexible 0..) { broker: i32, configs: Vec<StoredConfig> }

    struct StoredTopicConfigs(versions 0..=0, flexible 0..) { topic: Uuid, configs: Vec<StoredConfig> }

    struct StoredConfig { name: Str, value: Str }

    struct StoredTopic(versions 0..=0, flexible 0..) { id: Uuid, name: Str }

    struct StoredPartition(versions 0..=0, flexible 0..) {
        topic: Uuid,
        index: i32,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        leader: i32,
        leader_epoch: i32,
    }

    struct StoredProducerIds(versions 0..=0, flexible 0..) { next: i64 }
}

impl Record {
    pub(crate) fn partition(topic: Uuid, index: i32, state: PartitionState) -> Self {
        Self::Partition { id: PartitionId { topic, index }, state }
    }

    /// The bytes of `records`, one after another.
    pub fn encode_all(records: &[Self]) -> Bytes {
        let mut encoder = Encoder::new();
        records.iter().for_each(|record| record.encode(&mut encoder));
        encoder.take().0
    }

    /// Reads what [`encode_all`](Self::encode_all) wrote.
    pub fn decode_all(mut bytes: Bytes) -> Result<Vec<Self>, RecordError> {
        std::iter::from_fn(|| bytes.has_remaining().then(|| Self::decode_next(&mut bytes))).collect()
    }

    fn encode(&self, encoder: &mut Encoder) {
        fn put<M: Message>(encoder: &mut Encoder, kind: i16, stored: M) {
            let version = *M::VERSIONS.end();
            Header { kind, version, ..Default::default() }.encode(encoder, 0);
            stored.encode(encoder, version);
        }
        let unknown_tags = Default::default();
        match self {
            &Self::Cluster { id } => put(encoder, CLUSTER, StoredId { id, unknown_tags }),
            Self::Broker(broker) => put(encoder, BROKER, StoredBroker::from(broker)),
            Self::BrokerConfigs { broker, configs } => {
                let (broker, configs) = (BrokerId::to_wire(*broker), store_configs(configs));
                put(encoder, BROKER_CONFIGS, StoredBrokerConfigs { broker, configs, unknown_tags });
            }
            Self::Topic { id, name } => put(encoder, TOPIC, StoredTopic { id: *id, name: name.clone(), unknown_tags }),
            Self::TopicConfigs { topic, configs } => {
                let stored = StoredTopicConfigs { topic: *topic, configs: store_configs(configs), unknown_tags };
                put(encoder, TOPIC_CONFIGS, stored);
            }
            Self::Partition { id, state } => {
                let stored = StoredPartition {
                    topic: id.topic,
                    index: id.index,
                    replicas: state.replicas.iter().map(|id| id.0).collect(),
                    isr: state.isr.iter().map(|id| id.0).collect(),
                    leader: BrokerId::to_wire(state.leader),
                    leader_epoch: state.leader_epoch.0,
                    unknown_tags,
                };
                put(encoder, PARTITION, stored);
            }
            &Self::RemoveTopic { id } => put(encoder, REMOVE_TOPIC, StoredId { id, unknown_tags }),
            Self::ProducerIds { next } => put(encoder, PRODUCER_IDS, StoredProducerIds { next: next.0, unknown_tags }),
        }
    }

    fn decode_next(bytes: &mut Bytes) -> Result<Self, RecordError> {
        let Header { kind, version, .. } = Header::decode_next(bytes, 0)?;
        Ok(match kind {
            CLUSTER => Self::Cluster { id: StoredId::decode_next(bytes, version)?.id },
            BROKER => Self::Broker(StoredBroker::decode_next(bytes, version)?.into()),
            BROKER_CONFIGS => {
                let StoredBrokerConfigs { broker, configs, .. } = Message::decode_next(bytes, version)?;
                Self::BrokerConfigs { broker: BrokerId::from_wire(broker), configs: load_configs(configs) }
            }
            TOPIC => {
                let StoredTopic { id, name, .. } = Message::decode_next(bytes, version)?;
                Self::Topic { id, name }
            }
            TOPIC_CONFIGS => {
                let StoredTopicConfigs { topic, configs, .. } = Message::decode_next(bytes, version)?;
                Self::TopicConfigs { topic, configs: load_configs(configs) }
            }
            PARTITION => {
                let stored = StoredPartition::decode_next(bytes, version)?;
                let state = PartitionState {
                    replicas: stored.replicas.into_iter().map(BrokerId).collect(),
                    isr: stored.isr.into_iter().map(BrokerId).collect(),
                    leader: BrokerId::from_wire(stored.leader),
                    leader_epoch: LeaderEpoch(stored.leader_epoch),
                };
                Self::partition(stored.topic, stored.index, state)
            }
            REMOVE_TOPIC => Self::RemoveTopic { id: StoredId::decode_next(bytes, version)?.id },
            PRODUCER_IDS => {
                Self::ProducerIds { next: ProducerId(StoredProducerIds::decode_next(bytes, version)?.next) }
            }
            unknown => return Err(RecordError::UnknownKind(unknown)),
        })
    }
}

fn store_configs(configs: &Overrides) -> Vec<StoredConfig> {
    let store = |(name, value): (&String, &String)| StoredConfig {
        name: name.into(),
        value: value.into(),
        ..Default::default()
    };
    configs.iter().map(store).collect()
}

fn load_configs(stored: Vec<StoredConfig>) -> Overrides {
    stored.into_iter().map(|config| (config.name.into(), config.value.into())).collect()
}

impl From<&Broker> for StoredBroker {
    fn from(Broker { id, epoch, registration }: &Broker) -> Self {
        let Registration { endpoints, rack, directories } = registration.clone();
        let store = |Endpoint { listener, host, port }| StoredEndpoint {
            listener,
            host,
            port: port.into(),
            ..Default::default()
        };
        let endpoints = endpoints.into_iter().map(store).collect();
        let store = |Directory { id, path }| StoredDirectory { id, path, ..Default::default() };
        let directories = directories.into_iter().map(store).collect();
        Self { id: id.0, epoch: *epoch as i64, endpoints, rack, directories, ..Default::default() }
    }
}

impl From<StoredBroker> for Broker {
    fn from(StoredBroker { id, epoch, endpoints, rack, directories, .. }: StoredBroker) -> Self {
        let load = |StoredEndpoint { listener, host, port, .. }| Endpoint { listener, host, port: port as u16 };
        let directories =
            directories.into_iter().map(|StoredDirectory { id, path, .. }| Directory { id, path }).collect();
        let registration = Registration { endpoints: endpoints.into_iter().map(load).collect(), rack, directories };
        Self { id: BrokerId(id), epoch: epoch as u64, registration }
    }
}
