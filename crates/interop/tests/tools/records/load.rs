//! The tools that measure and verify. Figures differ from run to run, so only their places and decimals are compared.

use std::collections::BTreeMap;
use std::process::Command;

use kampa_harness::{Signal, output_of, soon};
use kampa_interop::{Broker, Release};
use kampa_protocol::Offset;

use super::{at, consume, numbered, produce};
use crate::fixture::{Ran, compare, kampa, ours, start_kampa, theirs};

/// A pattern that no output matches.
const NOTHING: &str = r"\z.";

/// Runs both tools, each with its own name for `{who}`.
#[track_caller]
fn compare_masking(line: &str, pattern: &str) -> Ran {
    compare_measuring(line, pattern).0
}

/// Also returns the metrics of Kampa's tool, each of which Kafka's must print too.
#[track_caller]
fn compare_measuring(line: &str, pattern: &str) -> (Ran, BTreeMap<String, f64>) {
    let run = |who| format!("org.apache.kafka.tools.{}", line.replace("{who}", who));
    let [(ran, metrics), (kafkas, kafkas_metrics)] =
        [ours(&run("ours")), theirs(Release::V4_4, &run("theirs"))].map(|mut ran| {
            let table = ran.stdout.split_off(ran.stdout.find("\nMetric Name ").unwrap_or(ran.stdout.len()));
            let rows = table.lines().filter_map(|row| row.split_once(" : "));
            let rows = rows.filter_map(|(name, value)| Some((name.trim().to_owned(), value.parse().ok()?)));
            (ran.masking("ours|theirs").masking(pattern), BTreeMap::<_, f64>::from_iter(rows))
        });
    assert_eq!(metrics.keys().find(|&name| !kafkas_metrics.contains_key(name)), None);
    (ran.same_as(&kafkas), metrics)
}

#[test]
fn the_producers_test_reports_as_kafkas_does() {
    let broker = Broker::start();
    let payloads = broker.folder().join("payloads");
    std::fs::write(&payloads, "x\ny\n").unwrap();
    let line = format!("ProducerPerformance {} --topic {{who}} --num-records 50 --throughput -1", at(&broker));
    let options = format!("--payload-file {} --warmup-records 5 --reporting-interval 600000", payloads.display());
    let steady = r"\d+\.\d{6} records|\d+\.\d\d |\d+ ms";
    let (ran, metrics) = compare_measuring(&format!("{line} {options} --print-metrics"), steady);
    ran.succeeded();
    let metric = |name| metrics[&format!("producer-metrics:{name}:{{client-id=perf-producer-client}}")];
    let largest = broker.batches("ours", 0).iter().map(|batch| batch.header.size()).max().unwrap();
    assert_eq!([metric("record-send-total"), metric("batch-size-max")], [50.0, largest as f64]);
    assert_eq!(broker.fetch("ours", 0, 0).high_watermark, 50);
    compare_masking(&line, NOTHING).failed_with("--record-size");

    let keyed = "--payload-monotonic --key-distribution range --record-key-range 2 --throughput 1000";
    ours(&format!("org.apache.kafka.tools.ProducerPerformance {} --topic keyed --num-records 3 {keyed}", at(&broker)))
        .succeeded();
    let printed = consume(&broker, "--topic keyed --from-beginning --max-messages 3 --property print.key=true");
    assert_eq!(printed, "0\t0\n1\t1\n0\t2\n");
}

#[test]
fn the_consumers_test_reports_as_kafkas_does() {
    let broker = Broker::start();
    produce(&broker, "--topic t", &numbered(0..2000)).succeeded();
    let line = format!("ConsumerPerformance {} --topic t", at(&broker));
    let times_and_rates =
        r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3}|\d+\.\d{4}, 2000, \d+\.\d{4}, \d+, \d+, \d+\.\d{4}, \d+\.\d{4}";
    let (ran, metrics) = compare_measuring(&format!("{line} --num-records 2000 --print-metrics"), times_and_rates);
    assert!(ran.succeeded().ends_with("_, _, 0.0066, _\n"));
    let metric = |name| metrics[&format!("consumer-fetch-manager-metrics:{name}:{{client-id=perf-consumer-client}}")];
    let stored: usize = broker.batches("t", 0).iter().map(|batch| batch.header.size()).sum();
    assert_eq!([metric("records-consumed-total"), metric("bytes-consumed-total")], [2000.0, stored as f64]);
    compare(&format!("org.apache.kafka.tools.{line}")).failed_with("--num-records");

    let endless =
        "--topic t --group g --num-records 9999 --timeout 600000 --command-property auto.commit.interval.ms=50";
    let running = start_kampa(&format!("consumer-perf-test {} {endless}", at(&broker)), "");
    soon("a commit", || broker.committed("g", "t", 0).filter(|offset| offset.0 == 2000));
    running.signal(Signal::INT);
    assert_eq!((Ran::of(running).status, broker.group("g").members.len()), (Some(130), 0));
}

#[test]
fn progress_is_drawn_on_a_terminal_and_nowhere_else() {
    let broker = Broker::start();
    for (tool, label) in [
        ("producer-perf-test --record-size 1 --throughput -1", "Sending"),
        ("consumer-perf-test", "Reading"),
        ("e2e-latency --record-size 1 --producer-acks 1", "Timing"),
    ] {
        let line = format!("{tool} {} --topic t --num-records 3", at(&broker));
        assert_eq!(start_kampa(&line, "").finish().stderr, "");
        let mut python = Command::new("python3");
        python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]).arg(kampa()).args(line.split(' '));
        let screen = output_of(python.env("TERM", "xterm").env_remove("NO_COLOR"));
        assert!(screen.contains(label) && screen.contains("/3"), "{screen:?}");
    }
}

#[test]
fn the_latency_test_reports_as_kafkas_does() {
    let broker = Broker::start();
    let line =
        format!("EndToEndLatency {} --topic {{who}} --num-records 5 --record-size 9 --num-headers 2", at(&broker));
    compare_masking(&format!("{line} --producer-acks all"), r"\t\d+\.\d+|\d+\.\d{4} ms|th = \d+").succeeded();
    compare_masking(&format!("{line} --producer-acks 0"), NOTHING).failed_with("acks of 1 or all");
    ours(&format!("kafka.tools.EndToEndLatency {} ours 5 1 4000000000", broker.address())).failed_with("would not fit");
    ours(&format!("kafka.tools.EndToEndLatency {} ours 5 1 9", broker.address())).succeeded();
    assert_eq!(broker.fetch("ours", 0, 0).high_watermark, 10);
}

#[test]
fn the_verifiable_tools_print_the_same_events_as_kafkas() {
    let (broker, varying) = (Broker::start(), r#""timestamp":\d+|"avg_throughput":[\d.]+"#);
    let line = format!(
        "VerifiableProducer {} --topic {{who}} --max-messages 3 --repeating-keys 2 --value-prefix 7",
        at(&broker)
    );
    compare_masking(&line, varying).succeeded();
    let line =
        format!("VerifiableConsumer {} --topic {{who}} --group-id {{who}} --max-messages 3 --verbose", at(&broker));
    compare_masking(&line, varying).succeeded();
    assert_eq!(broker.committed("ours", "ours", 0), broker.committed("theirs", "theirs", 0));
    let partial = format!("VerifiableConsumer {} --topic ours --group-id partial --max-messages 2", at(&broker));
    ours(&format!("org.apache.kafka.tools.{partial}")).succeeded();
    assert_eq!(broker.committed("partial", "ours", 0), Some(Offset(2)));
    for tool in ["VerifiableProducer", "VerifiableConsumer"] {
        compare(&format!("org.apache.kafka.tools.{tool} {}", at(&broker))).failed_with("--topic");
    }
}
