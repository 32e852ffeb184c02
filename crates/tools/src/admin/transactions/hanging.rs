//! Finding transactions that are open in a partition, but that their coordinator does not place there.

use std::collections::{BTreeMap, BTreeSet};

use kampa_client::admin::TransactionFilter;
use kampa_client::{Client, TopicPartition};
use kampa_protocol::{BrokerId, ProducerId, Str};
use serde_json::json;

use super::{Form, transaction_start};
use crate::admin::broker_id;
use crate::{Result, failure};

const MINUTE_MS: i64 = 60_000;

#[derive(clap::Args)]
pub(super) struct Search {
    /// Look in this broker's replicas [default: the leaders of --topic]
    #[arg(long, value_name = "ID", value_parser = broker_id, required_unless_present = "topic")]
    broker_id: Option<BrokerId>,
    /// Look only in this topic
    #[arg(long)]
    topic: Option<Str>,
    /// Look only in this partition of it
    #[arg(long, value_name = "NUMBER", requires = "topic")]
    partition: Option<i32>,
    /// Pass over producers that have written within this time
    #[arg(long, value_name = "MINUTES", default_value_t = 15)]
    max_transaction_timeout: u32,
}

impl Search {
    pub(super) async fn report(&self, client: &Client, form: &Form) -> Result {
        let mut suspects = Vec::new();
        for (broker, partitions) in self.replicas(client).await? {
            suspects.extend(client.describe_producers(broker, &partitions).await?);
        }
        let now = client.host().unix_millis();
        let idle_for = |since: i64| now.saturating_sub(since);
        let patience = i64::from(self.max_transaction_timeout) * MINUTE_MS;
        suspects.retain(|(_, it)| transaction_start(it).is_some() && idle_for(it.last_timestamp) > patience);
        suspects.sort_by(|a, b| a.0.cmp(&b.0));

        let known = coordinated(client, suspects.iter().map(|(_, it)| ProducerId(it.producer_id)).collect()).await?;
        suspects.retain(|(name, it)| !known.contains(&(ProducerId(it.producer_id), name.clone())));
        let rows = suspects.iter().map(|(partition, it)| {
            json!({
                "topic": partition.topic, "partition": partition.index, "producer_id": it.producer_id,
                "producer_epoch": it.producer_epoch, "coordinator_epoch": it.coordinator_epoch,
                "start_offset": it.current_txn_start_offset, "last_timestamp": it.last_timestamp,
                "duration_min": idle_for(it.last_timestamp) / MINUTE_MS,
            })
        });
        let headings = [
            "Topic",
            "Partition",
            "ProducerId",
            "ProducerEpoch",
            "CoordinatorEpoch",
            "StartOffset",
            "LastTimestamp",
            "Duration(min)",
        ];
        form.say(&headings, rows)
    }

    /// The partitions to look in, by the broker to ask.
    async fn replicas(&self, client: &Client) -> Result<BTreeMap<BrokerId, BTreeSet<TopicPartition>>> {
        let cluster = client.describe_cluster(self.topic.as_ref().map(std::slice::from_ref)).await?;
        // A slip in an option must not read as a clean bill of health.
        if let Some(id) = self.broker_id.filter(|id| !cluster.brokers.contains_key(id)) {
            return Err(failure!("there is no live broker {id}"));
        }
        let wanted = cluster.partitions().filter(|(name, _)| self.partition.is_none_or(|index| index == name.index));
        let wanted = Vec::from_iter(wanted);
        if let Some(topic) = self.topic.as_ref().filter(|_| wanted.is_empty()) {
            return Err(match self.partition {
                Some(index) => failure!("there is no partition {topic}-{index}"),
                None => failure!("there is no topic {topic}"),
            });
        }
        let mut shares = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, partition) in wanted {
            let leaderless = || failure!("{name} has no leader; name a replica with --broker-id");
            let broker = self.broker_id.or(partition.leader).ok_or_else(leaderless)?;
            if partition.replicas.contains(&broker) {
                shares.entry(broker).or_default().insert(name);
            }
        }
        Ok(shares)
    }
}

/// Where the coordinators of `producers` will send a marker. A transaction that is open anywhere else hangs.
pub(super) async fn coordinated(
    client: &Client,
    producers: BTreeSet<ProducerId>,
) -> Result<BTreeSet<(ProducerId, TopicPartition)>> {
    let mut known = BTreeSet::new();
    if !producers.is_empty() {
        for id in client.list_transactions(&TransactionFilter { producers, ..Default::default() }).await?.keys() {
            let Some(transaction) = client.describe_transaction(id).await? else { continue };
            known.extend(transaction.partitions.into_iter().map(|partition| (transaction.listing.producer, partition)));
        }
    }
    Ok(known)
}
