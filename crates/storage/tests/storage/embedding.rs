//! The API for embedders.

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use kampa_protocol::batch::{BatchBuilder, Compression};
use kampa_protocol::{BrokerId, Timestamp, Uuid};
use kampa_storage::disk::{Access, Fault, PlainDisk};
use kampa_storage::{
    Disk, Error, EventLog, Identity, LogConfig, LogDir, LogOptions, NewRecord, Options, OsDisk, ReadOnlyLog, Reader,
    SimDisk, Store,
};

use crate::support::*;

fn store(disk: &SimDisk) -> Result<Store, Error> {
    Store::open_on(Arc::new(disk.clone()), ROOT.into())
}

fn new_log(options: LogOptions) -> (SimDisk, Store, EventLog) {
    let disk = SimDisk::new(0);
    let store = store(&disk).unwrap();
    let log = store.log_with("t", options).unwrap();
    (disk, store, log)
}

fn read_only(disk: &SimDisk) -> Result<ReadOnlyLog, Error> {
    ReadOnlyLog::open_on(Arc::new(disk.clone()), path("t-0"))
}

fn time(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}

/// Commits a record for each number, whose value and time it is.
fn commit(log: &EventLog, numbers: Range<u64>) {
    for n in numbers {
        log.append_all(&[NewRecord::new("key", &n.to_string()).at(time(n))]).unwrap();
    }
    log.commit().unwrap();
}

fn numbers(reader: &mut Reader) -> Vec<u64> {
    reader.map(|record| str::from_utf8(record.unwrap().value().unwrap()).unwrap().parse().unwrap()).collect()
}

#[test]
fn every_part_of_a_record_comes_back_once_it_is_committed() {
    let (disk, _, log) = new_log(LogOptions::new());
    let full = NewRecord::new("k", "v").at(time(7)).headers(&[("a", b"1"), ("b", b"")]);
    assert_eq!(log.append_all(&[full, NewRecord::keyless(""), NewRecord::tombstone("k")]).unwrap(), 0..3);
    assert_eq!(log.read(0).unwrap().count(), 0);
    log.commit().unwrap();

    let log = store(&disk.reboot()).unwrap().log("t").unwrap();
    let records: Vec<_> = log.read(0).unwrap().map(Result::unwrap).collect();
    let parts: Vec<_> = records.iter().map(|record| (record.offset(), record.key(), record.value())).collect();
    let (k, v, empty) = (Some(&b"k"[..]), Some(&b"v"[..]), Some(&b""[..]));
    assert_eq!(parts, [(0, k, v), (1, None, empty), (2, k, None)]);
    assert_eq!(records[0].time(), time(7));
    assert_eq!(records[0].headers().collect::<Vec<_>>(), [(&b"a"[..], Some(&b"1"[..])), (b"b", empty)]);
}

#[test]
fn each_mistake_has_its_own_error() {
    let (disk, opened, log) = new_log(LogOptions::new().segment_bytes(0));
    commit(&log, 0..3);
    assert!(matches!(store(&disk), Err(Error::Locked { .. })));
    assert!(matches!(log.read(4), Err(Error::OutOfRange { offset: 4, start: 0, end: 3 })));
    assert!(matches!(log.append("k", [0; 2000]), Err(Error::TooLarge { .. })));
    assert!(matches!(opened.log("../up"), Err(Error::BadName { .. })));
    assert!(matches!(ReadOnlyLog::open_on(Arc::new(disk.clone()), ROOT.into()), Err(Error::NotALog { .. })));

    let gone = opened.log("gone").unwrap();
    assert!(opened.delete_log("gone").unwrap());
    assert!(matches!(gone.append("k", "v"), Err(Error::Deleted { .. })));
    opened.close().unwrap();
    assert!(matches!(log.append("k", "v"), Err(Error::Closed { .. })));

    overwrite(&disk, &segment(0, "log"), 70, b"?");
    for mut reader in
        [store(&disk).unwrap().log("t").unwrap().read(0).unwrap(), read_only(&disk).unwrap().read(0).unwrap()]
    {
        assert!(matches!(reader.by_ref().collect::<Vec<_>>()[..], [Err(Error::Damaged { .. })]));
    }

    let (disk, identity) =
        (SimDisk::new(0), Identity { cluster_id: Uuid(5), node_id: BrokerId(1), directory_id: Uuid(6) });
    drop(LogDir::open(Arc::new(disk.clone()), ROOT, Options { identity: Some(identity), ..Options::default() }, NOW));
    assert!(matches!(store(&disk), Err(Error::BelongsToBroker { .. })));
}

#[test]
fn reading_starts_at_an_offset_or_a_time() {
    let (disk, store, log) = new_log(LogOptions::new().segment_bytes(1024));
    commit(&log, 0..300);
    let folder = read_only(&disk).unwrap();
    for n in [0, 1, 150, 299, 300] {
        assert_eq!(numbers(&mut log.read(n).unwrap()), Vec::from_iter(n..300));
        assert_eq!(numbers(&mut log.read_since(time(n)).unwrap()), Vec::from_iter(n..300));
    }
    store.close().unwrap();
    for n in [0, 1, 150, 299, 300] {
        assert_eq!(numbers(&mut folder.read(n).unwrap()), Vec::from_iter(n..300));
        assert_eq!(numbers(&mut folder.read_since(time(n)).unwrap()), Vec::from_iter(n..300));
    }
    assert!(matches!(folder.read(301), Err(Error::OutOfRange { end: 300, .. })));
}

#[test]
fn a_read_only_log_waits_for_a_batch_that_is_half_written() {
    let batch = |n: i64| {
        let mut batch = BatchBuilder::new().compression(Compression::Lz4);
        batch.push(Timestamp(n), None, Some(n.to_string().as_bytes()), &[]);
        batch.finish()
    };
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([batch(0), batch(1)]);
    let disk = fixture.close();
    let whole = contents(&disk, &segment(0, "log"));
    for len in whole.len() / 2..whole.len() {
        disk.open(&segment(0, "log"), Access::Write).unwrap().set_len(len as u64).unwrap();
        let mut reader = read_only(&disk).unwrap().read(0).unwrap();
        assert_eq!(numbers(&mut reader), [0]);
        assert!(!reader.wait(Duration::ZERO).unwrap());
        overwrite(&disk, &segment(0, "log"), 0, &whole);
        assert!(reader.wait(Duration::ZERO).unwrap());
        assert_eq!(numbers(&mut reader), [1]);
    }
}

#[test]
fn a_read_only_log_tells_of_a_truncation_and_of_a_length_that_runs_past_the_end() {
    let (disk, store, log) = new_log(LogOptions::default());
    commit(&log, 0..200);
    store.close().unwrap();
    let mut reader = read_only(&disk).unwrap().read(0).unwrap();
    assert_eq!(numbers(&mut reader).len(), 200);
    let store = self::store(&disk).unwrap();
    store.log("t").unwrap().truncate(190).unwrap();
    assert!(matches!(reader.next(), Some(Err(Error::Truncated { end: 190 }))));

    let (disk, store, log) = new_log(LogOptions::default());
    // Enough batches for the index to name a later one.
    (0..200).for_each(|n| commit(&log, n..n + 1));
    store.close().unwrap();
    overwrite(&disk, &segment(0, "log"), 9, &[1]);
    let first = read_only(&disk).and_then(|log| log.read(0)?.next().transpose());
    assert!(matches!(first, Err(Error::Damaged { .. })), "{first:?}");
}

#[test]
fn a_store_whose_log_has_vanished_does_not_open_until_that_is_given_up() {
    let (disk, store, log) = new_log(LogOptions::default());
    commit(&log, 0..1);
    store.close().unwrap();
    disk.remove(&path("t-0")).unwrap();
    for _ in 0..2 {
        assert!(matches!(self::store(&disk), Err(Error::Damaged { .. })));
    }
    disk.remove(&path("kampa-catalog")).unwrap();
    assert_eq!(self::store(&disk).unwrap().log_names(), [""; 0]);
}

#[test]
fn a_truncation_stops_only_the_readers_that_are_past_it() {
    let (_, _, log) = new_log(LogOptions::new());
    commit(&log, 0..10);
    let [mut behind, mut ahead] = [3, 7].map(|offset| log.read(offset).unwrap());
    assert!(behind.next().is_some() && ahead.next().is_some());
    log.truncate(5).unwrap();
    commit(&log, 50..55);
    assert_eq!(numbers(&mut behind), [4, 50, 51, 52, 53, 54]);
    assert!(matches!(ahead.next(), Some(Err(Error::Truncated { end: 5 }))));
}

#[test]
fn a_truncation_inside_a_batch_survives_a_power_cut_at_any_call() {
    for (start, calls) in [0, 4].into_iter().flat_map(|start| (0..).take(220).map(move |calls| (start, calls))) {
        let disk = SimDisk::new(calls);
        let log = store(&disk).unwrap().log("t").unwrap();
        commit(&log, 0..3);
        commit(&log, 3..10);
        log.delete_before(start).unwrap();
        disk.fail_after(calls, Fault::Halt);
        let is_done = log.truncate(6).is_ok();
        assert!(is_done || calls < 219, "the last call has been reached");

        let log = store(&disk.reboot()).unwrap().log("t").unwrap();
        let found = numbers(&mut log.read(start).unwrap());
        assert!(
            found == Vec::from_iter(start..6) || (!is_done && found == Vec::from_iter(start..10)),
            "{calls}: {found:?}"
        );
        assert_eq!(log.offsets().start, start);
    }
}

#[test]
fn retention_deletes_whole_segments_and_a_late_reader_is_told() {
    let (_, store, log) = new_log(LogOptions::new().segment_bytes(1024).retain_bytes(2048));
    commit(&log, 0..1000);
    let mut late = log.read(0).unwrap();
    store.apply_retention().unwrap();
    assert!((2048..3072).contains(&log.size()));
    assert!(matches!(late.next(), Some(Err(Error::OutOfRange { offset: 0, .. }))));
    assert_eq!(numbers(&mut log.read(log.offsets().start).unwrap()), Vec::from_iter(log.offsets()));

    store.log_with("t", LogOptions::new().retain_for(Duration::from_secs(60))).unwrap();
    store.apply_retention().unwrap();
    assert_eq!(log.offsets(), 1000..1000);
}

#[test]
fn a_follower_sees_every_threads_records_with_both_kinds_of_system_call() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let plain = Store::open_on(Arc::new(PlainDisk), folders[1].path().to_owned());
    for (store, folder) in [Store::open(&folders[0]), plain].into_iter().zip(&folders) {
        let store = store.unwrap();
        let log = store.log("t").unwrap();
        let value = |n: usize| vec![n as u8; if n == 9 { 400_000 } else { n }];
        thread::scope(|scope| {
            let follower = scope.spawn(|| log.read(0).unwrap().follow().map(Result::unwrap).take(400).count());
            for writer in 0..8 {
                let log = &log;
                scope.spawn(move || {
                    for n in 0..50 {
                        let offset = log.append([writer], value(n)).unwrap();
                        log.commit().unwrap();
                        let record = log.read(offset).unwrap().next().unwrap().unwrap();
                        assert!((record.key(), record.value()) == (Some(&[writer][..]), Some(&value(n)[..])));
                    }
                });
            }
            assert_eq!(follower.join().unwrap(), 400);
        });
        drop((store, log));
        let log = Store::open_on(Arc::new(OsDisk), folder.path().to_owned()).unwrap().log("t").unwrap();
        assert_eq!(log.read(0).unwrap().map(Result::unwrap).count(), 400);
    }
}

#[test]
fn the_housekeeper_shows_uncommitted_records_to_a_read_only_follower() {
    let folder = tempfile::tempdir().unwrap();
    let log = Store::open(&folder).unwrap().log("t").unwrap();
    let mut follower = ReadOnlyLog::open(log.path()).unwrap().read(0).unwrap();
    log.append("key", "1").unwrap();
    assert!(follower.wait(Duration::from_secs(60)).unwrap());
    assert_eq!(numbers(&mut follower), [1]);
}

/// Random calls with wild arguments, checked against a list. Then random damage, which may only cause errors.
#[test]
fn no_calls_and_no_bytes_cause_a_panic() {
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut disk = SimDisk::new(seed);
        let mut opened = store(&disk).unwrap();
        let mut log = opened.log("t").unwrap();
        let (mut model, mut start, mut readers) = (Vec::<Vec<u8>>::new(), 0, Vec::new());
        for _ in 0..60 {
            let end = model.len() as u64;
            let offset = [random.u64(..=end + 1), random.u64(..=end), u64::MAX, 1 << 63][random.usize(..10) / 3];
            let is_inside = (start..=end).contains(&offset);
            match random.u8(..12) {
                0..4 => {
                    let value = vec![random.u8(..); [0, 10, 10, 500, 40_000, 300_000][random.usize(..6)]];
                    let record = NewRecord::new("key", &value).at(time(random.u64(..) >> random.u8(..64)));
                    match log.append_all(&vec![record; random.usize(..4)]) {
                        Ok(offsets) => model.extend(offsets.map(|_| value.clone())),
                        Err(error) => assert!(matches!(error, Error::TooLarge { .. }), "seed {seed}: {error}"),
                    }
                }
                4 => {
                    assert_eq!(log.truncate(offset).is_ok(), is_inside, "seed {seed}");
                    model.truncate(if is_inside { offset } else { end } as usize);
                }
                5 => {
                    assert_eq!(log.delete_before(offset).is_ok(), offset <= end, "seed {seed}");
                    start = if is_inside { offset } else { start };
                }
                6 => {
                    let span = [Duration::ZERO, Duration::MAX][random.usize(..2)];
                    let options =
                        LogOptions::new().segment_bytes(random.u64(..) >> random.u8(40..64)).segment_span(span);
                    opened.log_with("t", options.retain_for(Duration::MAX).retain_bytes(u64::MAX)).unwrap();
                    opened.apply_retention().unwrap();
                }
                7 => {
                    log.commit().unwrap();
                    disk = disk.reboot();
                    opened = store(&disk).unwrap();
                    (log, readers) = (opened.log("t").unwrap(), Vec::new());
                }
                8 => readers.push(log.read_since(time(random.u64(..) >> random.u8(..64))).unwrap()),
                9 => readers.extend(log.read(offset).inspect_err(|_| assert!(!is_inside, "seed {seed}"))),
                _ => {
                    for record in readers.iter_mut().flat_map(|reader| reader.take(3)) {
                        match record {
                            Ok(record) => {
                                assert!(record.value().unwrap() == model[record.offset() as usize], "seed {seed}")
                            }
                            Err(Error::Truncated { .. } | Error::OutOfRange { .. }) => {}
                            Err(error) => panic!("seed {seed}: {error}"),
                        }
                    }
                }
            }
            assert_eq!(log.offsets(), start..model.len() as u64, "seed {seed}");
        }
        log.commit().unwrap();
        let found = log.read(start).unwrap().map(|record| record.unwrap().value().unwrap().to_vec());
        assert!(found.eq(model[start as usize..].iter().cloned()), "seed {seed}");
        opened.close().unwrap();

        for _ in 0..3 {
            let file = path("t-0").join(random.choice(names(&disk, &path("t-0"))).unwrap());
            let junk = vec![[0, 0x7f, 0xff, random.u8(..)][random.usize(..4)]; random.usize(1..9)];
            overwrite(&disk, &file, random.u64(..=contents(&disk, &file).len().min(100) as u64), &junk);
        }
        let drain = |reader: Result<Reader, Error>| reader?.try_for_each(|record| record.map(drop));
        let embedded = || {
            let log = store(&disk)?.log("t")?;
            drain(log.read(start))
                .and(drain(log.read_since(time(5))))
                .and(log.truncate(start.midpoint(log.offsets().end)))
        };
        let folder = read_only(&disk).unwrap();
        for outcome in [drain(folder.read(start)), drain(folder.read_since(time(5))), embedded()] {
            let is_explained = matches!(outcome, Ok(()) | Err(Error::Damaged { .. } | Error::OutOfRange { .. }));
            assert!(is_explained, "seed {seed}: {outcome:?}");
        }
    }
}

#[test]
fn a_reader_goes_on_through_a_compaction_and_a_truncation_into_it() {
    let (disk, _, log) = new_log(LogOptions::new().segment_bytes(1024).compact(Duration::ZERO));
    assert!(matches!(log.append_all(&[NewRecord::keyless("0")]), Err(Error::MissingKey)));
    log.append("kept", "0").unwrap();
    commit(&log, 1..5000);
    let mut reader = log.read(0).unwrap();
    assert!(reader.next().is_some());
    log.compact().unwrap();
    let rest = numbers(&mut reader);
    assert!(rest.is_sorted() && rest.len() < 1000 && rest.ends_with(&[4999]), "{rest:?}");
    assert_eq!(numbers(&mut read_only(&disk).unwrap().read(0).unwrap()), [0, 4999]);

    log.append_all(&[NewRecord::tombstone("key")]).unwrap();
    let count = |_| log.compact().map(|()| log.read(0).unwrap().count()).unwrap();
    assert_eq!([1, 2].map(count), [2, 1], "the tombstone outlasts one compaction");

    log.truncate(3000).unwrap();
    let mut reader = log.read(0).unwrap();
    assert_eq!(numbers(&mut reader), [0]);
    assert!(!reader.wait(Duration::ZERO).unwrap());
    commit(&log, 7..9);
    log.compact().unwrap();
    assert_eq!(numbers(&mut reader), [8]);
}
