//! Real clients and Kafka's tools read what compaction leaves.

use std::fs;

use kampa_harness::soon;
use kampa_interop::{Broker, Driver, NULL, Release};

use crate::files::{assert_only, dump, starting_with};

crate::cases!(a_consumer_gets_the_latest_of_each_key {
    java_4_4: Driver::Java(Release::V4_4);
    librdkafka: Driver::Librdkafka;
    franz_go: Driver::FranzGo;
    kafkajs: Driver::KafkaJs;
});

const TOPIC: &str = "prices";

/// A partition in each of the driver's codecs, in which a pass has left an empty batch, partial ones, and a tombstone.
fn compacted(driver: Driver) -> Broker {
    let broker = Broker::start_with("log.cleaner.backoff.ms=10");
    let partitions = 0..driver.codecs().len() as i32;
    broker.create_topic(TOPIC, partitions.end, &[("cleanup.policy", "compact"), ("max.compaction.lag.ms", "1")]);
    driver.produce(&broker, TOPIC, "h=1", "tea\t1\njam\t1\n");
    let repeats = "rye\t2\n".repeat(96);
    driver.produce(&broker, TOPIC, "h=1", &format!("tea\t2\njam\t2\n{repeats}jam\t{NULL}\n"));
    for partition in partitions {
        let count = || broker.batches(TOPIC, partition).iter().map(|batch| batch.header.record_count).sum::<i32>();
        soon("compaction", || (count() == 3).then_some(()));
    }
    broker
}

fn a_consumer_gets_the_latest_of_each_key(driver: Driver) {
    let records = ["2\th=1\ttea\t2", "99\th=1\trye\t2", &format!("100\th=1\tjam\t{NULL}")];
    let in_partition = |partition| records.map(|record| format!("{partition}\t{record}"));
    let expected: Vec<_> = (0..driver.codecs().len()).flat_map(in_partition).collect();
    let mut consumed = driver.consume(&compacted(driver), TOPIC, "readers", expected.len());
    consumed.sort_by_key(|line| line.chars().next());
    assert_eq!(consumed, expected);
}

#[test]
fn kafka_verifies_compacted_segments() {
    let mut broker = compacted(Driver::FranzGo);
    broker.stop();
    let folders = (0..5).map(|partition| broker.data_dir().join(format!("{TOPIC}-{partition}")));
    let files: Vec<_> = folders.flat_map(|folder| fs::read_dir(folder).unwrap()).map(|it| it.unwrap().path()).collect();
    let is_kind =
        |path: &std::path::PathBuf, kinds: &[&str]| kinds.iter().any(|&kind| path.extension() == Some(kind.as_ref()));
    let of_kind = |kinds: &[&str]| Vec::from_iter(files.iter().filter(|path| is_kind(path, kinds)).cloned());

    let segments = dump(&of_kind(&["log"]), &["--deep-iteration"]);
    assert_eq!(starting_with("| offset: ", &segments).len(), 5 * 3, "{segments:?}");
    assert!(
        starting_with("baseOffset: ", &segments).iter().all(|line| line.ends_with("isvalid: true")),
        "{segments:?}"
    );
    // The tool remarks on every gap.
    assert_only(
        &segments,
        &["Dumping ", "Log starting offset: ", "baseOffset: ", "| offset: ", "Non-consecutive", "  "],
    );
    assert_only(&dump(&of_kind(&["index", "timeindex"]), &[]), &["Dumping ", "offset: ", "timestamp: ", "/"]);
}
