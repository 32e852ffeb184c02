//! `kafka-verifiable-consumer`.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use kampa_client::TopicPartition;
use kampa_client::consumer::{Consumer, Event, Fetched, Subscription};
use kampa_host::Host;
use kampa_protocol::batch::Scratch;
use serde_json::{Value, json};

use super::{ClientOptions, announce};
use crate::records::attend;
use crate::tool::interruption;
use crate::{Call, ClusterOptions, Error, Result, Tool};

/// Read a topic in a group, and print a line of JSON for each rebalance, run of records and commit
#[derive(clap::Args)]
pub(crate) struct VerifiableConsumer {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The topic to read
    #[arg(long)]
    topic: String,
    /// The group to join
    #[arg(long, value_name = "GROUP")]
    group_id: String,
    /// Be a static member of this name
    #[arg(long, value_name = "NAME")]
    group_instance_id: Option<String>,
    /// How many records to read, or -1 for no end
    #[arg(long, value_name = "COUNT", default_value_t = -1)]
    max_messages: i64,
    /// How long a silence removes this member
    #[arg(long, value_name = "MS")]
    session_timeout: Option<u32>,
    /// Print each record too
    #[arg(long)]
    verbose: bool,
    /// Commit every few seconds, not after each run of records
    #[arg(long)]
    enable_autocommit: bool,
    /// How long leaving the group may take
    #[arg(long, value_name = "MS", default_value_t = 30_000)]
    close_timeout: u32,
    /// Where to start without an offset: earliest, latest or none
    #[arg(long, value_name = "POLICY", default_value = "earliest")]
    reset_policy: String,
    /// RangeAssignor or RoundRobinAssignor
    #[arg(long, value_name = "CLASS")]
    assignment_strategy: Option<String>,
    #[arg(long, hide = true)]
    group_protocol: Option<String>,
    #[command(flatten)]
    client: ClientOptions,
}

impl Tool for VerifiableConsumer {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let mut settings = self.client.settings("verifiable-consumer")?;
        settings.set("group.instance.id", self.group_instance_id.as_ref())?;
        settings.set("group.protocol", self.group_protocol.as_ref())?;
        settings.set("session.timeout.ms", self.session_timeout)?;
        settings.set("enable.auto.commit", Some(self.enable_autocommit))?;
        settings.set("auto.offset.reset", Some(&self.reset_policy))?;
        settings.set("partition.assignment.strategy", self.assignment_strategy.as_ref())?;
        let (config, group) = (settings.consumer()?, settings.group(&self.group_id)?);
        let client = self.cluster.connect(call, host.clone(), &settings.0).await?;
        attend(&client).await?;
        let mut consumer = Consumer::subscribe(client, config, group, Subscription::Topics(vec![(&self.topic).into()]));
        let (signal, mut held) = (interruption()?, BTreeSet::new());
        announce(&*host, "startup_complete", json!({}))?;
        let outcome = tokio::select! {
            outcome = self.read(&*host, &mut consumer, &mut held) => outcome,
            signal = signal => announce(&*host, "shutdown_requested", json!({})).and(Err(Error::Signalled(signal))),
        };
        let deadline = host.now() + Duration::from_millis(self.close_timeout.into());
        host.timeout_at(deadline, consumer.close()).await.transpose()?;
        if !held.is_empty() {
            announce(&*host, "partitions_revoked", listing(&held))?;
        }
        announce(&*host, "shutdown_complete", json!({}))?;
        // Kafka's tool says this as its JVM ends, whatever the reason.
        outcome.and_then(|()| announce(&*host, "shutdown_requested", json!({})))
    }
}

impl VerifiableConsumer {
    async fn read(&self, host: &dyn Host, consumer: &mut Consumer, held: &mut BTreeSet<TopicPartition>) -> Result {
        let (mut wanted, mut scratch) = (self.max_messages.try_into().unwrap_or(u64::MAX), Scratch::new());
        while wanted > 0 {
            match consumer.next().await? {
                Event::Assigned(partitions) => {
                    announce(host, "partitions_assigned", listing(&partitions))?;
                    *held = partitions;
                }
                Event::Revoked(_) if held.is_empty() => {}
                Event::Revoked(_) => announce(host, "partitions_revoked", listing(&std::mem::take(held)))?,
                Event::Records(fetched) => wanted -= self.take(host, consumer, &fetched, wanted, &mut scratch).await?,
            }
        }
        Ok(())
    }

    /// Reports and commits up to `wanted` records, and says how many.
    async fn take(
        &self,
        host: &dyn Host,
        consumer: &Consumer,
        fetched: &Fetched,
        wanted: u64,
        scratch: &mut Scratch,
    ) -> Result<u64> {
        let (topic, partition) = (&self.topic, fetched.partition.index);
        let (mut count, mut span) = (0, None);
        let ending = fetched.visit(scratch, |_, record| {
            count += 1;
            span = Some((span.map_or(record.offset, |(first, _)| first), record.offset));
            let printed = self.verbose.then(|| {
                let [key, value] = [record.key, record.value].map(|field| field.map(String::from_utf8_lossy));
                let details = json!({"key": key, "value": value, "topic": topic, "partition": partition, "offset": record.offset.0});
                announce(host, "record_data", details)
            });
            let printed = printed.unwrap_or(Ok(()));
            if printed.is_err() || count == wanted { ControlFlow::Break(printed) } else { ControlFlow::Continue(()) }
        })?;
        ending.transpose()?;
        let Some((first, last)) = span else { return Ok(0) };
        let run =
            json!({"topic": topic, "partition": partition, "count": count, "minOffset": first.0, "maxOffset": last.0});
        announce(host, "records_consumed", json!({"count": count, "partitions": [run]}))?;
        consumer.mark(&fetched.partition, last + 1);
        if !self.enable_autocommit {
            let mut details = json!({"offsets": [{"topic": topic, "partition": partition, "offset": (last + 1).0}]});
            let committed = consumer.commit().await.inspect_err(|error| details["error"] = error.to_string().into());
            details["success"] = committed.is_ok().into();
            announce(host, "offsets_committed", details)?;
        }
        Ok(count)
    }
}

fn listing(partitions: &BTreeSet<TopicPartition>) -> Value {
    let listed: Value = partitions.iter().map(|one| json!({"topic": *one.topic, "partition": one.index})).collect();
    json!({"partitions": listed})
}
