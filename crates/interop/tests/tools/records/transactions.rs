//! What the tools make of transactions.

use std::fs;

use kampa_interop::{Broker, Driver, Release};

use super::{CONSUMER, at, consume, numbered};
use crate::fixture::{compare, ours, start_kampa};

const DUMP: &str = "org.apache.kafka.tools.DumpLogSegments --files";

/// The files that are not empty, in the partition folders of a topic.
fn files(broker: &Broker, topic: &str, extensions: &[&str]) -> String {
    let folders = fs::read_dir(broker.data_dir()).unwrap().flatten();
    let folders = folders.filter(|folder| folder.file_name().to_string_lossy().starts_with(&format!("{topic}-")));
    let files = folders.flat_map(|folder| fs::read_dir(folder.path()).unwrap().flatten());
    let paths = files.filter(|file| file.metadata().unwrap().len() > 0).map(|file| file.path().display().to_string());
    Vec::from_iter(paths.filter(|path| extensions.iter().any(|extension| path.ends_with(extension)))).join(",")
}

#[test]
fn transactions_are_read_and_dumped_as_by_kafkas_tools() {
    let mut broker = Broker::start();
    broker.create_topic("t", 1, &[]);
    let steps = "p init, p begin, p send a, p commit, p begin, p send aborted, p abort, p begin, p send b, p commit,
        p begin, p send open";
    Driver::Java(Release::V4_4).transact(&broker, "t", steps);

    let read = |options| consume(&broker, &format!("--topic t --from-beginning {options}"));
    assert_eq!(read("--max-messages 4"), "a\naborted\nb\nopen\n");
    assert_eq!(read("--isolation-level read_committed --max-messages 2"), "a\nb\n");
    assert!(!read("--isolation-level read_committed --timeout-ms 300").contains("open"));
    let formatter = "--formatter org.apache.kafka.tools.consumer.TransactionLogMessageFormatter";
    let line = format!("{CONSUMER} {} --topic __transaction_state --from-beginning --max-messages 7", at(&broker));
    assert!(compare(&format!("{line} {formatter}")).succeeded().contains("CompleteAbort"));

    broker.stop();
    let dumped =
        compare(&format!("{DUMP} {} --print-data-log", files(&broker, "t", &[".log", ".txnindex", ".snapshot"])));
    let dumped = dumped.succeeded();
    for part in ["endTxnMarker: ABORT", "endTxnMarker: COMMIT", "firstOffset: 2 lastOffset: 3", "OptionalLong[6]"] {
        assert!(dumped.contains(part), "{dumped} lacks {part}");
    }
    let states = format!("{DUMP} {} --transaction-log-decoder", files(&broker, "__transaction_state", &[".log"]));
    assert!(compare(&states).succeeded().contains(r#""partitionIds":[0]"#));
}

#[test]
fn the_producers_test_commits_transactions_until_it_is_fenced() {
    let broker = Broker::start();
    broker.create_topic("t", 1, &[]);
    let line = format!("org.apache.kafka.tools.ProducerPerformance {} --topic t --payload-monotonic", at(&broker));
    ours(&format!("{line} --num-records 20 --throughput 200 --transaction-duration-ms 10")).succeeded();
    let read = |count| {
        consume(&broker, &format!("--topic t --from-beginning --isolation-level read_committed --max-messages {count}"))
    };
    assert_eq!(read(20), numbered(0..20));
    let batches = broker.batches("t", 0);
    assert!(batches.iter().all(|batch| batch.header.is_transactional()));
    assert!(batches.iter().filter(|batch| batch.header.is_control()).count() > 1);

    let line = format!("{line} --transactional-id x --throughput 100");
    let first = start_kampa(&format!("run-class {line} --num-records 1000000 --transaction-duration-ms 10"), "");
    read(21);
    ours(&format!("{line} --num-records 1")).succeeded();
    let complaint = first.fail().stderr;
    assert!(complaint.contains("PRODUCER_FENCED") || complaint.contains("INVALID_PRODUCER_EPOCH"), "{complaint}");
    ours(&format!("{line} --num-records 1 --command-property acks=1")).failed_with("acks=all");
}
