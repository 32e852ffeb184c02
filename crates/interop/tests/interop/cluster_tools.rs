//! Kafka 4.4's tools for replicas, leaders and the quorum, against three nodes.

use std::fs;

use kampa_harness::{Cluster, requests, soon};
use kampa_interop::Tool::{LeaderElection, MetadataQuorum, ReassignPartitions, Topics};
use kampa_interop::{Program, Release, Tool, three_nodes};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use kampa_protocol::messages::describe_cluster::DescribeClusterRequest;
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataResponsePartition};
use kampa_protocol::{ErrorCode, Timestamp};

use crate::shell::{assert_mentions, lines_of};

/// The tools, pointed at node 1, which no test stops.
struct Operator {
    nodes: Cluster,
}

impl Operator {
    fn new() -> Self {
        Self { nodes: three_nodes("auto.leader.rebalance.enable=false") }
    }

    /// With a topic `orders`, whose one partition is on `replicas`.
    fn with_orders_on(replicas: &str) -> Self {
        let operator = Self::new();
        operator.run(Topics, &format!("--create --topic orders --replica-assignment {replicas}"));
        operator
    }

    fn start(&self, tool: Tool, arguments: &str) -> Program {
        let address = self.nodes[0].address();
        let line = match tool {
            Tool::Cluster => format!("{arguments} --bootstrap-server {address}"),
            _ => format!("--bootstrap-server {address} {arguments}"),
        };
        Release::V4_4.start(tool, line.split_whitespace(), "")
    }

    #[track_caller]
    fn run(&self, tool: Tool, arguments: &str) -> Vec<String> {
        lines_of(self.start(tool, arguments))
    }

    #[track_caller]
    fn assert_refused(&self, tool: Tool, arguments: &str, reason: &str) {
        let output = self.start(tool, arguments).fail();
        assert!(output.stdout.contains(reason) || output.stderr.contains(reason), "{output:?}");
    }

    /// Writes a file for a tool to read, and returns its path.
    fn file(&self, name: &str, json: &str) -> String {
        let path = self.nodes[0].folder().join(name);
        fs::write(&path, json).unwrap();
        path.display().to_string()
    }

    /// The option that names a plan to put `orders` on `replicas`.
    fn plan(&self, replicas: &str) -> String {
        let json =
            format!(r#"{{"version":1,"partitions":[{{"topic":"orders","partition":0,"replicas":{replicas}}}]}}"#);
        format!("--reassignment-json-file {}", self.file("plan.json", &json))
    }

    fn orders(&self) -> MetadataResponsePartition {
        let all = self.nodes[0].client().call(12, &MetadataRequest { topics: None, ..Default::default() });
        all.topics.into_iter().find(|topic| topic.name.as_deref() == Some("orders")).unwrap().partitions.remove(0)
    }

    fn voters(&self) -> Vec<i32> {
        self.nodes.quorum().current_voters.iter().map(|voter| voter.replica_id).collect()
    }

    /// Kills a node, and waits until the cluster has noticed.
    fn kill(&mut self, id: usize) {
        self.nodes[id - 1].kill();
        let mut client = self.nodes[0].client();
        let mut listed = || client.call(2, &DescribeClusterRequest::default()).brokers;
        soon("a broker to be fenced", || listed().iter().all(|it| it.broker_id != id as i32).then_some(()));
    }
}

#[test]
fn a_replicated_topic_is_described_as_it_loses_a_broker() {
    let mut operator = Operator::new();
    let create = "--create --topic orders --partitions 3 --replication-factor";
    operator.assert_refused(Topics, &format!("{create} 4"), "InvalidReplicationFactorException");
    operator.run(Topics, &format!("{create} 3"));
    let described = operator.run(Topics, "--describe --topic orders");
    for part in ["PartitionCount: 3 ReplicationFactor: 3", "Leader: 1", "Leader: 2", "Leader: 3"] {
        assert_mentions(&described, part);
    }

    operator.kill(3);
    let degraded = operator.run(Topics, "--describe --topic orders --under-replicated-partitions");
    let survives = |line: &String| line.contains("Isr: 1,2 ") || line.contains("Isr: 2,1 ");
    assert!(degraded.len() == 3 && degraded.iter().all(survives), "{degraded:#?}");
}

#[test]
fn the_quorum_has_three_voters_and_a_plain_broker_observes() {
    let mut operator = Operator::new();
    operator.nodes.add_broker();
    operator.nodes.start();

    let status = operator.run(MetadataQuorum, "describe --status");
    for node in &operator.nodes[..3] {
        assert_mentions(&status, &format!("CONTROLLER://{}", node.controller_address()));
    }
    assert_mentions(&status, r#"CurrentObservers: [{"id": 4"#);

    let table = operator.run(MetadataQuorum, "describe --replication");
    let rows: Vec<Vec<_>> = table[1..].iter().map(|row| row.split(' ').collect()).collect();
    let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Vec<_>>();
    assert_eq!(column(6), ["Leader", "Follower", "Follower", "Observer"], "{table:#?}");
    assert_eq!(column(3), ["0"; 4], "nobody lags in {table:#?}");
    assert!(!column(2).contains(&"0"), "every log has entries in {table:#?}");
}

#[test]
fn a_node_is_retired_only_once_it_has_stopped() {
    let mut operator = Operator::new();
    let table = operator.run(MetadataQuorum, "describe --replication");
    let directory = table.iter().find_map(|row| row.strip_prefix("3 ")?.split(' ').next()).unwrap();
    let remove = format!("remove-controller --controller-id 3 --controller-directory-id {directory}");
    operator.assert_refused(MetadataQuorum, &remove, "stop it for good");
    operator.assert_refused(Tool::Cluster, "unregister --id 3", "stop it, then unregister it");

    operator.kill(3);
    let endpoints = |operator: &Operator| operator.run(Tool::Cluster, "list-endpoints --include-fenced-brokers");
    let listed = endpoints(&operator);
    assert!(listed.iter().any(|row| row.starts_with("3 ") && row.contains(" fenced ")), "{listed:#?}");
    operator.run(Tool::Cluster, "unregister --id 3");
    assert_eq!(endpoints(&operator).len(), listed.len() - 1);

    operator.run(MetadataQuorum, &remove);
    operator.assert_refused(MetadataQuorum, &remove, "VoterNotFoundException");
    assert_eq!(operator.voters(), [1, 2]);

    operator.nodes[2].launch();
    assert!(!operator.nodes[2].wait().success());
    assert!(operator.nodes[2].log().contains("has been removed from the quorum"));
    assert_eq!(operator.voters(), [1, 2]);

    fs::remove_dir_all(operator.nodes[2].data_dir()).unwrap();
    operator.nodes.start();
    soon("the emptied node to vote", || (operator.voters() == [1, 2, 3]).then_some(()));
}

#[test]
fn a_controller_that_is_not_listed_observes_until_it_is_added() {
    let mut operator = Operator::new();
    let first = operator.nodes[0].controller_address();
    let newcomer = operator.nodes.start_unlisted_controller();
    let add = format!("--command-config {} add-controller", newcomer.properties().display());
    assert_eq!(operator.voters(), [1, 2, 3]);

    assert_mentions(&operator.run(MetadataQuorum, &add), "Added controller 4");
    operator.assert_refused(MetadataQuorum, &add, "votes already");
    assert_eq!(operator.voters(), [1, 2, 3, 4]);
    let status = ["--bootstrap-controller", &first, "describe", "--status"];
    assert_mentions(&lines_of(Release::V4_4.start(MetadataQuorum, status, "")), r#"{"id": 4"#);
}

#[test]
fn a_throttled_move_waits_until_the_throttle_is_raised() {
    let operator = Operator::with_orders_on("1");
    let (value, mut client) = ("x".repeat(100_000), operator.nodes[0].client());
    for _ in 0..50 {
        let batch = requests::batch(BatchBuilder::new(), Timestamp(1), &[&value]);
        client.call(9, &requests::produce("orders", 0, &batch));
    }
    let plan = operator.plan("[2]");
    operator.run(ReassignPartitions, &format!("--execute {plan} --throttle 10"));
    assert_mentions(&operator.run(ReassignPartitions, "--list"), "orders-0: replicas: 2,1. adding: 2. removing: 1.");
    operator.run(ReassignPartitions, &format!("--execute {plan} --additional --throttle 50000000"));
    soon("the move to end", || (operator.orders().replica_nodes == [2]).then_some(()));
}

#[test]
fn the_preferred_replica_is_elected_once_it_is_back_in_sync() {
    let mut operator = Operator::with_orders_on("3:1");
    operator.kill(3);
    let elect = "--election-type preferred --topic orders --partition 0";
    operator.assert_refused(LeaderElection, elect, "PreferredLeaderNotAvailableException");

    operator.nodes.start();
    soon("broker 3 to catch up", || (operator.orders().isr_nodes == [1, 3]).then_some(()));
    assert_eq!(operator.orders().leader_id, 1);
    let elected = operator.run(LeaderElection, "--election-type preferred --all-topic-partitions");
    assert_eq!(elected, ["Successfully completed leader election (PREFERRED) for partitions orders-0"]);
    assert_eq!(operator.orders().leader_id, 3);
    assert_eq!(operator.run(LeaderElection, elect), ["Valid replica already elected for partitions orders-0"]);
}

#[test]
fn an_unclean_election_revives_a_partition_with_a_replica_that_fell_behind() {
    let mut operator = Operator::new();
    operator.nodes.add_broker();
    operator.nodes.add_broker();
    operator.nodes.start();
    operator.run(Topics, "--create --topic orders --replica-assignment 4:5 --config min.insync.replicas=1");
    operator.kill(5);
    operator.kill(4);
    let elect = "--election-type unclean --topic orders --partition 0";
    operator.assert_refused(LeaderElection, elect, "EligibleLeadersNotAvailableException");

    operator.nodes[4].start();
    assert_eq!(operator.orders().leader_id, -1);
    assert_mentions(&operator.run(LeaderElection, elect), "Successfully completed leader election (UNCLEAN)");
    assert_eq!(operator.orders().leader_id, 5);
}

#[test]
fn a_generated_plan_moves_a_partition_with_its_records() {
    let operator = Operator::with_orders_on("1");
    let batch = requests::batch(BatchBuilder::new(), Timestamp(1), &["moved"]);
    let produced = operator.nodes[0].client().call(9, &requests::produce("orders", 0, &batch));
    assert_eq!(produced.responses[0].partition_responses[0].error_code, ErrorCode::NONE);

    let topics = operator.file("topics.json", r#"{"version":1,"topics":[{"topic":"orders"}]}"#);
    let generate = format!("--generate --broker-list 2 --topics-to-move-json-file {topics}");
    let proposed = operator.run(ReassignPartitions, &generate).pop().unwrap();
    let plan = format!("--reassignment-json-file {}", operator.file("plan.json", &proposed));
    let started = operator.run(ReassignPartitions, &format!("--execute {plan} --throttle 1000000"));
    assert_mentions(&started, "Successfully started partition reassignment for orders-0");

    soon("the move to end", || (operator.orders().replica_nodes == [2]).then_some(()));
    let verified = operator.run(ReassignPartitions, &format!("--verify {plan}"));
    assert_mentions(&verified, "Reassignment of partition orders-0 is completed.");
    let fetched = operator.nodes[1].client().call(12, &requests::fetch("orders", &[(0, 0)]));
    assert_eq!(requests::records_of(&fetched.responses[0].partitions[0]), [(0, b"moved".to_vec())]);
}

#[test]
fn a_move_to_a_dead_broker_is_listed_until_it_is_cancelled() {
    let mut operator = Operator::with_orders_on("1:2");
    let widen = format!("--execute {} --disallow-replication-factor-change", operator.plan("[1,2,3]"));
    operator.assert_refused(ReassignPartitions, &widen, "would change from 2 to 3");

    // The tool itself starts no move to a broker that is down.
    operator.kill(3);
    let partition = ReassignablePartition { replicas: Some(vec![1, 3]), ..Default::default() };
    let topic = ReassignableTopic { name: "orders".into(), partitions: vec![partition], ..Default::default() };
    let twice = AlterPartitionReassignmentsRequest { topics: vec![topic; 2], ..Default::default() };
    let answered = operator.nodes[0].client().call(0, &twice).responses;
    let codes: Vec<_> = answered.iter().flat_map(|topic| &topic.partitions).map(|it| it.error_code).collect();
    assert_eq!(codes, [ErrorCode::NONE]);
    assert_mentions(&operator.run(ReassignPartitions, "--list"), "orders-0: replicas: 1,3,2. adding: 3. removing: 2.");

    let plan = operator.plan("[1,3]");
    // Clearing throttles would wait for the dead broker.
    let cancelled = operator.run(ReassignPartitions, &format!("--cancel {plan} --preserve-throttles"));
    assert_mentions(&cancelled, "Successfully cancelled partition reassignment for: orders-0");
    assert_eq!(operator.run(ReassignPartitions, "--list"), ["No partition reassignments found."]);
    assert_eq!(operator.orders().replica_nodes, [1, 2]);
}
