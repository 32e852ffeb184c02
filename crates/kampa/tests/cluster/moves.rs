//! Replicas that move between one broker's log directories.

use std::fs;
use std::path::Path;

use kampa_harness::{Cluster, Server, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use kampa_protocol::messages::alter_replica_log_dirs::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic, AlterReplicaLogDirsRequest,
};
use kampa_protocol::messages::delete_topics::DeleteTopicsRequest;
use kampa_protocol::messages::describe_log_dirs::{DescribeLogDirsPartition, DescribeLogDirsRequest};

use crate::fixture::*;
use crate::router::Router;
use crate::workload::Workload;

const SLOW: &str = "replica.alter.log.dirs.io.max.bytes.per.second=1000";

fn with_two_dirs(nodes: usize, settings: &str) -> Cluster {
    let cluster = combined(nodes);
    cluster.iter().for_each(|node| node.configure(&format!("log.dirs=one,two\n{settings}")));
    cluster.started()
}

/// `dir` is absolute, or in the node's folder.
fn ask(node: &Server, topic: &str, partition: i32, dir: impl AsRef<Path>) -> ErrorCode {
    let topics = vec![AlterReplicaLogDirTopic { name: topic.into(), partitions: vec![partition], ..default() }];
    let path = node.folder().canonicalize().unwrap().join(dir).display().to_string().into();
    let request =
        AlterReplicaLogDirsRequest { dirs: vec![AlterReplicaLogDir { path, topics, ..default() }], ..default() };
    node.client().call(2, &request).results[0].partitions[0].error_code
}

/// A partition's copies, each with the last part of its directory's path.
fn copies(node: &Server, topic: &str, partition: i32) -> Vec<(String, DescribeLogDirsPartition)> {
    let mut found = Vec::new();
    for dir in node.client().call(4, &DescribeLogDirsRequest { topics: None, ..default() }).results {
        let name = dir.log_dir.rsplit('/').next().unwrap();
        let held = dir.topics.iter().filter(|it| it.name == topic).flat_map(|it| &it.partitions);
        found.extend(held.filter(|it| it.partition_index == partition).map(|it| (name.to_owned(), it.clone())));
    }
    found
}

#[track_caller]
fn await_home(node: &Server, topic: &str, partition: i32, dir: &str) {
    let is_home = || matches!(&copies(node, topic, partition)[..], [(name, it)] if name == dir && !it.is_future_key);
    soon(&format!("{topic}-{partition} to be in {dir} alone"), || is_home().then_some(()));
}

#[track_caller]
fn await_folders(dir: &Path, count: usize) {
    let names = || fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    soon("the folders to settle", || (names().filter(|name| name.starts_with(TOPIC)).count() == count).then_some(()));
}

/// A node with 100 KB in `one`, whose move to `two` would take minutes.
fn in_a_slow_move() -> Cluster {
    let cluster = with_two_dirs(1, SLOW);
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    (0..100).for_each(|_| _ = offer(&cluster[0], &produce(TOPIC, 0, &"x".repeat(1000))).unwrap());
    assert_eq!(ask(&cluster[0], TOPIC, 0, "two"), ErrorCode::NONE);
    await_folders(&cluster[0].folder().join("two"), 1);
    cluster
}

#[test]
fn leaders_followers_and_coordinators_move_under_load_and_lose_nothing() {
    let mut cluster = with_two_dirs(3, "");
    let mut workload = Workload::start(&cluster);
    let replicas = [(TOPIC, 0), (TOPIC, 1), (TOPIC, 2), ("__consumer_offsets", 0), ("__consumer_offsets", 1)];
    for dir in ["two", "one", "two"] {
        let all = || cluster.iter().flat_map(|node| replicas.map(|replica| (node, replica)));
        all().for_each(|(node, (topic, index))| assert_eq!(ask(node, topic, index, dir), ErrorCode::NONE));
        all().for_each(|(node, (topic, index))| await_home(node, topic, index, dir));
        workload.await_progress();
    }
    cluster[0].kill();
    cluster[0].start();
    workload.await_health();
    workload.verify();
    cluster.iter().for_each(|node| await_folders(&node.folder().join("one"), 0));
}

#[test]
fn the_only_replica_takes_writes_while_it_moves() {
    let cluster = with_two_dirs(1, "");
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    let (mut router, mut sent) = (Router::new(&cluster), Vec::new());
    for dir in ["two", "one", "two", "one"] {
        assert_eq!(ask(&cluster[0], TOPIC, 0, dir), ErrorCode::NONE);
        soon("the move to end", || {
            assert_eq!(router.append(&sent.len().to_string()), sent.len() as i64);
            sent.push(sent.len().to_string());
            (copies(&cluster[0], TOPIC, 0).len() == 1).then_some(())
        });
        await_home(&cluster[0], TOPIC, 0, dir);
    }
    assert_eq!(router.read(0, sent.len()), sent);
}

#[test]
fn a_throttled_move_shows_its_lag_and_goes_on_after_a_crash() {
    let mut cluster = in_a_slow_move();
    let (present, future) = soon("some of it to be copied", || {
        let [(_, present), (_, future)] = <[_; 2]>::try_from(copies(&cluster[0], TOPIC, 0)).unwrap();
        (future.partition_size > 0).then_some((present, future))
    });
    assert!(future.is_future_key && future.partition_size < present.partition_size);
    assert!((1..=100).contains(&future.offset_lag) && present.offset_lag == 0);

    cluster[0].kill();
    cluster[0].configure("replica.alter.log.dirs.io.max.bytes.per.second=100000000");
    cluster[0].start();
    await_home(&cluster[0], TOPIC, 0, "two");
    assert_eq!(Router::new(&cluster).read(0, 100).len(), 100);
}

#[test]
fn a_move_ends_when_it_is_cancelled_or_its_topic_is_deleted() {
    let cluster = in_a_slow_move();
    let two = cluster[0].folder().join("two");
    assert_eq!(ask(&cluster[0], TOPIC, 0, "one"), ErrorCode::NONE);
    await_home(&cluster[0], TOPIC, 0, "one");
    await_folders(&two, 0);

    assert_eq!(ask(&cluster[0], TOPIC, 0, "two"), ErrorCode::NONE);
    await_folders(&two, 1);
    let deletion = DeleteTopicsRequest { topic_names: vec![TOPIC.into()], timeout_ms: 30_000, ..default() };
    assert_eq!(cluster[0].client().call(5, &deletion).responses[0].error_code, ErrorCode::NONE);
    await_folders(&two, 0);
}

#[test]
fn a_destination_that_fails_costs_only_the_move() {
    let cluster = in_a_slow_move();
    fs::rename(cluster[0].folder().join("two"), cluster[0].folder().join("aside")).unwrap();
    await_log(&cluster[0], "events-0 stays where it is");
    await_home(&cluster[0], TOPIC, 0, "one");
    assert_eq!(offer(&cluster[0], &produce(TOPIC, 0, "more")), Ok(100));
}

#[cfg(target_os = "linux")]
#[test]
fn a_destination_that_is_too_small_costs_only_the_move() {
    let (image, mut cluster) = (kampa_harness::Image::format(32 << 20), combined(1));
    let small = image.root().join("small");
    cluster[0].configure(&format!("log.dirs=one,{}", small.display()));
    cluster.start();
    [TOPIC, "resident"].iter().for_each(|topic| create(&cluster[0], topic, &[&[1]], &[]));
    (0..30).for_each(|_| _ = offer(&cluster[0], &produce(TOPIC, 0, &"x".repeat(900_000))).unwrap());
    assert_eq!(ask(&cluster[0], TOPIC, 0, &small), ErrorCode::NONE);
    await_log(&cluster[0], "events-0 stays where it is");
    await_folders(&small, 0);
    assert_eq!([TOPIC, "resident"].map(|topic| offer(&cluster[0], &produce(topic, 0, "more"))), [Ok(30), Ok(0)]);
    assert!(!cluster[0].log().contains("is full"));
}

#[test]
fn a_directory_is_remembered_for_a_replica_that_has_not_arrived() {
    let cluster = with_two_dirs(2, "");
    assert_eq!(ask(&cluster[0], TOPIC, 0, "three"), ErrorCode::LOG_DIR_NOT_FOUND);
    assert_eq!(ask(&cluster[0], TOPIC, 0, "two"), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    await_home(&cluster[0], TOPIC, 0, "two");

    assert_eq!(ask(&cluster[1], TOPIC, 0, "two"), ErrorCode::REPLICA_NOT_AVAILABLE);
    let partitions = vec![ReassignablePartition { replicas: Some(vec![2]), ..default() }];
    let topics = vec![ReassignableTopic { name: TOPIC.into(), partitions, ..default() }];
    cluster[0].client().call(0, &AlterPartitionReassignmentsRequest { topics, ..default() });
    await_home(&cluster[1], TOPIC, 0, "two");
}
