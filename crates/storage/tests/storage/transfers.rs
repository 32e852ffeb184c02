//! Moving a log between two directories, with a fault at each call.

use std::path::Path;
use std::sync::Arc;

use kampa_protocol::batch::{BatchBuilder, Marker, Outcome, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId};
use kampa_storage::disk::Fault;
use kampa_storage::{
    CompactionConfig, CompactionOptions, Disk, Error, Log, LogConfig, LogDir, Options, ReadError, SimDisk, Step,
    Transfer, Truncation, settle_transfers,
};

use crate::support::*;

const OTHER: &str = "/other";

fn keyed(mut batch: BatchBuilder, key: &str) -> RecordBatch {
    batch.push(NOW, Some(key.as_bytes()), Some(&[b'x'; 200]), &[]);
    batch.finish()
}

fn in_transaction(producer: i64) -> RecordBatch {
    keyed(BatchBuilder::new().producer(ProducerId(producer), 0, 0).transactional(), "t")
}

fn marker(producer: i64, outcome: Outcome) -> RecordBatch {
    Marker { outcome, coordinator_epoch: 0 }.to_batch(ProducerId(producer), 0, NOW)
}

fn open_other(disk: &SimDisk) -> LogDir {
    LogDir::open(Arc::new(disk.clone()), OTHER, Options::default(), NOW).unwrap()
}

fn compact(Fixture { dir, log, .. }: &Fixture) {
    let config = CompactionConfig { min_dirty_ppm: 0, min_lag_ms: 0, max_lag_ms: Some(0), delete_retention_ms: 1000 };
    let options = CompactionOptions { config, cleaned_everywhere: Offset(0), memory_bytes: 1 << 20, secret: 7 };
    let mut pass = dir.begin_compaction(log, options, NOW).unwrap().unwrap();
    while pass.step(NOW).unwrap() == Step::Unfinished {}
}

fn fill(fixture: &Fixture) {
    fixture.commit(["a", "b", "a", "c", "a", "d", "e", "f"].map(|key| keyed(BatchBuilder::new(), key)));
}

/// A compacted log of several segments and epochs, with an aborted and an open transaction, a producer whose records
/// have been deleted, and a start inside a segment. And a directory that expects it.
fn rich(seed: u64) -> (Fixture, LogDir) {
    let fixture = Fixture::create(SimDisk::new(seed), LogConfig { segment_bytes: 1000, ..LogConfig::default() });
    fixture.commit([keyed(BatchBuilder::new().producer(ProducerId(1), 0, 0), "first")]);
    fill(&fixture);
    compact(&fixture);
    fixture.log.begin_epoch(LeaderEpoch(3)).unwrap();
    fixture.commit([in_transaction(2), marker(2, Outcome::Abort), in_transaction(3)]);
    fixture.dir.delete_records([(ID, Offset(4))]).unwrap();
    let other = open_other(&fixture.disk);
    other.expect_logs(std::slice::from_ref(&fixture.log)).unwrap();
    (fixture, other)
}

/// All that a client or a peer could learn of a log.
fn portrait(log: &Log) -> String {
    let offsets = log.offsets();
    let producers =
        [1, 2, 3].map(|id| log.producer(ProducerId(id)).map(|it| (it.latest.epoch, it.latest.last_sequence)));
    let (records, aborted) = (read_all(log).unwrap(), log.aborted(offsets.start..offsets.end).unwrap());
    let epochs = (log.latest_epoch(), log.end_of_epoch(LeaderEpoch(0)));
    format!("{:?}", (offsets, producers, aborted, epochs, log.cleaned_end(), wire(&records)))
}

fn pass(transfer: &mut Transfer) -> Result<(), Error> {
    transfer.begin_pass()?;
    while transfer.step(400)?.is_some() {}
    Ok(())
}

fn hand_over(transfer: &mut Transfer) -> Result<Option<Log>, Error> {
    transfer.finish()?;
    transfer.depart()?.map(|departed| departed.arrive().map(|(log, _)| log)).transpose()
}

fn restart(disk: &SimDisk, all: bool) -> Vec<Log> {
    let dirs = [open(disk).unwrap(), open_other(disk)];
    settle_transfers(&dirs, all).unwrap();
    dirs.iter().for_each(|dir| dir.expect_logs(&[]).unwrap());
    let logs = Vec::from_iter(dirs.iter().flat_map(LogDir::logs));
    assert!(logs.is_empty() || dirs.iter().all(|dir| dir.expected_logs().unwrap().is_empty()));
    logs
}

#[test]
fn a_fault_at_any_call_of_a_move_leaves_exactly_one_whole_copy() {
    let mut homes = Vec::new();
    for calls in 0.. {
        let mut has_struck = false;
        for (fault, is_power_cut) in [(Fault::Halt, true), (Fault::Halt, false), (Fault::Io, true)] {
            let (fixture, other) = rich(calls);
            let (expected, before) = (portrait(&fixture.log), fixture.disk.calls());
            let mut transfer = Transfer::new(&fixture.dir, ID, &other, 0).unwrap();
            fixture.disk.fail_after(calls, fault);
            let _ = pass(&mut transfer).and_then(|()| hand_over(&mut transfer));
            has_struck |= fixture.disk.calls() - before > calls;
            fixture.disk.fail_after(u64::MAX / 2, fault);

            let disk = if is_power_cut { fixture.disk.reboot() } else { fixture.disk.restart() };
            // A start that cannot see every directory decides nothing, and loses nothing.
            assert!(restart(&disk, false).len() <= 1);
            let disk = disk.restart();
            let home = Vec::from_iter(restart(&disk, true).iter().map(|log| log.path().to_owned()));
            let logs = restart(&disk.reboot(), true);
            assert_eq!(Vec::from_iter(logs.iter().map(portrait)), [expected], "{fault:?} after {calls} calls");
            assert_eq!(home, [logs[0].path()]);
            homes.extend(home);
        }
        if !has_struck {
            break;
        }
    }
    assert!(homes[0].starts_with(ROOT) && homes.last().unwrap().starts_with(OTHER));
}

#[test]
fn a_move_follows_whatever_happens_to_the_log_meanwhile() {
    let changes: [fn(&Fixture); 5] = [
        fill,
        |fixture| fixture.log.begin_epoch(LeaderEpoch(9)).unwrap(),
        |fixture| drop(fixture.dir.delete_records([(ID, Offset(10))]).unwrap()),
        |fixture| {
            fixture.dir.truncate([(ID, Truncation::To(Offset(7)))]).unwrap();
            fill(fixture);
        },
        |fixture| {
            fixture.commit([marker(3, Outcome::Commit)]);
            fill(fixture);
            compact(fixture);
        },
    ];
    for (change, steps) in changes.into_iter().flat_map(|change| (0..16).map(move |steps| (change, steps))) {
        let (fixture, other) = rich(0);
        let mut transfer = Transfer::new(&fixture.dir, ID, &other, 0).unwrap();
        transfer.begin_pass().unwrap();
        (0..steps).for_each(|_| _ = transfer.step(400).unwrap());
        if steps == 15 {
            transfer.finish().unwrap();
        }
        change(&fixture);
        while transfer.step(400).unwrap().is_some() {}
        assert!(transfer.depart().unwrap().is_none(), "a copy that is behind has taken over");
        transfer.retract().unwrap();

        fixture.dir.commit(NOW).unwrap();
        let expected = portrait(&fixture.log);
        assert_eq!(portrait(&hand_over(&mut transfer).unwrap().unwrap()), expected);
        assert_eq!(portrait(&restart(&fixture.disk.reboot(), true)[0]), expected);
    }
}

#[test]
fn a_moved_log_still_waits_for_a_marker_to_be_replicated() {
    let (fixture, other) = rich(0);
    let end = fixture.log.offsets().end;
    fixture.log.set_high_watermark(end);
    fixture.commit([marker(3, Outcome::Commit)]);
    let log = hand_over(&mut Transfer::new(&fixture.dir, ID, &other, 0).unwrap()).unwrap().unwrap();
    assert_eq!(log.offsets().first_undecided, Some(end + -1));
    log.set_high_watermark(end + 1);
    assert_eq!(log.offsets().first_undecided, None);
}

#[test]
fn a_destination_that_is_full_or_taken_costs_only_the_move() {
    let (fixture, other) = rich(0);
    let error = pass(&mut Transfer::new(&fixture.dir, ID, &other, u64::MAX / 2).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Io { error, .. } if error.kind() == std::io::ErrorKind::StorageFull));

    overwrite(&fixture.disk, &Path::new(OTHER).join("t-0"), 0, b"in the way");
    let mut transfer = Transfer::new(&fixture.dir, ID, &other, 0).unwrap();
    assert!(matches!(hand_over(&mut transfer), Err(Error::FolderTaken { .. })));
    other.expect_logs(&[]).unwrap();
    assert!(other.expected_logs().unwrap().is_empty() && other.check_healthy().is_ok());
    fill(&fixture);
}

#[test]
fn a_copy_that_was_left_behind_does_not_stand_in_for_a_folder_that_has_been_removed() {
    let (fixture, other) = rich(0);
    Transfer::new(&fixture.dir, ID, &other, 0).unwrap().finish().unwrap();
    fill(&fixture);
    let disk = fixture.close();
    disk.remove(&path("t-0")).unwrap();
    assert!(restart(&disk.restart(), true).is_empty());
}

#[test]
fn damage_that_moves_along_is_not_served() {
    for is_known in [false, true] {
        let fixture = Fixture::new(LogConfig::default());
        fixture.commit([sized(100)]);
        let disk = fixture.close();
        overwrite(&disk, &segment(0, "log"), 100, b"?");
        let (fixture, other) = (Fixture::on(disk.clone()), open_other(&disk));
        assert!(!is_known || read_all(&fixture.log).is_err());
        other.expect_logs(std::slice::from_ref(&fixture.log)).unwrap();
        let log = hand_over(&mut Transfer::new(&fixture.dir, ID, &other, 0).unwrap()).unwrap().unwrap();
        assert_eq!(other.ailing_logs().len(), usize::from(is_known));
        assert!(matches!(read_all(&log), Err(ReadError::Damaged(_))));
    }
}

#[test]
fn a_log_that_has_lost_a_segment_moves_once_that_is_known_to_be_damage() {
    let (fixture, other) = rich(0);
    let first = names(&fixture.disk, &path("t-0")).into_iter().find(|name| name.ends_with(".log")).unwrap();
    fixture.disk.remove(&path("t-0").join(first)).unwrap();
    let attempt = || hand_over(&mut Transfer::new(&fixture.dir, ID, &other, 0).unwrap());
    assert!(attempt().is_err());
    while fixture.log.examine(100).unwrap() {}
    assert!(matches!(read_all(&attempt().unwrap().unwrap()), Err(ReadError::Damaged(_))));
}

#[test]
fn a_destination_that_fails_at_the_last_step_leaves_the_source_its_files() {
    let (fixture, other) = rich(0);
    let mut transfer = Transfer::new(&fixture.dir, ID, &other, 0).unwrap();
    transfer.finish().unwrap();
    let departed = transfer.depart().unwrap().unwrap();
    fixture.disk.fail_after(0, Fault::Io);
    assert!(departed.arrive().is_err());
    assert!(names(&fixture.disk, Path::new(ROOT)).iter().any(|name| name.ends_with("-stray")));
}

#[test]
fn a_copy_whose_name_a_new_topic_has_taken_does_not_stop_the_start() {
    let (fixture, other) = rich(0);
    Transfer::new(&fixture.dir, ID, &other, 0).unwrap().finish().unwrap();
    fixture.dir.delete_logs([ID]).unwrap();
    let namesake = kampa_protocol::PartitionId { topic: kampa_protocol::Uuid(2), ..ID };
    other.create_logs([spec("t", namesake, LogConfig::default())]).unwrap();
    let disk = fixture.disk.reboot();
    let dirs = [open(&disk).unwrap(), open_other(&disk)];
    settle_transfers(&dirs, true).unwrap();
    assert_eq!(Vec::from_iter(dirs.iter().flat_map(LogDir::logs).map(|log| log.id())), [namesake]);
}
