//! One log's behaviour, case by case.

use kampa_protocol::{LeaderEpoch, Offset, Timestamp};
use kampa_storage::{AppendError, Fetch, LogConfig, ReadError, TimedOffset};

use crate::support::*;

/// Checks the same things in memory, after a recovery from the journal, and after a clean stop.
fn at_every_stage(fixture: Fixture, check: impl Fn(&Fixture)) {
    check(&fixture);
    let fixture = fixture.power_cut();
    check(&fixture);
    check(&fixture.reopen());
}

fn segment_bases(fixture: Fixture) -> Vec<i64> {
    let files = names(&fixture.close(), &path("t-0"));
    files.iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok()).collect()
}

#[test]
fn producers_are_held_to_their_sequence() {
    let cases = [
        ("next in turn", (1, 3, 22, 1), "appended at 13"),
        ("newest again", (1, 3, 20, 2), "duplicate of 10"),
        ("fifth newest again", (1, 3, 12, 2), "duplicate of 2"),
        ("sixth newest again", (1, 3, 10, 2), "expected sequence 22"),
        ("same start, other length", (1, 3, 20, 1), "expected sequence 22"),
        ("a gap", (1, 3, 23, 1), "expected sequence 22"),
        ("new epoch from zero", (1, 4, 0, 1), "appended at 13"),
        ("new epoch, old sequence", (1, 4, 20, 2), "expected sequence 0"),
        ("old epoch", (1, 2, 22, 1), "fenced by epoch 3"),
        ("unknown producer, any sequence", (9, 0, 77, 1), "appended at 13"),
        ("wrapping around", (2, 0, 0, 1), "appended at 13"),
    ];
    for (case, (producer, epoch, sequence, records), expected) in cases {
        for stage in [|fixture| fixture, Fixture::power_cut, Fixture::reopen] {
            let fixture = Fixture::new(LogConfig::default());
            fixture.commit((0..6).map(|n| sequenced(1, 3, 10 + 2 * n, 2)).chain([sequenced(2, 0, i32::MAX, 1)]));
            let fixture = stage(fixture);
            let outcome = match fixture.log.append(sequenced(producer, epoch, sequence, records), LeaderEpoch(0), NOW) {
                Ok(appended) if appended.is_duplicate => format!("duplicate of {}", appended.base_offset),
                Ok(appended) => format!("appended at {}", appended.base_offset),
                Err(AppendError::OutOfOrderSequence { expected, .. }) => format!("expected sequence {expected}"),
                Err(AppendError::InvalidProducerEpoch { current, .. }) => format!("fenced by epoch {current}"),
                Err(error) => error.to_string(),
            };
            assert_eq!(outcome, expected, "{case}");
        }
    }
}

#[test]
fn a_producer_outlives_its_records_and_expires_by_the_brokers_clock() {
    let fixture = Fixture::new(LogConfig::default());
    let mut batch = sequenced(1, 0, 0, 1);
    batch.header.max_timestamp = Timestamp(-1);
    fixture.commit([batch.clone()]);
    fixture.dir.delete_records([(ID, Offset(1))]).unwrap();
    let fixture = fixture.power_cut();
    fixture.dir.expire_producers(Timestamp(NOW.0 + 99), 100);
    assert!(fixture.append(batch.clone()).is_duplicate);
    fixture.dir.expire_producers(Timestamp(NOW.0 + 100), 100);
    assert!(!fixture.append(batch).is_duplicate);
}

#[test]
fn a_restart_does_not_make_an_idle_producer_look_busy() {
    let fixture = Fixture::new(LogConfig { segment_bytes: 100, ..LogConfig::default() });
    let (idle, later) = (sequenced(1, 0, 0, 1), Timestamp(NOW.0 + 100));
    fixture.commit([idle.clone()]);
    fixture.log.append(sequenced(2, 0, 0, 1), LeaderEpoch(0), later).unwrap();
    let fixture = fixture.reopen();
    fixture.dir.expire_producers(later, 100);
    assert!(fixture.append(sequenced(2, 0, 0, 1)).is_duplicate);
    assert!(!fixture.append(idle).is_duplicate);
}

#[test]
fn an_epoch_ends_where_the_next_known_one_starts() {
    let fixture = Fixture::new(LogConfig::default());
    for (epoch, batches) in [(2, 2), (4, 0), (5, 3), (7, 0)] {
        fixture.log.begin_epoch(LeaderEpoch(epoch)).unwrap();
        fixture.commit(vec![sized(1); batches]);
    }
    let cases = [
        ("undefined", -1, None),
        ("before all", 1, Some((1, 0))),
        ("known", 2, Some((2, 2))),
        ("skipped", 3, Some((2, 2))),
        ("without records", 4, Some((2, 2))),
        ("the one before last", 5, Some((5, 5))),
        ("current", 7, Some((7, 5))),
        ("future", 8, None),
    ];
    at_every_stage(fixture, |Fixture { log, .. }| {
        for (case, epoch, expected) in cases {
            assert_eq!(log.end_of_epoch(LeaderEpoch(epoch)).map(|end| (end.epoch.0, end.end.0)), expected, "{case}");
        }
        assert_eq!([0, 1, 2, 5].map(|offset| log.epoch_at(Offset(offset)).unwrap().0), [2, 2, 5, 7]);
        assert!(matches!(log.append(sized(1), LeaderEpoch(6), NOW), Err(AppendError::StaleLeaderEpoch { .. })));
    });
}

#[test]
fn segments_roll_by_size_time_and_index() {
    let default = LogConfig::default();
    let size = timed(&[0]).header.size() as u32;
    let cases = [
        ("never", default, vec![0]),
        ("size", LogConfig { segment_bytes: 4 * size, ..default }, vec![0, 4]),
        ("time", LogConfig { segment_ms: 20, ..default }, vec![0, 3]),
        ("index", LogConfig { segment_index_bytes: 24, index_interval_bytes: 0, ..default }, vec![0, 2, 4]),
    ];
    for (case, config, bases) in cases {
        let fixture = Fixture::new(config);
        fixture.commit((0..6).map(|n| timed(&[n * 10])));
        assert_eq!(segment_bases(fixture), bases, "{case}");
    }
}

#[test]
fn a_segment_rolls_before_relative_offsets_overflow() {
    let fixture = Fixture::new(LogConfig::default());
    let mut wide = sized(1);
    wide.header.last_offset_delta = i32::MAX - 1;
    fixture.commit([wide, sized(1), sized(1)]);
    assert_eq!(segment_bases(fixture), [0, 1 << 31]);
}

#[test]
fn a_batch_that_no_segment_could_hold_is_refused() {
    let fixture = Fixture::new(LogConfig { segment_bytes: 100, ..LogConfig::default() });
    assert!(matches!(fixture.log.append(sized(100), LeaderEpoch(0), NOW), Err(AppendError::LargerThanSegment { .. })));
    assert!(!fixture.dir.has_work());
}

#[test]
fn retention_deletes_whole_segments_below_the_high_watermark() {
    let size = timed(&[0]).header.size() as u64;
    let keep = LogConfig { segment_bytes: 2 * size as u32, ..LogConfig::default() };
    let by_time = LogConfig { retention_ms: Some(100), ..keep };
    let cases = [
        ("no limit", keep, 9_999, 6, 0),
        ("at the age limit", by_time, 110, 6, 0),
        ("past it", by_time, 111, 6, 2),
        ("idle, so the last segment too", by_time, 9_999, 6, 6),
        ("held back by the high watermark", by_time, 9_999, 3, 2),
        ("compacted", LogConfig { retention_deletes: false, ..by_time }, 9_999, 6, 0),
        ("at the size limit", LogConfig { retention_bytes: Some(4 * size), ..keep }, 0, 6, 2),
        ("under it", LogConfig { retention_bytes: Some(4 * size + 1), ..keep }, 0, 6, 0),
    ];
    for (case, config, now, high_watermark, start) in cases {
        let fixture = Fixture::new(config);
        fixture.commit((0..6).map(|n| timed(&[n * 10])));
        fixture.log.set_high_watermark(Offset(high_watermark));
        fixture.dir.apply_retention(Timestamp(now)).unwrap();
        assert_eq!(fixture.log.size(), (6 - start as u64) * size, "{case}");

        let fixture = fixture.power_cut();
        assert_eq!(fixture.dir.apply_retention(Timestamp(i64::MAX)).unwrap(), [], "a recovered log has no limits");
        assert_eq!((fixture.log.offsets().start, fixture.log.offsets().end), (Offset(start), Offset(6)), "{case}");
        assert_eq!(segment_bases(fixture)[0], start, "{case}");
    }
}

#[test]
fn records_are_deleted_up_to_the_high_watermark_even_inside_a_batch() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([timed(&[1, 2, 3]), timed(&[4])]);
    fixture.log.set_high_watermark(Offset(3));
    let outcomes = fixture.dir.delete_records([2, 1, 4].map(|offset| (ID, Offset(offset)))).unwrap();
    assert!(matches!(outcomes[..], [Ok(Offset(2)), Ok(Offset(2)), Err(ReadError::OutOfRange { .. })]));
    at_every_stage(fixture, |Fixture { log, .. }| {
        assert!(matches!(read(log, fetch(1)), Err(ReadError::OutOfRange { .. })));
        assert_eq!(read(log, fetch(2)).unwrap().len(), 2);
        assert_eq!(log.offset_for_time(Timestamp(0), Offset(4)).unwrap().unwrap().offset, Offset(2));
    });
}

#[test]
fn a_read_returns_whole_batches_within_its_limits() {
    let fixture = Fixture::new(LogConfig { index_interval_bytes: 0, ..LogConfig::default() });
    fixture.commit(vec![timed(&[1, 2]); 4]);
    let size = timed(&[1, 2]).header.size();
    let cases = [
        ("all", (0, 8, 9 * size, false), vec![0, 2, 4, 6]),
        ("from inside a batch", (3, 8, 9 * size, false), vec![2, 4, 6]),
        ("below a boundary", (0, 4, 9 * size, false), vec![0, 2]),
        ("below the inside of a batch", (0, 5, 9 * size, true), vec![0, 2]),
        ("exactly two", (2, 8, 2 * size, false), vec![2, 4]),
        ("a byte short of two", (2, 8, 2 * size - 1, false), vec![2]),
        ("too small", (2, 8, 1, false), vec![]),
        ("too small, but the first", (2, 8, 0, true), vec![2]),
        ("past the limit", (6, 4, 9 * size, true), vec![]),
        ("at the end", (8, 99, 9 * size, true), vec![]),
    ];
    at_every_stage(fixture, |Fixture { log, .. }| {
        for (case, (from, below, max_bytes, at_least_one), bases) in &cases {
            let fetch =
                Fetch { below: Offset(*below), max_bytes: *max_bytes, at_least_one: *at_least_one, ..fetch(*from) };
            let found: Vec<_> = read(log, fetch).unwrap().iter().map(|batch| batch.header.base_offset.0).collect();
            assert_eq!(&found, bases, "{case}");
        }
        assert!(matches!(read(log, fetch(9)), Err(ReadError::OutOfRange { .. })));
        assert_eq!(log.bytes_between(Offset(2), Offset(6)), 2 * size as u64);
    });
}

#[test]
fn time_lookups_agree_with_a_search_of_every_record() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let times: Vec<_> = (0..60).map(|n| n * (seed as i64 % 3) + random.i64(0..25)).collect();
        let config = LogConfig { segment_bytes: 600, index_interval_bytes: random.u32(..200), ..LogConfig::default() };
        let fixture = Fixture::new(config);
        fixture.commit(times.chunks(3).map(timed));
        let start = random.usize(..20);
        fixture.dir.delete_records([(ID, Offset(start as i64))]).unwrap();

        for below in (0..=60).step_by(4) {
            let first = |time: i64| (start..below).find(|&n| times[n] >= time).map(|n| (n as i64, times[n]));
            let pair = |found: TimedOffset| (found.offset.0, found.timestamp.0);
            for time in (0..150).step_by(7) {
                let found = fixture.log.offset_for_time(Timestamp(time), Offset(below as i64)).unwrap();
                assert_eq!(found.map(pair), first(time), "seed {seed}, time {time} below {below}");
            }
            let found = fixture.log.offset_of_max_timestamp(Offset(below as i64)).unwrap();
            assert_eq!(
                found.map(pair),
                (start..below).map(|n| times[n]).max().and_then(first),
                "seed {seed} below {below}"
            );
        }
    }
}
