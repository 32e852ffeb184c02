//! Apache Kafka's releases and their command-line tools.

use std::process::Command;

use kampa_harness::Kafka;

use crate::Program;
use crate::install::installed;

/// A release of Apache Kafka.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// The reference.
    V4_4,
    /// The oldest that the reference serves.
    V2_1,
    /// The oldest that Kampa serves.
    V0_11,
}

/// One of the scripts in Kafka's `bin/`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is named for its script")]
pub enum Tool {
    BrokerApiVersions,
    Cluster,
    Configs,
    ConsoleConsumer,
    ConsoleProducer,
    ConsumerGroups,
    DeleteRecords,
    DumpLog,
    GetOffsets,
    LeaderElection,
    LogDirs,
    MetadataQuorum,
    ReassignPartitions,
    Topics,
}

impl Release {
    /// Installs it, unless that has been done.
    pub fn install(self) -> Kafka {
        Kafka::install(match self {
            Self::V4_4 => Kafka::REFERENCE,
            Self::V2_1 => "2.1.1",
            Self::V0_11 => "0.11.0.0",
        })
    }

    /// Starts one of its tools.
    pub fn start<'a>(self, tool: Tool, arguments: impl IntoIterator<Item = &'a str>, input: &str) -> Program {
        Program::start(self.install().class(self.class_of(tool)).args(arguments), input)
    }

    fn class_of(self, tool: Tool) -> &'static str {
        match (self, tool) {
            (Self::V4_4, Tool::BrokerApiVersions) => "org.apache.kafka.tools.BrokerApiVersionsCommand",
            (Self::V4_4, Tool::Cluster) => "org.apache.kafka.tools.ClusterTool",
            (Self::V4_4, Tool::Configs) => "org.apache.kafka.tools.ConfigCommand",
            (Self::V4_4, Tool::ConsoleConsumer) => "org.apache.kafka.tools.consumer.ConsoleConsumer",
            (Self::V4_4, Tool::ConsoleProducer) => "org.apache.kafka.tools.ConsoleProducer",
            (Self::V4_4, Tool::ConsumerGroups) => "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
            (Self::V4_4, Tool::DeleteRecords) => "org.apache.kafka.tools.DeleteRecordsCommand",
            (Self::V4_4, Tool::DumpLog) => "org.apache.kafka.tools.DumpLogSegments",
            (Self::V4_4, Tool::GetOffsets) => "org.apache.kafka.tools.GetOffsetShell",
            (Self::V4_4, Tool::LeaderElection) => "org.apache.kafka.tools.LeaderElectionCommand",
            (Self::V4_4, Tool::LogDirs) => "org.apache.kafka.tools.LogDirsCommand",
            (Self::V4_4, Tool::MetadataQuorum) => "org.apache.kafka.tools.MetadataQuorumCommand",
            (Self::V4_4, Tool::ReassignPartitions) => "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
            (Self::V4_4, Tool::Topics) => "org.apache.kafka.tools.TopicCommand",
            (_, Tool::ConsoleConsumer) => "kafka.tools.ConsoleConsumer",
            (_, Tool::ConsoleProducer) => "kafka.tools.ConsoleProducer",
            (_, Tool::ConsumerGroups) => "kafka.admin.ConsumerGroupCommand",
            _ => panic!("no class is known for {tool:?} in {self:?}"),
        }
    }
}

/// A command that runs Kafka 2.1's standalone Connect worker. Maven has no file connectors for 4.4's.
pub fn kafka_connect_standalone() -> Command {
    let copy = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies";
    let connectors = installed("connect", &format!("mvn -q -B {copy} -DoutputDirectory=libs"));
    let mut command = Release::V2_1.install().class("org.apache.kafka.connect.cli.ConnectStandalone");
    command.env("CLASSPATH", connectors.join("libs/*"));
    command
}
