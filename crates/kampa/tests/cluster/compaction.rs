//! Compaction as replicas and operators see it.

use std::fs;

use kampa_harness::{Server, requests, soon};
use kampa_protocol::Timestamp;
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::alter_partition_reassignments::*;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_storage::ReadOnlyLog;

use crate::backups::{RESTORES, back_up};
use crate::fixture::{TOPIC, await_log, combined, create, default};
use crate::router::Router;

const QUICK: &str = "log.cleaner.backoff.ms=10\nlog.cleaner.max.compaction.lag.ms=1\nlog.cleaner.delete.retention.ms=0";
const COMPACT: &[(&str, &str)] = &[("cleanup.policy", "compact")];

/// `a=1` is a record, and `a` a tombstone.
fn keyed(partition: i32, record: &str) -> ProduceRequest {
    let (key, value) = record.split_once('=').map_or((record, None), |(key, value)| (key, Some(value)));
    let mut batch = BatchBuilder::new();
    batch.push(Timestamp(1_000), Some(key.as_bytes()), value.map(str::as_bytes), &[]);
    requests::produce(TOPIC, partition, &batch.finish())
}

/// The records in a broker's files, written as for [`keyed`].
fn stored(broker: &Server, topic: &str, partition: i32) -> Option<Vec<String>> {
    let records = ReadOnlyLog::open(broker.data_dir().join(format!("{topic}-{partition}"))).ok()?.read(0).ok()?;
    let show = |record: kampa_storage::Record| {
        let fields = [record.key(), record.value()].into_iter().flatten().map(String::from_utf8_lossy);
        fields.collect::<Vec<_>>().join("=")
    };
    records.map(|record| record.ok().map(show)).collect()
}

#[track_caller]
fn await_stored(broker: &Server, partition: i32, records: &[&str]) {
    soon(&format!("the files to hold {records:?}"), || {
        stored(broker, TOPIC, partition).filter(|found| found == records)
    });
}

#[test]
fn a_replica_that_was_away_does_not_bring_a_deleted_key_back() {
    let mut cluster = combined(3);
    cluster.nodes().for_each(|node| node.configure(QUICK));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1, 2, 3]], COMPACT);
    let mut router = Router::new(&cluster);
    router.deliver(&keyed(0, "secret=1"));
    await_stored(&cluster[2], 0, &["secret=1"]);
    cluster[2].kill();

    router.deliver(&keyed(0, "secret"));
    // Each of these takes a pass, any of which would drop the tombstone if it went by time alone.
    for record in ["other=1", "other=2", "other=3"] {
        router.deliver(&keyed(0, record));
        (0..2).for_each(|node| await_stored(&cluster[node], 0, &["secret", record]));
    }

    cluster.start();
    (0..3).for_each(|node| await_stored(&cluster[node], 0, &["other=3"]));
    router.await_isr(TOPIC, &[1, 2, 3]);
    cluster[0].kill();
    assert_eq!(router.deliver(&keyed(0, "other=4")), 5);
    (1..3).for_each(|node| await_stored(&cluster[node], 0, &["other=4"]));
}

#[test]
fn a_replica_that_was_removed_and_added_again_while_away_does_not_bring_a_deleted_key_back() {
    let mut cluster = combined(3);
    cluster.nodes().for_each(|node| node.configure(QUICK));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1, 3]], COMPACT);
    let mut router = Router::new(&cluster);
    router.deliver(&keyed(0, "secret=1"));
    await_stored(&cluster[2], 0, &["secret=1"]);
    cluster[2].kill();

    let reassign = |replicas: &[i32]| {
        let partitions = vec![ReassignablePartition { replicas: Some(replicas.into()), ..default() }];
        let topics = vec![ReassignableTopic { name: TOPIC.into(), partitions, ..default() }];
        let request = AlterPartitionReassignmentsRequest { topics, ..default() };
        soon("a controller", || {
            cluster[0].client().call(0, &request).responses.first()?.partitions[0].error_code.into_result().ok()
        });
    };
    reassign(&[1]);
    ["secret", "other=1"].iter().for_each(|record| _ = router.deliver(&keyed(0, record)));
    await_stored(&cluster[0], 0, &["other=1"]);
    reassign(&[1, 3]);
    cluster.start();
    await_stored(&cluster[2], 0, &["other=1"]);
}

#[test]
fn a_replica_that_is_restored_from_a_backup_does_not_bring_a_deleted_key_back() {
    for restore in RESTORES {
        let mut cluster = combined(3);
        cluster.nodes().for_each(|node| node.configure(QUICK));
        cluster.start();
        create(&cluster[0], TOPIC, &[&[1, 3]], COMPACT);
        let mut router = Router::new(&cluster);
        router.deliver(&keyed(0, "secret=1"));
        await_stored(&cluster[2], 0, &["secret=1"]);
        back_up(&mut cluster[2]);
        cluster.start();
        router.await_isr(TOPIC, &[1, 3]);
        ["secret", "other=1"].iter().for_each(|record| _ = router.deliver(&keyed(0, record)));
        [0, 2].iter().for_each(|&node| await_stored(&cluster[node], 0, &["other=1"]));

        // A second start makes sure that the controller has recorded more progress than the backup has.
        cluster[2].kill();
        cluster.start();
        restore(&mut cluster[2]);
        cluster.start();
        await_stored(&cluster[2], 0, &["other=1"]);
    }
}

#[test]
fn a_damaged_partition_is_reported_and_tried_again_and_stops_no_other() {
    let mut cluster = combined(1).started();
    create(&cluster[0], TOPIC, &[&[1], &[1]], COMPACT);
    let mut router = Router::new(&cluster);
    for (partition, record) in [(0, "a=1"), (0, "a=2"), (1, "b=1"), (1, "b=2")] {
        router.deliver(&keyed(partition, record));
    }
    cluster[0].stop();
    let segment = cluster[0].data_dir().join(format!("{TOPIC}-0/{:020}.log", 0));
    let whole = fs::read(&segment).unwrap();
    fs::write(&segment, [&whole[..65], b"?", &whole[66..]].concat()).unwrap();

    cluster[0].configure(QUICK);
    cluster.start();
    await_log(&cluster[0], "cannot compact events-0");
    await_stored(&cluster[0], 1, &["b=2"]);
    fs::write(&segment, whole).unwrap();
    await_stored(&cluster[0], 0, &["a=2"]);
}

#[test]
fn commits_outlive_the_compaction_of_their_topic() {
    let mut cluster = combined(1);
    cluster[0].configure(&format!("{QUICK}\noffsets.topic.num.partitions=1"));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    let mut router = Router::new(&cluster);
    (1..=20).for_each(|offset| router.commit("readers", offset));
    soon("a pass over the last commit", || {
        cluster[0].log().contains("__consumer_offsets-0 below offset 20").then_some(())
    });
    assert_eq!(stored(&cluster[0], "__consumer_offsets", 0).unwrap().len(), 1);

    cluster[0].kill();
    cluster.start();
    assert_eq!(router.committed("readers"), 20);
}
