//! `kafka-simple-consumer-shell`, which Kafka had until 1.1.

use std::sync::Arc;

use kampa_client::consumer::{Consumer, ConsumerConfig};
use kampa_client::{Client, Position, TopicPartition};
use kampa_host::Host;
use kampa_protocol::{BrokerId, Offset, Timestamp};

use super::printer::{Ending, PrintOptions, Printer, check_partition};
use super::settings::Settings;
use crate::admin::joined;
use crate::{Call, ClusterOptions, Era, Result, Tool, failure, say};

/// Print the records of one partition, from an offset
#[derive(clap::Args)]
pub(crate) struct SimpleConsumerShell {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The topic to read
    #[arg(long)]
    topic: String,
    /// Which of its partitions
    #[arg(long, default_value_t = 0)]
    partition: i32,
    /// Where to start: an offset, -2 for the first record, or -1 for after the last
    #[arg(long, default_value_t = -2, value_parser = clap::value_parser!(i64).range(-2..))]
    offset: i64,
    /// The broker whose replica to read, or -1 for the leader
    #[arg(long, value_name = "ID", default_value_t = -1, value_parser = clap::value_parser!(i32).range(-1..))]
    replica: i32,
    /// Before each record, print the offset after it
    #[arg(long)]
    print_offsets: bool,
    /// Stop where the partition ended when the tool started
    #[arg(long)]
    no_wait_at_logend: bool,
    #[command(flatten)]
    print: PrintOptions,
    /// The name that brokers know this client by
    #[arg(long = "clientId", default_value = "SimpleConsumerShell", value_name = "NAME")]
    client_id: String,
    /// About the most to fetch at a time
    #[arg(long, value_name = "BYTES")]
    fetchsize: Option<u32>,
    /// How long a broker may hold a fetch
    #[arg(long, value_name = "MS")]
    max_wait_ms: Option<u32>,
}

impl Tool for SimpleConsumerShell {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let mut printer = Printer::new(&self.print, Era::ZooKeeper, host.clone())?;
        printer.prints_offsets = self.print_offsets;
        let mut settings = Settings(Default::default());
        settings.set("client.id", Some(&self.client_id))?;
        settings.set("max.partition.fetch.bytes", self.fetchsize)?;
        settings.set("fetch.max.wait.ms", self.max_wait_ms)?;
        settings.set("auto.offset.reset", Some("none"))?;
        let config = ConsumerConfig { replica: BrokerId::from_wire(self.replica), ..settings.consumer()? };
        let client = self.cluster.connect(call, host, &settings.0).await?;
        super::attend(&client).await?;

        let partition = TopicPartition::new(&self.topic, self.partition);
        if !check_partition(&client, &partition).await? {
            return Err(failure!("topic {} does not exist; kafka-topics.sh --list shows those that do", self.topic));
        }
        if let Some(replica) = config.replica {
            check_replica(&client, &partition, replica).await?;
        }
        let offset_at = async |position| -> Result<Offset> {
            let found = client.offsets_at(&[partition.clone()].into(), position, config.isolation).await?;
            Ok(found.into_values().next().unwrap_or_default())
        };
        let start = match Offset::from_wire(self.offset) {
            Some(offset) => offset,
            None => offset_at(Position::Time(Timestamp(self.offset))).await?,
        };
        printer.end = if self.no_wait_at_logend { Some(offset_at(Position::Latest).await?) } else { None };
        let ending = if printer.end == Some(start) {
            Ending::Reached(start)
        } else {
            printer.print(&mut Consumer::assign(client, config, [(partition, Some(start))].into())).await?
        };
        if let Ending::Reached(offset) = ending {
            say!("Terminating. Reached the end of partition ({}, {}) at offset {offset}", self.topic, self.partition)?;
        }
        Ok(())
    }
}

async fn check_replica(client: &Client, partition: &TopicPartition, replica: BrokerId) -> Result {
    let TopicPartition { topic, index } = partition;
    let cluster = client.describe_cluster(Some(std::slice::from_ref(topic))).await?;
    let replicas = cluster.partition(partition).map_or(&[][..], |state| &state.replicas);
    if !replicas.contains(&replica) {
        let cure = format!("choose among {}", joined(replicas, ","));
        Err(failure!("replica {replica} does not exist for partition ({topic}, {index}); {cure}"))
    } else if !cluster.brokers.contains_key(&replica) {
        Err(failure!("broker {replica} is not running; start it, or leave --replica out"))
    } else {
        Ok(())
    }
}
