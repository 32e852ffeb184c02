//! `kampa serve`.

use std::error::Error;
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::num::NonZero;
use std::path::{self, PathBuf};
use std::pin::pin;
use std::sync::Arc;

use kampa_broker::{Broker, Options};
use kampa_config::{Overrides, Properties, Settings};
use kampa_host::OsHost;
use kampa_storage::OsDisk;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use crate::logging;

/// Run a broker.
///
/// With no file it listens on 127.0.0.1:9092 and keeps its data in ./kampa-data. The environment variable KAMPA_LOG
/// sets the log's level.
#[derive(clap::Args)]
pub(crate) struct Serve {
    /// A Kafka properties file, such as server.properties
    file: Option<PathBuf>,
    /// Set a property, in place of the file's value
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Threads that serve clients [default: one for each core but one]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Serve {
    pub(crate) fn run(self) -> Result<(), Box<dyn Error>> {
        logging::init()?;
        let (settings, warnings) = Settings::load(&self.properties()?)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let mut options = Options::default();
        // The other half is for connections.
        options.storage.open_files = (raise_open_file_limit() / 2).min(1 << 16);

        runtime(self.threads)?.block_on(async {
            let mut stop = pin!(stop_signal()?);
            // A node may wait for its quorum for ever, and leaving off there is as safe as a crash.
            let broker = tokio::select! {
                started = Broker::start(Arc::new(OsHost::new()?), Arc::new(OsDisk), settings, options) => started?,
                () = &mut stop => return Ok(()),
            };
            // A broker whose output has been closed still serves.
            let _ = io::stdout().write_all(greeting(&broker).as_bytes());
            broker.run_until(stop).await?;
            tracing::info!("stopped cleanly");
            Ok(())
        })
    }

    fn properties(&self) -> Result<Properties, Box<dyn Error>> {
        let mut properties = match &self.file {
            Some(path) => {
                let text = std::fs::read_to_string(path).map_err(|error| {
                    format!("cannot read {path:?}: {error}; give a properties file, saved as UTF-8")
                })?;
                Properties::parse(&text, &path.to_string_lossy())?
            }
            None => Properties::default(),
        };
        self.overrides.iter().try_for_each(|assignment| properties.set_override(assignment))?;
        Ok(properties)
    }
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

/// Resolves on SIGTERM or Ctrl-C, even one that comes while the broker is starting.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}

fn greeting(broker: &Broker) -> String {
    let config = broker.config();
    let mut text = format!("Kampa {} is ready.\n", env!("CARGO_PKG_VERSION"));
    if !config.broker.is_broker {
        return text + "  This node is a controller only: clients connect to the brokers.\n";
    }
    for address in broker.addresses() {
        let reach = match address.ip() {
            ip if ip.is_loopback() => " (this machine only; set `listeners` to open it)",
            ip if ip.is_unspecified() => " (every interface)",
            _ => "",
        };
        let _ = writeln!(text, "  Address  {address}{reach}");
    }
    for dir in &config.broker.log_dirs {
        let _ = writeln!(text, "  Data     {}", path::absolute(dir).as_ref().unwrap_or(dir).display());
    }
    text + if config.topic(&Overrides::new(), 1).write_caching {
        "  An acknowledgement means \"in the page cache\", since log.write.caching is on: a power cut can lose it.\n"
    } else {
        "  An acknowledgement means \"on disk\": it survives a power cut.\n"
    }
}
