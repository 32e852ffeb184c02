//! `kafka-server-start` and `zookeeper-server-start`.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::logging::{self, Destinations};
use super::{Serve, log4j};
use crate::{BlockingTool, Call, Error, Result, failure, installation};

/// Set for the copy of this process that `-daemon` starts.
const DETACHED: &str = "KAMPA_DETACHED";

/// A server that is neither ready nor dead by now is recovering, or waits for peers that the caller has yet to start.
const START_WAIT: Duration = Duration::from_secs(1);

/// Run a server, as Kafka's start scripts do.
///
/// Its log also goes to server.log in LOG_DIR, as config/log4j.properties says.
#[derive(clap::Args)]
pub(crate) struct Start {
    /// Run in the background
    #[arg(long)]
    daemon: bool,
    /// Its settings, such as config/server.properties or config/zookeeper.properties
    file: PathBuf,
    /// Set a property, in place of the file's value
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

impl BlockingTool for Start {
    fn run(self, _: &Call) -> Result {
        let settings = log4j::find()?;
        let (level, file) = (log4j::level(&settings)?, log4j::file(&settings, &log_dir())?);
        file.create().map_err(|error| cannot_log(&file.path, error))?;

        if self.daemon && hands_over("kafkaServer.out")? {
            return Ok(());
        }
        logging::init(level, Destinations { standard_error: !self.daemon, file: Some(file) })?;
        let Err(Error::Failed(causes)) = Serve::from_file(self.file, self.overrides).serve() else { return Ok(()) };
        causes.lines().for_each(|cause| tracing::error!("{cause}"));
        // In the foreground the log has shown it already.
        Err(if self.daemon || !tracing::enabled!(tracing::Level::ERROR) {
            Error::Failed(causes)
        } else {
            Error::Reported
        })
    }
}

fn log_dir() -> PathBuf {
    let named = std::env::var_os("LOG_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    named.unwrap_or_else(|| installation::home().unwrap_or_default().join("logs"))
}

/// For `-daemon`: true once a copy of this process runs in the background, and false in that copy.
pub(crate) fn hands_over(output_name: &str) -> Result<bool> {
    let is_original = std::env::var_os(DETACHED).is_none();
    if is_original {
        detach(&log_dir(), output_name)?;
    } else {
        rustix::process::setsid()?;
    }
    Ok(is_original)
}

/// Runs this command line again in the background, and stays just long enough to pass on a failure to start.
fn detach(log_dir: &Path, output_name: &str) -> Result {
    // The child's last words go here, a panic's among them.
    let path = log_dir.join(output_name);
    let open = || File::options().append(true).create(true).open(&path);
    let out = fs::create_dir_all(log_dir).and_then(|()| open()).map_err(|error| cannot_log(&path, error))?;
    let earlier = out.metadata()?.len() as usize;

    let mut command = Command::new(std::env::current_exe()?);
    let mut words = std::env::args_os();
    command.arg0(words.next().unwrap_or_default()).args(words).env(DETACHED, "1");
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(out).spawn()?;

    let (mut greeting, (ready, outcome)) = (child.stdout.take().expect("it is piped"), mpsc::channel());
    std::thread::Builder::new().spawn(move || greeting.read_exact(&mut [0]).map(|()| ready.send(())))?;
    if outcome.recv_timeout(START_WAIT) != Err(RecvTimeoutError::Disconnected) {
        return Ok(());
    }
    let status = child.wait()?;
    let said = fs::read(&path)?;
    let said = String::from_utf8_lossy(said.get(earlier..).unwrap_or_default());
    let causes = said.lines().map(|line| line.trim_start_matches("error: ").to_owned() + "\n");
    Err(failure!("{}the server has ended, with {status}", String::from_iter(causes)))
}

fn cannot_log(path: &Path, error: std::io::Error) -> Error {
    failure!("cannot write the log {path:?}: {error}; set LOG_DIR to a folder that you can write")
}
