//! Every client library produces, consumes in a group, commits and resumes.

use std::ops::Range;
use std::process::Command;

use kampa_harness::requests;
use kampa_interop::{Broker, Driver, NULL, Program, Release};
use kampa_protocol::Offset;
use kampa_protocol::batch::{RecordBatch, Scratch};

crate::cases!(round_trip {
    java_4_4: Driver::Java(Release::V4_4);
    java_2_1: Driver::Java(Release::V2_1);
    java_0_11: Driver::Java(Release::V0_11);
    librdkafka: Driver::Librdkafka;
    kcat: Driver::Kcat;
    kafka_python: Driver::KafkaPython;
    franz_go: Driver::FranzGo;
    sarama: Driver::Sarama;
    sarama_newest: Driver::SaramaNewest;
    kafkajs: Driver::KafkaJs;
});

const TOPIC: &str = "events";
const GROUP: &str = "readers";

/// Each round has a new consumer, which would repeat the first round's records if it did not resume from the commit.
fn round_trip(driver: Driver) {
    let broker = Broker::start();
    let partitions = 0..driver.codecs().len() as i32;
    broker.create_topic(TOPIC, partitions.end, &[]);

    for offsets in [0..100, 100..130] {
        let input: String = offsets.clone().map(|offset| key_and_value(offset) + "\n").collect();
        driver.produce(&broker, TOPIC, &headers(), &input);

        let expected: Vec<_> = partitions.clone().flat_map(|partition| lines(partition, offsets.clone())).collect();
        let mut consumed = driver.consume(&broker, TOPIC, GROUP, expected.len());
        // A stable sort, so that the order within each partition is still the consumer's.
        consumed.sort_by_key(|line| line.chars().next());
        assert_eq!(consumed, expected);

        for partition in partitions.clone() {
            assert_eq!(broker.committed(GROUP, TOPIC, partition), Some(Offset(offsets.end)));
        }
        assert_eq!(broker.group(GROUP).group_state, "Empty", "the consumer has left");
    }

    // A library that misreads the broker's versions quietly stops compressing, and its own consumer would not tell.
    for (partition, &codec) in partitions.zip(driver.codecs()) {
        let batches = broker.batches(TOPIC, partition);
        for batch in &batches {
            assert_eq!(batch.header.compression(), codec);
            assert!(batch.header.producer().is_some(), "the producer is idempotent");
        }
        let stored: Vec<_> = batches.iter().flat_map(|batch| stored_lines(partition, batch)).collect();
        assert_eq!(stored, lines(partition, 0..130));
    }
}

#[test]
fn kcat_passes_chinese_text_through_a_topic_made_on_first_use() {
    let broker = Broker::start();
    let kcat = |arguments: &[&str], input| {
        let mut command = Command::new("kcat");
        Program::start(command.args(["-b", &broker.address(), "-t", "greetings"]).args(arguments), input).finish()
    };
    kcat(&["-P"], "你好，世界\n");
    assert_eq!(kcat(&["-C", "-e"], "").stdout, "你好，世界\n");
    assert_eq!(requests::records_of(&broker.fetch("greetings", 0, 0)), [(0, "你好，世界".into())]);
}

/// Some libraries leave a batch plain unless compression shrinks it. The padding sees to that, even for one record.
fn headers() -> String {
    format!("origin=interop,padding={}", "ab".repeat(150))
}

fn key_and_value(offset: i64) -> String {
    match offset % 5 {
        3 => format!("{NULL}\tkeyless {offset}"),
        4 => format!("deleted-{offset}\t{NULL}"),
        _ => format!("key-{offset}\t第 {offset} 条"),
    }
}

/// What a driver prints for these records.
fn lines(partition: i32, offsets: Range<i64>) -> Vec<String> {
    offsets.map(|offset| format!("{partition}\t{offset}\t{}\t{}", headers(), key_and_value(offset))).collect()
}

/// A batch's records as a driver would print them.
fn stored_lines(partition: i32, batch: &RecordBatch) -> Vec<String> {
    let text = |bytes: Option<&[u8]>| bytes.map_or(NULL.into(), |bytes| String::from_utf8_lossy(bytes).into_owned());
    let (batch, mut scratch) = (batch.as_batch(), Scratch::new());
    batch.verify_checksum().expect("the checksum holds");
    let lines = batch.records(&mut scratch).expect("the batch decompresses").map(|record| {
        let record = record.expect("the record is well formed");
        let headers = record.headers.map(|header| header.expect("the header is well formed"));
        let headers: Vec<_> = headers.map(|header| text(Some(header.key)) + "=" + &text(header.value)).collect();
        format!("{partition}\t{}\t{}\t{}\t{}", record.offset.0, headers.join(","), text(record.key), text(record.value))
    });
    lines.collect()
}
