//! Kafka 0.11, with a real ZooKeeper.

use std::fs;

use kampa_harness::{Client, Port, soon};
use kampa_interop::{Program, Release};
use kampa_protocol::messages::metadata::MetadataRequest;
use tempfile::TempDir;

use crate::fixture::start_kafka;

/// One broker, whose id is 1.
pub(crate) struct OldKafka {
    pub(crate) zookeeper: String,
    pub(crate) broker: String,
    _resources: ([Program; 2], [Port; 2], TempDir),
}

impl OldKafka {
    pub(crate) fn start() -> Self {
        let (folder, ports) = (TempDir::new().unwrap(), [Port::reserve(), Port::reserve()]);
        let [zookeeper, broker] = ports.each_ref().map(|port| format!("127.0.0.1:{}", port.number()));
        let home = folder.path().display();
        let start = |class: &str, settings: String| {
            fs::write(folder.path().join(class), settings).unwrap();
            start_kafka(Release::V0_11, &format!("{class} {home}/{class}"), "")
        };
        let zoo = format!("dataDir={home}/zookeeper\nclientPortAddress=127.0.0.1\nclientPort={}", ports[0].number());
        let server = format!(
            "broker.id=1\nlog.dirs={home}/kafka\nlisteners=PLAINTEXT://{broker}\nzookeeper.connect={zookeeper}\n\
             zookeeper.session.timeout.ms=40000\nzookeeper.connection.timeout.ms=120000\nlog.cleaner.enable=false\n\
             offsets.topic.replication.factor=1\noffsets.topic.num.partitions=1\ngroup.initial.rebalance.delay.ms=0"
        );
        let processes = [start("org.apache.zookeeper.server.ZooKeeperServerMain", zoo), start("kafka.Kafka", server)];
        let metadata = || Client::connect(&broker).ok()?.try_call(1, &MetadataRequest::default()).ok();
        soon("Kafka to register", || metadata()?.brokers.pop());
        Self { zookeeper, broker, _resources: (processes, ports, folder) }
    }
}
