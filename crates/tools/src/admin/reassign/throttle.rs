//! The settings that slow a reassignment down.

use std::collections::{BTreeMap, BTreeSet};

use kampa_client::admin::{Changes, Cluster, Reassignment, Resource};
use kampa_client::{Client, TopicPartition};
use kampa_protocol::{BrokerId, Str};

use super::plan::Plan;
use crate::Result;
use crate::admin::joined;

const REPLICA_KEYS: [&str; 2] = ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];
const RATE_KEYS: [&str; 2] = ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
const FOLDER_RATE_KEY: &str = "replica.alter.log.dirs.io.max.bytes.per.second";

/// Throttles the replicas that `plan`, and the `moves` under way, copy from and to.
pub(super) async fn set(
    client: &Client,
    cluster: &Cluster,
    moves: &BTreeMap<TopicPartition, Reassignment>,
    plan: &Plan,
    rate: u64,
) -> Result {
    let planned = BTreeMap::from_iter(plan.targets());
    let (mut lists, mut brokers) = (BTreeMap::<Str, [Vec<String>; 2]>::new(), BTreeSet::<BrokerId>::new());
    for (partition, state) in cluster.partitions() {
        let adding = moves.get(&partition).map(|it| &it.adding[..]);
        let Some(wanted) = planned.get(&partition).copied().or(adding) else { continue };
        let sources = Vec::from_iter(state.replicas.iter().filter(|id| !adding.unwrap_or_default().contains(id)));
        let destinations = Vec::from_iter(wanted.iter().filter(|id| !sources.contains(id)));
        for (list, ids) in lists.entry(partition.topic.clone()).or_default().iter_mut().zip([sources, destinations]) {
            list.extend(ids.iter().map(|id| format!("{}:{id}", partition.index)));
            brokers.extend(ids);
        }
    }
    for (topic, lists) in lists {
        let changes = REPLICA_KEYS.iter().zip(lists).map(|(&key, list)| (key.into(), Some(joined(list, ",").into())));
        client.alter_configs(&Resource::Topic(topic), &changes.collect()).await?;
    }
    set_rates(client, brokers, &RATE_KEYS, rate).await
}

/// Throttles the copying between each of these brokers' own directories.
pub(super) async fn set_between_folders(client: &Client, brokers: BTreeSet<BrokerId>, rate: u64) -> Result {
    set_rates(client, brokers, &[FOLDER_RATE_KEY], rate).await
}

async fn set_rates(client: &Client, brokers: BTreeSet<BrokerId>, keys: &[&str], rate: u64) -> Result {
    let rates = Changes::from_iter(keys.iter().map(|&key| (key.into(), Some(rate.to_string().into()))));
    for broker in brokers {
        client.alter_configs(&Resource::Broker(broker), &rates).await?;
    }
    Ok(())
}

/// Removes the throttles of the cluster's live brokers and of its topics, and says whether there were any.
pub(super) async fn clear(client: &Client, cluster: &Cluster) -> Result<bool> {
    let topics = cluster.topics.keys().cloned().map(Resource::Topic);
    let resources = Vec::from_iter(topics.chain(cluster.brokers.keys().copied().map(Resource::Broker)));
    let mut found_any = false;
    for (resource, settings) in client.describe_configs(&resources, false).await? {
        let is_set = |key: &&str| settings.get(*key).is_some_and(|setting| setting.source == resource.own_source());
        let keys = REPLICA_KEYS.into_iter().chain(RATE_KEYS).chain([FOLDER_RATE_KEY]);
        let changes = Changes::from_iter(keys.filter(is_set).map(|key| (key.into(), None)));
        if !changes.is_empty() {
            client.alter_configs(&resource, &changes).await?;
            found_any = true;
        }
    }
    Ok(found_any)
}
