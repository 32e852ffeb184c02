//! `--zookeeper`, on twin clusters: Kampa, and Kafka 0.11 with a real ZooKeeper.

use kampa_harness::{Cluster, soon};
use kampa_interop::Release;

use super::{file, roughened, sorted};
use crate::fixture::{Ran, kampa, ours, start_kampa, theirs};
use crate::old_kafka::OldKafka;

const TOPICS: &str = "kafka.admin.TopicCommand --zookeeper {zk}";
const CONFIGS: &str = "kafka.admin.ConfigCommand --zookeeper {zk} --entity-type topics";

struct Twins {
    kampa: Cluster,
    kafka: OldKafka,
}

impl Twins {
    fn start() -> Self {
        Self { kampa: Cluster::with_zookeeper(kampa(), 1, 1, "", "").started(), kafka: OldKafka::start() }
    }

    fn await_node(&self, path: &str) {
        let stat = format!("org.apache.zookeeper.ZooKeeperMain -server {{zk}} stat {path}");
        soon(path, || self.theirs(&stat).stderr.contains("dataLength").then_some(()));
    }

    fn ours(&self, line: &str) -> Ran {
        let line =
            line.replace("{zk}", &self.kampa.controllers[0].address()).replace("{broker}", &self.kampa[0].address());
        sorted(ours(&line).masking(r"127\.0\.0\.1:\d+"))
    }

    fn theirs(&self, line: &str) -> Ran {
        let line = line.replace("{zk}", &self.kafka.zookeeper).replace("{broker}", &self.kafka.broker);
        sorted(theirs(Release::V0_11, &line).masking(r"127\.0\.0\.1:\d+"))
    }

    #[track_caller]
    fn compare(&self, line: &str) -> Ran {
        self.ours(line).same_as(&self.theirs(line))
    }
}

#[test]
fn the_tools_say_what_those_of_0_11_do() {
    let twins = Twins::start();
    let create = format!("{TOPICS} --create --topic a --partitions 1 --replication-factor");
    twins.compare(&format!("{create} 2")).failed_with("larger than available brokers");
    twins.compare(&format!("{create} 1")).succeeded();
    twins.compare(&format!("{TOPICS} --alter --topic a --partitions 2")).succeeded();
    twins.compare(&format!("{CONFIGS} --alter --entity-name a --add-config flush.ms=5")).succeeded();
    twins.compare(&format!("{CONFIGS} --describe")).succeeded();
    twins.await_node("/brokers/topics/a/partitions/1/state");
    twins.compare(&format!("{TOPICS} --describe")).succeeded();
    twins.compare("kafka.tools.GetOffsetShell --broker-list {broker} --topic a --time -1").succeeded();

    let update = |zookeeper: String| {
        let properties =
            file(&twins.kampa[0], "consumer.properties", &format!("group.id=g\nzookeeper.connect={zookeeper}"));
        format!("kafka.tools.UpdateOffsetsInZK latest {properties} a")
    };
    let updated = twins.ours(&update(twins.kampa.controllers[0].address()));
    updated.same_as(&twins.theirs(&update(twins.kafka.zookeeper.clone()))).succeeded();
    twins.compare("kafka.admin.ConsumerGroupCommand --zookeeper {zk} --list").succeeded();
    for path in ["/config/topics/a", "/consumers/g/offsets/a/1", "/brokers/topics/a/partitions/0/state"] {
        // ZooKeeper's shell greets from another thread, at any moment.
        let is_data = |line: &&str| !line.is_empty() && !line.to_lowercase().starts_with("watche");
        let data = |ran: Ran| Vec::from_iter(ran.succeeded().lines().filter(is_data)).join("\n");
        let get = format!("org.apache.zookeeper.ZooKeeperMain -server {{zk}} get {path}");
        assert_eq!(data(twins.ours(&get)), data(twins.theirs(&get)));
    }
    twins.compare(&format!("{TOPICS} --delete --topic b")).failed_with("does not exist on ZK path");
    twins.compare(&format!("{TOPICS} --delete --topic a")).succeeded();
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
    let elect = format!("kafka.admin.PreferredReplicaLeaderElectionCommand {at}");
    ours(&elect).succeeded();
    let listed = file(&cluster[0], "elect.json", r#"{"partitions":[{"topic":"a","partition":1}]}"#);
    let said = ours(&format!("{elect} --path-to-json-file {listed}")).succeeded();
    assert_eq!(said, "Valid replica already elected for partitions a-1\n");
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
