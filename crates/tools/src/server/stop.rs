//! `kafka-server-stop` and `zookeeper-server-stop`.
//!
//! Servers are found in `/proc`, so there is no file of process ids to go stale.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use kampa_config::Properties;
use kampa_host::Host;
use rustix::process::{Pid, Signal, kill_process};

use super::{BROKER, CONTROLLER};
use crate::installation::{self, HOME_VARIABLE};
use crate::{Call, Error, Result, Tool, failure, files, say, warn};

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
        if installation::home().is_none() {
            warn!("Run this where the server was started, or name its properties file, or use its bin/ script.");
        }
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
    /// Its installation, as it spells that.
    home: Option<PathBuf>,
    /// What follows its class, subcommand or script.
    arguments: Vec<OsString>,
}

impl Server {
    /// This installation's servers that were started by one of `names`, and with `file` if that is given.
    ///
    /// Outside any installation, only `file` or the working directory tells the caller's servers from others'.
    fn find(names: [&str; 3], file: Option<&Path>) -> Result<Vec<Self>> {
        let identify = |path: &Path| FileId::of(path).map_err(|error| failure!("cannot find {path:?}: {error}"));
        let file = file.map(identify).transpose()?;
        let home = installation::home().as_deref().map(identify).transpose()?;
        let is_wanted = |server: &Self| {
            let is_ours = match (home, &server.home) {
                (Some(home), Some(theirs)) => home.is_at(&server.resolve(theirs)),
                (None, None) if file.is_some() => true,
                (None, None) => FileId::of(Path::new(".")).is_ok_and(|here| here.is_at(&server.folder.join("cwd"))),
                _ => false,
            };
            is_ours && file.is_none_or(|file| server.file().is_some_and(|theirs| file.is_at(&theirs)))
        };
        // The BSDs have a /proc too, which is empty or laid out otherwise.
        let processes = fs::metadata("/proc/self/task").and_then(|_| fs::read_dir("/proc"));
        let processes = processes.map_err(|_| failure!("this system lacks Linux's /proc; use `kill` instead"))?;
        Ok(processes.flatten().filter_map(|process| Self::at(process.path(), names)).filter(is_wanted).collect())
    }

    fn at(folder: PathBuf, [class, subcommand, script]: [&str; 3]) -> Option<Self> {
        let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)?;
        let words = strings(&folder.join("cmdline"))?;
        let program = Path::new(words.first()?).file_stem()?;
        let name_at = match words.get(1)? {
            _ if program == script => 0,
            word if word == "run-class" => words.iter().position(|word| word == class)?,
            word if word == subcommand && program == "kampa" => 1,
            _ => return None,
        };
        let prefix = format!("{HOME_VARIABLE}=");
        let environment = strings(&folder.join("environ"))?;
        let home = environment.iter().find_map(|entry| entry.as_bytes().strip_prefix(prefix.as_bytes()));
        let home = home.map(|bytes| OsStr::from_bytes(bytes).into());
        Some(Self { pid, folder, home, arguments: words[name_at + 1..].to_vec() })
    }

    /// What `path` means to the server, which may be in a container with a root of its own.
    fn resolve(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("/") {
            Ok(below_root) => self.folder.join("root").join(below_root),
            Err(_) => self.folder.join("cwd").join(path),
        }
    }

    fn file(&self) -> Option<PathBuf> {
        self.arguments.iter().map(|word| self.resolve(Path::new(word))).find(|path| path.is_file())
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

/// A file or folder, whatever path leads to it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|metadata| Self { device: metadata.dev(), inode: metadata.ino() })
    }

    fn is_at(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|found| found == self)
    }
}

/// A file of strings that each end in NUL.
fn strings(path: &Path) -> Option<Vec<OsString>> {
    let bytes = fs::read(path).ok()?;
    Some(bytes.strip_suffix(&[0])?.split(|&byte| byte == 0).map(|string| OsString::from_vec(string.into())).collect())
}
