//! What is kept on disk, where, and for how long.

use kampa_harness::soon;
use kampa_protocol::ErrorCode;
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::describe_log_dirs::DescribeLogDirsRequest;

use crate::fixture::*;

const EAGER_RETENTION: &str = "log.retention.check.interval.ms=10";

fn await_start(broker: &mut Broker, offset: i64) {
    soon("retention", || (broker.list_offset(TOPIC, EARLIEST).offset >= offset).then_some(()));
    assert_eq!(broker.list_offset(TOPIC, EARLIEST).offset, offset);
}

#[test]
fn acknowledged_records_survive_a_kill_with_or_without_caching() {
    for caching in ["false", "true"] {
        let mut broker = Broker::with_topic(1, &[("write.caching", caching)]);
        let written = ["small".to_owned(), "large".repeat(100_000), "last".to_owned()];
        for value in &written {
            broker.append(&batch(&[value]));
        }
        broker.restart(Stop::Kill);
        assert!(values(&broker.read(TOPIC, 0, 0)) == written, "write.caching={caching}");
    }
}

#[test]
fn deleted_records_stay_deleted_after_a_kill() {
    let mut broker = Broker::with_topic(1, &[]);
    broker.create("compacted", 1, &[("cleanup.policy", "compact")]);
    broker.find_coordinator();
    broker.append(&batch(&["a", "b", "c"]));
    let steps = [
        (TOPIC, 4, Err(ErrorCode::OFFSET_OUT_OF_RANGE)),
        (TOPIC, -2, Err(ErrorCode::OFFSET_OUT_OF_RANGE)),
        ("missing", 0, Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)),
        ("compacted", 0, Err(ErrorCode::POLICY_VIOLATION)),
        ("__consumer_offsets", 0, Err(ErrorCode::INVALID_TOPIC_EXCEPTION)),
        (TOPIC, 2, Ok(2)),
        (TOPIC, 1, Ok(2)),
    ];
    for (topic, offset, expected) in steps {
        assert_eq!(broker.delete_records(topic, offset), expected, "{topic}@{offset}");
    }
    broker.restart(Stop::Kill);
    assert_eq!(broker.read(TOPIC, 0, 1).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    assert_eq!(broker.delete_records(TOPIC, LATEST), Ok(3));
}

#[test]
fn retention_by_time_takes_even_the_last_segment_but_spares_what_it_should() {
    let mut broker = Broker::start(&format!("{EAGER_RETENTION}\nlog.retention.ms=3600000"));
    let spared =
        [("compacted", ("cleanup.policy", "compact")), ("stamped", ("message.timestamp.type", "LogAppendTime"))];
    let ancient = timed_batch(BatchBuilder::new(), &[1_000]);
    for (topic, setting) in spared {
        broker.create(topic, 1, &[setting]);
        assert_eq!(broker.offer(topic, 0, &ancient), Ok(0));
    }
    broker.create(TOPIC, 1, &[]);
    // By the second deletion, a whole pass has seen the other topics.
    for offset in 0..2 {
        assert_eq!(broker.append(&ancient), offset);
        await_start(&mut broker, offset + 1);
    }
    assert_eq!(spared.map(|(topic, _)| broker.list_offset(topic, EARLIEST).offset), [0, 0]);
    broker.restart(Stop::Kill);
    assert_eq!(broker.append(&ancient), 2);
}

#[test]
fn retention_by_size_keeps_at_least_the_limit() {
    let mut broker = Broker::start(EAGER_RETENTION);
    broker.create(TOPIC, 1, &[("segment.bytes", "1048576"), ("retention.bytes", "1000000")]);
    for _ in 0..4 {
        broker.append(&batch(&["x".repeat(600_000)]));
    }
    await_start(&mut broker, 2);
}

#[test]
fn partitions_are_spread_over_the_log_dirs_and_found_again() {
    let mut broker = Broker::start("log.dirs=one,two");
    broker.create(TOPIC, 4, &[]);
    for partition in 0..4 {
        broker.offer(TOPIC, partition, &batch(&[partition.to_string()])).unwrap();
    }
    broker.restart(Stop::Kill);
    for partition in 0..4 {
        assert_eq!(values(&broker.read(TOPIC, partition, 0)), [partition.to_string()]);
    }
    let dirs = broker.call(4, &DescribeLogDirsRequest { topics: None, ..default() }).results;
    assert_eq!(dirs.iter().map(|dir| dir.topics[0].partitions.len()).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn log_dirs_may_change_order_but_not_leave_one_out() {
    let mut broker = Broker::start("log.dirs=one,two");
    broker.create(TOPIC, 2, &[]);
    broker.offer(TOPIC, 1, &batch(&["kept"])).unwrap();
    assert!(broker.server.stop().success());
    let original = std::fs::read_to_string(broker.server.properties()).unwrap();
    let set_dirs =
        |broker: &Broker, dirs| std::fs::write(broker.server.properties(), original.replace("one,two", dirs));

    set_dirs(&broker, "one,tow").unwrap();
    broker.server.launch();
    assert!(!broker.server.wait().success());
    assert!(broker.server.log().contains("two\" is one of this broker's log directories"));
    assert!(!broker.server.folder().join("tow").exists());

    set_dirs(&broker, "new,two,one").unwrap();
    broker.server.start();
    broker.client = broker.server.client();
    assert_eq!(values(&broker.read(TOPIC, 1, 0)), ["kept"]);
}
