use std::process::Command;

use kampa_harness::Cluster;
use kampa_interop::{Broker, Program, Release};

use super::{Shell, file};
use crate::fixture::{Ran, compare, kampa, ours, subcommand, theirs};

#[test]
fn a_cluster_is_described_as_by_kafka() {
    let mut cluster = Cluster::with_controllers(kampa(), 1, 2, "").started();
    let (shell, controller) = (Shell::at(&cluster[0]), cluster.controllers[0].controller_address());
    shell.stop_broker(&mut cluster[1], 2);
    let tool = |arguments: &str| format!("org.apache.kafka.tools.ClusterTool {arguments} -b {}", shell.address);
    compare(&tool("cluster-id")).succeeded();
    assert!(compare(&tool("list-endpoints --include-fenced-brokers")).succeeded().contains(" fenced"));
    compare(&format!("org.apache.kafka.tools.ClusterTool list-endpoints -C {controller}")).succeeded();
    compare(&format!("org.apache.kafka.tools.ClusterTool api-versions -C {controller}")).succeeded();
    assert_eq!(ours(&tool("unregister --id 2")).succeeded(), "Broker 2 is no longer registered.\n");
    compare(&tool("unregister --id 2")).failed_with("error: ");
    let unregister = tool("unregister-controller --id 7");
    ours(&unregister).fails_as(theirs(Release::V4_4, &unregister), 0).failed_with("remove-controller");
    ours(&tool("cluster-id --config missing.properties")).failed_with("cannot read");

    shell.compare("BrokerApiVersionsCommand").succeeded();
    shell.compare("BrokerApiVersionsCommand --command-config missing.properties").failed_with("cannot read");
    shell.compare("MetadataQuorumCommand describe --status").succeeded();
    shell.compare("MetadataQuorumCommand describe --replication").succeeded();
    shell.compare("MetadataQuorumCommand remove-controller -i 7 -d a2FtcGEtdGVzdC1jbHVzdA").failed_with("7");
    assert_eq!(shell.json("MetadataQuorumCommand describe --status")["leader_id"], 101);
}

#[test]
fn a_controller_is_added_as_by_kafka() {
    let mut cluster = Cluster::kampa(kampa(), 1, "").started();
    let shell = Shell::at(&cluster[0]);
    let newcomer = cluster.start_unlisted_controller();
    let add = format!("MetadataQuorumCommand --command-config {} add-controller", newcomer.properties().display());
    shell.compare(&format!("{add} --dry-run")).succeeded();
    assert!(shell.ours(&add).succeeded().starts_with("Added controller 2"));
    shell.ours(&add).failed_with("votes already");
    assert_eq!(shell.json("MetadataQuorumCommand describe --replication")[1]["status"], "Follower");
}

#[test]
fn the_tools_work_against_apache_kafka() {
    let kafka = Broker::start_kafka();
    let shell = Shell::at(&kafka);
    kafka.create_topic("a", 2, &[]);
    // The epoch is an offset in a log that Kafka appends to twice a second.
    let [features, kafkas] =
        [Shell::ours, Shell::theirs].map(|run| run(&shell, "FeatureCommand describe").masking(r"Epoch: \d+"));
    features.same_as(&kafkas).succeeded();
    shell.ours("FeatureCommand describe --node-id 1").masking(r"Epoch: \d+").same_as(&kafkas);
    shell.ours("FeatureCommand describe --node-id 7").failed_with("no live node 7");
    shell.compare("FeatureCommand describe --node-id one").failed_with("--node-id");
    let remove = "MetadataQuorumCommand remove-controller -i 7 -d a2FtcGEtdGVzdC1jbHVzdA";
    shell.compare(&format!("{remove} --unregister --dry-run")).succeeded();
    let unregister = format!("org.apache.kafka.tools.ClusterTool unregister-controller --id 7 -b {}", shell.address);
    compare(&unregister).failed_with("is not currently registered");
    let at_controller = format!("--bootstrap-controller {}", kafka.controller_address());
    subcommand(&format!("metadata-quorum {at_controller} describe --status")).succeeded();
    subcommand(&format!("topics {at_controller} --list")).failed_with("Metadata");
    shell.compare("TopicCommand --describe").succeeded();
    let groups = "consumer.group.ConsumerGroupCommand --group g";
    shell.ours(&format!("{groups} --reset-offsets --topic a --to-latest --execute")).succeeded();
    shell.compare(&format!("{groups} --describe")).succeeded();
    shell.ours("ConfigCommand --alter --broker 1 --add-config log.retention.ms=6000000").succeeded();
    shell.ours("MetadataQuorumCommand describe --status").succeeded();
    shell.ours("TopicCommand --delete --topic a").succeeded();

    let mut start = Command::new(kampa());
    start.args(["run-class", "kafka.Kafka", "missing.properties"]).env("LOG_DIR", kafka.folder());
    let started = Ran::of(Program::start(&mut start, ""));
    started.same_as(&theirs(Release::V4_4, "kafka.Kafka missing.properties")).failed_with("cannot read");

    let storage = "kafka.tools.StorageTool";
    compare(&format!("{storage} info -c {}", kafka.properties().display())).succeeded();
    let moved = std::fs::read_to_string(kafka.properties()).unwrap().replace("/data\n", "/nowhere\n");
    compare(&format!("{storage} info -c {}", file(&kafka, "moved.properties", &moved))).failed_with("does not exist");
    let format = format!("{storage} format -t a2FtcGEtdGVzdC1jbHVzdA -c {}", kafka.properties().display());
    ours(&format).same_as(&theirs(Release::V4_4, &format)).failed_with("already formatted");
}
