use std::process::Command;

use kampa_harness::{Cluster, Port};
use serde_json::json;

use super::{Shell, one_node};
use crate::fixture::{kampa, ours, subcommand};

#[test]
fn topics_are_listed_and_described_as_by_kafka() {
    let (_server, shell) = one_node();
    let create = "TopicCommand --create --topic a.b --partitions 2 --config retention.ms=5000000";
    let created = shell.ours(create);
    shell.ours("TopicCommand --delete --topic a.b").succeeded();
    created.same_as(&shell.theirs(create));
    shell.ours("TopicCommand --create -topic c --replica-assignment 1,1").succeeded();
    shell.ours("TopicCommand --alter --topic c --partitions 3 --replica-assignment 1,1,1").succeeded();

    assert_eq!(shell.compare("TopicCommand --list").succeeded(), "\na.b\nc");
    shell.compare("TopicCommand --describe").succeeded();
    shell.compare("TopicCommand --describe --topic 'a.*' --at-min-isr-partitions").succeeded();
    assert_eq!(shell.json("TopicCommand --list"), json!(["a.b", "c"]));
    let described = shell.json("TopicCommand --describe --topics-with-overrides");
    assert_eq!((&described[0]["configs"], &described[1]), (&json!({"retention.ms": "5000000"}), &json!(null)));
}

#[test]
fn topics_fail_as_in_kafka() {
    let (_server, shell) = one_node();
    shell.fill("a", 2, 0);
    shell.compare("TopicCommand --create --topic a").failed_with("already exists");
    shell.compare("TopicCommand --alter --topic a --partitions 1").failed_with("would not be an increase");
    shell.compare("TopicCommand --delete --topic b").failed_with("does not exist");
    assert_eq!(shell.ours("TopicCommand --create --topic a --if-not-exists").succeeded(), "");
    assert_eq!(shell.ours("TopicCommand --delete --topic b --if-exists").succeeded(), "");
    for (mistake, said) in [
        ("--delete --topic ''", "--topic is empty"),
        ("--list --zookeeper localhost:2181", "cannot be used with"),
        ("--create --topic b --partitons 2", "'--partitions'"),
        ("--create --topic b --replica-assignment 1:x", "no list of broker ids"),
        ("--alter --topic a --config flush.ms=1", "use kafka-configs"),
        ("--list --under-replicated-partitions", "cannot be used with"),
    ] {
        shell.ours(&format!("TopicCommand {mistake}")).failed_with(said);
    }
    ours("kafka.admin.TopicComand").failed_with("did you mean");
}

#[test]
fn an_address_that_cannot_be_reached_is_named_and_one_of_several_is_enough() {
    let ((server, _), unused) = (one_node(), Port::reserve());
    let unused = format!("127.0.0.1:{}", unused.number());
    subcommand(&format!("topics --list --bootstrap-server {unused}")).failed_with(&unused);
    subcommand(&format!("topics --list --bootstrap-server '{unused}, {}'", server.address())).succeeded();
}

#[test]
fn topics_are_described_while_there_is_no_controller() {
    let mut cluster = Cluster::with_controllers(kampa(), 1, 1, "").started();
    let shell = Shell::at(&cluster[0]);
    shell.fill("a", 1, 0);
    cluster.controllers[0].kill();
    let described = shell.ours("TopicCommand --describe");
    assert!(described.stderr.contains("no controller"), "{described:?}");
    assert!(described.succeeded().contains("Leader: 1"));
}

#[test]
fn a_closed_pipe_ends_a_tool_quietly() {
    let ((server, _), (reader, closed)) = (one_node(), std::io::pipe().unwrap());
    drop(reader);
    let mut list = Command::new(kampa());
    let output =
        list.args(["topics", "--list", "--bootstrap-server", &server.address()]).stdout(closed).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn offsets_are_printed_as_by_kafka() {
    let (_server, shell) = one_node();
    shell.fill("a", 3, 2);
    shell.fill("b", 1, 1);
    assert_eq!(
        shell.compare("GetOffsetShell --topic-partitions a:1-,:0-1").succeeded(),
        "\na:0:2\na:1:2\na:2:2\nb:0:1"
    );
    shell.compare("GetOffsetShell --topic a --partitions 0,2 --time -2").succeeded();
    shell.compare("GetOffsetShell --topic c").failed_with("Could not match");
    assert_eq!(
        shell.json("GetOffsetShell --topic b --time 99999999999999"),
        json!([{"topic": "b", "partition": 0, "offset": null}])
    );
}
