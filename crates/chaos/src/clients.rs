//! The clients' processes. Each library's program in `clients/` takes the brokers, a role and a name.
//!
//! | Role | Does |
//! |---|---|
//! | `producer` | Sends 50 records a second, idempotently |
//! | `transactor` | Writes small transactions, and aborts a third of them. It ends at any error |
//! | `reader` | Reads every partition from its start, with `read_committed`, and verifies checksums |
//! | `member` | Reads in the same way in its library's group, and saves its offsets |

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use kampa_harness::output_of;
use rustix::process::{Pid, Signal, kill_process};

use crate::network::{self, CLIENTS, NODES};
use crate::node::client_address;

/// The programs know these two as well.
pub(crate) const TOPIC: &str = "chaos";
pub(crate) const PARTITIONS: i32 = 4;

/// Each also names its group, and its transactional id.
pub(crate) const LIBRARIES: [&str; 2] = ["franz", "librdkafka"];
pub(crate) const ROLES: [&str; 5] = ["producer", "transactor", "member", "member", "reader"];

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");

/// Builds the Go program into `folder`, and returns a Python that has librdkafka.
pub(crate) fn install(folder: &Path) -> PathBuf {
    let mut go = Command::new("go");
    output_of(go.args(["build", "-buildvcs=false", "-o"]).arg(folder).current_dir(Path::new(SOURCES).join("franz")));
    kampa_interop::python("").get_program().into()
}

/// What it takes to start a client.
pub(crate) struct Launcher {
    pub(crate) folder: PathBuf,
    pub(crate) python: PathBuf,
    pub(crate) history: File,
    pub(crate) launched: u64,
}

/// One process. It ends with the run's namespace, if not before.
pub(crate) struct Client {
    pub(crate) library: &'static str,
    pub(crate) role: &'static str,
    /// `LIBRARY.ROLE.NUMBER`, which no other process of the run has.
    pub(crate) name: String,
    process: Child,
}

impl Launcher {
    pub(crate) fn launch(&mut self, library: &'static str, role: &'static str) -> Client {
        self.launched += 1;
        let (name, mut command) = (format!("{library}.{role}.{}", self.launched), network::on(CLIENTS));
        match library {
            "franz" => command.arg(self.folder.join("franz")),
            _ => command.arg(&self.python).arg(Path::new(SOURCES).join("librdkafka.py")),
        };
        let log = File::options().create(true).append(true).open(self.folder.join("clients.log")).unwrap();
        command.args([&NODES.map(client_address).join(","), role, &name]);
        let process = command.stdin(Stdio::null()).stdout(self.history.try_clone().unwrap()).stderr(log).spawn();
        Client { library, role, name, process: process.unwrap() }
    }
}

impl Client {
    pub(crate) fn writes(&self) -> bool {
        matches!(self.role, "producer" | "transactor")
    }

    pub(crate) fn try_wait(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().unwrap()
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        if self.try_wait().is_none() {
            kill_process(Pid::from_child(&self.process), signal).unwrap();
        }
    }
}
