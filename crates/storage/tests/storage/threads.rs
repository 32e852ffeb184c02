//! Appenders, a committer, housekeeping and readers at once, on the real disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::thread;

use kampa_protocol::batch::{BatchBuilder, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};
use kampa_storage::{Fetch, Log, LogConfig, LogDir, Options, OsDisk, ReadError};

use crate::support::*;

const BATCHES: i64 = 3_000;

/// The batch that belongs at `offset`, so that a reader can check any that it meets.
fn batch_at(offset: Offset) -> RecordBatch {
    let mut batch = BatchBuilder::new();
    let repeats = if offset.0 % 100 == 99 { 5_000 } else { offset.0 as usize % 40 };
    batch.push(NOW, None, Some(&offset.0.to_be_bytes().repeat(repeats)), &[]);
    let mut batch = batch.finish();
    (batch.header.base_offset, batch.header.leader_epoch) = (offset, 0);
    batch
}

fn append_all(dir: &LogDir, log: &Log) {
    for offset in (0..BATCHES).map(Offset) {
        // Staying near the durable end makes many rounds of this.
        while dir.is_congested() || offset - log.offsets().durable_end > 20 {
            thread::yield_now();
        }
        log.append(batch_at(offset), LeaderEpoch(0), NOW).unwrap();
    }
}

/// Follows the log to its end, and keeps going back to race with retention.
fn read_along(log: &Log) {
    let mut from = Offset(0);
    while from.0 < BATCHES {
        for start in [log.offsets().start, from] {
            match read(log, Fetch { max_bytes: 20_000, ..fetch(start.0) }) {
                Ok(batches) => {
                    assert!(batches.iter().zip(0..).all(|(batch, n)| *batch == batch_at(start + n)));
                    from = from.max(start + batches.len() as i64);
                }
                Err(ReadError::OutOfRange { start, .. }) => from = from.max(start),
                Err(error) => panic!("{error}"),
            }
        }
        thread::yield_now();
    }
}

#[test]
fn every_thread_sees_the_right_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options {
        memory_bytes: 300_000,
        open_files: 6,
        large_run_bytes: 44_000,
        checkpoint_bytes: 500_000,
        ..Options::default()
    };
    let open = || LogDir::open(Arc::new(OsDisk), folder.path(), options.clone(), NOW).unwrap();
    let dir = &open();
    let config = |index| LogConfig {
        segment_bytes: 100_000,
        retention_bytes: (index < 2).then_some(150_000),
        write_caching: index % 2 == 1,
        ..LogConfig::default()
    };
    let logs = dir.create_logs((0..4).map(|index| spec("t", PartitionId { index, ..ID }, config(index)))).unwrap();

    let (done, clock) = (&AtomicBool::new(false), &AtomicI64::new(NOW.0));
    let now = || Timestamp(clock.fetch_add(100, Relaxed));
    let commit = || match dir.take_round() {
        Some(round) => dir.complete_round(round.perform(), &mut Vec::new()).unwrap(),
        None => thread::yield_now(),
    };
    let maintain = || {
        dir.maintain(now()).and_then(|()| dir.apply_retention(now())).unwrap();
        thread::yield_now();
    };
    let churn = || {
        let id = PartitionId { topic: Uuid(now().0 as u128), index: 0 };
        let log = dir.create_logs([spec(&"u".repeat(249), id, LogConfig::default())]).unwrap().remove(0);
        assert_eq!(log.append(sized(50_000), LeaderEpoch(0), NOW).unwrap().base_offset, Offset(0));
        dir.delete_logs([id]).unwrap();
    };
    thread::scope(|scope| {
        for chore in [&commit as &(dyn Fn() + Sync), &maintain, &churn] {
            scope.spawn(move || {
                while !done.load(Relaxed) {
                    chore();
                }
            });
        }
        let spawn = |log| [scope.spawn(move || append_all(dir, log)), scope.spawn(move || read_along(log))];
        let workers: Vec<_> = logs.iter().flat_map(spawn).collect();
        let failures = workers.into_iter().filter_map(|worker| worker.join().err()).count();
        done.store(true, Relaxed);
        assert_eq!(failures, 0);
    });
    dir.close().unwrap();

    let reopened = open();
    assert_eq!(reopened.logs().len(), logs.len());
    for log in reopened.logs() {
        let expected: Vec<_> = (log.offsets().start.0..BATCHES).map(Offset).map(batch_at).collect();
        assert!(read_all(&log).unwrap() == expected, "{log:?}");
    }
}

#[test]
fn threads_that_commit_together_each_see_their_own_records_durable() {
    let folder = tempfile::tempdir().unwrap();
    let open = || LogDir::open(Arc::new(OsDisk), folder.path(), Options::default(), NOW).unwrap();
    let dir = open();
    let log = dir.create_logs([spec("t", ID, LogConfig::default())]).unwrap().remove(0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..100 {
                    let appended = log.append(sized(100), LeaderEpoch(0), NOW).unwrap();
                    dir.commit(NOW).unwrap();
                    assert!(log.offsets().durable_end >= appended.end);
                }
            });
        }
    });
    drop(dir);
    assert_eq!(read_all(&open().logs()[0]).unwrap().len(), 800);
}
