//! The tools that write and read records.

mod connect_standalone;
mod console_consumer;
mod console_producer;
mod consumer_group_records;
mod deserializer;
mod dump_log;
mod formatter;
mod group_records;
mod internal_record;
mod line_format;
mod load;
mod printer;
mod settings;
mod simple_consumer_shell;
mod transaction_records;

use kampa_client::Client;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub(crate) use self::connect_standalone::ConnectStandalone;
pub(crate) use self::console_consumer::ConsoleConsumer;
pub(crate) use self::console_producer::ConsoleProducer;
pub(crate) use self::dump_log::DumpLog;
pub(crate) use self::load::{ConsumerPerf, EndToEndLatency, ProducerPerf, VerifiableConsumer, VerifiableProducer};
pub(crate) use self::settings::Settings;
pub(crate) use self::simple_consumer_shell::SimpleConsumerShell;
use crate::Result;

/// Fails if no broker can be reached now. From then on a lost one is waited out, with warnings on standard error.
async fn attend(client: &Client) -> Result {
    log_from(tracing::Level::WARN);
    Ok(client.check_reachable().await?)
}

/// Sends the log to standard error. The first call decides the level.
fn log_from(level: tracing::Level) {
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let filter = Targets::new().with_default(level);
    let _ = tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(filter).try_init();
}

/// The last part of a Java class's name, which has stayed the same while classes moved between packages.
pub(crate) fn simple_name(class: &str) -> &str {
    class.trim().rsplit(['.', '$']).next().unwrap_or_default()
}
