//! `kafka-console-producer`.

use std::process::Command;

use kampa_harness::{Port, Signal, requests, soon};
use kampa_interop::{Broker, Release, three_nodes};
use kampa_protocol::batch::Compression;

use super::{CONSUMER, PRODUCER, at, consume, numbered, produce, wait_for};
use crate::fixture::{Ran, kampa, start_kafka, start_kampa, subcommand, theirs};

#[test]
fn lines_become_the_same_records_in_the_same_partitions_as_with_kafkas_tool() {
    let broker = Broker::start();
    let keyed: String = (0..40).map(|len| format!("h:1,i:NIL\t{}é\tv{len}\r\n", "k".repeat(len))).collect();
    let input = format!("{keyed}NIL\tk\tNIL\nh:1\tno key\nh:1\tk\tnever sent\n");
    let options = ["parse.key=true", "parse.headers=true", "null.marker=NIL"].join(" --reader-property ");
    let line = |topic| format!("{PRODUCER} {} --topic {topic} --reader-property {options}", at(&broker));
    ["ours", "theirs"].iter().for_each(|topic| broker.create_topic(topic, 7, &[]));
    let kafkas = Ran::of(start_kafka(Release::V4_4, &line("theirs"), &input));
    let ours = Ran::of(start_kampa(&format!("run-class {}", line("ours")), &input)).same_as(&kafkas);
    ours.failed_with("No key separator found on line number 42: 'h:1\tno key'");

    let shown = ["partition", "offset", "headers", "key"].map(|part| format!("--property print.{part}=true")).join(" ");
    let [ours, kafkas] = ["ours", "theirs"].map(|topic| {
        let printed = consume(&broker, &format!("--topic {topic} --from-beginning --max-messages 41 {shown}"));
        printed.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>()
    });
    assert_eq!(ours, kafkas);
}

#[test]
fn with_broker_list_keyless_lines_go_to_each_partition_in_turn() {
    let broker = Broker::start();
    broker.create_topic("spread", 3, &[]);
    let line = format!("console-producer --broker-list '{0}, {0}' --topic spread", broker.address());
    Ran::of(start_kampa(&line, &numbered(0..9))).succeeded();
    assert_eq!([0, 1, 2].map(|partition| broker.fetch("spread", partition, 0).high_watermark), [3; 3]);
}

#[test]
fn every_codec_and_level_of_acks_works_against_apache_kafka() {
    let broker = Broker::start_kafka();
    for (codec, acks) in Compression::ALL.into_iter().zip(["all", "1", "-1", "all", "0"]) {
        let options = format!("--topic codecs --compression-codec {codec} --request-required-acks {acks}");
        produce(&broker, &options, &numbered(0..1000)).succeeded();
    }
    let all = "--topic codecs --from-beginning --max-messages 5000";
    assert_eq!(consume(&broker, &format!("{all} --group ours")), numbered(0..1000).repeat(5));
    assert_eq!(broker.committed("ours", "codecs", 0).unwrap().0, 5000);
    assert_eq!(
        theirs(Release::V4_4, &format!("{CONSUMER} {} {all}", at(&broker))).succeeded(),
        numbered(0..1000).repeat(5)
    );
    let mut codecs: Vec<_> = broker.batches("codecs", 0).iter().map(|batch| batch.header.compression()).collect();
    codecs.dedup();
    assert_eq!(codecs, Compression::ALL);
}

#[test]
fn bytes_that_are_not_text_pass_through_both_tools() {
    let (broker, bytes) = (Broker::start(), b"\xff\xfe\0\rx\n\n\xc3");
    let producer = start_kampa(&format!("console-producer {} --topic raw", at(&broker)), "");
    producer.feed(bytes);
    producer.finish();
    let line = format!("console-consumer {} --topic raw --from-beginning --max-messages 3", at(&broker));
    assert_eq!(Command::new(kampa()).args(line.split(' ')).output().unwrap().stdout, [&bytes[..], b"\n"].concat());
}

#[test]
fn a_line_that_cannot_be_sent_is_named_and_those_before_it_arrive() {
    let broker = Broker::start();
    broker.create_topic("small", 1, &[("max.message.bytes", "500")]);
    let input = format!("{}{}\nafter\n", numbered(0..1000), "x".repeat(600));
    produce(&broker, "--topic small", &input).failed_with("line 1001 cannot be sent");
    assert_eq!(consume(&broker, "--topic small --from-beginning --max-messages 1000"), numbered(0..1000));
    assert_eq!(broker.fetch("small", 0, 0).high_watermark, 1000);

    produce(&broker, "--topic big --producer-property max.request.size=500", &input).failed_with("line 1001");
    assert_eq!(consume(&broker, "--topic big --partition 0 --offset 1000 --max-messages 1"), "after\n");
}

#[test]
fn mistakes_get_their_cause() {
    let broker = Broker::start();
    let cases = [
        ("--topic 'a b'", "line 1 cannot be sent"),
        ("--topic t --compression-codec brotli", "write none or gzip"),
        ("--topic t --property parse.key=maybe", "write true or false"),
        ("--topic t --producer-property transactional.id=x", "no transactions"),
        ("--topic t --request-required-acks 1 --producer-property enable.idempotence=true", "set acks=all"),
        ("--topic t --producer.config missing.properties", "check the path"),
    ];
    for (arguments, cause) in cases {
        // Some of these end before they have read anything, so the input comes from a file.
        let input = std::fs::File::open(broker.properties()).unwrap();
        let words = shlex::split(&format!("console-producer {} {arguments}", at(&broker))).unwrap();
        let output = Command::new(kampa()).args(words).stdin(input).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(cause), "{arguments}: {said}");
    }
}

#[test]
fn an_address_that_cannot_be_reached_is_named_and_so_is_an_advertised_one() {
    let (mut broker, port) = (Broker::start(), Port::reserve());
    let nowhere = format!("127.0.0.1:{}", port.number());
    let refused = start_kampa(&format!("console-producer --bootstrap-server {nowhere} --topic t"), "");
    broker.stop();
    broker.configure(&format!("advertised.listeners=PLAINTEXT://{nowhere}"));
    broker.start();
    produce(&broker, "--topic t", "").failed_with(&format!("advertised address {nowhere}"));
    Ran::of(refused).failed_with(&format!("cannot reach {nowhere}"));
}

#[test]
fn nothing_is_lost_repeated_or_reordered_while_each_broker_is_killed() {
    const EACH: usize = 30_000;
    let mut cluster = three_nodes("offsets.topic.replication.factor=3\noffsets.topic.num.partitions=1");
    let mut request = requests::create_topic("steady", 1, &[]);
    request.topics[0].replication_factor = 3;
    cluster[0].client().call(7, &request);
    let place = format!("--bootstrap-server {} --topic steady", cluster.bootstrap());
    let producer = start_kampa(&format!("console-producer {place} --batch-size 2000"), "0\n");
    let consumer =
        start_kampa(&format!("console-consumer {place} --partition 0 --offset 0 --max-messages {}", 3 * EACH + 1), "");
    wait_for(&consumer, "0\n");
    for (round, broker) in cluster.iter_mut().enumerate() {
        producer.feed(numbered(round * EACH + 1..(round + 1) * EACH + 1).as_bytes());
        broker.kill();
        broker.start();
        wait_for(&consumer, &format!("\n{}\n", (round + 1) * EACH));
    }
    producer.finish();
    assert!(consumer.finish().stdout == numbered(0..3 * EACH + 1));
    let rest = format!("console-consumer {place} --partition 0 --offset {} --timeout-ms 300", 3 * EACH + 1);
    assert_eq!(subcommand(&rest).succeeded(), "");
}

#[test]
fn mistyped_settings_get_the_nearest_name_and_javas_own_pass() {
    let options = "--topic t --property parse.keys=true --producer-property akcs=1 --producer-property linger.ms=5";
    let said = produce(&Broker::start(), options, "").stderr;
    let meant: Vec<_> = said.lines().filter_map(|line| line.split(' ').next_back()).collect();
    assert_eq!(meant, ["parse.key?", "acks?"]);
}

#[test]
fn without_acks_lines_outlast_a_small_batch_limit_and_a_restart_of_the_broker() {
    let mut broker = Broker::start();
    broker.create_topic("small", 1, &[("max.message.bytes", "20000")]);
    let line = format!("console-producer {} --topic small --request-required-acks 0", at(&broker));
    let producer = start_kampa(&line, &numbered(0..20_000));
    soon("every line", || (broker.fetch("small", 0, 0).high_watermark == 20_000).then_some(()));
    broker.stop();
    producer.feed(b"last\n");
    wait_for(&producer, "Trying again");
    broker.start();
    assert_eq!(consume(&broker, "--topic small --partition 0 --offset 20000 --max-messages 1"), "last\n");
}

#[test]
fn a_first_line_waits_for_a_lost_broker_and_is_named_at_an_interruption() {
    let mut broker = Broker::start();
    let line = format!("console-producer {} --topic t --producer-property max.request.size=200", at(&broker));
    // A line that is too large shows that the tool is running, without making it look up the topic.
    let producer = start_kampa(&line, &format!("{}\n", "x".repeat(200)));
    wait_for(&producer, "line 1 cannot be sent");
    broker.kill();
    producer.feed(b"waits\n");
    wait_for(&producer, "Trying again");
    producer.signal(Signal::INT);
    wait_for(&producer, "stopped before line 2");
}
