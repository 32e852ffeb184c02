//! `kafka-server-stop` and `zookeeper-server-stop`.
//!
//! Servers are found in `/proc`, so there is no file of process ids to go stale.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kampa_config::Properties;
use kampa_host::Host;
use rustix::process::{Pid, Signal, kill_process};

use super::{BROKER, CONTROLLER};
use crate::installation::{self, HOME_VARIABLE};
use crate::{Call, Error, Result, Tool, failure, files, say};

const PATIENCE: Duration = Duration::from_secs(60);

/// Stop the servers that this installation's kafka-server-start has started, and wait for their end.
#[derive(clap::Args)]
pub(crate) struct StopBrokers {
    /// Only the one that has these settings
    file: Option<PathBuf>,
    /// Only the one with this node.id or broker.id
    #[arg(long, value_name = "ID")]
    node_id: Option<String>,
    /// Only those with these process.roles
    #[arg(long, value_name = "ROLES")]
    process_role: Option<String>,
}

/// Stop the servers that this installation's zookeeper-server-start has started, and wait for their end.
#[derive(clap::Args)]
pub(crate) struct StopControllers {
    /// Only the one that has these settings
    file: Option<PathBuf>,
}

impl Tool for StopBrokers {
    async fn run(self, _: &Call, host: Arc<dyn Host>) -> Result {
        let mut servers = Server::find(BROKER, self.file.as_deref())?;
        servers.retain(|server| match (&self.node_id, &self.process_role) {
            (Some(id), _) => server.has("node.id", id) || server.has("broker.id", id),
            (None, Some(roles)) => server.has("process.roles", roles),
            (None, None) => true,
        });
        stop(&*host, "kafka", &servers).await
    }
}

impl Tool for StopControllers {
    async fn run(self, _: &Call, host: Arc<dyn Host>) -> Result {
        stop(&*host, "zookeeper", &Server::find(CONTROLLER, self.file.as_deref())?).await
    }
}

async fn stop(host: &dyn Host, kind: &str, servers: &[Server]) -> Result {
    if servers.is_empty() {
        say!("No {kind} server to stop")?;
        return Err(Error::Reported);
    }
    for Server { pid, .. } in servers {
        kill_process(*pid, Signal::TERM).map_err(|error| failure!("cannot stop process {pid}: {error}"))?;
    }
    let deadline = host.now() + PATIENCE;
    while let Some(Server { pid, .. }) = servers.iter().find(|server| server.is_running()) {
        if host.now() > deadline {
            return Err(failure!("process {pid} is still stopping after {PATIENCE:?}; `kill -9 {pid}` loses no data"));
        }
        host.sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

struct Server {
    pid: Pid,
    /// Its folder in `/proc`.
    folder: PathBuf,
    /// What follows its class or subcommand.
    arguments: Vec<OsString>,
}

impl Server {
    /// This installation's servers that were started by one of `names`, and with `file` if that is given.
    fn find(names: [&str; 2], file: Option<&Path>) -> Result<Vec<Self>> {
        let resolve = |file| fs::canonicalize(file).map_err(|error| failure!("cannot find {file:?}: {error}"));
        let file = file.map(resolve).transpose()?;
        let processes = fs::read_dir("/proc").map_err(|_| failure!("this system has no /proc; use `kill` instead"))?;
        let servers = processes.flatten().filter_map(|process| Self::at(process.path(), names));
        Ok(servers.filter(|server| file.is_none() || server.file() == file).collect())
    }

    fn at(folder: PathBuf, [class, subcommand]: [&str; 2]) -> Option<Self> {
        let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)?;
        let words = strings(&folder.join("cmdline"))?;
        let name_at = match words.get(1)? {
            word if word == "run-class" => words.iter().position(|word| word == class)?,
            word if word == subcommand && Path::new(&words[0]).ends_with("kampa") => 1,
            _ => return None,
        };
        let prefix = format!("{HOME_VARIABLE}=");
        let environment = strings(&folder.join("environ"))?;
        let home = environment.iter().find_map(|entry| entry.to_str()?.strip_prefix(&prefix));
        let arguments = words[name_at + 1..].to_vec();
        (home.map(PathBuf::from) == installation::home()).then_some(Self { pid, folder, arguments })
    }

    fn file(&self) -> Option<PathBuf> {
        self.arguments.iter().find_map(|word| fs::canonicalize(self.folder.join("cwd").join(word)).ok())
    }

    fn has(&self, key: &str, value: &str) -> bool {
        let read = self.file().and_then(|file| files::read_properties(&file).ok());
        let mut properties: Properties = read.unwrap_or_default();
        for word in self.arguments.iter().filter_map(|word| word.to_str()) {
            let _ = properties.set_override(word.trim_start_matches("--override="));
        }
        properties.get(key).is_some_and(|found| found.trim() == value)
    }

    /// One that has ended stays in `/proc` until its parent waits for it, but with no open files.
    fn is_running(&self) -> bool {
        let mut threads = fs::read_dir(self.folder.join("task")).into_iter().flatten().flatten();
        threads.any(|thread| fs::read_dir(thread.path().join("fd")).is_ok_and(|mut files| files.next().is_some()))
    }
}

/// A file of strings that each end in NUL.
fn strings(path: &Path) -> Option<Vec<OsString>> {
    let bytes = fs::read(path).ok()?;
    Some(bytes.strip_suffix(&[0])?.split(|&byte| byte == 0).map(|string| OsString::from_vec(string.into())).collect())
}
