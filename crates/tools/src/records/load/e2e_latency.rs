//! `kafka-e2e-latency`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kampa_client::admin::{NewTopic, Placement};
use kampa_client::consumer::{Consumer, Event};
use kampa_client::producer::{Message, Producer};
use kampa_client::{Client, Isolation, Offsets, Position, TopicPartition};
use kampa_host::Host;
use kampa_protocol::Str;
use kampa_protocol::batch::{Header, Scratch};

use super::{ClientOptions, letters};
use crate::records::attend;
use crate::{Call, ClusterOptions, Result, Tool, failure, misuse, progress_bar, say};

const PATIENCE: Duration = Duration::from_secs(60);

/// Measure how long a record takes from a producer to a consumer, one at a time
#[derive(clap::Args)]
pub(crate) struct EndToEndLatency {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// A topic that nothing else writes to. It is created if need be
    #[arg(long, required_unless_present = "older_form")]
    topic: Option<String>,
    /// How many records to time
    #[arg(long, value_name = "COUNT", required_unless_present = "older_form")]
    num_records: Option<usize>,
    /// 1 or all
    #[arg(long, value_name = "ACKS", required_unless_present = "older_form")]
    producer_acks: Option<String>,
    /// The size of each value
    #[arg(long, value_name = "BYTES", required_unless_present = "older_form")]
    record_size: Option<u32>,
    /// The size of each key, or 0 for none
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    record_key_size: u16,
    /// How many headers each record has
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    num_headers: u16,
    /// The size of each header's key
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    record_header_key_size: u16,
    /// The size of each header's value, or -1 for none
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    record_header_size: i32,
    #[command(flatten)]
    client: ClientOptions,
    /// In place of options: HOST:PORT TOPIC COUNT ACKS BYTES, and any file of settings
    #[arg(num_args = 5..=6, conflicts_with_all = ["cluster", "topic"])]
    older_form: Vec<String>,
}

impl Tool for EndToEndLatency {
    async fn run(mut self, call: &Call, host: Arc<dyn Host>) -> Result {
        if let [servers, topic, count, acks, size, file @ ..] = &self.older_form[..] {
            (self.cluster.bootstrap_server, self.topic) = (Some(servers.clone()), Some(topic.clone()));
            (self.num_records, self.record_size) = (count.parse().ok(), size.parse().ok());
            self.producer_acks = Some(acks.clone());
            self.client.command_config = file.first().map(PathBuf::from).or(self.client.command_config);
        }
        let (Some(topic), Some(count @ 1..), Some(acks @ ("1" | "all")), Some(size)) =
            (&self.topic, self.num_records, self.producer_acks.as_deref(), self.record_size)
        else {
            return Err(misuse!("give a count of at least 1, acks of 1 or all, and a size in bytes"));
        };
        let mut settings = self.client.settings("e2e-latency")?;
        settings.set("acks", Some(acks))?;
        let (config, headers) = (settings.producer()?, u64::from(self.num_headers));
        let header_size = u64::from(self.record_header_key_size) + u64::try_from(self.record_header_size).unwrap_or(0);
        // Before the letters are made, since a slip of the finger would ask for gigabytes of them.
        if u64::from(size) + headers.max(1) * header_size > config.request_bytes as u64 {
            return Err(misuse!("a record would not fit in max.request.size; raise that, or make it smaller"));
        }
        let client = self.cluster.connect(call, host.clone(), &settings.0).await?;
        attend(&client).await?;
        let starts = ends(&client, &topic.into()).await?.into_iter().map(|(partition, end)| (partition, Some(end)));
        let mut consumer = Consumer::assign(client.clone(), settings.consumer()?, starts.collect());
        let mut producer = Producer::new(client, config);

        let (mut random, mut scratch, mut latencies) = (fastrand::Rng::with_seed(0), Scratch::new(), Vec::new());
        let header_key = letters(&mut random, self.record_header_key_size.into());
        let header_value = self.record_header_size.try_into().ok().map(|size| letters(&mut random, size));
        let headers = vec![Header { key: &header_key, value: header_value.as_deref() }; self.num_headers.into()];
        let bar = progress_bar("Timing", count as u64);
        for number in 0..count {
            let (key, value) = (letters(&mut random, self.record_key_size.into()), letters(&mut random, size as usize));
            let message = Message { key: (!key.is_empty()).then_some(&key), headers: &headers, ..Message::of(&value) };
            let start = host.now();
            producer.send(topic, message).await?;
            producer.flush().await?;
            let arrival = host.timeout_at(start + PATIENCE, receive(&mut consumer, &mut scratch, &value));
            arrival.await.ok_or_else(|| failure!("record {number} did not come back within {PATIENCE:?}"))??;
            latencies.push(host.now() - start);
            bar.inc(1);
            if number % 1000 == 0 {
                bar.suspend(|| say!("{number}\t{:?}", latencies[number].as_nanos() as f64 / 1e6))?;
            }
        }
        drop(bar);
        latencies.sort();
        let [p50, p99, p999] = [500, 990, 999].map(|permille| latencies[count * permille / 1000].as_millis());
        say!("Avg latency: {:.4} ms", latencies.iter().sum::<Duration>().as_secs_f64() * 1000.0 / count as f64)?;
        say!("Percentiles: 50th = {p50}, 99th = {p99}, 99.9th = {p999}")
    }
}

async fn receive(consumer: &mut Consumer, scratch: &mut Scratch, sent: &[u8]) -> Result {
    loop {
        let Event::Records(fetched) = consumer.next().await? else { continue };
        match fetched.visit(scratch, |_, record| ControlFlow::Break(record.value == Some(sent)))? {
            Some(true) => return Ok(()),
            Some(false) => {
                return Err(failure!("another producer writes to {}; use a topic of its own", fetched.partition.topic));
            }
            None => {}
        }
    }
}

/// The end of each partition of `topic`, which is created if need be.
async fn ends(client: &Client, topic: &Str) -> Result<Offsets> {
    let metadata = client.metadata(Some(std::slice::from_ref(topic))).await?;
    let count = metadata.topics.first().map_or(0, |found| found.partitions.len());
    if count == 0 {
        say!("Topic \"{topic}\" does not exist. Will create topic with 1 partition(s) and replication factor = 1")?;
        let placement = Placement::Spread { partitions: Some(1), replicas: Some(1) };
        client.create_topic(NewTopic { name: topic.clone(), placement, configs: Default::default() }).await?;
    }
    let partitions = (0..).take(count.max(1)).map(|index| TopicPartition::new(topic.clone(), index)).collect();
    Ok(client.offsets_at(&partitions, Position::Latest, Isolation::ReadUncommitted).await?)
}
