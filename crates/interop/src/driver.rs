//! The programs in `drivers/`, which put one command line in front of every client library.
//!
//! Fields are separated by tabs, lists by commas, and [`NULL`] stands for a null key or value. A header is
//! `NAME=VALUE`.
//!
//! - `produce ADDRESS TOPIC CODECS HEADERS` reads lines of `KEY VALUE`. For the nth codec, an idempotent producer sends
//!   them all to partition n, each with the headers. It ends once all are acknowledged.
//! - `consume ADDRESS TOPIC GROUP COUNT` joins the group, starts at its commits or else at the beginning, and prints
//!   that many records as `PARTITION OFFSET HEADERS KEY VALUE`. Then it commits and leaves.
//! - `member ADDRESS TOPIC GROUP [SETTING=VALUE]...`, for Java and librdkafka only, stays in the group until its input
//!   ends. It prints `assigned PARTITIONS` and `revoked PARTITIONS` as they come and go.
//! - `transact ADDRESS TOPIC`, for the same two, carries out one step for each line, on the topic's first partition.
//!   `PRODUCER init` makes a producer with the transactional id `ledger`. It can then `begin`, `send VALUE`,
//!   `offset GROUP OFFSET`, `commit` and `abort`, and prints `PRODUCER fenced` if it has been. `GROUP read LAST` prints
//!   the group and the committed values from its offset up to that one. A transaction may be left open.

use std::path::{Path, PathBuf};
use std::process::Command;

use kampa_protocol::batch::Compression;

use crate::install::installed;
use crate::{Broker, Program, Release};

/// How a driver reads and prints a null key or value.
pub const NULL: &str = "NULL";

/// A client library.
#[derive(Clone, Copy, Debug)]
pub enum Driver {
    /// Kafka's own.
    Java(Release),
    /// A current librdkafka, in Python's confluent-kafka.
    Librdkafka,
    /// The system's older librdkafka, in kcat.
    Kcat,
    /// kafka-python.
    KafkaPython,
    /// franz-go.
    FranzGo,
    /// Sarama, with the protocol versions that it uses unless told otherwise.
    Sarama,
    /// Sarama, with the newest protocol versions that it has.
    SaramaNewest,
    /// KafkaJS.
    KafkaJs,
}

impl Driver {
    /// The codecs that the library has.
    pub fn codecs(self) -> &'static [Compression] {
        match self {
            Self::KafkaJs => &[Compression::None, Compression::Gzip],
            Self::Java(Release::V0_11) => {
                &[Compression::None, Compression::Gzip, Compression::Snappy, Compression::Lz4]
            }
            _ => &Compression::ALL,
        }
    }

    /// Sends `lines` to one partition for each of the library's codecs.
    pub fn produce(self, broker: &Broker, topic: &str, headers: &str, lines: &str) {
        let codecs: Vec<_> = self.codecs().iter().map(|codec| codec.name()).collect();
        Program::start(self.command("produce", broker, topic).args([&codecs.join(","), headers]), lines).finish();
    }

    /// The lines for a group's next `count` records.
    pub fn consume(self, broker: &Broker, topic: &str, group: &str, count: usize) -> Vec<String> {
        let consumer = Program::start(self.command("consume", broker, topic).args([group, &count.to_string()]), "");
        consumer.finish().stdout.lines().map(String::from).collect()
    }

    /// What `steps` print. They have commas between them, and spaces between their fields.
    pub fn transact(self, broker: &Broker, topic: &str, steps: &str) -> String {
        let lines: String = steps.split(',').map(|step| step.trim().replace(' ', "\t") + "\n").collect();
        Program::start(&mut self.command("transact", broker, topic), &lines).finish().stdout
    }

    pub(crate) fn command(self, action: &str, broker: &Broker, topic: &str) -> Command {
        let mut command = match self {
            Self::Java(release) => java(release),
            Self::Librdkafka => python("with_librdkafka.py"),
            Self::Kcat => interpreted("bash".into(), installed("kcat", "kcat -V").join("driver.sh")),
            Self::KafkaPython => python("with_kafka_python.py"),
            Self::FranzGo => go("franz-go"),
            Self::Sarama => go("sarama"),
            Self::SaramaNewest => go("sarama-newest"),
            Self::KafkaJs => interpreted("node".into(), installed("node", "npm ci --ignore-scripts").join("driver.js")),
        };
        command.args([action, &broker.address(), topic]);
        command
    }
}

/// One build, against the newest release, runs on the jars of each.
fn java(release: Release) -> Command {
    let jars = Release::V4_4.install().home().join("libs/*");
    let build = format!("\"${{JAVA_HOME:+$JAVA_HOME/bin/}}javac\" -proc:none -cp '{}' *.java", jars.display());
    let mut command = release.install().class("Driver");
    command.env("CLASSPATH", installed("java", &build));
    command
}

/// Runs a script in a Python that has the clients. A relative path starts at the drivers' folder.
pub fn python(script: impl AsRef<Path>) -> Command {
    let home = installed("python", "python3 -m venv venv && venv/bin/pip install --requirement requirements.txt");
    interpreted(home.join("venv/bin/python"), home.join(script))
}

fn go(library: &str) -> Command {
    let mut command = Command::new(installed("go", "go build -buildvcs=false -o driver").join("driver"));
    command.arg(library);
    command
}

fn interpreted(interpreter: PathBuf, script: PathBuf) -> Command {
    let mut command = Command::new(interpreter);
    command.arg(script);
    command
}
