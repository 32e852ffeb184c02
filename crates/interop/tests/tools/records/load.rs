//! The tools that measure and verify. Figures differ from run to run, so only their places and decimals are compared.

use kampa_interop::{Broker, Release};
use kampa_protocol::Offset;

use super::{at, consume, numbered, produce};
use crate::fixture::{Ran, compare, ours, theirs};

/// A pattern that no output matches.
const NOTHING: &str = r"\z.";

/// Runs both tools, each with its own name for `{who}`.
#[track_caller]
fn compare_masking(line: &str, pattern: &str) -> Ran {
    let run = |who| format!("org.apache.kafka.tools.{}", line.replace("{who}", who));
    let mask = |ran: Ran| ran.masking("ours|theirs").masking(pattern);
    mask(ours(&run("ours"))).same_as(&mask(theirs(Release::V4_4, &run("theirs"))))
}

#[test]
fn the_producers_test_reports_as_kafkas_does() {
    let broker = Broker::start();
    let payloads = broker.folder().join("payloads");
    std::fs::write(&payloads, "x\ny\n").unwrap();
    let line = format!("ProducerPerformance {} --topic {{who}} --num-records 50 --throughput -1", at(&broker));
    let options = format!("--payload-file {} --warmup-records 5 --reporting-interval 600000", payloads.display());
    let steady = r"\d+\.\d{6} records|\d+\.\d\d |\d+ ms";
    compare_masking(&format!("{line} {options}"), steady).succeeded();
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
    assert!(
        compare_masking(&format!("{line} --num-records 2000"), times_and_rates)
            .succeeded()
            .ends_with("_, _, 0.0066, _\n")
    );
    compare(&format!("org.apache.kafka.tools.{line}")).failed_with("--num-records");
}

#[test]
fn the_latency_test_reports_as_kafkas_does() {
    let broker = Broker::start();
    let line =
        format!("EndToEndLatency {} --topic {{who}} --num-records 5 --record-size 9 --num-headers 2", at(&broker));
    compare_masking(&format!("{line} --producer-acks all"), r"\t\d+\.\d+|\d+\.\d{4} ms|th = \d+").succeeded();
    compare_masking(&format!("{line} --producer-acks 0"), NOTHING).failed_with("acks of 1 or all");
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
