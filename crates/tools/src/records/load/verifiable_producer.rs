//! `kafka-verifiable-producer`.

use std::sync::Arc;
use std::time::Duration;

use kampa_client::producer::{Delivery, Message, ProduceError, Producer};
use kampa_host::Host;
use kampa_protocol::{Offset, Timestamp};
use serde_json::json;

use super::pace::Pace;
use super::{ClientOptions, announce, per_second};
use crate::records::attend;
use crate::tool::interruption;
use crate::{Call, ClusterOptions, Error, Result, Tool};

/// How long the records on their way get to be delivered after a signal.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// Send 0, 1, 2 and so on, and print a line of JSON for each that is acknowledged
#[derive(clap::Args)]
pub(crate) struct VerifiableProducer {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Where the records go
    #[arg(long)]
    topic: String,
    /// How many to send, or -1 for no end
    #[arg(long, value_name = "COUNT", default_value_t = -1)]
    max_messages: i64,
    /// Records a second, or -1 for no limit
    #[arg(long, value_name = "RATE", default_value = "-1", value_parser = Pace::parse)]
    throughput: Pace,
    /// Who must have a record: -1 for all in-sync replicas, 1 for the leader, or 0
    #[arg(long)]
    acks: Option<String>,
    /// The first record's time, in milliseconds since 1970
    #[arg(long, value_name = "MS", default_value_t = -1, hide_default_value = true)]
    message_create_time: i64,
    /// Put this and a dot before each value
    #[arg(long, value_name = "NUMBER")]
    value_prefix: Option<i32>,
    /// Give records the keys from 0 to just below this, in turn
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    repeating_keys: Option<u64>,
    #[command(flatten)]
    client: ClientOptions,
}

impl Tool for VerifiableProducer {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let mut settings = self.client.settings("verifiable-producer")?;
        settings.set("acks", self.acks.as_ref())?;
        // Every line is owed after a signal, so few records are let on their way.
        settings.default_to("buffer.memory", 256 << 10)?;
        let (config, client) = (settings.producer()?, self.cluster.connect(call, host.clone(), &settings.0).await?);
        attend(&client).await?;
        let (mut producer, signal, start) = (Producer::new(client, config), interruption()?, host.unix_millis());
        let (mut deliveries, mut sent, mut acked) = (producer.deliveries(), 0, 0);
        announce(&*host, "startup_complete", json!({}))?;
        let sending = async {
            let signal = tokio::select! {
                outcome = self.send(&*host, &mut producer, &mut sent) => return outcome.map(|()| None),
                signal = signal => signal,
            };
            host.timeout_at(host.now() + LAST_CHANCE, producer.flush()).await.transpose().map(|_| Some(signal))
        };
        let mut report = |delivery: Delivery| {
            acked += delivery.numbers.len();
            self.report(&*host, &delivery)
        };
        let mut sending = Box::pin(sending);
        let outcome = loop {
            tokio::select! {
                outcome = &mut sending => break outcome,
                Some(delivery) = deliveries.recv() => report(delivery)?,
            }
        };
        drop(sending);
        std::iter::from_fn(|| deliveries.try_recv().ok()).try_for_each(report)?;
        if let Err(error) = &outcome {
            let (key, value) = self.record(error.number());
            let (exception, message) = ("class org.apache.kafka.common.KafkaException", error.to_string());
            let details =
                json!({"key": key, "value": value, "topic": self.topic, "exception": exception, "message": message});
            announce(&*host, "producer_send_error", details)?;
        }
        announce(&*host, "shutdown_complete", json!({}))?;
        let (target, rate) =
            (self.throughput.0.unwrap_or(-1.0) as i64, per_second(acked as f64, host.unix_millis() - start));
        announce(
            &*host,
            "tool_data",
            json!({"sent": sent, "acked": acked, "target_throughput": target, "avg_throughput": rate}),
        )?;
        outcome?.map_or(Ok(()), |signal| Err(Error::Signalled(signal)))
    }
}

impl VerifiableProducer {
    fn record(&self, number: u64) -> (Option<String>, String) {
        let value = self.value_prefix.map_or(number.to_string(), |prefix| format!("{prefix}.{number}"));
        (self.repeating_keys.map(|count| (number % count).to_string()), value)
    }

    async fn send(&self, host: &dyn Host, producer: &mut Producer, sent: &mut u64) -> Result<(), ProduceError> {
        let (start, start_millis) = (host.now(), host.unix_millis());
        for number in 0..self.max_messages.try_into().unwrap_or(u64::MAX) {
            self.throughput.wait(host, start, number).await;
            let (key, value) = self.record(number);
            let first = Timestamp::from_wire(self.message_create_time);
            let timestamp = first.map(|first| Timestamp(first.0.saturating_add(host.unix_millis() - start_millis)));
            let message =
                Message { key: key.as_deref().map(str::as_bytes), timestamp, ..Message::of(value.as_bytes()) };
            producer.send(&self.topic, message).await?;
            *sent += 1;
        }
        producer.flush().await
    }

    fn report(&self, host: &dyn Host, delivery: &Delivery) -> Result {
        (0..).zip(&delivery.numbers).try_for_each(|(place, &number)| {
            let ((key, value), offset) =
                (self.record(number), Offset::to_wire(delivery.base_offset.map(|base| base + place)));
            let partition = delivery.partition.index;
            let details =
                json!({"key": key, "value": value, "offset": offset, "topic": self.topic, "partition": partition});
            announce(host, "producer_send_success", details)
        })
    }
}
