//! Moves of replicas between one broker's log directories.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kampa_client::admin::Cluster;
use kampa_client::{Client, ClientError, TopicPartition};
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::POLL_INTERVAL;
use crate::admin::joined;
use crate::{Result, failure, say};

/// A directory for each of some replicas, in the order in which they are reported.
pub(super) type Folders = BTreeMap<(BrokerId, TopicPartition), Str>;

/// Where replicas are, and where those that are moving are going.
#[derive(Default)]
pub(super) struct Whereabouts {
    pub(super) current: Folders,
    future: Folders,
}

/// How a replica stands to the directory that a plan names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    /// It is moving, or its broker cannot show it.
    Pending,
    /// It is elsewhere, and stays there.
    Stopped,
}

impl Whereabouts {
    /// Asks those of `brokers` that are live.
    pub(super) async fn on(client: &Client, cluster: &Cluster, brokers: BTreeSet<BrokerId>) -> Result<Self> {
        let mut found = Self::default();
        for broker in brokers.into_iter().filter(|id| cluster.brokers.contains_key(id)) {
            for dir in client.log_dirs(broker).await? {
                for (topic, it) in
                    dir.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)))
                {
                    let folders = if it.is_future_key { &mut found.future } else { &mut found.current };
                    let partition = TopicPartition::new(topic.name.clone(), it.partition_index);
                    folders.insert((broker, partition), dir.log_dir.clone());
                }
            }
        }
        Ok(found)
    }

    pub(super) async fn of(client: &Client, cluster: &Cluster, wanted: &Folders) -> Result<Self> {
        Self::on(client, cluster, brokers(wanted)).await
    }

    /// Where those of the `wanted` replicas that are moving are now.
    pub(super) fn origins(&self, wanted: &Folders) -> Folders {
        let moving = self.current.iter().filter(|(it, _)| wanted.contains_key(it) && self.future.contains_key(it));
        moving.map(|(replica, dir)| (replica.clone(), dir.clone())).collect()
    }

    /// How each of the `wanted` moves stands, also in words.
    pub(super) fn judge(&self, wanted: &Folders) -> (Vec<Progress>, Vec<String>) {
        let judge = |(replica @ (broker, partition), target): (&(BrokerId, TopicPartition), &Str)| {
            let (subject, name) =
                (format!("Partition {partition} on broker {broker}"), format!("{partition}-{broker}"));
            match (self.current.get(replica), self.future.get(replica)) {
                (None, _) => (
                    Progress::Pending,
                    format!("Partition {partition} cannot be found in any live log directory on broker {broker}."),
                ),
                (_, Some(to)) if is_same(to, target) => {
                    (Progress::Pending, format!("Reassignment of replica {name} is still in progress."))
                }
                (_, Some(to)) => {
                    (Progress::Pending, format!("{subject} is being moved to log dir {to} instead of {target}."))
                }
                (Some(dir), _) if is_same(dir, target) => {
                    (Progress::Done, format!("Reassignment of replica {name} completed successfully."))
                }
                (Some(dir), _) => {
                    (Progress::Stopped, format!("{subject} is not being moved from log dir {dir} to {target}."))
                }
            }
        };
        wanted.iter().map(judge).unzip()
    }
}

/// Asks for moves, and asks again for each replica that has not reached its broker yet, for up to `patience`.
pub(super) async fn start(client: &Client, mut pending: Folders, patience: Duration) -> Result {
    let began = client.host().now();
    loop {
        for broker in brokers(&pending) {
            let own = pending.iter().filter(|((id, _), _)| *id == broker);
            let own = own.map(|((_, partition), dir)| (partition.clone(), dir.clone())).collect();
            for (partition, outcome) in client.move_replicas(broker, &own).await? {
                if !matches!(outcome, Err(ClientError::Refused { code: ErrorCode::REPLICA_NOT_AVAILABLE, .. })) {
                    outcome?;
                    let Some(dir) = pending.remove(&(broker, partition.clone())) else { continue };
                    say!(
                        "Successfully started moving log directory to {dir} for replica {partition} with broker {broker} "
                    )?;
                }
            }
        }
        if pending.is_empty() {
            return Ok(());
        }
        if client.host().now() - began >= patience {
            let names = joined(pending.keys().map(|(broker, partition)| format!("{partition}-{broker}")), ",");
            return Err(failure!(
                "{names} did not reach their brokers in time to be given directories; raise --timeout"
            ));
        }
        client.host().sleep(POLL_INTERVAL).await;
    }
}

pub(super) fn brokers(folders: &Folders) -> BTreeSet<BrokerId> {
    folders.keys().map(|&(broker, _)| broker).collect()
}

/// A broker takes a path with a closing slash, too.
fn is_same(dir: &str, target: &str) -> bool {
    dir.trim_end_matches('/') == target.trim_end_matches('/')
}
