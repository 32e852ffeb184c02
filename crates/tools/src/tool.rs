//! What a tool is, and what it is told about how it was called.

use std::io;
use std::sync::Arc;

use clap::{ArgMatches, Args, Command};
use futures_util::FutureExt;
use kampa_host::{Host, OsHost};
use tokio::signal::unix::{SignalKind, signal};

use crate::Result;

/// A command line, which runs on a reactor of one thread. The struct's doc comment is its help.
pub(crate) trait Tool: Args {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result;
}

/// A command line that needs no reactor, or builds its own.
pub(crate) trait BlockingTool: Args {
    fn run(self, call: &Call) -> Result;
}

impl<T: Tool> BlockingTool for T {
    fn run(self, call: &Call) -> Result {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async { Tool::run(self, call, Arc::new(OsHost::new()?)).await });
        // A thread that still waits for standard input, or for a name to resolve, must not hold up the exit.
        runtime.shutdown_background();
        outcome
    }
}

/// How a tool was reached.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Call {
    /// As `kampa topics`.
    Subcommand,
    /// As a script or through `kafka-run-class`, and so by one of its classes.
    Class(&'static str),
}

/// One line of the [catalog](crate::catalog).
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// The subcommand.
    pub(crate) name: &'static str,
    /// The names in `bin/`, without `.sh`.
    pub(crate) scripts: &'static [&'static str],
    /// The Java classes that have done this job in Kafka.
    pub(crate) classes: &'static [&'static str],
    /// Whether only the ZooKeeper era's downloads have the scripts.
    pub(crate) is_zookeepers: bool,
    pub(crate) describe: fn(Command) -> Command,
    pub(crate) run: fn(&ArgMatches, &Call) -> Result,
}

impl Entry {
    pub(crate) const fn of<T: BlockingTool>(name: &'static str) -> Self {
        let run = |matches: &ArgMatches, call: &Call| T::from_arg_matches(matches)?.run(call);
        Self { name, scripts: &[], classes: &[], is_zookeepers: false, describe: T::augment_args, run }
    }

    pub(crate) const fn scripts(self, scripts: &'static [&'static str]) -> Self {
        Self { scripts, ..self }
    }

    pub(crate) const fn classes(self, classes: &'static [&'static str]) -> Self {
        Self { classes, ..self }
    }

    pub(crate) const fn zookeeper_era(self) -> Self {
        Self { is_zookeepers: true, ..self }
    }

    /// Its options. Like Kafka's parser, this one takes any unambiguous start of an option's name.
    pub(crate) fn command(&self) -> Command {
        let command = Command::new(self.name).version(env!("CARGO_PKG_VERSION"));
        (self.describe)(command.infer_long_args(true).allow_negative_numbers(true))
    }
}

/// Resolves on SIGTERM or Ctrl-C. From this call on, neither ends the process by itself.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(interruption()?.map(drop))
}

/// Like [`stop_signal`], and yields the signal's number.
pub(crate) fn interruption() -> io::Result<impl Future<Output = u8>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => SignalKind::terminate().as_raw_value() as u8,
            _ = interrupt.recv() => SignalKind::interrupt().as_raw_value() as u8,
        }
    })
}
