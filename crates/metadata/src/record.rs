//! The records of the metadata log, and their bytes.
//!
//! A record is stored as its kind, its version and a struct in Kafka's flexible encoding. A later release adds a tagged
//! field where an older one may ignore it, and a new kind or version where it must not.

use bytes::{Buf, Bytes};
use kampa_config::Overrides;
use kampa_protocol::{
    BrokerId, DecodeError, Encoder, LeaderEpoch, Message, PartitionId, ProducerId, Str, Timestamp, Uuid, messages,
};

use crate::image::{Broker, BrokerStatus, Directory, Endpoint, PartitionState, Registration};

/// One change to the cluster. It replaces whatever was recorded before about the same thing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of the image")]
pub enum Record {
    /// The cluster has been formed, or recovered.
    Cluster { id: Uuid, recovered_at: Timestamp },
    /// A broker has started, or its status has changed.
    Broker(Broker),
    /// A broker has been unregistered.
    RemoveBroker { id: BrokerId },
    /// The live settings of one broker, or the defaults of them all.
    BrokerConfigs { broker: Option<BrokerId>, configs: Overrides },
    /// A topic has been created. Its partitions follow.
    Topic { id: Uuid, name: Str },
    /// A topic's settings.
    TopicConfigs { topic: Uuid, configs: Overrides },
    /// A partition's replicas and leader.
    Partition { id: PartitionId, state: PartitionState },
    /// Whether a topic waits for `delete.topic.enable`.
    DeletionMark { topic: Uuid, marked: bool },
    /// An operator has set a feature's level.
    FeatureLevel { name: Str, level: i16 },
    /// A topic has been deleted.
    RemoveTopic { id: Uuid },
    /// Every producer id below `next` has been given to a broker.
    ProducerIds { next: ProducerId },
    /// No broker id below `next` is generated any more.
    BrokerIds { next: BrokerId },
    /// The first broker with `zookeeper.connect` has joined, under this path.
    Chroot { path: Str },
    /// The values that hold for the settings that all brokers must agree on.
    AgreedConfigs { configs: Overrides },
    /// A group's settings. They do not depend on the group's existing.
    GroupConfigs { group: Str, configs: Overrides },
}

/// Bytes that are not records that this build knows.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// The record is of a kind from a later release.
    #[error("a metadata record is of kind {0}, which this build does not know; run a newer build")]
    UnknownKind(i16),
    /// The record is malformed, or in a version from a later release.
    #[error("a metadata record cannot be read ({0}); if a newer build wrote it, run that one")]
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
const REMOVE_BROKER: i16 = 8;
const BROKER_IDS: i16 = 9;
const CHROOT: i16 = 10;
const AGREED_CONFIGS: i16 = 11;
const DELETION_MARK: i16 = 12;
const GROUP_CONFIGS: i16 = 13;
const FEATURE_LEVEL: i16 = 14;

messages! {
    struct Header(versions 0..=0) { kind: i16, version: i16 }

    struct StoredCluster(versions 0..=0, flexible 0..) { id: Uuid, recovered_at: i64 [0.., tag 0] }

    struct StoredId(versions 0..=0, flexible 0..) { id: Uuid }

    struct StoredBroker(versions 0..=0, flexible 0..) {
        id: i32,
        epoch: i64,
        endpoints: Vec<StoredEndpoint>,
        rack: Option<Str>,
        directories: Vec<StoredDirectory>,
        fenced: bool [0.., tag 0],
        shutting_down: bool [0.., tag 1],
        was_clean: bool [0.., tag 2],
        incarnation: Uuid [0.., tag 3],
        progress: i64 [0.., tag 4],
        settings: Vec<StoredConfig> [0.., tag 5],
        cached_until: i64 [0.., tag 6] = -1,
        is_out_of_reach: bool [0.., tag 7],
    }

    struct StoredBrokerId(versions 0..=0, flexible 0..) { id: i32 }

    struct StoredDirectory { id: Uuid, path: Str, birthmark: i64 [0.., tag 0] }

    struct StoredEndpoint { listener: Str, host: Option<Str>, port: i32 }

    struct StoredBrokerConfigs(versions 0..=0, flexible 0..) { broker: i32, configs: Vec<StoredConfig> }

    struct StoredTopicConfigs(versions 0..=0, flexible 0..) { topic: Uuid, configs: Vec<StoredConfig> }

    struct StoredGroupConfigs(versions 0..=0, flexible 0..) { group: Str, configs: Vec<StoredConfig> }

    struct StoredConfigs(versions 0..=0, flexible 0..) { configs: Vec<StoredConfig> }

    struct StoredChroot(versions 0..=0, flexible 0..) { path: Str }

    struct StoredConfig { name: Str, value: Str }

    struct StoredTopic(versions 0..=0, flexible 0..) { id: Uuid, name: Str }

    struct StoredFeature(versions 0..=0, flexible 0..) { name: Str, level: i16 }

    struct StoredMark(versions 0..=0, flexible 0..) { topic: Uuid, marked: bool }

    struct StoredPartition(versions 0..=0, flexible 0..) {
        topic: Uuid,
        index: i32,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        leader: i32,
        leader_epoch: i32,
        partition_epoch: i32 [0.., tag 0],
        elr: Vec<i32> [0.., tag 1],
        last_known_elr: Vec<i32> [0.., tag 2],
        adding: Vec<i32> [0.., tag 3],
        removing: Vec<i32> [0.., tag 4],
        unclean_epoch: i32 [0.., tag 5] = -1,
        offline: Vec<i32> [0.., tag 6],
        restored: Vec<i32> [0.., tag 7],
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
            &Self::Cluster { id, recovered_at } => {
                put(encoder, CLUSTER, StoredCluster { id, recovered_at: recovered_at.0, unknown_tags })
            }
            Self::Broker(broker) => put(encoder, BROKER, StoredBroker::from(broker)),
            Self::RemoveBroker { id } => put(encoder, REMOVE_BROKER, StoredBrokerId { id: id.0, unknown_tags }),
            Self::BrokerConfigs { broker, configs } => {
                let (broker, configs) = (BrokerId::to_wire(*broker), store_configs(configs));
                put(encoder, BROKER_CONFIGS, StoredBrokerConfigs { broker, configs, unknown_tags });
            }
            Self::Topic { id, name } => put(encoder, TOPIC, StoredTopic { id: *id, name: name.clone(), unknown_tags }),
            Self::TopicConfigs { topic, configs } => {
                let stored = StoredTopicConfigs { topic: *topic, configs: store_configs(configs), unknown_tags };
                put(encoder, TOPIC_CONFIGS, stored);
            }
            Self::GroupConfigs { group, configs } => {
                let stored = StoredGroupConfigs { group: group.clone(), configs: store_configs(configs), unknown_tags };
                put(encoder, GROUP_CONFIGS, stored);
            }
            Self::Partition { id, state } => {
                let stored = StoredPartition {
                    topic: id.topic,
                    index: id.index,
                    replicas: store_ids(&state.replicas),
                    isr: store_ids(&state.isr),
                    leader: BrokerId::to_wire(state.leader),
                    leader_epoch: state.leader_epoch.0,
                    partition_epoch: state.partition_epoch,
                    elr: store_ids(&state.elr),
                    last_known_elr: store_ids(&state.last_known_elr),
                    adding: store_ids(&state.adding),
                    removing: store_ids(&state.removing),
                    offline: store_ids(&state.offline),
                    restored: store_ids(&state.restored),
                    unclean_epoch: LeaderEpoch::to_wire(state.unclean_epoch),
                    unknown_tags,
                };
                put(encoder, PARTITION, stored);
            }
            &Self::DeletionMark { topic, marked } => {
                put(encoder, DELETION_MARK, StoredMark { topic, marked, unknown_tags })
            }
            Self::FeatureLevel { name, level } => {
                put(encoder, FEATURE_LEVEL, StoredFeature { name: name.clone(), level: *level, unknown_tags })
            }
            &Self::RemoveTopic { id } => put(encoder, REMOVE_TOPIC, StoredId { id, unknown_tags }),
            Self::ProducerIds { next } => put(encoder, PRODUCER_IDS, StoredProducerIds { next: next.0, unknown_tags }),
            Self::BrokerIds { next } => put(encoder, BROKER_IDS, StoredBrokerId { id: next.0, unknown_tags }),
            Self::Chroot { path } => put(encoder, CHROOT, StoredChroot { path: path.clone(), unknown_tags }),
            Self::AgreedConfigs { configs } => {
                put(encoder, AGREED_CONFIGS, StoredConfigs { configs: store_configs(configs), unknown_tags });
            }
        }
    }

    fn decode_next(bytes: &mut Bytes) -> Result<Self, RecordError> {
        let Header { kind, version, .. } = Header::decode_next(bytes, 0)?;
        Ok(match kind {
            CLUSTER => {
                let StoredCluster { id, recovered_at, .. } = Message::decode_next(bytes, version)?;
                Self::Cluster { id, recovered_at: Timestamp(recovered_at) }
            }
            BROKER => Self::Broker(StoredBroker::decode_next(bytes, version)?.into()),
            REMOVE_BROKER => Self::RemoveBroker { id: BrokerId(StoredBrokerId::decode_next(bytes, version)?.id) },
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
            GROUP_CONFIGS => {
                let StoredGroupConfigs { group, configs, .. } = Message::decode_next(bytes, version)?;
                Self::GroupConfigs { group, configs: load_configs(configs) }
            }
            PARTITION => {
                let stored = StoredPartition::decode_next(bytes, version)?;
                let state = PartitionState {
                    replicas: load_ids(stored.replicas),
                    isr: load_ids(stored.isr),
                    leader: BrokerId::from_wire(stored.leader),
                    leader_epoch: LeaderEpoch(stored.leader_epoch),
                    partition_epoch: stored.partition_epoch,
                    elr: load_ids(stored.elr),
                    last_known_elr: load_ids(stored.last_known_elr),
                    adding: load_ids(stored.adding),
                    removing: load_ids(stored.removing),
                    offline: load_ids(stored.offline),
                    restored: load_ids(stored.restored),
                    unclean_epoch: LeaderEpoch::from_wire(stored.unclean_epoch),
                };
                Self::partition(stored.topic, stored.index, state)
            }
            DELETION_MARK => {
                let StoredMark { topic, marked, .. } = Message::decode_next(bytes, version)?;
                Self::DeletionMark { topic, marked }
            }
            FEATURE_LEVEL => {
                let StoredFeature { name, level, .. } = Message::decode_next(bytes, version)?;
                Self::FeatureLevel { name, level }
            }
            REMOVE_TOPIC => Self::RemoveTopic { id: StoredId::decode_next(bytes, version)?.id },
            PRODUCER_IDS => {
                Self::ProducerIds { next: ProducerId(StoredProducerIds::decode_next(bytes, version)?.next) }
            }
            BROKER_IDS => Self::BrokerIds { next: BrokerId(StoredBrokerId::decode_next(bytes, version)?.id) },
            CHROOT => Self::Chroot { path: StoredChroot::decode_next(bytes, version)?.path },
            AGREED_CONFIGS => {
                Self::AgreedConfigs { configs: load_configs(StoredConfigs::decode_next(bytes, version)?.configs) }
            }
            unknown => return Err(RecordError::UnknownKind(unknown)),
        })
    }
}

fn store_ids(ids: &[BrokerId]) -> Vec<i32> {
    ids.iter().map(|id| id.0).collect()
}

fn load_ids(stored: Vec<i32>) -> Vec<BrokerId> {
    stored.into_iter().map(BrokerId).collect()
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
    fn from(Broker { id, epoch, status, registration, cached_until }: &Broker) -> Self {
        let Registration { endpoints, rack, directories, was_clean, incarnation, progress, is_out_of_reach, settings } =
            registration.clone();
        let store = |Endpoint { listener, host, port }| StoredEndpoint {
            listener,
            host,
            port: port.into(),
            ..Default::default()
        };
        let endpoints = endpoints.into_iter().map(store).collect();
        let store = |Directory { id, path, birthmark }| StoredDirectory {
            id,
            path,
            birthmark: birthmark as i64,
            ..Default::default()
        };
        let directories = directories.into_iter().map(store).collect();
        let (fenced, shutting_down) = (*status == BrokerStatus::Fenced, *status == BrokerStatus::ShuttingDown);
        Self {
            id: id.0,
            epoch: *epoch as i64,
            endpoints,
            rack,
            directories,
            fenced,
            shutting_down,
            was_clean,
            incarnation,
            progress: progress as i64,
            is_out_of_reach,
            settings: store_configs(&settings),
            cached_until: cached_until.map_or(-1, |version| version as i64),
            ..Default::default()
        }
    }
}

impl From<StoredBroker> for Broker {
    fn from(stored: StoredBroker) -> Self {
        let StoredBroker { id, epoch, endpoints, rack, directories, was_clean, incarnation, is_out_of_reach, .. } =
            stored;
        let status = match (stored.fenced, stored.shutting_down) {
            (true, _) => BrokerStatus::Fenced,
            (false, true) => BrokerStatus::ShuttingDown,
            (false, false) => BrokerStatus::Active,
        };
        let load = |StoredEndpoint { listener, host, port, .. }| Endpoint { listener, host, port: port as u16 };
        let directories = directories
            .into_iter()
            .map(|StoredDirectory { id, path, birthmark, .. }| Directory { id, path, birthmark: birthmark as u64 })
            .collect();
        let (endpoints, progress) = (endpoints.into_iter().map(load).collect(), stored.progress as u64);
        let settings = load_configs(stored.settings);
        let registration =
            Registration { endpoints, rack, directories, was_clean, incarnation, progress, is_out_of_reach, settings };
        let cached_until = stored.cached_until.try_into().ok();
        Self { id: BrokerId(id), epoch: epoch as u64, status, registration, cached_until }
    }
}
