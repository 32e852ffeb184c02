//! `kafka-transactions`.

mod hanging;

use std::sync::Arc;
use std::time::Duration;

use kampa_client::admin::{Abort, TransactionFilter};
use kampa_client::{Client, TopicPartition};
use kampa_host::Host;
use kampa_protocol::messages::describe_producers::ProducerState;
use kampa_protocol::{BrokerId, Offset, ProducerId, Str};
use serde_json::{Value, json};

use self::hanging::{Search, coordinated};
use super::table::Table;
use super::{AdminOptions, broker_id, joined, say_json};
use crate::{Call, Error, Result, Tool, failure, say};

/// Show transactions and their producers, and end those that are stuck.
#[derive(clap::Args)]
pub(crate) struct Transactions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: AdminOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print every transactional id, with its coordinator and state
    List {
        /// Only those whose transaction began more than this long ago
        #[arg(long, value_name = "MS", allow_negative_numbers = true)]
        duration_filter: Option<i64>,
        /// Only those that this matches as a whole
        #[arg(long, value_name = "REGEX")]
        transactional_id_pattern: Option<Str>,
        #[command(flatten)]
        form: Form,
    },
    /// Print one transactional id's latest transaction
    Describe {
        /// The producer's transactional.id
        #[arg(long, value_name = "ID")]
        transactional_id: Str,
        #[command(flatten)]
        form: Form,
    },
    /// Print the producers that a partition remembers
    DescribeProducers {
        #[command(flatten)]
        place: Place,
        /// Ask this replica [default: the leader]
        #[arg(long, value_name = "ID", value_parser = broker_id)]
        broker_id: Option<BrokerId>,
        #[command(flatten)]
        form: Form,
    },
    /// Print the open transactions that no coordinator will end
    FindHanging {
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        form: Form,
    },
    /// End a hanging transaction in one partition. For any other, use forceTerminateTransaction
    Abort {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        victim: Victim,
    },
    /// Abort a transactional id's open transaction in all its partitions, and fence its producer
    #[command(name = "forceTerminateTransaction", alias = "force-terminate-transaction")]
    ForceTerminate {
        /// The producer's transactional.id
        #[arg(long = "transactionalId", alias = "transactional-id", value_name = "ID")]
        id: Str,
    },
}

#[derive(clap::Args)]
struct Form {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct Place {
    /// The partition's topic
    #[arg(long)]
    topic: Str,
    /// Its number
    #[arg(long, value_name = "NUMBER")]
    partition: i32,
}

#[derive(clap::Args)]
struct Victim {
    /// The offset of the transaction's first record
    #[arg(long, value_name = "OFFSET", required_unless_present = "producer_id")]
    #[arg(value_parser = clap::value_parser!(i64).range(0..))]
    start_offset: Option<i64>,
    /// Its producer, for brokers before Kafka 3.0, which cannot find it by its offset
    #[arg(long, value_name = "ID", requires_all = ["producer_epoch", "coordinator_epoch"])]
    producer_id: Option<i64>,
    /// That producer's epoch
    #[arg(long, value_name = "EPOCH")]
    producer_epoch: Option<i16>,
    /// The coordinator's epoch in that producer's last marker
    #[arg(long, value_name = "EPOCH", allow_negative_numbers = true)]
    coordinator_epoch: Option<i32>,
}

impl Tool for Transactions {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let client = self.cluster.connect(call, host).await?;
        match self.action {
            Action::List { duration_filter, transactional_id_pattern: pattern, form } => {
                let older_than = duration_filter.and_then(|millis| millis.try_into().ok()).map(Duration::from_millis);
                list(&client, &TransactionFilter { older_than, pattern, ..Default::default() }, &form).await
            }
            Action::Describe { transactional_id, form } => describe(&client, &transactional_id, &form).await,
            Action::DescribeProducers { place, broker_id, form } => {
                describe_producers(&client, place, broker_id, &form).await
            }
            Action::FindHanging { search, form } => search.report(&client, &form).await,
            Action::Abort { place, victim } => abort(&client, place, victim).await,
            Action::ForceTerminate { id } => {
                // Fencing an id that does not exist would create it.
                client.describe_transaction(&id).await?.ok_or_else(|| unknown(&id))?;
                Ok(client.fence_producer(&id, client.config().request_timeout).await.map(drop)?)
            }
        }
    }
}

async fn list(client: &Client, filter: &TransactionFilter, form: &Form) -> Result {
    let rows = client.list_transactions(filter).await?.into_iter().map(|(id, it)| {
        json!({
            "transactional_id": id, "coordinator": it.coordinator.0, "producer_id": it.producer.0,
            "transaction_state": it.state,
        })
    });
    form.say(&["TransactionalId", "Coordinator", "ProducerId", "TransactionState"], rows)
}

async fn describe(client: &Client, id: &Str, form: &Form) -> Result {
    let found = client.describe_transaction(id).await?.ok_or_else(|| unknown(id))?;
    let started_at = found.started_at.map(|time| time.0);
    let partitions = if form.json {
        found.partitions.iter().map(|it| json!({"topic": it.topic, "partition": it.index})).collect()
    } else {
        json!(joined(&found.partitions, ","))
    };
    let row = json!({
        "coordinator_id": found.listing.coordinator.0, "transactional_id": id, "producer_id": found.listing.producer.0,
        "producer_epoch": found.epoch, "transaction_state": found.listing.state,
        "transaction_timeout_ms": found.timeout_ms, "current_transaction_start_time_ms": started_at,
        "transaction_duration_ms": started_at.map(|time| client.host().unix_millis() - time),
        "topic_partitions": partitions,
    });
    let headings = [
        "CoordinatorId",
        "TransactionalId",
        "ProducerId",
        "ProducerEpoch",
        "TransactionState",
        "TransactionTimeoutMs",
        "CurrentTransactionStartTimeMs",
        "TransactionDurationMs",
        "TopicPartitions",
    ];
    if form.json { say_json(row) } else { form.say(&headings, [row]) }
}

async fn describe_producers(client: &Client, place: Place, replica: Option<BrokerId>, form: &Form) -> Result {
    let (partition, broker) = place.find(client, replica).await?;
    let rows = client.describe_producers(broker, &[partition].into()).await?.into_iter().map(|(_, it)| {
        json!({
            "producer_id": it.producer_id, "producer_epoch": it.producer_epoch,
            "latest_coordinator_epoch": it.coordinator_epoch, "last_sequence": it.last_sequence,
            "last_timestamp": it.last_timestamp,
            "current_transaction_start_offset": transaction_start(&it).map(|offset| offset.0),
        })
    });
    let headings = [
        "ProducerId",
        "ProducerEpoch",
        "LatestCoordinatorEpoch",
        "LastSequence",
        "LastTimestamp",
        "CurrentTransactionStartOffset",
    ];
    form.say(&headings, rows)
}

async fn abort(client: &Client, place: Place, victim: Victim) -> Result {
    let (partition, leader) = place.find(client, None).await?;
    let (producer, epoch, coordinator_epoch) = match victim {
        Victim { start_offset: Some(offset), .. } => {
            let producers = client.describe_producers(leader, &[partition.clone()].into()).await?;
            let (_, found) =
                producers.iter().find(|(_, it)| it.current_txn_start_offset == offset).ok_or_else(|| {
                    failure!("no open transaction starts at offset {offset} of {partition}; see describe-producers")
                })?;
            let producer = ProducerId(found.producer_id);
            if coordinated(client, [producer].into()).await?.contains(&(producer, partition.clone())) {
                return Err(failure!(
                    "that transaction is not hanging, and its producer could commit the rest of it; use forceTerminateTransaction"
                ));
            }
            (found.producer_id, found.producer_epoch.try_into()?, found.coordinator_epoch)
        }
        Victim { producer_id: Some(id), producer_epoch: Some(epoch), coordinator_epoch: Some(last), .. } => {
            (id, epoch, last)
        }
        _ => unreachable!("the parser asks for an offset, or for a producer and both epochs"),
    };
    // A producer that has had no marker yet has the coordinator epoch -1, and 0 fences no coordinator either.
    let abort = Abort { producer: ProducerId(producer), epoch, coordinator_epoch: coordinator_epoch.max(0) };
    Ok(client.abort_transaction(leader, &partition, abort).await?)
}

fn unknown(id: &Str) -> Error {
    failure!("there is no transactional id {id}; `list` shows those that there are")
}

fn transaction_start(producer: &ProducerState) -> Option<Offset> {
    Offset::from_wire(producer.current_txn_start_offset)
}

impl Place {
    /// The partition, with `replica` or else its leader.
    async fn find(self, client: &Client, replica: Option<BrokerId>) -> Result<(TopicPartition, BrokerId)> {
        let name = TopicPartition::new(self.topic, self.partition);
        let cluster = client.describe_cluster(Some(std::slice::from_ref(&name.topic))).await?;
        let partition = cluster.partition(&name).ok_or_else(|| failure!("there is no partition {name}"))?;
        let broker = replica.or(partition.leader).ok_or_else(|| failure!("{name} has no leader; start a replica"))?;
        Ok((name, broker))
    }
}

impl Form {
    fn say(&self, headings: &[&'static str], rows: impl IntoIterator<Item = Value>) -> Result {
        let mut rows = Vec::from_iter(rows);
        if self.json {
            return say_json(rows);
        }
        let cells = rows.iter_mut().filter_map(Value::as_object_mut).flat_map(|row| row.values_mut());
        cells.filter(|cell| cell.is_null()).for_each(|cell| *cell = "None".into());
        let table = Table::new(headings.iter().map(|&heading| (heading, 1)), rows);
        table.lines("\t").iter().try_for_each(|line| say!("{line}\t"))
    }
}
