//! `kampa serve`.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::num::NonZero;
use std::path::{self, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use kampa_broker::{Broker, Options};
use kampa_config::{LoadError, Origin, Overrides, Properties, Settings};
use kampa_host::OsHost;
use kampa_storage::OsDisk;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tracing::level_filters::LevelFilter;

use super::logging::{self, Destinations};
use super::trial_cluster;
use crate::{BlockingTool, Call, Result, files, stop_signal};

/// Run a broker.
///
/// With no file it listens on 127.0.0.1:9092 and keeps its data in ./kampa-data. The environment variable KAMPA_LOG
/// sets the log's level.
#[derive(clap::Args)]
pub(crate) struct Serve {
    /// A Kafka properties file, such as server.properties; or zookeeper.properties, for a controller
    file: Option<PathBuf>,
    /// Set a property, in place of the file's value
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Run a cluster of this many nodes in one process, from port 9092 up, for trying things out
    #[arg(long, value_name = "COUNT", conflicts_with = "file", value_parser = clap::value_parser!(u8).range(2..=9))]
    nodes: Option<u8>,
    /// Threads that serve clients [default: one for each core but one]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl BlockingTool for Serve {
    fn run(self, _: &Call) -> Result {
        logging::init(LevelFilter::INFO, Destinations { standard_error: true, file: None })?;
        self.serve()
    }
}

impl Serve {
    pub(super) fn from_file(file: PathBuf, overrides: Vec<String>) -> Self {
        Self { file: Some(file), overrides, nodes: None, threads: None }
    }

    /// Runs until a signal or a failure. The log has been set up.
    pub(super) fn serve(self) -> Result {
        abort_on_panic();
        let mut files = self.properties()?;
        let nodes =
            files.iter_mut().map(|properties| load(properties, &self.overrides)).collect::<Result<Vec<_>, _>>()?;
        let mut options = Options { descriptors: raise_open_file_limit(), nodes: nodes.len(), ..Options::default() };
        options.storage.open_files = 1 << 16;

        runtime(self.threads)?.block_on(async {
            let (host, stop) =
                (Arc::new(OsHost::new()?), stop_signal()?.inspect(|()| tracing::info!("stopping")).shared());
            let start = |settings| Broker::start(host.clone(), Arc::new(OsDisk), settings, options.clone());
            // A node may wait for its quorum for ever, and leaving off there is as safe as a crash.
            let brokers = tokio::select! {
                started = try_join_all(nodes.iter().cloned().map(start)) => started?,
                () = stop.clone() => return Ok(()),
            };
            brokers.iter().flat_map(Broker::addresses).for_each(|address| tracing::info!("listening on {address}"));
            // A broker whose output has been closed still serves.
            let _ = io::stdout().write_all(greeting(&brokers, &files[0]).as_bytes());
            let run = async |(mut broker, settings): (Broker, Settings)| loop {
                match broker.run_until(stop.clone()).await {
                    Err(error) if error.is_cured_by_restart() => {}
                    outcome => return outcome,
                }
                broker = tokio::select! {
                    started = start(settings.clone()) => started?,
                    () = stop.clone() => return Ok(()),
                };
            };
            try_join_all(brokers.into_iter().zip(nodes).map(run)).await?;
            tracing::info!("stopped cleanly");
            Ok(())
        })
    }

    /// Those of each node to run, without the overrides.
    fn properties(&self) -> Result<Vec<Properties>> {
        Ok(match (&self.file, self.nodes) {
            (Some(path), _) => vec![files::read_properties(path)?],
            (None, Some(nodes)) => {
                let of_node = |node| Properties::parse(&trial_cluster::properties(node, nodes), "--nodes");
                (1..=nodes).map(of_node).collect::<Result<_, _>>()?
            }
            (None, None) => vec![Properties::default()],
        })
    }
}

/// The settings of a node with these properties, which may be ZooKeeper's.
pub(super) fn load(properties: &mut Properties, overrides: &[String]) -> Result<Settings, LoadError> {
    overrides.iter().try_for_each(|assignment| properties.set_override(assignment))?;
    let (settings, warnings) = match properties.is_zookeepers() {
        true => Settings::load_zookeeper(properties, |myid| std::fs::read_to_string(myid))?,
        false => Settings::load(properties)?,
    };
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(settings)
}

/// A broken invariant must not leave a half-alive broker behind. The workspace's release profile says so too, but a
/// package does not carry its profiles.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// By default one core is left to the threads that wait for the disk, and to the kernel's share of the work.
fn runtime(threads: Option<u16>) -> io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    match threads.map_or(cores - 1, usize::from) {
        ..=1 => Builder::new_current_thread().enable_all().build(),
        reactors => Builder::new_multi_thread().worker_threads(reactors).enable_all().build(),
    }
}

/// Takes as many file descriptors as the system allows, as the JVM does, and says how many that is.
fn raise_open_file_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

fn greeting(brokers: &[Broker], properties: &Properties) -> String {
    let config = brokers[0].config();
    let mut text = format!("Kampa {} is ready.\n", env!("CARGO_PKG_VERSION"));
    let key = if properties.is_zookeepers() { "clientPortAddress" } else { "listeners" };
    let cure = match properties.origin(key) {
        Some(line @ Origin::File { .. }) if brokers.len() == 1 => format!("change `{key}` at {line}"),
        _ => format!("set `{key}`"),
    };
    for address in brokers.iter().flat_map(Broker::addresses) {
        let reach = match address.ip() {
            ip if ip.is_loopback() => format!(" (this machine only; {cure} to open it)"),
            ip if ip.is_unspecified() => " (every interface)".to_owned(),
            _ => String::new(),
        };
        let _ = writeln!(text, "  Address  {address}{reach}");
    }
    for dir in brokers.iter().flat_map(|broker| broker.config().broker.log_dirs.clone()) {
        let _ = writeln!(text, "  Data     {}", path::absolute(&dir).unwrap_or(dir).display());
    }
    text + if !config.broker.is_broker {
        "  This node is a controller only: it keeps the metadata, and clients connect to the brokers.\n"
    } else if config.topic(&Overrides::new(), 1).write_caching {
        "  An acknowledgement means \"in the page cache\", since log.write.caching is on: a power cut can lose it.\n"
    } else {
        "  An acknowledgement means \"on disk\": it survives a power cut.\n"
    }
}
