//! `kafka-topics --describe`.

use std::collections::BTreeMap;

use kampa_client::admin::{Cluster, Partition, Reassignment, Resource, Setting, Source, Topic};
use kampa_client::{Client, TopicPartition};
use kampa_protocol::{BrokerId, Str, Uuid};
use serde_json::{Value, json};

use crate::admin::{joined, numbers, say_json};
use crate::{Era, Result, say, warn};

#[derive(clap::Args)]
#[group(conflicts_with_all = ["list", "create", "alter", "delete"])]
pub(super) struct Filters {
    /// Describe only partitions with a replica that is not in sync
    #[arg(long)]
    under_replicated_partitions: bool,
    /// Describe only partitions with no leader
    #[arg(long)]
    unavailable_partitions: bool,
    /// Describe only partitions with fewer replicas in sync than min.insync.replicas
    #[arg(long)]
    under_min_isr_partitions: bool,
    /// Describe only partitions with exactly that many
    #[arg(long)]
    at_min_isr_partitions: bool,
    /// Describe only topics with settings of their own, and not their partitions
    #[arg(long)]
    topics_with_overrides: bool,
}

impl Filters {
    fn picks_partitions(&self) -> bool {
        self.under_replicated_partitions
            || self.unavailable_partitions
            || self.under_min_isr_partitions
            || self.at_min_isr_partitions
    }

    fn picks(&self, partition: &Partition, replication_factor: usize, min_isr: usize) -> bool {
        let (is_leaderless, in_sync) = (partition.leader.is_none(), partition.isr.len());
        (self.under_replicated_partitions && in_sync < replication_factor)
            || (self.unavailable_partitions && is_leaderless)
            || (self.under_min_isr_partitions && (is_leaderless || in_sync < min_isr))
            || (self.at_min_isr_partitions && in_sync == min_isr)
    }
}

/// The topics that pass the filters.
pub(super) struct Description {
    topics: Vec<Described>,
    moves: BTreeMap<TopicPartition, Reassignment>,
    has_headings: bool,
    era: Era,
}

struct Described {
    name: Str,
    /// With only the partitions to show.
    topic: Topic,
    partition_count: usize,
    replication_factor: usize,
    overrides: BTreeMap<Str, Str>,
}

pub(super) async fn look_up(client: &Client, mut cluster: Cluster, filters: &Filters, era: Era) -> Result<Description> {
    let resources = Vec::from_iter(cluster.topics.keys().cloned().map(Resource::Topic));
    let (mut settings, moves, ()) = tokio::try_join!(
        client.describe_configs(&resources, false),
        async { Ok(if era == Era::ZooKeeper { BTreeMap::new() } else { moves(client).await }) },
        client.look_up_eligible_replicas(&mut cluster.topics),
    )?;
    let mut topics = Vec::new();
    for ((name, mut topic), resource) in cluster.topics.into_iter().zip(resources) {
        let Some(settings) = settings.remove(&resource) else { continue };
        let min_isr = settings.get("min.insync.replicas").and_then(|it| it.value.as_ref()?.parse().ok()).unwrap_or(1);
        let is_override = |setting: &Setting| match era {
            Era::ZooKeeper => setting.source == resource.own_source(),
            _ => setting.source != Source::DEFAULT,
        };
        let overrides = settings.into_iter().filter(|(_, setting)| is_override(setting));
        let overrides = BTreeMap::from_iter(overrides.map(|(key, it)| (key, it.value.unwrap_or("null".into()))));
        let settled = |index: i32, partition: &Partition| {
            let adding = moves.get(&TopicPartition::new(name.clone(), index)).map_or(0, |it| it.adding.len());
            partition.replicas.len().saturating_sub(adding)
        };
        let partition_count = topic.partitions.len();
        let replication_factor = topic.partitions.first_key_value().map_or(0, |(&index, first)| settled(index, first));
        let is_shown = if filters.picks_partitions() {
            topic.partitions.retain(|&index, partition| filters.picks(partition, settled(index, partition), min_isr));
            !topic.partitions.is_empty()
        } else if filters.topics_with_overrides {
            topic.partitions.clear();
            !overrides.is_empty()
        } else {
            true
        };
        topics.extend(is_shown.then_some(Described { name, topic, partition_count, replication_factor, overrides }));
    }
    Ok(Description { topics, moves, has_headings: !filters.picks_partitions(), era })
}

/// Only the active controller knows of these, and the rest is worth seeing most when there is none.
async fn moves(client: &Client) -> BTreeMap<TopicPartition, Reassignment> {
    let deadline = client.host().now() + client.config().connect_timeout;
    client.host().timeout_at(deadline, client.reassignments()).await.and_then(Result::ok).unwrap_or_else(|| {
        warn!("warning: no controller has told of reassignments, so none is shown");
        BTreeMap::new()
    })
}

impl Description {
    pub(super) fn say(&self) -> Result {
        for described in &self.topics {
            let heading = self.has_headings.then(|| self.heading(described));
            let rows = described.topic.partitions.iter().map(|(&index, it)| self.row(&described.name, index, it));
            say!("{}", joined(heading.into_iter().chain(rows), "\n"))?;
        }
        Ok(())
    }

    fn heading(&self, Described { name, topic, partition_count, replication_factor, overrides }: &Described) -> String {
        let is_old = self.era == Era::ZooKeeper;
        let fields = [
            Some(("Topic", name.to_string())),
            (!is_old && topic.id != Uuid::ZERO).then(|| ("TopicId", topic.id.to_string())),
            Some(("PartitionCount", partition_count.to_string())),
            Some(("ReplicationFactor", replication_factor.to_string())),
            Some(("Configs", joined(overrides.iter().map(|(key, value)| format!("{key}={value}")), ","))),
            (is_old && topic.is_marked_for_deletion).then(|| ("MarkedForDeletion", "true".into())),
        ];
        let colon = if is_old { ":" } else { ": " };
        joined(fields.into_iter().flatten().map(|(label, value)| format!("{label}{colon}{value}")), "\t")
    }

    fn row(&self, name: &Str, index: i32, partition: &Partition) -> String {
        let ids = |brokers: &[BrokerId]| joined(brokers, ",");
        let nobody = if self.era == Era::ZooKeeper { "-1" } else { "none" };
        let leader = partition.leader.map_or(nobody.into(), |id| id.to_string());
        let (replicas, isr) = (ids(&partition.replicas), ids(&partition.isr));
        let mut row =
            format!("\tTopic: {name}\tPartition: {index}\tLeader: {leader}\tReplicas: {replicas}\tIsr: {isr}");
        if let Some(Reassignment { adding, removing, .. }) = self.moves.get(&TopicPartition::new(name.clone(), index)) {
            row += &format!("\tAdding Replicas: {}\tRemoving Replicas: {}", ids(adding), ids(removing));
        }
        if self.era != Era::ZooKeeper {
            let [elr, last] =
                [&partition.elr, &partition.last_known_elr].map(|it| it.as_deref().map_or("N/A".into(), ids));
            row += &format!("\tElr: {elr}\tLastKnownElr: {last}");
        }
        row
    }

    pub(super) fn say_json(&self) -> Result {
        let topic = |Described { name, topic, partition_count, replication_factor, overrides }: &Described| {
            let partition = |(&index, partition): (&i32, &Partition)| {
                let moving = self.moves.get(&TopicPartition::new(name.clone(), index)).cloned().unwrap_or_default();
                json!({
                    "partition": index,
                    "leader": partition.leader.map(|id| id.0),
                    "replicas": numbers(&partition.replicas),
                    "isr": numbers(&partition.isr),
                    "adding_replicas": numbers(&moving.adding),
                    "removing_replicas": numbers(&moving.removing),
                    "elr": partition.elr.as_deref().map(numbers),
                    "last_known_elr": partition.last_known_elr.as_deref().map(numbers),
                })
            };
            json!({
                "topic": name,
                "topic_id": topic.id.to_string(),
                "partition_count": partition_count,
                "replication_factor": replication_factor,
                "configs": overrides,
                "marked_for_deletion": topic.is_marked_for_deletion,
                "partitions": Value::from_iter(topic.partitions.iter().map(partition)),
            })
        };
        say_json(Value::from_iter(self.topics.iter().map(topic)))
    }
}
