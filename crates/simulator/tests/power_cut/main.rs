//! A power cut under the real binary, on a real filesystem.
//!
//! Killing a process leaves the page cache, so it proves nothing about syncs. Here the broker is frozen in the middle
//! of its work, and another starts on a copy of the device.

#![cfg(target_os = "linux")]

mod image;
mod load;

use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, thread};

use kampa_harness::{Profile, Server, Signal, build_kampa, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;

use crate::image::Image;
use crate::load::{Producer, TOPIC};

/// The last two write batches that are synced in their segments, and one of them shares a log with journaled ones.
const PRODUCERS: [Producer; 5] = [
    Producer { partition: 0, records_per_batch: 1, record_bytes: 50, batches_max: u64::MAX },
    Producer { partition: 0, records_per_batch: 20, record_bytes: 100, batches_max: 20_000 },
    Producer { partition: 1, records_per_batch: 50, record_bytes: 200, batches_max: 5_000 },
    Producer { partition: 1, records_per_batch: 30, record_bytes: 10_000, batches_max: 400 },
    Producer { partition: 2, records_per_batch: 3, record_bytes: 100_000, batches_max: 400 },
];
const GROUPS: [&str; 2] = ["first", "second"];

/// The power is cut once every client has had this many acknowledgements.
const ACKNOWLEDGEMENTS_MIN: u64 = 100;

#[derive(Debug, Default)]
struct Outcome {
    records: usize,
    records_lost: usize,
    commits: u64,
    commits_lost: u64,
}

#[test]
fn nothing_acknowledged_is_lost() {
    let outcome = cut_power_under_load("false");
    assert_eq!((outcome.records_lost, outcome.commits_lost), (0, 0), "{outcome:?}");
}

#[test]
fn write_caching_loses_records_which_shows_that_the_cut_is_real() {
    let outcome = cut_power_under_load("true");
    assert!(outcome.records_lost > 0, "{outcome:?}");
    assert_eq!(outcome.commits_lost, 0, "only the topic caches its writes");
}

fn cut_power_under_load(write_caching: &str) -> Outcome {
    let image = Image::format();
    let server = start_on(&image);
    let mut admin = server.client();
    let settings = [("write.caching", write_caching), ("segment.bytes", "8388608"), ("retention.ms", "-1")];
    assert_eq!(admin.call(7, &requests::create_topic(TOPIC, 3, &settings)).topics[0].error_code, ErrorCode::NONE);
    let find_coordinator = FindCoordinatorRequest { key: GROUPS[0].into(), ..Default::default() };
    assert_eq!(admin.call(3, &find_coordinator).error_code, ErrorCode::NONE);

    let (batches, commits) = (PRODUCERS.map(|_| AtomicU64::new(0)), GROUPS.map(|_| AtomicU64::new(0)));
    let (copy, acknowledged) = thread::scope(|scope| {
        // Owned here, so that a panic kills it and frees the clients that the scope waits for.
        let mut server = server;
        let producers = Vec::from_iter(PRODUCERS.iter().zip(&batches).map(|(producer, batches)| {
            let client = server.client();
            scope.spawn(move || producer.run(client, batches))
        }));
        for (group, commits) in GROUPS.iter().zip(&commits) {
            let client = server.client();
            scope.spawn(move || load::commit(client, group, commits));
        }
        let is_under_way = |count: &AtomicU64| count.load(Ordering::Relaxed) >= ACKNOWLEDGEMENTS_MIN;
        soon("every client to be under way", || batches.iter().chain(&commits).all(is_under_way).then_some(()));
        freeze(&server);
        let copy = image.after_power_cut();
        server.kill();
        (copy, Vec::from_iter(producers.into_iter().map(|producer| producer.join().unwrap())))
    });

    let survivor = start_on(&copy);
    let (mut client, mut outcome) = (survivor.client(), Outcome::default());
    for (producer, acknowledged) in PRODUCERS.iter().zip(acknowledged) {
        outcome.records += acknowledged.len();
        outcome.records_lost += producer.count_lost(&mut client, &acknowledged);
    }
    for (group, acknowledged) in GROUPS.iter().zip(commits.map(AtomicU64::into_inner)) {
        outcome.commits += acknowledged;
        outcome.commits_lost += acknowledged.saturating_sub(load::committed(&mut client, group));
    }
    println!("write.caching={write_caching}: {outcome:?}");
    outcome
}

fn start_on(image: &Image) -> Server {
    let settings = format!("log.dirs={}", image.root().join("data").display());
    Server::kampa(&build_kampa(Profile::Dev), &settings).started()
}

/// Returns once every thread has stopped. One that is in a system call finishes that first.
fn freeze(server: &Server) {
    server.signal(Signal::STOP);
    soon("every thread to stop", || {
        let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
        let mut statuses = threads.map(|thread| fs::read_to_string(thread.path().join("status")).unwrap_or_default());
        statuses.all(|status| status.contains("State:\tT")).then_some(())
    });
}
