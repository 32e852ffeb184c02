//! `--zookeeper`, on twin clusters: Kampa, and Kafka 0.11 with a real ZooKeeper.

use kampa_harness::{Cluster, Signal, soon};
use kampa_interop::Release;
use regex::Regex;
use serde_json::json;

use super::{Shell, file, roughened, sorted};
use crate::fixture::{Ran, kampa, ours, start_kafka, start_kampa, theirs};
use crate::old_kafka::OldKafka;

const TOPICS: &str = "kafka.admin.TopicCommand --zookeeper {zk}";
const CONFIGS: &str = "kafka.admin.ConfigCommand --zookeeper {zk} --entity-type topics";
const GROUPS: &str = "kafka.admin.ConsumerGroupCommand --zookeeper {zk}";
const REASSIGN: &str = "kafka.admin.ReassignPartitionsCommand --zookeeper {zk}";
const ELECT: &str = "kafka.admin.PreferredReplicaLeaderElectionCommand --zookeeper {zk}";
const SHELL: &str = "org.apache.zookeeper.ZooKeeperMain -server {zk}";

struct Twins {
    kampa: Cluster,
    kafka: OldKafka,
}

impl Twins {
    fn start() -> Self {
        let settings = "offsets.topic.num.partitions=1\ngroup.initial.rebalance.delay.ms=0";
        let kampa = Cluster::with_zookeeper(kampa(), 1, 1, "", settings).started();
        Self { kampa, kafka: OldKafka::start() }
    }

    fn await_node(&self, path: &str) {
        let stat = format!("{SHELL} stat {path}");
        soon(path, || self.theirs(&stat).stderr.contains("dataLength").then_some(()));
    }

    /// A command line for Kampa, and one for Kafka.
    fn lines(&self, line: &str) -> [String; 2] {
        let at = |zookeeper: &str, broker: &str| line.replace("{zk}", zookeeper).replace("{broker}", broker);
        let Self { kampa, kafka } = self;
        [at(&kampa.controllers[0].address(), &kampa[0].address()), at(&kafka.zookeeper, &kafka.broker)]
    }

    fn ours(&self, line: &str) -> Ran {
        comparable(ours(&self.lines(line)[0]))
    }

    fn theirs(&self, line: &str) -> Ran {
        comparable(theirs(Release::V0_11, &self.lines(line)[1]))
    }

    #[track_caller]
    fn compare(&self, line: &str) -> Ran {
        self.ours(line).same_as(&self.theirs(line))
    }

    /// Like [`compare`](Self::compare), for a failure that Kafka's tool reports and then exits with 0.
    #[track_caller]
    fn compare_failure(&self, line: &str) -> Ran {
        self.ours(line).fails_as(self.theirs(line), 0)
    }

    fn file(&self, name: &str, text: impl ToString) -> String {
        file(&self.kampa[0], name, &text.to_string())
    }
}

/// Without addresses, times and members' names; stack traces; and the greeting that ZooKeeper's shell mixes in.
fn comparable(ran: Ran) -> Ran {
    let ran = ran.masking(r"127\.0\.0\.1:\d+|Time \d+|(live_\S+|console-consumer-[\da-f-]{36}|CONSUMER-ID) *");
    let noise =
        Regex::new(r"(?m)^(kafka|java)\.\S+Exception: .*\n(\tat .*\n)*\n|\nWATCHER::\n|\nWatchedEvent .*\n").unwrap();
    sorted(Ran { stdout: noise.replace_all(&ran.stdout, "").into(), ..ran })
}

/// The steps share their clusters, since Kafka's is slow to start, and each builds on those before it.
#[test]
fn the_tools_say_what_those_of_0_11_do() {
    let twins = Twins::start();
    topics_and_settings(&twins);
    elections_and_moves(&twins);
    groups(&twins);
    the_tree(&twins);
    resets_and_formatters(&twins);
    twins.compare(&format!("{TOPICS} --delete --topic b")).failed_with("does not exist on ZK path");
    twins.compare(&format!("{TOPICS} --delete --topic a")).succeeded();
}

fn topics_and_settings(twins: &Twins) {
    let create = format!("{TOPICS} --create --topic a --partitions 1 --replication-factor");
    twins.compare(&format!("{create} 2")).failed_with("larger than available brokers");
    twins.compare(&format!("{create} 1")).succeeded();
    twins.compare(&format!("{TOPICS} --alter --topic a --partitions 2")).succeeded();
    twins.compare(&format!("{CONFIGS} --alter --entity-name a --add-config flush.ms=5")).succeeded();
    twins.compare(&format!("{CONFIGS} --describe")).succeeded();
    twins.compare(&format!("{SHELL} get /config/topics/a")).succeeded();
    twins.await_node("/brokers/topics/a/partitions/1/state");
    twins.compare(&format!("{TOPICS} --describe")).succeeded();
    twins.compare("kafka.tools.GetOffsetShell --broker-list {broker} --topic a --time -1").succeeded();
    twins.compare_failure(&format!("{CONFIGS} --alter --entity-name b --add-config flush.ms=5"));
}

fn elections_and_moves(twins: &Twins) {
    twins.compare(ELECT).succeeded();
    let topics = twins.file("topics.json", json!({"version": 1, "topics": [{"topic": "a"}]}));
    twins.compare(&format!("{REASSIGN} --generate --topics-to-move-json-file {topics} --broker-list 1")).succeeded();
    let plan = |topic: &str, broker: i32| {
        let text = json!({"version": 1, "partitions": [{"topic": topic, "partition": 0, "replicas": [broker]}]});
        format!("{REASSIGN} --reassignment-json-file {}", twins.file("plan.json", text))
    };
    twins.compare_failure(&format!("{} --execute", plan("a", 2))).failed_with("non-existent brokerIDs: 2");
    twins.compare_failure(&format!("{} --execute", plan("b", 1))).failed_with("non-existent partitions");
    twins.compare_failure(&format!("{} --verify", plan("a", 2))).failed_with("[a,0] failed");
    twins.compare(&format!("{} --execute --throttle 100000", plan("a", 1))).succeeded();
    let verify = format!("{} --verify", plan("a", 1));
    let verified = soon("the move", || Some(twins.theirs(&verify)).filter(|ran| !ran.stdout.contains("in progress")));
    assert!(twins.ours(&verify).same_as(&verified).succeeded().contains("Throttle was removed."));

    let listed = json!({"partitions": [{"topic": "a", "partition": 1}, {"topic": "b", "partition": 1}]});
    let elect = format!("{ELECT} --path-to-json-file {}", twins.file("elect.json", listed));
    twins.compare_failure(&elect).failed_with("Skipping");
}

fn groups(twins: &Twins) {
    for line in twins.lines("console-producer --broker-list {broker} --topic a") {
        start_kampa(&line, "1\n2\n3\n4\n5\n6\n").finish();
    }
    let [line, kafkas] = twins.lines(
        "kafka.tools.ConsoleConsumer --zookeeper {zk} --topic a --from-beginning --consumer-property group.id=live \
         --consumer-property auto.commit.interval.ms=100",
    );
    let members = [start_kampa(&format!("run-class {line}"), ""), start_kafka(Release::V0_11, &kafkas, "")];
    soon("the records", || members.iter().all(|member| member.output().stdout.lines().count() == 6).then_some(()));
    let describe = format!("{GROUPS} --describe --group live");
    let [ours, kafkas] = [Twins::ours, Twins::theirs].map(|run| {
        let has_no_lag = |ran: &Ran| ran.stdout.matches("3               3               0").count() == 2;
        soon("the commits", || Some(run(twins, &describe)).filter(has_no_lag))
    });
    ours.same_as(&kafkas).succeeded();
    twins.compare_failure(&format!("{GROUPS} --describe --group nobody"));
    twins.compare_failure(&format!("{GROUPS} --delete --group live --group nobody")).failed_with("still active");

    let [ours, kafkas] = members.map(|member| {
        member.signal(Signal::TERM);
        sorted(Ran::of(member))
    });
    ours.same_as(&kafkas);
    twins.compare(&describe).succeeded();
    for what in ["--topic b", "--group live --topic b", "--group live"] {
        twins.compare(&format!("{GROUPS} --delete {what}")).succeeded();
    }
}

fn the_tree(twins: &Twins) {
    let update = |zookeeper: String| {
        let properties = twins.file("consumer.properties", format!("group.id=g\nzookeeper.connect={zookeeper}"));
        format!("kafka.tools.UpdateOffsetsInZK latest {properties} a")
    };
    let updated = twins.ours(&update(twins.kampa.controllers[0].address()));
    updated.same_as(&twins.theirs(&update(twins.kafka.zookeeper.clone()))).succeeded();
    twins.compare("kafka.tools.UpdateOffsetsInZK latest missing.properties a").failed_with("cannot read");
    twins.compare(&format!("{GROUPS} --list")).succeeded();
    for command in ["get /consumers/g/offsets/a/1", "get /brokers/topics/a/partitions/1/state", "ls /consumers"] {
        twins.compare(&format!("{SHELL} {command}")).succeeded();
    }
    twins.compare_failure(&format!("{SHELL} ls /nothing")).failed_with("Node does not exist: /nothing");
}

/// Kafka 0.11 kept `__consumer_offsets` for, and reset the offsets of, only the groups that did not use ZooKeeper.
fn resets_and_formatters(twins: &Twins) {
    let consumer = "console-consumer --bootstrap-server {broker} --topic a --group n --from-beginning --max-messages 6";
    for line in twins.lines(consumer) {
        start_kampa(&line, "").finish();
    }
    let reset = "--reset-offsets --group n --topic a --to-offset 1 --execute";
    let kafkas = twins.theirs(&format!("kafka.admin.ConsumerGroupCommand --bootstrap-server {{broker}} {reset}"));
    twins.ours(&format!("{GROUPS} {reset}")).same_as(&kafkas).succeeded();

    // Brokers differ in which records they write, so both tools read Kafka's.
    let offsets =
        format!("kafka.tools.ConsoleConsumer --bootstrap-server {} --topic __consumer_offsets", twins.kafka.broker);
    for (name, part) in [("Offsets", "[n,a,0]::"), ("GroupMetadata", "currentState=Empty")] {
        let line = |package: &str| {
            let class = format!("kafka.coordinator.{package}GroupMetadataManager${name}MessageFormatter");
            format!("{offsets} --partition 0 --offset 0 --max-messages 4 --formatter '{class}'")
        };
        assert!(ours(&line("")).same_as(&theirs(Release::V0_11, &line("group."))).succeeded().contains(part));
        ours(&line("group.")).same_as(&theirs(Release::V2_1, &line("group."))).succeeded();
    }
}

#[test]
fn a_plan_that_is_run_again_changes_its_throttle_and_another_must_wait() {
    let cluster = Cluster::with_zookeeper(kampa(), 1, 2, "", "").started();
    let (shell, at) = (Shell::at(&cluster[0]), cluster.controllers[0].address());
    shell.ours("TopicCommand --create --topic a --replica-assignment 1,1").succeeded();
    let producer = format!("console-producer --broker-list {} --topic a", shell.address);
    start_kampa(&producer, &format!("{}\n", "x".repeat(100_000)).repeat(100)).finish();
    let execute = |partition: i32, rate: i32| {
        let text = json!({"partitions": [{"topic": "a", "partition": partition, "replicas": [2]}]}).to_string();
        let (tool, plan) = (REASSIGN.replace("{zk}", &at), file(&cluster[0], "plan.json", &text));
        ours(&format!("{tool} --execute --reassignment-json-file {plan} --throttle {rate}"))
    };
    execute(0, 1).succeeded();
    let said = "There is an existing assignment running.\nThe throttle limit was set to 2 B/s\n";
    assert_eq!(execute(0, 2).succeeded(), said);
    execute(1, 3).failed_with("add --additional");
    let settings = &shell.json("ConfigCommand --describe --broker 2")[0]["configs"];
    assert_eq!(settings["follower.replication.throttled.rate"]["value"], "2");
}

#[test]
fn the_shell_shows_the_tree_under_its_chroot_and_removes_only_what_has_a_meaning() {
    let cluster = Cluster::with_zookeeper(kampa(), 1, 1, "/apps/kafka", "offsets.topic.num.partitions=1").started();
    let address = cluster.controllers[0].address();
    let at = format!("--zookeeper {address}/apps/kafka");
    ours(&format!("kafka.admin.TopicCommand {at} --create --topic a --partitions 2")).succeeded();
    for (chroot, named) in [("/other", "/other"), ("/apps", "/apps"), ("", "/")] {
        ours(&format!("kafka.admin.TopicCommand --zookeeper {address}{chroot} --delete --topic a"))
            .failed_with(&format!("chroot {named}, but the cluster's is /apps/kafka"));
    }
    let properties = roughened(&format!("group.id=g\nzookeeper.connect={address}/apps/kafka"));
    ours(&format!("kafka.tools.UpdateOffsetsInZK earliest {} a", file(&cluster[0], "g.properties", &properties)))
        .succeeded();

    let shell = |root: &str, typed: &str| {
        let ran = Ran::of(start_kampa(&format!("zookeeper-shell {address}{root}"), typed));
        Ran { stdout: ran.stdout.split_once("path:null\n").unwrap().1.into(), ..ran }
    };
    assert_eq!(
        shell("", "ls /\r\nls /apps/\n\nls /apps/kafka/brokers/ids\nquit\nls /").succeeded(),
        "[apps]\n[kafka]\n[1]\n"
    );
    let groups = format!("kafka.admin.ConsumerGroupCommand {at} --reset-offsets --topic a --to-latest --execute");
    ours(&format!("{groups} --group 'g 1' --group 'g 2'")).succeeded();
    for typed in ["rmr /consumers/g 1", "rmr /consumers/g -1", "rmr \"/consumers/g 1"] {
        shell("/apps/kafka", typed).failed_with("takes one path");
    }
    assert_eq!(shell("/apps/kafka", "rmr \"/consumers/g 1\"\nls /consumers").succeeded(), "[g, g 2]\n");
    for words in ["rmr '/consumers/g 2'", "'ls /consumers/g'"] {
        ours(&format!("org.apache.zookeeper.ZooKeeperMain {address}/apps/kafka {words}")).succeeded();
    }
    let typed = "delete /consumers/g/offsets/a/0\nls -R /consumers/g/offsets\nrmr /consumers/g\nls /consumers";
    let said = "/consumers/g/offsets\n/consumers/g/offsets/a\n/consumers/g/offsets/a/1\n[]\n";
    assert_eq!(shell("/apps/kafka", typed).succeeded(), said);
    shell("", "ls /brokers").failed_with("Node does not exist: /brokers");
    shell("/apps/kafka", "rmr /brokers").failed_with("cannot be removed");
    shell("/apps/kafka", "set /controller 1").failed_with("The commands are");
}
