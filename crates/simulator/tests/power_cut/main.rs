//! A power cut under the real binary, on real filesystems.
//!
//! Killing a process leaves the page cache, so it proves nothing about syncs. Here every node is frozen in the middle
//! of its work, and starts again on a copy of its device.

#![cfg(target_os = "linux")]

mod caller;
mod load;

use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, thread};

use kampa_harness::{Cluster, Image, Profile, Server, Signal, build_kampa, requests, soon};
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::metadata::MetadataRequest;

use crate::caller::{Caller, Power};
use crate::load::{Plan, Producer, TOPIC};

/// The last two write batches that are synced in their segments, and one of them shares a log with journaled ones.
const PLANS: [Plan; 5] = [
    Plan { partition: 0, records_per_batch: 1, record_bytes: 50, batches_max: u64::MAX },
    Plan { partition: 0, records_per_batch: 20, record_bytes: 100, batches_max: 20_000 },
    Plan { partition: 1, records_per_batch: 50, record_bytes: 200, batches_max: 5_000 },
    Plan { partition: 1, records_per_batch: 30, record_bytes: 10_000, batches_max: 400 },
    Plan { partition: 2, records_per_batch: 3, record_bytes: 100_000, batches_max: 400 },
];
const GROUPS: [&str; 2] = ["first", "second"];

/// The power is cut once every client has had this many acknowledgements.
const ACKNOWLEDGEMENTS_MIN: u64 = 100;

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    records: usize,
    records_lost: usize,
    records_repeated_or_reordered: usize,
    retries_refused: usize,
    commits: u64,
    commits_lost: u64,
}

#[test]
fn a_lone_node_loses_nothing_acknowledged() {
    assert_unharmed(cut_power_under_load(1, "false"));
}

#[test]
fn three_nodes_that_lose_power_together_lose_nothing_acknowledged() {
    assert_unharmed(cut_power_under_load(3, "false"));
}

#[test]
fn write_caching_loses_records_which_shows_that_the_cut_is_real() {
    let outcome = cut_power_under_load(1, "true");
    assert!(outcome.records_lost > 0, "{outcome:?}");
    assert_eq!(outcome.commits_lost, 0, "only the topic caches its writes");
}

#[track_caller]
fn assert_unharmed(outcome: Outcome) {
    assert_eq!(outcome, Outcome { records: outcome.records, commits: outcome.commits, ..Outcome::default() });
}

fn cut_power_under_load(nodes: usize, write_caching: &str) -> Outcome {
    let images = Vec::from_iter((0..nodes).map(|_| Image::format(1 << 30)));
    let (mut cluster, power) = (Cluster::kampa(&build_kampa(Profile::Dev), nodes, ""), Power::off());
    start_on(&images, &mut cluster);
    let (switch, mut caller) = (power.switch_on(), Caller::new(&cluster, &power));
    create_topics(&mut caller, nodes, write_caching);

    let mut producers = PLANS.map(|plan| Producer::new(plan, &mut caller));
    let (batches, commits) = (PLANS.map(|_| AtomicU64::new(0)), GROUPS.map(|_| AtomicU64::new(0)));
    let (copies, cluster) = thread::scope(|scope| {
        // Owned here, so that a panic kills the nodes and frees the clients that the scope waits for.
        let (mut cluster, _switch) = (cluster, switch);
        for (producer, batches) in producers.iter_mut().zip(&batches) {
            let caller = Caller::new(&cluster, &power);
            scope.spawn(move || producer.run(caller, batches));
        }
        for (group, commits) in GROUPS.iter().zip(&commits) {
            let caller = Caller::new(&cluster, &power);
            scope.spawn(move || load::commit(caller, group, commits));
        }
        let is_under_way = |count: &AtomicU64| count.load(Ordering::Relaxed) >= ACKNOWLEDGEMENTS_MIN;
        soon("every client to be under way", || batches.iter().chain(&commits).all(is_under_way).then_some(()));
        freeze(&cluster);
        let copies = Vec::from_iter(images.iter().map(Image::after_power_cut));
        cluster.nodes().for_each(Server::kill);
        (copies, cluster)
    });

    let (mut cluster, _switch, mut outcome) = (cluster, power.switch_on(), Outcome::default());
    start_on(&copies, &mut cluster);
    producers.into_iter().for_each(|producer| producer.audit(&mut caller, &mut outcome));
    for (group, acknowledged) in GROUPS.iter().zip(commits.map(AtomicU64::into_inner)) {
        outcome.commits += acknowledged;
        outcome.commits_lost += acknowledged.saturating_sub(load::committed(&mut caller, group));
    }
    println!("nodes={nodes}, write.caching={write_caching}: {outcome:?}");
    outcome
}

fn start_on(images: &[Image], cluster: &mut Cluster) {
    for (node, image) in cluster.iter().zip(images) {
        node.configure(&format!("log.dirs={}", image.root().join("data").display()));
    }
    cluster.start();
}

/// Returns once the records and the commits each have a topic with a replica in sync on every node.
fn create_topics(caller: &mut Caller, nodes: usize, write_caching: &str) {
    let settings = [("write.caching", write_caching), ("segment.bytes", "8388608"), ("retention.ms", "-1")];
    let mut request = requests::create_topic(TOPIC, 3, &settings);
    request.topics[0].replication_factor = nodes as i16;
    caller.demand(7, &request, |it| it.topics[0].error_code);
    caller.demand(3, &FindCoordinatorRequest { key: GROUPS[0].into(), ..Default::default() }, |it| it.error_code);
    soon("every replica to be in sync", || {
        let topics =
            caller.demand(12, &MetadataRequest { topics: None, ..Default::default() }, |it| it.error_code).topics;
        let mut partitions = topics.iter().flat_map(|topic| &topic.partitions);
        (topics.len() == 2 && partitions.all(|partition| partition.isr_nodes.len() == nodes)).then_some(())
    });
}

/// Returns once every thread has stopped. One that is in a system call finishes that first.
fn freeze(nodes: &[Server]) {
    nodes.iter().for_each(|node| node.signal(Signal::STOP));
    soon("every thread to stop", || {
        let threads =
            nodes.iter().flat_map(|node| fs::read_dir(format!("/proc/{}/task", node.pid())).unwrap()).flatten();
        let mut statuses = threads.map(|thread| fs::read_to_string(thread.path().join("status")).unwrap_or_default());
        statuses.all(|status| status.contains("State:\tT")).then_some(())
    });
}
