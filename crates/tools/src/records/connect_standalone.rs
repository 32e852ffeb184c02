//! `connect-standalone`: from Kafka Connect's properties files to running connectors.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use kampa_client::Client;
use kampa_client::consumer::Subscription;
use kampa_config::Properties;
use kampa_connect::{
    ClosedPipe, Converter, Converters, FileSink, FileSource, SinkConfig, SourceConfig, StdinSource, Worker,
};
use kampa_host::Host;
use serde_json::Value;
use tokio::sync::Notify;

use super::console_consumer::matching;
use super::settings::{COMMON_KEYS, Settings};
use super::simple_name;
use crate::files::{read_properties, read_text};
use crate::tool::interruption;
use crate::{Call, ClusterOptions, Error, Result, Tool, failure, server};

const USUAL_FLUSH_INTERVAL: Duration = Duration::from_secs(60);

const WORKER_KEYS: &[&str] = &["offset.storage.file.filename", "offset.flush.interval.ms"];

const CONNECTOR_KEYS: &[&str] =
    &["name", "connector.class", "file", "topic", "topics", "topics.regex", "errors.tolerance", "transforms"];

const CONVERTER_KEYS: &[&str] =
    &["key.converter", "value.converter", "key.converter.schemas.enable", "value.converter.schemas.enable"];

/// Copy lines between files and topics, as Kafka Connect's standalone worker does
#[derive(clap::Args)]
pub(crate) struct ConnectStandalone {
    /// Run in the background, with the log in connectStandalone.out in LOG_DIR
    #[arg(long)]
    daemon: bool,
    /// The worker's settings, such as config/connect-standalone.properties
    worker: PathBuf,
    /// A file of properties or JSON for each connector
    #[arg(required = true)]
    connectors: Vec<PathBuf>,
}

/// A connector whose settings have been checked, and its `file`.
enum Plan {
    Source(SourceConfig, Option<PathBuf>),
    Sink(SinkConfig, Option<PathBuf>),
}

impl Plan {
    fn client(&self) -> &Client {
        let (Self::Source(SourceConfig { client, .. }, _) | Self::Sink(SinkConfig { client, .. }, _)) = self;
        client
    }
}

impl Tool for ConnectStandalone {
    async fn run(self, _: &Call, host: Arc<dyn Host>) -> Result {
        let settings = read_settings(&self.worker)?;
        if settings.text("connector.class").is_some() {
            return Err(failure!("{:?} describes a connector; the worker's file goes first", self.worker));
        }
        settings.warn_of_slips(&[COMMON_KEYS, WORKER_KEYS, CONVERTER_KEYS]);
        let (mut plans, mut names) = (Vec::new(), BTreeSet::new());
        for path in &self.connectors {
            let (name, plan) =
                plan(&host, &settings, &read_settings(path)?).map_err(|error| self.within(path, error))?;
            if !names.insert(name.clone()) {
                return Err(failure!("two connectors are named {name}; change the name in {path:?}"));
            }
            if self.daemon && matches!(plan, Plan::Sink(_, None)) {
                return Err(failure!("a daemon has no standard output for sink {name}; set `file` in {path:?}"));
            }
            plans.push((name, plan));
        }
        let offset_file = settings.required("offset.storage.file.filename", "name a file for the sources' offsets");
        let offset_file = Path::new(offset_file.map_err(|error| self.within(&self.worker, error))?);
        let flush_interval = settings.millis("offset.flush.interval.ms")?.unwrap_or(USUAL_FLUSH_INTERVAL);
        if self.daemon && server::hands_over("connectStandalone.out")? {
            return Ok(());
        }
        let worker = Worker::new(offset_file, flush_interval)?;
        super::log_from(tracing::Level::INFO);
        for (_, plan) in &plans {
            super::attend(plan.client()).await?;
        }

        let (signal, closed) = (interruption()?, Notify::new());
        let stop = async {
            tokio::select! {
                number = signal => Some(number),
                () = closed.notified() => None,
            }
        };
        let stop = stop.shared();
        let running = plans.into_iter().map(async |(name, plan)| {
            tracing::info!("Connector {name} has started");
            match run(&worker, plan, stop.clone().map(drop)).await {
                Ok(()) => {}
                Err(kampa_connect::Error::Connector(error)) if error.is::<ClosedPipe>() => closed.notify_one(),
                Err(error) => {
                    tracing::error!("Connector {name} has failed: {error}");
                    return false;
                }
            }
            true
        });
        // One connector's failure leaves the others running.
        if join_all(running).await.contains(&false) {
            Err(Error::Reported)
        } else {
            Err(stop.await.map_or(Error::ClosedPipe, Error::Signalled))
        }
    }
}

impl ConnectStandalone {
    /// Names the file at `path` in an error that names neither it nor the worker's.
    fn within(&self, path: &Path, error: Error) -> Error {
        let has_place =
            |cause: &str| [path, &self.worker].iter().any(|it| cause.starts_with(&format!("{}:", it.display())));
        match error {
            Error::Failed(cause) if !has_place(&cause) => failure!("{}: {cause}", path.display()),
            error => error,
        }
    }
}

async fn run(worker: &Worker, plan: Plan, stop: impl Future<Output = ()>) -> Result<(), kampa_connect::Error> {
    match plan {
        Plan::Source(config, Some(file)) => worker.run_source(config, FileSource::new(file), stop).await,
        Plan::Source(config, None) => worker.run_source(config, StdinSource::default(), stop).await,
        Plan::Sink(config, file) => worker.run_sink(config, FileSink::open(file.as_deref())?, stop).await,
    }
}

/// Properties, or JSON: either flat, or as the body of a request to create a connector.
fn read_settings(path: &Path) -> Result<Settings> {
    let text = read_text(path)?;
    if !text.trim_start().starts_with('{') && path.extension().is_none_or(|extension| extension != "json") {
        return read_properties(path).map(Settings);
    }
    let json: Value = serde_json::from_str(&text).map_err(|error| failure!("{path:?} is not valid JSON: {error}"))?;
    let mut settings = Settings(Properties::default());
    for (key, value) in [&json, &json["config"]].into_iter().filter_map(Value::as_object).flatten() {
        settings.set(key, (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), Into::into)))?;
    }
    Ok(settings)
}

fn plan(host: &Arc<dyn Host>, worker: &Settings, connector: &Settings) -> Result<(String, Plan)> {
    connector.warn_of_slips(&[CONNECTOR_KEYS, CONVERTER_KEYS]);
    let name = connector.required("name", "give the connector a name")?.to_owned();
    let class = connector.required("connector.class", "write FileStreamSource or FileStreamSink")?;
    let for_kafka = "Kafka's own Connect worker runs any connector against Kampa";
    for key in ["transforms", "errors.deadletterqueue.topic.name"] {
        connector.refuse(key, &format!("this worker lacks that, but {for_kafka}"))?;
    }
    let converters =
        Converters { key: converter("key", worker, connector)?, value: converter("value", worker, connector)? };
    let file = connector.text("file").map(PathBuf::from);
    let plan = match simple_name(class).trim_end_matches("Connector") {
        "FileStreamSource" => {
            let topic = connector.required("topic", "name the topic to write to")?.to_owned();
            let (client, settings) = client_for("producer", host, worker, connector)?;
            let producer = settings.producer()?;
            Plan::Source(SourceConfig { client, name: name.clone(), topic, converters, producer }, file)
        }
        "FileStreamSink" => {
            let (client, mut settings) = client_for("consumer", host, worker, connector)?;
            settings.default_to("auto.offset.reset", "earliest")?;
            // A worker that starts after a crash waits this long for its predecessor's partitions.
            settings.default_to("session.timeout.ms", 10_000)?;
            let group = settings.group(settings.text("group.id").unwrap_or(&format!("connect-{name}")))?;
            let topics = match connector.text("topics.regex") {
                Some(pattern) => {
                    connector.refuse("topics", "keep either it or topics.regex").and(matching(pattern, true))?
                }
                None => {
                    let list = connector.required("topics", "list the topics to read, or set topics.regex")?;
                    Subscription::Topics(
                        list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect(),
                    )
                }
            };
            let skips_bad_records =
                connector.choice("errors.tolerance", &[("none", false), ("all", true)])?.unwrap_or(false);
            Plan::Sink(
                SinkConfig { client, group, topics, converters, consumer: settings.consumer()?, skips_bad_records },
                file,
            )
        }
        _ => {
            let cure = format!("this worker has only FileStreamSource and FileStreamSink, but {for_kafka}");
            return Err(connector.invalid("connector.class", &cure));
        }
    };
    Ok((name, plan))
}

/// As in Kafka, a connector that names a converter of its own inherits none of the worker's settings for it.
fn converter(side: &str, worker: &Settings, connector: &Settings) -> Result<Converter> {
    let key = format!("{side}.converter");
    let settings = if connector.text(&key).is_some() { connector } else { worker };
    let json = Converter::Json { schemas: settings.flag(&format!("{key}.schemas.enable"))?.unwrap_or(true) };
    let cure = "Kampa runs no Java, and has JsonConverter, StringConverter and ByteArrayConverter";
    let named = settings.parsed(&key, cure, |class| match simple_name(class).trim_end_matches("Converter") {
        "Json" => Some(json),
        "String" => Some(Converter::String),
        "ByteArray" => Some(Converter::ByteArray),
        _ => None,
    });
    Ok(named?.unwrap_or(json))
}

/// A connector's own client and its settings: the worker's common ones, over them its `KIND.*`, and over those the
/// connector's `KIND.override.*`.
fn client_for(kind: &str, host: &Arc<dyn Host>, worker: &Settings, connector: &Settings) -> Result<(Client, Settings)> {
    let mut settings = Settings(Properties::default());
    COMMON_KEYS.iter().try_for_each(|key| settings.set(key, worker.text(key)))?;
    for (layer, prefix) in [(worker, format!("{kind}.")), (connector, format!("{kind}.override."))] {
        for (key, value) in layer.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?, value))) {
            settings.set(key, Some(value))?;
        }
    }
    match ClusterOptions::default().client(&Call::Subcommand, host.clone(), &settings.0) {
        Err(Error::Failed(cause) | Error::Misuse(cause)) => {
            Err(failure!("{cause}, in {kind}.override.* or in the worker's file"))
        }
        client => Ok((client?, settings)),
    }
}
