//! Prints what a consumer reads, and marks only what has been printed.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use kampa_client::consumer::{Consumer, Event, Fetched};
use kampa_client::{Client, TopicPartition};
use kampa_host::Host;
use kampa_protocol::batch::Scratch;
use kampa_protocol::{ErrorCode, Offset};

use super::formatter::Formatter;
use super::settings::Settings;
use crate::files::client_properties;
use crate::tool::interruption;
use crate::{Era, Error, Result, failure, warn};

/// How long a write to standard output gets to finish after Ctrl-C, which may come because nobody is reading.
const LAST_CHANCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct PrintOptions {
    /// Stop after this many records
    #[arg(long, value_name = "COUNT")]
    max_messages: Option<i64>,
    /// How to show a record: DefaultMessageFormatter, NoOpMessageFormatter, or for the internal topics,
    /// OffsetsMessageFormatter, GroupMetadataMessageFormatter or TransactionLogMessageFormatter
    #[arg(long, value_name = "CLASS")]
    formatter: Option<String>,
    /// What to show: print.timestamp, print.partition, print.offset, print.headers, print.key or print.value; and how:
    /// key.separator, line.separator, headers.separator, null.literal, or key, value or headers.deserializer
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE")]
    formatter_property: Vec<String>,
    /// A file of such properties
    #[arg(long, value_name = "FILE")]
    formatter_config: Option<PathBuf>,
    /// What keys hold, such as LongDeserializer
    #[arg(long, value_name = "CLASS")]
    key_deserializer: Option<String>,
    /// What values hold
    #[arg(long, value_name = "CLASS")]
    value_deserializer: Option<String>,
    /// Go on after a record that cannot be shown
    #[arg(long)]
    skip_message_on_error: bool,
}

pub(super) struct Printer {
    host: Arc<dyn Host>,
    formatter: Formatter,
    skips_faults: bool,
    limit: u64,
    /// How many records have been taken up, those that could not be shown among them.
    taken: u64,
    /// How many are in the text that is yet to be written.
    unwritten: u64,
    pub(super) written: u64,
    /// Whether a line before each record gives the offset after it.
    pub(super) prints_offsets: bool,
    /// How long a silence ends the printing.
    pub(super) timeout: Option<Duration>,
    /// How much longer the first silence may be.
    pub(super) start_up: Duration,
    /// The offset at which printing ends.
    pub(super) end: Option<Offset>,
}

/// Why printing ended.
pub(super) enum Ending {
    Enough,
    Silence,
    Reached(Offset),
}

impl Printer {
    pub(super) fn new(options: &PrintOptions, era: Era, host: Arc<dyn Host>) -> Result<Self> {
        let mut settings =
            Settings(client_properties(options.formatter_config.as_deref(), &options.formatter_property)?);
        settings.set("key.deserializer", options.key_deserializer.as_ref())?;
        settings.set("value.deserializer", options.value_deserializer.as_ref())?;
        Ok(Self {
            host,
            formatter: Formatter::new(options.formatter.as_deref(), &settings, era)?,
            skips_faults: options.skip_message_on_error,
            limit: options.max_messages.and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX),
            taken: 0,
            unwritten: 0,
            written: 0,
            prints_offsets: false,
            timeout: None,
            start_up: Duration::ZERO,
            end: None,
        })
    }

    pub(super) async fn print(&mut self, consumer: &mut Consumer) -> Result<Ending> {
        let (host, signal) = (self.host.clone(), interruption()?.shared());
        let (mut scratch, mut text) = (Scratch::new(), Vec::new());
        while self.taken < self.limit {
            let patience = self.timeout.map(|timeout| timeout + std::mem::take(&mut self.start_up));
            let event = tokio::select! {
                biased;
                signal = signal.clone() => return Err(Error::Signalled(signal)),
                event = consumer.next() => event?,
                () = host.sleep(patience.unwrap_or_default()), if patience.is_some() => return Ok(Ending::Silence),
            };
            let Event::Records(fetched) = event else { continue };
            let (next, outcome) = self.format(&fetched, &mut scratch, &mut text)?;
            // On another thread, so that a slow reader holds up neither heartbeats nor the next fetch.
            let written = host.blocking(move || {
                let mut stdout = io::stdout().lock();
                stdout.write_all(&text).and_then(|()| stdout.flush()).map(|()| text)
            });
            text = tokio::select! {
                biased;
                written = written => written.map_err(Error::output)?,
                signal = signal.clone().then(|signal| host.sleep(LAST_CHANCE).map(move |()| signal)) => {
                    return Err(Error::Signalled(signal));
                }
            };
            self.written += std::mem::take(&mut self.unwritten);
            consumer.mark(&fetched.partition, next);
            outcome?;
            if self.end.is_some_and(|end| next >= end) && self.taken < self.limit {
                return Ok(Ending::Reached(next));
            }
        }
        Ok(Ending::Enough)
    }

    /// Fills `text`, and returns the offset that it runs up to, with the fault that stopped it there if one did.
    fn format(&mut self, fetched: &Fetched, scratch: &mut Scratch, text: &mut Vec<u8>) -> Result<(Offset, Result)> {
        text.clear();
        let partition = &fetched.partition;
        let stop = fetched.visit(scratch, |batch, record| {
            if self.taken == self.limit {
                return ControlFlow::Break((record.offset, Ok(())));
            }
            self.taken += 1;
            let before = text.len();
            if self.prints_offsets {
                text.extend(format!("next offset = {}\n", record.offset + 1).bytes());
            }
            if let Err(fault) = self.formatter.write(partition.index, batch, &record, text) {
                text.truncate(before);
                let fault = format!("cannot show offset {} of {partition}: {fault}", record.offset);
                if !self.skips_faults {
                    return ControlFlow::Break((record.offset, Err(failure!("{fault}; see --skip-message-on-error"))));
                }
                warn!("warning: {fault}");
            } else {
                self.unwritten += 1;
            }
            ControlFlow::Continue(())
        })?;
        Ok(stop.unwrap_or((fetched.next, Ok(()))))
    }
}

/// Refuses a partition that its topic lacks, which a consumer would wait for. Returns whether the topic exists.
pub(super) async fn check_partition(client: &Client, partition: &TopicPartition) -> Result<bool> {
    let TopicPartition { topic, index } = partition;
    let found = client.metadata(Some(std::slice::from_ref(topic))).await?.topics.pop().unwrap_or_default();
    let count = found.partitions.len();
    if count > 0 && usize::try_from(*index).map_or(true, |index| index >= count) {
        return Err(failure!("partition {index} does not exist for topic {topic}, which has 0 to {}", count - 1));
    }
    Ok(found.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
}
