//! `kafka-console-producer`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kampa_client::producer::{Keyless, ProduceError, Producer};
use kampa_connect::{LineReader, Lines};
use kampa_host::Host;
use tokio::sync::mpsc;

use super::line_format::{LineFormat, Missing};
use super::settings::Settings;
use super::simple_name;
use crate::files::client_properties;
use crate::tool::interruption;
use crate::{Call, ClusterOptions, Era, Error, Result, Tool, failure, misuse, warn};

/// How long the lines that have been read get to be delivered after Ctrl-C.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// Send each line of standard input to a topic
#[derive(clap::Args)]
pub(crate) struct ConsoleProducer {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Where the lines go
    #[arg(long)]
    topic: String,
    /// How to read a line: parse.key, key.separator, parse.headers, headers.delimiter, headers.separator,
    /// headers.key.separator, null.marker or ignore.error
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE")]
    reader_property: Vec<String>,
    /// A file of such properties
    #[arg(long, value_name = "FILE")]
    reader_config: Option<PathBuf>,
    /// One of the producer's settings
    #[arg(long, visible_alias = "producer-property", value_name = "KEY=VALUE")]
    command_property: Vec<String>,
    /// A file of the producer's settings
    #[arg(long, visible_alias = "producer.config", value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// Compress with none, gzip, snappy, lz4 or zstd
    #[arg(long, value_name = "CODEC", num_args = 0..=1, default_missing_value = "gzip")]
    compression_codec: Option<String>,
    /// Who must have a line before it counts as sent: all or -1 (the default), 1 for the leader, or 0
    #[arg(long, value_name = "ACKS")]
    request_required_acks: Option<String>,
    /// Wait for each line's delivery before sending the next
    #[arg(long)]
    sync: bool,
    /// The size at which a batch is closed
    #[arg(long, alias = "max-partition-memory-bytes", value_name = "BYTES")]
    batch_size: Option<usize>,
    /// How much may await delivery
    #[arg(long, value_name = "BYTES")]
    max_memory_bytes: Option<usize>,
    /// How often to send a refused batch again [default: for two minutes]
    #[arg(long, value_name = "COUNT")]
    message_send_max_retries: Option<u32>,
    /// How long a broker has to answer
    #[arg(long, value_name = "MS")]
    request_timeout_ms: Option<u32>,
    /// How soon to notice new partitions
    #[arg(long, value_name = "MS")]
    metadata_expiry_ms: Option<u64>,
    #[arg(long, hide = true)]
    line_reader: Option<String>,
    /// Tuning for Java's producer, which this one does not need.
    #[arg(long, hide = true, aliases = [
        "max-block-ms", "retry-backoff-ms", "socket-buffer-size", "queue-size", "queue-enqueuetimeout-ms",
    ])]
    timeout: Vec<i64>,
}

impl Tool for ConsoleProducer {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        if self.line_reader.as_deref().is_some_and(|class| simple_name(class) != "LineMessageReader") {
            return Err(misuse!("Kampa runs no Java, so leave out --line-reader, and see --reader-property"));
        }
        let format =
            LineFormat::new(&Settings(client_properties(self.reader_config.as_deref(), &self.reader_property)?))?;
        let settings = self.settings()?;
        let mut config = settings.producer()?;
        if self.cluster.era() != Era::Modern {
            config.keyless = Keyless::RoundRobin;
        }
        let client = self.cluster.connect(call, host.clone(), &settings.0).await?;
        super::attend(&client).await?;
        let mut producer = Producer::new(client, config);
        let mut signal = std::pin::pin!(interruption()?);
        let outcome = tokio::select! {
            outcome = self.send_input(&*host, &mut producer, &format) => outcome,
            signal = &mut signal => Err(Error::Signalled(signal)),
        };
        let impatience = async {
            if !matches!(outcome, Err(Error::Signalled(_))) {
                signal.await;
            }
            host.sleep(LAST_CHANCE).await;
        };
        // Whatever ended the input, the lines before it are still owed.
        tokio::select! {
            delivered = producer.flush() => delivered.map_err(|error| unsent(&error))?,
            () = impatience => {}
        }
        producer.first_undelivered().map_or(outcome, |number| {
            Err(failure!(
                "stopped before line {} was known to be delivered; send the input again from there",
                number + 1
            ))
        })
    }
}

impl ConsoleProducer {
    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings(client_properties(self.command_config.as_deref(), &self.command_property)?);
        settings.default_to("client.id", "console-producer")?;
        settings.set("compression.type", self.compression_codec.as_ref())?;
        settings.set("acks", self.request_required_acks.as_ref())?;
        settings.set("batch.size", self.batch_size)?;
        settings.set("buffer.memory", self.max_memory_bytes)?;
        settings.set("retries", self.message_send_max_retries)?;
        settings.set("request.timeout.ms", self.request_timeout_ms)?;
        settings.set("metadata.max.age.ms", self.metadata_expiry_ms)?;
        Ok(settings)
    }

    /// One line is one record, so a record's number tells its line.
    async fn send_input(&self, host: &dyn Host, producer: &mut Producer, format: &LineFormat) -> Result {
        let prompts = io::stdin().is_terminal() && io::stdout().is_terminal();
        let (mut input, mut line_number, mut outcome) = (read_input(host), 0_u64, Ok(()));
        loop {
            if prompts {
                io::stdout().write_all(b">").and_then(|()| io::stdout().flush()).map_err(Error::output)?;
            }
            let lines = tokio::select! {
                biased;
                lines = input.recv() => lines,
                error = producer.failure() => return Err(unsent(&error)),
            };
            let Some(lines) = lines else { return outcome };
            let lines = lines.map_err(|error| failure!("cannot read the input: {error}"))?;
            let mut headers = Vec::new();
            for line in lines.iter() {
                line_number += 1;
                let message = format.parse(line, &mut headers).map_err(|Missing { what, property }| {
                    let shown = String::from_utf8_lossy(&line[..line.len().min(200)]);
                    failure!(
                        "No {what} found on line number {line_number}: '{shown}'; set {property} or ignore.error=true"
                    )
                })?;
                match producer.send(&self.topic, message).await {
                    Ok(_) if self.sync => producer.flush().await.map_err(|error| unsent(&error))?,
                    Ok(_) => {}
                    Err(error @ ProduceError::TooLarge { .. }) => {
                        warn!("error: line {line_number} cannot be sent: {error}");
                        outcome = Err(Error::Reported);
                    }
                    Err(error) => return Err(unsent(&error)),
                }
            }
        }
    }
}

fn unsent(error: &ProduceError) -> Error {
    failure!("line {} cannot be sent, and later ones may not have been: {error}", error.number() + 1)
}

/// Reads ahead on another thread.
fn read_input(host: &dyn Host) -> mpsc::Receiver<io::Result<Lines>> {
    let (sender, receiver) = mpsc::channel(2);
    host.spawn_blocking(Box::new(move || {
        let mut reader = LineReader::new(io::stdin());
        while let Some(lines) = reader.read().transpose() {
            if sender.blocking_send(lines).is_err() {
                return;
            }
        }
        let _ = sender.blocking_send(Ok(reader.take_rest()));
    }));
    receiver
}
