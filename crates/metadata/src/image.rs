//! The state of the cluster at one point of the metadata log.
//!
//! - An image is a function of the records replayed into it, and [`ClusterImage::to_records`] gives records that
//!   rebuild it.
//! - Images share what they have in common, so a copy is cheap, and a change costs no more than the topics
//!   that it touches.

use std::sync::Arc;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet, Vector};
use kampa_config::{Config, GroupDefaults, Overrides, Settings, TopicConfig};
use kampa_protocol::{BrokerId, LeaderEpoch, PartitionId, ProducerId, Str, Timestamp, Uuid};

use crate::features::Feature;
use crate::record::Record;
use crate::topic_name::collision_key;

/// How many deleted topics an image remembers.
const DELETIONS_REMEMBERED: usize = 10_000;

static NONE: Overrides = Overrides::new();

/// Every broker, topic and setting of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterImage {
    version: u64,
    cluster_id: Option<Uuid>,
    recovered_at: Timestamp,
    brokers: OrdMap<BrokerId, Arc<Broker>>,
    /// The cluster's defaults are under `None`.
    broker_configs: OrdMap<Option<BrokerId>, Arc<Overrides>>,
    /// What the brokers' files agree on, once one has registered.
    agreed_configs: Option<Arc<Overrides>>,
    /// None is empty.
    group_configs: OrdMap<Str, Arc<Overrides>>,
    topics: OrdMap<Uuid, Arc<Topic>>,
    ids_by_name: OrdMap<Str, Uuid>,
    ids_by_collision_key: OrdMap<Str, Uuid>,
    marked_for_deletion: OrdSet<Uuid>,
    /// The latest deletions, oldest first.
    deleted: Vector<Uuid>,
    next_producer_id: ProducerId,
    next_broker_id: BrokerId,
    chroot: Option<Str>,
    /// Only those that an operator has set.
    feature_levels: OrdMap<Str, i16>,
}

/// A registered broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    /// Its `node.id`.
    pub id: BrokerId,
    /// Grows each time that its process starts.
    pub epoch: u64,
    /// Whether it takes part in the cluster.
    pub status: BrokerStatus,
    /// What it said of itself.
    pub registration: Registration,
    /// The last version in which a topic of its had write caching, until it is known to have synced what that left.
    pub cached_until: Option<u64>,
}

/// Whether a broker takes part in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerStatus {
    /// It may lead and be in sync.
    Active,
    /// It still runs, but has handed its work over.
    ShuttingDown,
    /// It is taken for dead.
    Fenced,
}

/// What a broker tells the controller when it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registration {
    /// Where clients reach it, for each listener.
    pub endpoints: Vec<Endpoint>,
    /// Its `broker.rack`.
    pub rack: Option<Str>,
    /// Its log directories.
    pub directories: Vec<Directory>,
    /// Whether it synced everything when it last stopped.
    pub was_clean: bool,
    /// Drawn at random by its process, so that a repeated request is not taken for a restart. Zero if it has none.
    pub incarnation: Uuid,
    /// How far its disks have come. The controller raises this as it runs, and a lower one means an older copy of them.
    pub progress: u64,
    /// Whether the controller was refused at its first endpoint, as behind a port mapping. A later refusal then proves
    /// nothing.
    pub is_out_of_reach: bool,
    /// Its file's values of the settings that all brokers must agree on.
    pub settings: Overrides,
}

/// One of a broker's log directories.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directory {
    /// The id that it was formatted with.
    pub id: Uuid,
    /// Its absolute path.
    pub path: Str,
    /// Differs in a copy of the folder, which has the same id. Zero if it is not known.
    pub birthmark: u64,
}

/// The advertised address of a listener.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The listener's name.
    pub listener: Str,
    /// With none, a client is told the address that it reached.
    pub host: Option<Str>,
    /// The port.
    pub port: u16,
}

/// A topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    /// Its id, which a later topic of the same name does not share.
    pub id: Uuid,
    /// Its name.
    pub name: Str,
    /// The settings that differ from the broker's.
    pub configs: Overrides,
    /// Its partitions, by index.
    pub partitions: Vec<PartitionState>,
}

/// Where a partition is kept, and who leads it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionState {
    /// The brokers that hold it, the preferred leader first.
    pub replicas: Vec<BrokerId>,
    /// The in-sync replicas.
    pub isr: Vec<BrokerId>,
    /// The leader.
    pub leader: Option<BrokerId>,
    /// Grows with each election.
    pub leader_epoch: LeaderEpoch,
    /// Grows with each change.
    pub partition_epoch: i32,
    /// The eligible leader replicas: out of the ISR, but with every committed record.
    pub elr: Vec<BrokerId>,
    /// Replicas that would be eligible, had they not perhaps lost records.
    pub last_known_elr: Vec<BrokerId>,
    /// The replicas that a reassignment is adding.
    pub adding: Vec<BrokerId>,
    /// The replicas that go when the reassignment completes.
    pub removing: Vec<BrokerId>,
    /// The replicas whose brokers run, but cannot use them.
    pub offline: Vec<BrokerId>,
    /// The replicas that have come back from a copy of their files, and have not been in sync since.
    pub restored: Vec<BrokerId>,
    /// The last leader epoch that an unclean election began.
    pub unclean_epoch: Option<LeaderEpoch>,
}

/// How a topic differs between two images.
#[derive(Clone, Copy, Debug)]
pub enum TopicChange<'a> {
    /// It is new or has changed, and is now this.
    Updated(&'a Arc<Topic>),
    /// It was this, and is gone.
    Removed(&'a Arc<Topic>),
}

impl Broker {
    /// Whether it may lead and be in sync.
    pub fn is_active(&self) -> bool {
        self.status == BrokerStatus::Active
    }

    /// Whether it is taken for dead.
    pub fn is_fenced(&self) -> bool {
        self.status == BrokerStatus::Fenced
    }
}

impl PartitionState {
    /// Its replicas but for those being added: the count that the minimum ISR depends on, and is capped by.
    pub fn settled_replica_count(&self) -> usize {
        self.replicas.len() - self.adding.len()
    }

    /// The smallest ISR that commits anything, under a topic's settings for this many settled replicas. Leaders and the
    /// controller must count alike, or an eligible replica could lack committed records.
    pub fn min_isr(&self, config: &TopicConfig) -> usize {
        config.min_insync_replicas.min(self.settled_replica_count())
    }

    /// Whether a reassignment is in progress.
    pub fn is_reassigning(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }

    pub(crate) fn has_no_safe_replica(&self) -> bool {
        self.isr.is_empty() && self.elr.is_empty()
    }
}

impl Topic {
    /// The partition of this index.
    pub fn partition(&self, index: i32) -> Option<&PartitionState> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// The id of the partition of this index.
    pub fn partition_id(&self, index: i32) -> PartitionId {
        PartitionId { topic: self.id, index }
    }

    /// How many replicas its first partition has, which is what Kafka reports.
    pub fn replication_factor(&self) -> usize {
        self.partitions.first().map_or(0, PartitionState::settled_replica_count)
    }

    /// Its partitions, each with its index.
    pub fn indexed_partitions(&self) -> impl Iterator<Item = (i32, &PartitionState)> {
        (0..).zip(&self.partitions)
    }
}

impl ClusterImage {
    /// The place in the metadata log of the last change that this image holds.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The cluster's id, once it has been formed.
    pub fn cluster_id(&self) -> Option<Uuid> {
        self.cluster_id
    }

    /// When an operator last [recovered](crate::Draft::recover) the cluster, or else zero. Of two histories of one
    /// cluster, the one with the later time counts.
    pub fn recovered_at(&self) -> Timestamp {
        self.recovered_at
    }

    /// Every registered broker, by id.
    pub fn brokers(&self) -> impl ExactSizeIterator<Item = &Arc<Broker>> {
        self.brokers.values()
    }

    /// One broker.
    pub fn broker(&self, id: BrokerId) -> Option<&Arc<Broker>> {
        self.brokers.get(&id)
    }

    /// The live settings of one broker, or with `None` the defaults of them all.
    pub fn broker_configs(&self, broker: Option<BrokerId>) -> &Overrides {
        self.broker_configs.get(&broker).map_or(&NONE, |configs| configs)
    }

    /// The values that hold for the settings that all brokers must agree on.
    pub fn agreed_configs(&self) -> Option<&Overrides> {
        self.agreed_configs.as_deref()
    }

    /// The settings that a group has of its own.
    pub fn group_configs(&self, group: &str) -> &Overrides {
        self.group_configs.get(group).map_or(&NONE, |configs| configs)
    }

    /// The groups that have settings of their own, by id.
    pub fn configured_groups(&self) -> impl Iterator<Item = &Str> {
        self.group_configs.keys()
    }

    /// What groups fall back on.
    pub fn group_defaults(&self) -> GroupDefaults<'_> {
        GroupDefaults { cluster: self.broker_configs(None), agreed: self.agreed_configs().unwrap_or(&NONE) }
    }

    /// The settings in force on a node with this file: a broker's, or with `None` the controller's.
    pub fn config(&self, file: &Settings, broker: Option<BrokerId>) -> Config {
        let own = broker.map(|id| self.broker_configs(Some(id)).clone()).unwrap_or_default();
        let agreed = self.agreed_configs().map(|agreed| file.agreeing_to(agreed));
        agreed.as_ref().unwrap_or(file).resolve(self.broker_configs(None), &own)
    }

    /// The path in the brokers' `zookeeper.connect`, once one that has such a setting has joined.
    pub fn chroot(&self) -> Option<&Str> {
        self.chroot.as_ref()
    }

    /// The level that a feature is at.
    pub fn feature_level(&self, feature: Feature) -> i16 {
        self.feature_levels.get(feature.name).copied().unwrap_or(feature.max_level)
    }

    /// Every topic, by name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.topics_from("")
    }

    /// The topics whose names sort at or after `name`.
    pub fn topics_from(&self, name: &str) -> impl Iterator<Item = &Arc<Topic>> + use<'_> {
        self.ids_by_name.range(Str::from(name)..).filter_map(|(_, id)| self.topics.get(id))
    }

    /// The topic of this name.
    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics.get(self.ids_by_name.get(name)?)
    }

    /// The id of the topic of this name.
    pub fn topic_id(&self, name: &str) -> Option<Uuid> {
        self.ids_by_name.get(name).copied()
    }

    /// The topics that are known to have been deleted, as opposed to never heard of. Old deletions are forgotten.
    pub fn deleted_topics(&self) -> impl Iterator<Item = Uuid> {
        self.deleted.iter().copied()
    }

    /// Whether a topic will be deleted once `delete.topic.enable` is on. Until then it works as any other.
    pub fn is_marked_for_deletion(&self, topic: Uuid) -> bool {
        self.marked_for_deletion.contains(&topic)
    }

    pub(crate) fn marked_for_deletion(&self) -> &OrdSet<Uuid> {
        &self.marked_for_deletion
    }

    /// The topic of this id.
    pub fn topic_by_id(&self, id: Uuid) -> Option<&Arc<Topic>> {
        self.topics.get(&id)
    }

    /// The topics that differ from those of an `earlier` image.
    pub fn topic_changes<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = TopicChange<'a>> {
        earlier.topics.diff(&self.topics).map(|item| match item {
            DiffItem::Add(_, topic) | DiffItem::Update { new: (_, topic), .. } => TopicChange::Updated(topic),
            DiffItem::Remove(_, topic) => TopicChange::Removed(topic),
        })
    }

    /// One partition, and its topic.
    pub fn partition(&self, id: PartitionId) -> Option<(&Arc<Topic>, &PartitionState)> {
        let topic = self.topic_by_id(id.topic)?;
        Some((topic, topic.partition(id.index)?))
    }

    /// The partitions with neither in-sync nor eligible replicas, which wait for [`crate::Draft::elect_best`].
    pub fn leaderless_partitions(&self) -> impl Iterator<Item = (PartitionId, &PartitionState)> {
        self.topics().flat_map(|topic| {
            let stranded = topic.indexed_partitions().filter(|(_, state)| state.has_no_safe_replica());
            stranded.map(|(index, state)| (topic.partition_id(index), state))
        })
    }

    /// Whether a broker is registered and active.
    pub fn is_active(&self, id: BrokerId) -> bool {
        self.broker(id).is_some_and(|broker| broker.is_active())
    }

    pub(crate) fn topic_count(&self) -> usize {
        self.topics.len()
    }

    pub(crate) fn topic_colliding_with(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics.get(self.ids_by_collision_key.get(&collision_key(name)?)?)
    }

    pub(crate) fn next_producer_id(&self) -> ProducerId {
        self.next_producer_id
    }

    pub(crate) fn next_broker_id(&self) -> BrokerId {
        self.next_broker_id
    }

    /// Applies the records of the log's entry at `version`.
    pub fn replay(&mut self, version: u64, records: &[Record]) {
        self.version = version;
        records.iter().for_each(|record| self.apply(record));
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        match record {
            &Record::Cluster { id, recovered_at } => (self.cluster_id, self.recovered_at) = (Some(id), recovered_at),
            Record::Broker(broker) => drop(self.brokers.insert(broker.id, Arc::new(broker.clone()))),
            Record::RemoveBroker { id } => drop(self.brokers.remove(id)),
            Record::BrokerConfigs { broker, configs } => {
                self.broker_configs.insert(*broker, Arc::new(configs.clone()));
            }
            Record::GroupConfigs { group, configs } if configs.is_empty() => drop(self.group_configs.remove(group)),
            Record::GroupConfigs { group, configs } => {
                self.group_configs.insert(group.clone(), Arc::new(configs.clone()));
            }
            Record::Topic { id, name } => {
                let topic = Topic { id: *id, name: name.clone(), configs: Overrides::new(), partitions: Vec::new() };
                self.topics.insert(*id, Arc::new(topic));
                self.ids_by_name.insert(name.clone(), *id);
                self.ids_by_collision_key.extend(collision_key(name).map(|key| (key, *id)));
            }
            Record::TopicConfigs { topic, configs } => {
                if let Some(topic) = self.topics.get_mut(topic) {
                    Arc::make_mut(topic).configs = configs.clone();
                }
            }
            Record::Partition { id, state } => {
                let Some(topic) = self.topics.get_mut(&id.topic) else { return };
                let partitions = &mut Arc::make_mut(topic).partitions;
                // A topic's partitions are first recorded in the order of their indexes.
                match partitions.get_mut(id.index as usize) {
                    Some(partition) => *partition = state.clone(),
                    None => partitions.push(state.clone()),
                }
            }
            Record::DeletionMark { topic, marked: true } => drop(self.marked_for_deletion.insert(*topic)),
            Record::DeletionMark { topic, marked: false } => drop(self.marked_for_deletion.remove(topic)),
            Record::RemoveTopic { id } => {
                self.marked_for_deletion.remove(id);
                self.deleted.push_back(*id);
                if self.deleted.len() > DELETIONS_REMEMBERED {
                    self.deleted.pop_front();
                }
                let Some(topic) = self.topics.remove(id) else { return };
                self.ids_by_name.remove(&topic.name);
                if let Some(key) = collision_key(&topic.name) {
                    self.ids_by_collision_key.remove(&key);
                }
            }
            Record::FeatureLevel { name, level } => drop(self.feature_levels.insert(name.clone(), *level)),
            Record::ProducerIds { next } => self.next_producer_id = *next,
            Record::BrokerIds { next } => self.next_broker_id = *next,
            Record::Chroot { path } => self.chroot = Some(path.clone()),
            Record::AgreedConfigs { configs } => self.agreed_configs = Some(Arc::new(configs.clone())),
        }
    }

    /// Records that rebuild this image from nothing, for a snapshot.
    pub fn to_records(&self) -> Vec<Record> {
        let mut records =
            Vec::from_iter(self.cluster_id.map(|id| Record::Cluster { id, recovered_at: self.recovered_at }));
        records.push(Record::ProducerIds { next: self.next_producer_id });
        records.push(Record::BrokerIds { next: self.next_broker_id });
        records.extend(self.chroot.clone().map(|path| Record::Chroot { path }));
        records.extend(self.agreed_configs().map(|configs| Record::AgreedConfigs { configs: configs.clone() }));
        records.extend(
            self.feature_levels.iter().map(|(name, &level)| Record::FeatureLevel { name: name.clone(), level }),
        );
        records.extend(self.deleted_topics().map(|id| Record::RemoveTopic { id }));
        records.extend(self.brokers().map(|broker| Record::Broker(Broker::clone(broker))));
        for (&broker, configs) in &self.broker_configs {
            records.push(Record::BrokerConfigs { broker, configs: Overrides::clone(configs) });
        }
        for (group, configs) in &self.group_configs {
            records.push(Record::GroupConfigs { group: group.clone(), configs: Overrides::clone(configs) });
        }
        for topic in self.topics() {
            records.push(Record::Topic { id: topic.id, name: topic.name.clone() });
            records.push(Record::TopicConfigs { topic: topic.id, configs: topic.configs.clone() });
            let partitions = topic.indexed_partitions();
            records.extend(partitions.map(|(index, state)| Record::partition(topic.id, index, state.clone())));
        }
        records.extend(self.marked_for_deletion.iter().map(|&topic| Record::DeletionMark { topic, marked: true }));
        records
    }
}
