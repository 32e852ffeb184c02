//! Kafka 0.11 with a real ZooKeeper: the oldest broker that the client serves, and the last with the simple shell.

use std::fs;

use kampa_harness::{Client, Port, soon};
use kampa_interop::{Program, Release};
use kampa_protocol::messages::metadata::MetadataRequest;

use crate::fixture::{Ran, ours, start_kafka, start_kampa, subcommand, theirs};

#[test]
fn the_tools_work_against_kafka_0_11_and_the_simple_shell_prints_what_its_own_does() {
    let (folder, ports) = (tempfile::tempdir().unwrap(), [Port::reserve(), Port::reserve()]);
    let (home, [zookeeper, broker]) = (folder.path().display(), ports.each_ref().map(Port::number));
    let start = |class: &str, settings: String| -> Program {
        fs::write(folder.path().join(class), settings).unwrap();
        start_kafka(Release::V0_11, &format!("{class} {home}/{class}"), "")
    };
    let _zookeeper = start(
        "org.apache.zookeeper.server.ZooKeeperServerMain",
        format!("dataDir={home}/zookeeper\nclientPortAddress=127.0.0.1\nclientPort={zookeeper}"),
    );
    let _broker = start(
        "kafka.Kafka",
        format!(
            "listeners=PLAINTEXT://127.0.0.1:{broker}\nlog.dirs={home}/data\nzookeeper.connect=127.0.0.1:{zookeeper}\n\
             zookeeper.connection.timeout.ms=120000\noffsets.topic.replication.factor=1\noffsets.topic.num.partitions=1\n\
             group.initial.rebalance.delay.ms=0"
        ),
    );
    let address = format!("127.0.0.1:{broker}");
    soon("Kafka to start", || {
        Client::connect(&address).ok()?.try_call(1, &MetadataRequest::default()).ok()?.brokers.pop()
    });

    let producer = format!("console-producer --broker-list {address} --topic t --property parse.key=true");
    Ran::of(start_kampa(&producer, "a\t1\nb\t2\n")).succeeded();
    let consumer =
        format!("console-consumer --bootstrap-server {address} --topic t --group g --from-beginning --max-messages 1");
    assert_eq!([(); 2].map(|()| subcommand(&consumer).succeeded()), ["1\n", "2\n"]);

    let shell = |options| format!("kafka.tools.SimpleConsumerShell --broker-list {address} --topic t {options}");
    let compare = |options| ours(&shell(options)).same_as(&theirs(Release::V0_11, &shell(options)));
    compare("--offset 1 --print-offsets --clientId test --property print.key=true --max-messages 1").succeeded();
    compare("--no-wait-at-logend").succeeded();
    compare("--partition 1").failed_with("partition 1 does not exist for topic t");
    ours(&shell("--offset 9")).failed_with("OFFSET_OUT_OF_RANGE");
}
