//! The table of tools.

use crate::tool::Entry;
use crate::*;

/// In the order of `kampa --help`. A script runs its tool's first class.
pub(crate) const TOOLS: &[Entry] = &[
    // Servers and installations.
    Entry::of::<server::Serve>("serve"),
    Entry::of::<installation::Init>("init"),
    Entry::of::<server::Start>(server::BROKER[1]).scripts(&["kafka-server-start"]).classes(&[server::BROKER[0]]),
    Entry::of::<server::StopBrokers>("server-stop").scripts(&["kafka-server-stop"]).classes(&["kampa.ServerStop"]),
    Entry::of::<server::Start>(server::CONTROLLER[1])
        .scripts(&["zookeeper-server-start"])
        .classes(&[server::CONTROLLER[0]])
        .zookeeper_era(),
    Entry::of::<server::StopControllers>("zookeeper-stop")
        .scripts(&["zookeeper-server-stop"])
        .classes(&["kampa.ZooKeeperStop"])
        .zookeeper_era(),
    Entry::of::<server::Storage>("storage").scripts(&["kafka-storage"]).classes(&["kafka.tools.StorageTool"]),
    Entry::of::<installation::Completions>("completions"),
    // Records.
    Entry::of::<records::ConsoleProducer>("console-producer")
        .scripts(&["kafka-console-producer"])
        .classes(&["org.apache.kafka.tools.ConsoleProducer", "kafka.tools.ConsoleProducer"]),
    Entry::of::<records::ConsoleConsumer>("console-consumer")
        .scripts(&["kafka-console-consumer"])
        .classes(&["org.apache.kafka.tools.consumer.ConsoleConsumer", "kafka.tools.ConsoleConsumer"]),
    Entry::of::<records::SimpleConsumerShell>("simple-consumer-shell")
        .scripts(&["kafka-simple-consumer-shell"])
        .classes(&["kafka.tools.SimpleConsumerShell"])
        .zookeeper_era(),
    Entry::of::<records::ConnectStandalone>("connect-standalone")
        .scripts(&["connect-standalone"])
        .classes(&["org.apache.kafka.connect.cli.ConnectStandalone"]),
    // Administration.
];
