use kampa_harness::{Cluster, Server};
use kampa_interop::Release;
use serde_json::json;

use super::{Shell, file, one_node, roughened};
use crate::fixture::{kampa, ours, start_kampa, theirs};

const REASSIGN: &str = "reassign.ReassignPartitionsCommand";

#[test]
fn records_are_deleted_and_folders_described_as_by_kafka() {
    let (server, shell) = one_node();
    shell.fill("a", 2, 5);
    shell.fill("b", 1, 1);
    shell.compare("LogDirsCommand --describe --topic-list b").succeeded();
    shell.compare("LogDirsCommand --describe --broker-list 4").failed_with("live brokers are 1");

    let delete =
        |text: &str| format!("DeleteRecordsCommand --offset-json-file {}", file(&server, "offsets.json", text));
    let entry = |partition: i32, offset: i32| json!({"topic": "a", "partition": partition, "offset": offset});
    shell.compare_failure(&delete(&json!({"version": 1, "partitions": [entry(0, 3), entry(1, 99)]}).to_string()));
    shell.ours(&delete(&roughened(&format!("{:#}", json!({"partitions": [entry(1, -1)]}))))).succeeded();
    assert_eq!(shell.ours("GetOffsetShell --topic a --time earliest").succeeded(), "a:0:3\na:1:5\n");
    shell
        .ours(&delete(&json!({"partitions": [entry(0, 3), entry(0, 4)]}).to_string()))
        .failed_with("a-0 appears twice");
    shell.ours(&delete(r#"{"partitions": [{"topic": "a"}]}"#)).failed_with("missing field");
}

#[test]
fn replicas_are_moved_between_log_directories_and_back_as_by_kafka() {
    let server = Server::kampa(kampa(), "log.dirs=one,two").started();
    let shell = Shell::at(&server);
    shell.fill("a", 1, 1);
    let producer = format!("console-producer --bootstrap-server {} --topic a", shell.address);
    start_kampa(&producer, &format!("{}\n", "x".repeat(100_000))).finish();
    let plan = |name: &str, text: &str| format!("{REASSIGN} --reassignment-json-file {}", file(&server, name, text));
    let to = |dir: &str| {
        let dirs = [server.folder().canonicalize().unwrap().join(dir)];
        let entry = json!({"topic": "a", "partition": 0, "replicas": [1], "log_dirs": dirs});
        plan(&format!("{dir}.json"), &json!({"version": 1, "partitions": [entry]}).to_string())
    };
    let there = to("two");
    shell.ours(&format!("{} --execute", to("three"))).failed_with("three");

    let started = shell.compare(&format!("{there} --execute --replica-alter-log-dirs-throttle 1")).succeeded();
    assert!(shell.compare(&format!("{there} --verify")).succeeded().contains("a-0-1 is still in progress"));
    assert!(shell.ours(&format!("{there} --cancel")).succeeded().contains("/one for replica a-0"));
    assert!(shell.ours(&format!("{there} --execute --wait")).succeeded().contains("a-0-1 completed successfully"));

    let back = plan("rollback.json", started.lines().find(|line| line.starts_with('{')).unwrap());
    shell.compare_failure(&format!("{back} --verify"));
    theirs(Release::V4_4, &format!("org.apache.kafka.tools.{back} --execute --bootstrap-server {}", shell.address))
        .succeeded();
    shell.ours(&format!("{back} --verify --wait")).succeeded();
    assert!(shell.compare(&format!("{back} --verify")).succeeded().contains("a-0-1 completed successfully"));
    assert!(server.folder().join("one/a-0").is_dir());
}

#[test]
fn partitions_are_moved_and_their_leaders_elected_as_by_kafka() {
    let mut cluster = Cluster::with_controllers(kampa(), 1, 3, "auto.leader.rebalance.enable=false").started();
    let shell = Shell::at(&cluster[0]);
    shell.ours("TopicCommand --create --topic a --replica-assignment 1").succeeded();
    let topics = file(&cluster[0], "topics.json", r#"{"version": 1, "topics": [{"topic": "a"}]}"#);
    shell.compare(&format!("{REASSIGN} --generate --topics-to-move-json-file {topics} --broker-list 2")).succeeded();
    let plan = |name: &str, replicas: &[i32]| {
        let text = json!({"version": 1, "partitions": [{"topic": "a", "partition": 0, "replicas": replicas}]});
        format!("{REASSIGN} --reassignment-json-file {}", file(&cluster[0], name, &text.to_string()))
    };
    let (stay, grow, stall) = (plan("stay", &[1]), plan("grow", &[2, 1]), plan("stall", &[2, 3]));

    shell.compare(&format!("{stay} --execute --throttle 1000000")).succeeded();
    shell.compare_failure(&format!("{grow} --verify"));
    assert_eq!(shell.json("ConfigCommand --describe --broker 1")[0]["configs"], json!({}));
    assert!(shell.ours(&format!("{grow} --execute --wait")).succeeded().contains("a-0 is completed."));
    let elect = "LeaderElectionCommand --election-type PREFERRED --topic a --partition";
    let elected = shell.ours(&format!("{elect} 0")).succeeded();
    assert_eq!(elected, "Successfully completed leader election (PREFERRED) for partitions a-0\n");
    shell.compare(&format!("{elect} 0")).succeeded();
    shell.compare(&format!("{elect} 7")).failed_with("could not be elected");

    let shell_at = |replica: i32| {
        ours(&format!(
            "kafka.tools.SimpleConsumerShell --broker-list {} --topic a --max-messages 1 --replica {replica}",
            shell.address
        ))
    };
    start_kampa(&format!("console-producer --bootstrap-server {} --topic a", shell.address), "first\n").finish();
    assert_eq!([1, 2].map(|replica| shell_at(replica).succeeded()), ["first\n"; 2]);
    shell_at(3).failed_with("choose among 2,1");
    let elect = format!("kafka.admin.PreferredReplicaLeaderElectionCommand --bootstrap-server {}", shell.address);
    assert_eq!(ours(&elect).succeeded(), "");

    // At one byte a second, a move lasts until it is taken back.
    let producer = format!("console-producer --bootstrap-server {} --topic a", cluster[0].address());
    start_kampa(&producer, &format!("{}\n", "x".repeat(100_000)).repeat(50)).finish();
    shell.ours(&format!("{stall} --execute --throttle 1")).succeeded();
    assert!(shell.compare(&format!("{REASSIGN} --list")).succeeded().contains("adding: 3. removing: 1."));
    assert!(shell.ours("TopicCommand --describe").succeeded().contains("Adding Replicas: 3\tRemoving Replicas: 1"));
    shell.ours(&format!("{grow} --execute")).failed_with("--additional");
    assert!(shell.ours(&format!("{stall} --cancel")).succeeded().contains("Successfully cancelled"));
    assert_eq!(shell.json("ConfigCommand --describe --topic a")[0]["configs"], json!({}));

    shell.stop_broker(&mut cluster[1], 2);
    shell.ours(&format!("{grow} --execute")).failed_with("Unknown broker id 2");
    shell_at(2).failed_with("broker 2 is not running");
    assert!(shell.compare("TopicCommand --describe --under-replicated-partitions").succeeded().contains("Isr: 1\t"));
}
