//! A cluster's brokers and topics.

use std::collections::BTreeMap;

use kampa_protocol::messages::describe_topic_partitions::{DescribeTopicPartitionsRequest, TopicRequest};
use kampa_protocol::messages::metadata::{MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic};
use kampa_protocol::{BrokerId, ErrorCode, Str, Uuid};

use super::{check, from_wire};
use crate::{Address, Client, ClientError, Target, TopicPartition, routes};

/// A cluster at one moment.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// Its id.
    pub id: Option<Str>,
    /// The path in its brokers' `zookeeper.connect`, if one of Kampa's controllers was asked. Otherwise empty.
    pub chroot: Str,
    /// The broker that takes the controller's requests.
    pub controller: Option<BrokerId>,
    /// The live brokers.
    pub brokers: BTreeMap<BrokerId, Broker>,
    /// The topics that were asked for and exist.
    pub topics: BTreeMap<Str, Topic>,
}

/// A live broker.
#[derive(Clone, Debug)]
pub struct Broker {
    /// What it advertises.
    pub address: Address,
    /// Its `broker.rack`.
    pub rack: Option<Str>,
}

/// A topic.
#[derive(Clone, Debug)]
pub struct Topic {
    /// Its id, which is zero before Kafka 2.8.
    pub id: Uuid,
    /// Whether the brokers keep their own state in it.
    pub is_internal: bool,
    /// Whether it will be deleted once `delete.topic.enable` is on. Only Kampa tells.
    pub is_marked_for_deletion: bool,
    /// Its partitions, by index.
    pub partitions: BTreeMap<i32, Partition>,
}

/// Where a partition is kept.
#[derive(Clone, Debug)]
pub struct Partition {
    /// The leader.
    pub leader: Option<BrokerId>,
    /// Grows with each election, or is -1 before Kafka 2.1.
    pub leader_epoch: i32,
    /// The brokers that hold it, the preferred leader first.
    pub replicas: Vec<BrokerId>,
    /// The in-sync replicas.
    pub isr: Vec<BrokerId>,
    /// The eligible leader replicas, once [looked up](Client::look_up_eligible_replicas).
    pub elr: Option<Vec<BrokerId>>,
    /// Those that would be eligible, had they not perhaps lost records. They are looked up likewise.
    pub last_known_elr: Option<Vec<BrokerId>>,
}

impl Cluster {
    /// Every partition, in order.
    pub fn partitions(&self) -> impl Iterator<Item = (TopicPartition, &Partition)> {
        self.topics.iter().flat_map(|(name, topic)| {
            topic.partitions.iter().map(|(&index, partition)| (TopicPartition::new(name.clone(), index), partition))
        })
    }

    /// One partition.
    pub fn partition(&self, partition: &TopicPartition) -> Option<&Partition> {
        self.topics.get(&partition.topic)?.partitions.get(&partition.index)
    }
}

impl Client {
    /// The cluster, with `topics` or with all of them.
    pub async fn describe_cluster(&self, topics: Option<&[Str]>) -> Result<Cluster, ClientError> {
        let metadata = self.metadata(topics).await?;
        let broker = |MetadataResponseBroker { node_id, host, port, rack, .. }| {
            (BrokerId(node_id), Broker { address: routes::address(&host, port), rack })
        };
        let mut topics = BTreeMap::new();
        for mut found in metadata.topics {
            let name = found.name.take().unwrap_or_default();
            match found.error_code {
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::INVALID_TOPIC_EXCEPTION => continue,
                ErrorCode::LEADER_NOT_AVAILABLE => {}
                code => check(code, None, || format!("describe topic {name}"))?,
            }
            topics.insert(name, topic(found));
        }
        Ok(Cluster {
            id: metadata.cluster_id,
            chroot: metadata.chroot,
            controller: BrokerId::from_wire(metadata.controller_id),
            brokers: metadata.brokers.into_iter().map(broker).collect(),
            topics,
        })
    }

    /// Fills in [`Partition::elr`] and its twin, unless the cluster is older than they are.
    pub async fn look_up_eligible_replicas(&self, topics: &mut BTreeMap<Str, Topic>) -> Result<(), ClientError> {
        /// Each page of the answer has to repeat the names, so a request takes about a page's worth.
        const NAMES_MAX: usize = 1000;
        let names = Vec::from_iter(topics.keys().map(|name| TopicRequest { name: name.clone(), ..Default::default() }));
        for names in names.chunks(NAMES_MAX) {
            let mut request = DescribeTopicPartitionsRequest { topics: names.to_vec(), ..Default::default() };
            loop {
                let page = match self.call(&Target::Any, &request).await {
                    Err(ClientError::Unsupported { .. } | ClientError::NoBrokers) => return Ok(()),
                    page => page?,
                };
                for found in page.topics {
                    let Some(topic) = found.name.and_then(|name| topics.get_mut(&name)) else { continue };
                    for found in found.partitions {
                        topic.partitions.entry(found.partition_index).and_modify(|partition| {
                            partition.elr = found.eligible_leader_replicas.map(from_wire);
                            partition.last_known_elr = found.last_known_elr.map(from_wire);
                        });
                    }
                }
                if page.next_cursor.is_none() || page.next_cursor == request.cursor {
                    break;
                }
                request.cursor = page.next_cursor;
            }
        }
        Ok(())
    }
}

fn topic(found: MetadataResponseTopic) -> Topic {
    let partition = |found: MetadataResponsePartition| {
        let partition = Partition {
            leader: BrokerId::from_wire(found.leader_id),
            leader_epoch: found.leader_epoch,
            replicas: from_wire(found.replica_nodes),
            isr: from_wire(found.isr_nodes),
            elr: None,
            last_known_elr: None,
        };
        (found.partition_index, partition)
    };
    Topic {
        id: found.topic_id,
        is_internal: found.is_internal,
        is_marked_for_deletion: found.is_marked_for_deletion,
        partitions: found.partitions.into_iter().map(partition).collect(),
    }
}
