//! A reassignment file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kampa_client::admin::Cluster;
use kampa_client::{Client, TopicPartition};
use kampa_protocol::{BrokerId, Str};
use serde_json::{Value, json};

use super::folders::{Folders, Whereabouts};
use crate::admin::{json_file, numbers};
use crate::{Result, failure};

/// Stands for whichever folder the broker chooses.
const ANY: &str = "any";

/// Where some partitions are to be.
#[derive(Default)]
pub(super) struct Plan {
    replicas: BTreeMap<TopicPartition, Vec<BrokerId>>,
    /// Of the replicas whose folder is named.
    pub(super) folders: Folders,
}

#[derive(serde::Deserialize)]
struct Entry {
    replicas: Vec<i32>,
    #[serde(default)]
    log_dirs: Vec<Str>,
}

impl Plan {
    pub(super) fn new(replicas: BTreeMap<TopicPartition, Vec<BrokerId>>) -> Self {
        Self { replicas, folders: BTreeMap::new() }
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let mut plan = Self::default();
        for (partition, Entry { replicas, log_dirs }) in json_file::read_partitions(path, r#","replicas":[1,2]"#)? {
            if replicas.is_empty() || BTreeSet::from_iter(&replicas).len() < replicas.len() {
                return Err(failure!(
                    "{}: {partition} has replicas {replicas:?}; list brokers, each once",
                    path.display()
                ));
            }
            if !log_dirs.is_empty() && log_dirs.len() != replicas.len() {
                return Err(failure!(
                    "{}: {partition} has {} log_dirs for {} replicas; give one for each, or \"{ANY}\"",
                    path.display(),
                    log_dirs.len(),
                    replicas.len()
                ));
            }
            let replicas = Vec::from_iter(replicas.into_iter().map(BrokerId));
            let named = replicas.iter().zip(log_dirs).filter(|(_, folder)| folder != ANY);
            plan.folders.extend(named.map(|(&broker, folder)| ((broker, partition.clone()), folder)));
            plan.replicas.insert(partition, replicas);
        }
        Ok(plan)
    }

    /// Where `partitions` are now.
    pub(super) async fn current(client: &Client, cluster: &Cluster, partitions: &[TopicPartition]) -> Result<Self> {
        let mut current = Self::default();
        for partition in partitions {
            let state =
                cluster.partition(partition).ok_or_else(|| failure!("Unable to find partition: {partition}"))?;
            current.replicas.insert(partition.clone(), state.replicas.clone());
        }
        current.folders = Whereabouts::on(client, cluster, current.brokers().collect()).await?.current;
        Ok(current)
    }

    pub(super) fn targets(&self) -> impl ExactSizeIterator<Item = (&TopicPartition, &[BrokerId])> {
        self.replicas.iter().map(|(partition, replicas)| (partition, &replicas[..]))
    }

    pub(super) fn topics(&self) -> Vec<Str> {
        BTreeSet::from_iter(self.replicas.keys().map(|partition| partition.topic.clone())).into_iter().collect()
    }

    /// With repeats.
    pub(super) fn brokers(&self) -> impl Iterator<Item = BrokerId> {
        self.replicas.values().flatten().copied()
    }

    pub(super) fn to_json(&self, with_folders: bool) -> Value {
        let entry = |(partition, replicas): (&TopicPartition, &[BrokerId])| {
            let mut entry =
                json!({"topic": partition.topic, "partition": partition.index, "replicas": numbers(replicas)});
            if with_folders {
                let folder = |&broker| self.folders.get(&(broker, partition.clone())).map_or(ANY, Str::as_str);
                entry["log_dirs"] = replicas.iter().map(folder).collect();
            }
            entry
        };
        json!({"version": 1, "partitions": Value::from_iter(self.targets().map(entry))})
    }
}
