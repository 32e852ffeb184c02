//! The admin tools.

mod cluster;
mod configs;
mod consumer_protocol;
mod groups;
mod partitions;
mod topics;
mod transactions;
mod zookeeper;

use std::fs;

use kampa_harness::{Server, output_of, soon};
use kampa_interop::{Program, Release};
use serde_json::Value;

use crate::fixture::{Ran, kampa, ours, start_kampa, subcommand, theirs};

/// Runs tools against one cluster. A command line begins with a class, less `org.apache.kafka.tools.`.
struct Shell {
    address: String,
}

impl Shell {
    fn at(server: &Server) -> Self {
        Self { address: server.address() }
    }

    fn line(&self, line: &str) -> String {
        let (class, arguments) = line.split_once(' ').unwrap_or((line, ""));
        format!("org.apache.kafka.tools.{class} --bootstrap-server {} {arguments}", self.address)
    }

    fn ours(&self, line: &str) -> Ran {
        ours(&self.line(line))
    }

    fn theirs(&self, line: &str) -> Ran {
        theirs(Release::V4_4, &self.line(line))
    }

    /// Runs Kampa's tool and then Kafka's, which must do the same, but for the order of their lines.
    #[track_caller]
    fn compare(&self, line: &str) -> Ran {
        sorted(self.ours(line)).same_as(&sorted(self.theirs(line)))
    }

    /// Like [`compare`](Self::compare), for a failure that Kafka's tool reports and then exits with 0.
    #[track_caller]
    fn compare_failure(&self, line: &str) {
        sorted(self.ours(line)).fails_as(sorted(self.theirs(line)), 0);
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ours(&format!("{line} --json")).succeeded()).unwrap()
    }

    /// Creates a topic, and produces `records` to each of its partitions.
    fn fill(&self, topic: &str, partitions: usize, records: usize) {
        self.ours(&format!("TopicCommand --create --topic {topic} --partitions {partitions}")).succeeded();
        let producer = format!("console-producer --broker-list {} --topic {topic}", self.address);
        start_kampa(&producer, &"record\n".repeat(partitions * records)).finish();
    }

    /// Stops a broker, and waits until the cluster has noticed.
    fn stop_broker(&self, broker: &mut Server, id: i32) {
        broker.stop();
        let live = || self.json("ClusterTool list-endpoints");
        let is_listed = || live().as_array().unwrap().iter().any(|broker| broker["id"] == id);
        soon("the broker to be fenced", || (!is_listed()).then_some(()));
    }

    /// Starts a consumer, which reads until it is dropped.
    fn consume(&self, topic: &str, group: &str) -> Program {
        start_kampa(
            &format!("console-consumer --bootstrap-server {} --topic {topic} --group {group}", self.address),
            "",
        )
    }
}

fn one_node() -> (Server, Shell) {
    let server = Server::kampa(kampa(), "offsets.topic.num.partitions=1").started();
    let shell = Shell::at(&server);
    (server, shell)
}

/// Kafka prints many things in the order of a hash table.
fn sorted(ran: Ran) -> Ran {
    let mut lines = Vec::from_iter(ran.stdout.split('\n'));
    lines.sort_unstable();
    Ran { stdout: lines.join("\n"), ..ran }
}

/// Writes a file in the server's folder, and returns its path.
fn file(server: &Server, name: &str, text: &str) -> String {
    let path = server.folder().join(name);
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

/// `text` as an editor on Windows leaves it, with stray spaces too.
fn roughened(text: &str) -> String {
    format!("\u{feff} {} \r\n\r\n", text.replace('\n', " \r\n"))
}

#[test]
fn every_tool_has_help_and_completions_that_bash_accepts() {
    let help = subcommand("--help").succeeded();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for tool in listed.filter_map(|line| line.split_whitespace().next()).filter(|&tool| tool != "help") {
        assert!(subcommand(&format!("{tool} --help")).succeeded().contains("Usage:"), "{tool}");
    }
    let script = "source <(\"$0\" completions bash) && complete -p kampa";
    output_of(std::process::Command::new("bash").args(["-c", script]).arg(kampa()));
}
