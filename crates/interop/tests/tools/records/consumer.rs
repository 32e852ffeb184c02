//! `kafka-console-consumer`.

use std::process::{Command, Stdio};

use kampa_harness::{Cluster, Signal, soon};
use kampa_interop::{Broker, Driver, Member, Release};
use kampa_protocol::Offset;

use super::{CONSUMER, at, consume, numbered, produce, wait_for};
use crate::fixture::{Ran, compare, kampa, ours, start_kampa, subcommand};

#[test]
fn records_are_shown_as_by_kafkas_tool() {
    let broker = Broker::start();
    let options = "--topic shown --property parse.key=true --property parse.headers=true --property null.marker=N";
    produce(&broker, options, "a:1,b:N\tkey1\t中文\nN\tkey2\tN\nN\tlong key\tx\nN\tN\tno key\n").succeeded();
    let line = format!("{CONSUMER} {} --topic shown", at(&broker));
    let parts = ["timestamp", "partition", "offset", "epoch", "headers", "key"];
    let all = parts.map(|part| format!("--formatter-property print.{part}=true")).join(" ");
    let ran = compare(&format!("{line} --from-beginning --max-messages 4 {all} --formatter-property null.literal=-"));
    assert_eq!(ran.stderr, "Processed a total of 4 messages\n");
    let numbers = "--key-deserializer org.apache.kafka.common.serialization.IntegerDeserializer";
    let line =
        format!("{line} --partition 0 --offset 0 --max-messages 3 --formatter-property print.key=true {numbers}");
    assert_eq!(compare(&format!("{line} --skip-message-on-error")).succeeded(), "1801812273\t中文\n1801812274\tnull\n");
    let stopped = compare(&line);
    stopped.failed_with("cannot show offset 2 of shown-0");
    stopped.failed_with("Processed a total of 2 messages");
}

#[test]
fn mistakes_get_their_cause() {
    let broker = Broker::start();
    broker.create_topic("t", 1, &[]);
    compare(&format!("{CONSUMER} {} --topic t --offset 3", at(&broker))).failed_with("--partition");
    let cases = [
        ("--topic t --partition 1", "partition 1 does not exist"),
        ("--topic 'a b'", "ASCII letters, digits"),
        ("--include '('", "( is an invalid regex"),
        ("--topic t --formatter my.Formatter", "runs no Java"),
        ("--topic t --group a --consumer-property group.id=b", "keep one"),
        ("--topic t --consumer-property auto.offset.reset=none", "no committed offset"),
        ("--topic t --from-beginning --consumer-property auto.offset.reset=latest", "or else --from-beginning"),
    ];
    for (arguments, cause) in cases {
        subcommand(&format!("console-consumer {} {arguments}", at(&broker))).failed_with(cause);
    }
    let beyond = start_kampa(&format!("console-consumer {} --topic t --partition 0 --offset 9", at(&broker)), "");
    wait_for(&beyond, "t-0 has no offset 9, so reading goes on from its end");
}

#[test]
fn a_group_commits_exactly_what_was_printed_and_its_records_are_shown_as_by_kafkas_tool() {
    let broker = Broker::start();
    produce(&broker, "--topic t", &numbered(0..10)).succeeded();
    assert_eq!(consume(&broker, "--topic t --group g --from-beginning --max-messages 4"), numbered(0..4));
    let running = start_kampa(&format!("console-consumer {} --include 't|u' --group g", at(&broker)), "");
    wait_for(&running, &numbered(4..10));
    running.signal(Signal::INT);
    assert_eq!(Ran::of(running).status, Some(130));
    assert_eq!((broker.committed("g", "t", 0), broker.group("g").members.len()), (Some(Offset(10)), 0));

    // Group g is in this partition of the 50.
    let line =
        format!("{CONSUMER} {} --topic __consumer_offsets --partition 3 --offset 0 --max-messages 6", at(&broker));
    for formatter in ["OffsetsMessageFormatter", "GroupMetadataMessageFormatter"] {
        let shown = compare(&format!("{line} --formatter org.apache.kafka.tools.consumer.{formatter}")).succeeded();
        assert!(shown.contains(r#""group":"g""#));
    }
    let old = "--formatter 'kafka.coordinator.group.GroupMetadataManager$GroupMetadataMessageFormatter'";
    let emptied =
        "g::GroupMetadata(groupId=g, generation=4, protocolType=Some(consumer), currentState=Empty, members=Map())";
    assert_eq!(ours(&format!("{line} {old}")).succeeded().lines().last(), Some(emptied));
}

#[test]
fn partitions_are_shared_with_a_java_member_whoever_leads() {
    let broker = Broker::start();
    broker.create_topic("shared", 4, &[]);
    let join = || start_kampa(&format!("verifiable-consumer {} --topic shared --group-id mixed", at(&broker)), "");
    let first = join();
    wait_for(&first, "partitions_assigned");
    let mut java = Member::join(Driver::Java(Release::V4_4), &broker, "shared", "mixed", &[]);
    java.wait_for_share(2);
    first.signal(Signal::TERM);
    java.wait_for_share(4);
    let second = join();
    let javas = java.wait_for_share(2);
    let rest: Vec<_> = (0..4).filter(|index| !javas.contains(index)).collect();
    wait_for(
        &second,
        &format!(r#"[{{"topic":"shared","partition":{}}},{{"topic":"shared","partition":{}}}]"#, rest[0], rest[1]),
    );
}

#[test]
fn running_tools_warn_about_a_lost_broker_and_carry_on() {
    let mut broker = Broker::start();
    let producer = start_kampa(&format!("console-producer {} --topic t", at(&broker)), "before\n");
    let consumer = start_kampa(&format!("console-consumer {} --topic t --from-beginning", at(&broker)), "");
    wait_for(&consumer, "before");
    broker.kill();
    producer.feed(b"during\n");
    for tool in [&producer, &consumer] {
        wait_for(tool, &broker.address());
    }
    broker.start();
    producer.finish();
    soon("both lines", || (consumer.output().stdout == "before\nduring\n").then_some(()));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let broker = Broker::start();
    produce(&broker, "--topic t", &numbered(0..50_000)).succeeded();
    let line = format!("console-consumer {} --topic t --from-beginning", at(&broker));
    let mut command = Command::new(kampa());
    let mut consumer = command.args(line.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    consumer.stdout = None;
    let output = consumer.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn with_zookeeper_old_offsets_must_be_deleted_to_start_from_the_beginning() {
    let cluster = Cluster::with_zookeeper(kampa(), 1, 1, "", "").started();
    Ran::of(start_kampa(&format!("console-producer --broker-list {} --topic earth", cluster.bootstrap()), "a\nb\n"))
        .succeeded();
    let consumer = format!("console-consumer --zookeeper {} --from-beginning", cluster.controllers[0].address());
    let line = format!("{consumer} --topic earth --group heroes --max-messages 2");
    assert_eq!(subcommand(&line).succeeded(), "a\nb\n");
    subcommand(&line).failed_with("Found previous offset information for this group heroes.");
    let formatter = "--formatter 'kafka.coordinator.GroupMetadataManager$OffsetsMessageFormatter'";
    let offsets = start_kampa(&format!("{consumer} --topic __consumer_offsets {formatter}"), "");
    wait_for(&offsets, "[heroes,earth,0]::[OffsetMetadata[2,NO_METADATA],CommitTime ");
    assert_eq!(subcommand(&format!("{line} --delete-consumer-offsets")).succeeded(), "a\nb\n");
}

#[test]
fn a_frozen_coordinator_does_not_keep_an_interrupted_consumer() {
    let broker = Broker::start();
    produce(&broker, "--topic t", "only\n").succeeded();
    // The commit is left for the end, and none of the client's own timeouts ends it.
    let settings = ["auto.commit.interval.ms", "request.timeout.ms", "socket.connection.setup.timeout.ms"];
    let settings = settings.map(|key| format!("--consumer-property {key}=600000")).join(" ");
    let options = format!("--topic t --group g --from-beginning {settings}");
    let consumer = start_kampa(&format!("console-consumer {} {options}", at(&broker)), "");
    wait_for(&consumer, "only\n");
    broker.signal(Signal::STOP);
    consumer.signal(Signal::INT);
    Ran::of(consumer).failed_with("coordinator has not answered");
    broker.signal(Signal::CONT);
}
