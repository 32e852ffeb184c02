//! A broker inside another program.
//!
//! It runs on threads and runtimes of its own. So its owner needs no runtime, and one that has a runtime can block
//! that, in `start` and in `drop`, without holding the broker up.

use std::fs::Permissions;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::{env, fmt, io};

use futures_util::FutureExt;
use kampa_config::{LoadError, Problem, Properties, Settings};
use kampa_host::OsHost;
use kampa_storage::OsDisk;
use tempfile::TempDir;
use tokio::runtime::Builder;
use tokio::sync::oneshot;

use crate::{Broker, BrokerError, Options};

/// Many brokers share the process's limit, which is not a library's to raise.
const OPEN_FILES: usize = 32;

/// A real broker in this process, which is a cluster of its own. Dropping it stops it.
///
/// By the time that `drop` returns, its threads have ended, its port is free and its temporary folder is gone.
#[must_use = "dropping the broker stops it"]
pub struct EmbeddedBroker {
    address: String,
    // Dropped in this order, so that the folder outlasts whatever writes to it.
    running: Running,
    _folder: TempDir,
}

impl EmbeddedBroker {
    /// Starts a broker on a free loopback port, with its data in a temporary folder, and returns once it answers.
    pub fn start() -> Result<Self, Error> {
        Self::start_with::<&str, &str>([])
    }

    /// Like [`start`](Self::start), with settings as `server.properties` spells them.
    ///
    /// Three defaults differ from those of `kampa serve`:
    ///
    /// | Setting | Default here |
    /// |---|---|
    /// | `listeners` | A free port on `127.0.0.1` |
    /// | `log.dirs` | A temporary folder. One that is named instead is kept, and a later broker can start on it |
    /// | `group.initial.rebalance.delay.ms` | 0 |
    ///
    /// A key that is not known is an error, and so is a list of controllers.
    ///
    /// ```
    /// use kampa_broker::EmbeddedBroker;
    ///
    /// let broker = EmbeddedBroker::start_with([("num.partitions", "3"), ("compression.type", "zstd")])?;
    ///
    /// let mistake = EmbeddedBroker::start_with([("num.partition", "3")]).unwrap_err();
    /// assert_eq!(mistake.to_string(), "unknown setting num.partition; did you mean num.partitions?");
    /// # Ok::<(), kampa_broker::Error>(())
    /// ```
    pub fn start_with<K: AsRef<str>, V: AsRef<str>>(settings: impl IntoIterator<Item = (K, V)>) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().prefix("kampa.").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.map_err(|error| Cause::Folder { error, parent: env::temp_dir() })?;
        let mut properties = Properties::default();
        settings.into_iter().for_each(|(key, value)| properties.set(key.as_ref(), value.as_ref()));
        fill_in_defaults(&mut properties, folder.path())?;
        let (running, mut address) = Running::start(load(&properties)?)?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(Self { address: address.to_string(), running, _folder: folder })
    }

    /// What to give any Kafka client as `bootstrap.servers`, such as `127.0.0.1:40317`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Stops the broker as dropping it does, and reports a failure that had stopped it already, such as a full disk.
    pub fn stop(mut self) -> Result<(), Error> {
        Ok(self.running.stop()?)
    }
}

impl fmt::Debug for EmbeddedBroker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddedBroker").field("address", &self.address).finish_non_exhaustive()
    }
}

fn fill_in_defaults(properties: &mut Properties, folder: &Path) -> Result<(), Cause> {
    let lacks = |properties: &Properties, keys: &[&str]| keys.iter().all(|key| properties.get(key).is_none());
    if lacks(properties, &["listeners", "port"]) {
        properties.set("port", "0");
    }
    if lacks(properties, &["log.dirs", "log.dir"]) {
        // log.dirs is a list, with no way to escape its separator.
        let path = folder.to_str().filter(|path| !path.contains(','));
        properties.set("log.dirs", path.ok_or_else(|| Cause::FolderName { parent: env::temp_dir() })?);
    }
    if lacks(properties, &["group.initial.rebalance.delay.ms"]) {
        properties.set("group.initial.rebalance.delay.ms", "0");
    }
    Ok(())
}

fn load(properties: &Properties) -> Result<Settings, Cause> {
    let (settings, warnings) = Settings::load(properties)?;
    // A test seldom shows the log, and would pass with its misspelt setting left out.
    let (errors, warnings): (Vec<_>, Vec<_>) = warnings
        .into_iter()
        .partition(|warning| matches!(warning.problem, Problem::Unknown { .. } | Problem::WrongCase { .. }));
    if !errors.is_empty() {
        return Err(LoadError { errors }.into());
    }
    warnings.iter().for_each(|warning| tracing::warn!("{}", warning.problem));

    // A node that has others to wait for might never return from its start.
    let config = &settings.config().broker;
    if config.is_broker && config.controllers.is_empty() { Ok(settings) } else { Err(Cause::NotAlone) }
}

type Thread = JoinHandle<Result<(), Cause>>;

/// The broker's thread, which ends when the sender is dropped.
struct Running(Option<(oneshot::Sender<()>, Thread)>);

impl Running {
    fn start(settings: Settings) -> Result<(Self, SocketAddr), Cause> {
        let ((ready, address), (alive, dropped)) = (mpsc::channel(), oneshot::channel());
        let thread = thread::Builder::new().name("kampa".into()).spawn(|| serve(settings, ready, dropped))?;
        let mut running = Self(Some((alive, thread)));
        match address.recv() {
            Ok(address) => Ok((running, address)),
            Err(mpsc::RecvError) => Err(running.stop().expect_err("only a failure ends the thread before it is told")),
        }
    }

    fn stop(&mut self) -> Result<(), Cause> {
        let Some((alive, thread)) = self.0.take() else { return Ok(()) };
        drop(alive);
        thread.join().unwrap_or(Err(Cause::Panicked))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Err(cause) = self.stop() {
            tracing::error!("the embedded broker failed: {cause}");
        }
    }
}

fn serve(settings: Settings, ready: mpsc::Sender<SocketAddr>, stop: oneshot::Receiver<()>) -> Result<(), Cause> {
    // Dropping a runtime waits for its threads. `control` goes first, since its tasks use the other's blocking pool.
    let runtime = Builder::new_current_thread().thread_name("kampa-disk").enable_all().build()?;
    let control = Builder::new_multi_thread().worker_threads(1).thread_name("kampa-control").enable_all().build()?;
    let host = Arc::new(OsHost::on(runtime.handle().clone(), control.handle().clone()));
    // A test's folder may well be in memory, which a reserve would take up.
    let mut options = Options { reserve_bytes: 0, ..Options::default() };
    options.storage.open_files = OPEN_FILES;
    runtime.block_on(async {
        let broker = Broker::start(host, Arc::new(OsDisk), settings, options).await?;
        let _ = ready.send(broker.addresses()[0]);
        Ok(broker.run_until(stop.map(drop)).await?)
    })
}

/// Why an [`EmbeddedBroker`] could not start, or could not go on. Its message names the cause and the cure.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

/// Shows the message, since this is what `unwrap` and a failed test print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{}", .0.errors.iter().map(|error| error.problem.to_string()).collect::<Vec<_>>().join("\n"))]
    Settings(#[from] LoadError),
    #[error(
        "an embedded broker is a cluster of its own; \
         leave out process.roles, controller.quorum.voters, controller.quorum.bootstrap.servers and zookeeper.connect"
    )]
    NotAlone,
    #[error("cannot create a folder in {parent:?}: {error}; set TMPDIR to one that can be written")]
    Folder { parent: PathBuf, error: io::Error },
    #[error("log.dirs cannot name a folder in {parent:?}; set TMPDIR to a path in UTF-8 with no comma")]
    FolderName { parent: PathBuf },
    #[error("cannot start the broker's threads: {0}; run fewer brokers at once, or raise `ulimit -n` and `ulimit -u`")]
    Threads(#[from] io::Error),
    #[error(transparent)]
    Broker(#[from] BrokerError),
    #[error("the broker has panicked, which is a bug in Kampa; its message is on standard error")]
    Panicked,
}
