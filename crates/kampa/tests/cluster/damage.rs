//! Files that are damaged on a stopped or a running node.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use kampa_harness::{Cluster, Server, Signal, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use crate::fixture::*;
use crate::router::Router;

const COUNT: usize = 30;

/// Fills about three segments on each of `replicas`, and returns the values.
fn fill(cluster: &Cluster, replicas: &[i32]) -> Vec<String> {
    create(&cluster[0], TOPIC, &[replicas], &[("segment.bytes", "1048576")]);
    let (mut router, values) = (Router::new(cluster), Vec::from_iter((0..COUNT).map(value)));
    router.await_isr(TOPIC, replicas);
    values.iter().for_each(|value| _ = router.append(value));
    values
}

fn value(offset: usize) -> String {
    format!("{offset:02}").repeat(50_000)
}

fn first_segment(node: &Server) -> PathBuf {
    node.data_dir().join(format!("{TOPIC}-0/{:020}.log", 0))
}

fn flip(path: &Path, position: u64) {
    let (file, mut byte) = (File::options().read(true).write(true).open(path).unwrap(), [0]);
    file.read_exact_at(&mut byte, position).unwrap();
    file.write_all_at(&[byte[0] ^ 8], position).unwrap();
}

/// Flips a bit in the record at `offset`, which is among the first ten.
fn damage(node: &Server, offset: u64) {
    flip(&first_segment(node), offset * 100_000 + 50_000);
}

/// Whether `kampa check` succeeds, and what it says.
fn check(dir: &Path) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_kampa")).arg("check").arg(dir).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn fetch_from(node: &Server, offset: i64) -> Result<Vec<i64>, ErrorCode> {
    let data = node.client().call(12, &requests::fetch(TOPIC, &[(0, offset)])).responses.remove(0).partitions.remove(0);
    data.error_code.into_result().map(|()| requests::records_of(&data).iter().map(|record| record.0).collect())
}

fn stop_all(cluster: &mut Cluster) {
    cluster.nodes().for_each(|node| node.signal(Signal::TERM));
    cluster.nodes().for_each(|node| assert!(node.wait().success()));
}

/// Waits until the first node leads, as the preferred replica, and reads everything from it.
fn assert_first_serves(cluster: &Cluster, values: &[String]) {
    let mut router = Router::new(cluster);
    router.await_isr(TOPIC, &[1, 2, 3]);
    soon("the first node to lead", || (router.partitions(1, TOPIC)?[0].leader_id == 1).then_some(()));
    assert!(router.read(0, values.len()) == values);
}

#[test]
fn a_bit_that_flips_on_a_stopped_node_is_repaired_from_a_peer() {
    let mut cluster = combined(3).started();
    let values = fill(&cluster, &[1, 2, 3]);
    cluster[0].stop();
    let (dir, segment) = (cluster[0].data_dir(), first_segment(&cluster[0]));
    let (good, (is_sound, said)) = (fs::read(&segment).unwrap(), check(&dir));
    assert!(is_sound && said.contains("the metadata log and 1 partition"), "{said}");
    damage(&cluster[0], 4);
    let (bad, (is_sound, said)) = (fs::read(&segment).unwrap(), check(&dir));
    assert!(!is_sound && said.contains("damaged in offsets 4 to 4") && said.contains("1 fault"), "{said}");

    cluster[0].start();
    assert!(check(&dir).1.contains("locked"));
    assert_first_serves(&cluster, &values);
    await_log(&cluster[0], "repaired the segment of events-0 at offset 0 with 1 records");
    assert!(fs::read(&segment).unwrap() == good && fs::read(segment.with_extension("log.damaged")).unwrap() == bad);
    cluster[0].stop();
    let (is_sound, said) = check(&dir);
    assert!(is_sound && said.contains("KEPT"), "{said}");
}

#[test]
fn replicas_that_are_all_damaged_in_different_places_repair_each_other() {
    let mut cluster = combined(3).started();
    let values = fill(&cluster, &[1, 2, 3]);
    stop_all(&mut cluster);
    let good = fs::read(first_segment(&cluster[0])).unwrap();
    fs::remove_file(first_segment(&cluster[0])).unwrap();
    [(1, 2), (1, 5), (2, 3), (2, 8)].into_iter().for_each(|(node, offset)| damage(&cluster[node], offset));
    cluster.start();
    assert!(Router::new(&cluster).read(0, COUNT) == values);
    for node in cluster.iter() {
        soon("the repair", || fs::read(first_segment(node)).ok().filter(|found| *found == good));
    }
}

#[test]
fn the_scrub_finds_damage_that_nobody_reads_and_its_replica_leaves_the_isr_while_it_may_be_repaired() {
    let mut cluster = combined(4);
    cluster.iter().for_each(|node| node.configure("log.scrub.interval.ms=100"));
    cluster.start();
    let (values, mut router) = (fill(&cluster, &[1, 2, 3, 4]), Router::new(&cluster));
    for node in 0..3 {
        cluster[node].stop();
        cluster[node].start();
        router.await_isr(TOPIC, &[1, 2, 3, 4]);
    }
    // The one good copy is away, so the damage lasts. Two replicas stay, since min.insync.replicas needs them.
    cluster[3].stop();
    (0..3).for_each(|node| damage(&cluster[node], 4));
    let state = soon("a replica to leave", || router.partitions(1, TOPIC)?.pop().filter(|it| it.isr_nodes.len() == 2));
    assert_eq!(state.offline_replicas.iter().filter(|&&id| id != 4).count(), 1);
    router.append("more");

    cluster[3].start();
    cluster.iter().take(3).for_each(|node| await_log(node, "repaired the segment"));
    router.await_isr(TOPIC, &[1, 2, 3, 4]);
    assert!(router.read(0, COUNT)[..COUNT] == values);
}

#[test]
fn a_node_whose_journal_or_catalog_is_damaged_after_a_crash_fetches_what_it_may_lack() {
    let mut cluster = combined(3).started();
    let mut values = fill(&cluster, &[1, 2, 3]);
    for files in [&["kampa-journal.0", "kampa-journal.1"][..], &["kampa-catalog"]] {
        for _ in 0..3 {
            values.push("small".to_owned());
            Router::new(&cluster).append("small");
        }
        cluster[0].kill();
        let paths = files.iter().map(|name| cluster[0].data_dir().join(name));
        paths.filter(|path| fs::metadata(path).unwrap().len() > 0).for_each(|path| flip(&path, 30));
        cluster[0].start();
        await_log(&cluster[0], "may lack their last records");
        assert_first_serves(&cluster, &values);
    }
}

#[test]
fn offsets_with_no_good_copy_are_reported_and_skipped_only_on_request() {
    let mut cluster = combined(1).started();
    fill(&cluster, &[1]);
    let node = &mut cluster[0];
    node.stop();
    damage(node, 4);
    node.start();
    assert_eq!(fetch_from(node, 0), Ok(vec![0, 1, 2, 3]));
    await_log(node, "offsets 4 to 4 of events-0 are lost");
    assert_eq!(fetch_from(node, 4), Err(ErrorCode::CORRUPT_MESSAGE));
    assert_eq!(fetch_from(node, 5), Ok(vec![5, 6, 7, 8, 9]));
    assert_eq!(offer(node, &produce(TOPIC, 0, "more")), Ok(COUNT as i64));

    let configs =
        vec![AlterableConfig { name: "unclean.repair.enable".into(), value: Some("true".into()), ..default() }];
    let resources = vec![AlterConfigsResource { resource_type: 2, resource_name: TOPIC.into(), configs, ..default() }];
    let altered = node.client().call(1, &IncrementalAlterConfigsRequest { resources, ..default() });
    assert_eq!(altered.responses[0].error_code, ErrorCode::NONE);
    await_log(node, "discarded offsets 4 to 4 of events-0");
    assert_eq!(fetch_from(node, 4), Ok(vec![5, 6, 7, 8, 9]));
}

#[test]
fn a_leader_whose_file_rots_after_it_was_verified_is_told_by_its_follower() {
    let mut cluster = combined(3).started();
    let values = fill(&cluster, &[1, 2, 3]);
    cluster[0].stop();
    cluster[0].start();
    assert_first_serves(&cluster, &values);
    await_log(&cluster[0], "scrubbed");
    cluster[2].stop();
    fs::remove_dir_all(cluster[2].data_dir().join("events-0")).unwrap();
    damage(&cluster[0], 4);
    cluster[2].start();
    await_log(&cluster[0], "repaired the segment");
    assert_first_serves(&cluster, &values);
}

#[test]
fn replicas_that_a_crash_has_left_damaged_in_different_places_lose_nothing() {
    let mut cluster = combined(3).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    // Large enough to bypass the journal, which would make the bytes good again.
    let (mut router, values) = (Router::new(&cluster), Vec::from_iter((0..8).map(|offset| value(offset).repeat(3))));
    router.await_isr(TOPIC, &[1, 2]);
    values.iter().for_each(|value| _ = router.append(value));
    cluster.nodes().for_each(|node| node.signal(Signal::STOP));
    cluster.nodes().for_each(Server::kill);
    damage(&cluster[0], 8);
    damage(&cluster[1], 4);
    cluster.start();
    router.await_isr(TOPIC, &[1, 2]);
    assert!(router.read(0, values.len()) == values);
}

#[test]
fn a_coordinator_whose_log_is_damaged_loads_once_it_has_been_repaired() {
    let mut cluster = combined(3);
    // No replica can be spared, so whichever leads must wait for its repair.
    cluster.iter().for_each(|node| node.configure("min.insync.replicas=3\noffsets.topic.num.partitions=1"));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    let mut router = Router::new(&cluster);
    router.commit("readers", 1);
    router.await_isr("__consumer_offsets", &[1, 2, 3]);
    (2..10).for_each(|offset| router.commit("readers", offset));
    stop_all(&mut cluster);
    for (node, position) in cluster.iter().zip([70, 400, 700]) {
        flip(&node.data_dir().join(format!("__consumer_offsets-0/{:020}.log", 0)), position);
    }
    cluster.start();
    assert_eq!(Router::new(&cluster).committed("readers"), 9);
}
