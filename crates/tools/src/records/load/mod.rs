//! The tools that make up records, to measure a cluster or to check it.

mod consumer_perf;
mod e2e_latency;
mod metrics;
mod pace;
mod producer_perf;
mod verifiable_consumer;
mod verifiable_producer;

use std::path::PathBuf;

use kampa_host::Host;
use serde_json::{Value, json};

pub(crate) use self::consumer_perf::ConsumerPerf;
pub(crate) use self::e2e_latency::EndToEndLatency;
pub(crate) use self::producer_perf::ProducerPerf;
pub(crate) use self::verifiable_consumer::VerifiableConsumer;
pub(crate) use self::verifiable_producer::VerifiableProducer;
use super::Settings;
use crate::files::client_properties;
use crate::{Result, say};

const MEGABYTE: f64 = (1 << 20) as f64;

#[derive(clap::Args)]
struct ClientOptions {
    /// Some of the client's settings
    #[arg(long, visible_alias = "producer-props", value_name = "KEY=VALUE", num_args = 1..)]
    command_property: Vec<String>,
    /// A file of the client's settings
    #[arg(long, visible_aliases = ["producer.config", "consumer.config"], value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl ClientOptions {
    fn settings(&self, client_id: &str) -> Result<Settings> {
        let mut settings = Settings(client_properties(self.command_config.as_deref(), &self.command_property)?);
        settings.default_to("client.id", client_id)?;
        Ok(settings)
    }
}

/// Prints one of the verifiable tools' lines.
fn announce(host: &dyn Host, name: &str, details: Value) -> Result {
    let mut event = json!({"timestamp": host.unix_millis(), "name": name});
    if let (Value::Object(event), Value::Object(details)) = (&mut event, details) {
        event.extend(details);
    }
    say!("{event}")
}

/// Capital letters, which compress about as well as the records of Kafka's own tools.
fn letters(random: &mut fastrand::Rng, count: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(b'A'..=b'Z')).take(count).collect()
}

/// `amount` a second, for something that took `millis`. Less than a millisecond counts as one.
fn per_second(amount: f64, millis: i64) -> f64 {
    amount * 1000.0 / millis.max(1) as f64
}
