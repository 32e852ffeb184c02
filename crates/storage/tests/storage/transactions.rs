//! Markers, the last stable offset and the index of aborted transactions.

use std::collections::BTreeMap;
use std::sync::Arc;

use kampa_protocol::batch::{BatchBuilder, Marker, Outcome, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use kampa_storage::{AppendError, Disk, Log, LogConfig, LogDir, Options, SimDisk, Truncation};

use crate::support::*;

fn data(producer: i64, epoch: i16, sequence: i32) -> RecordBatch {
    let mut batch = BatchBuilder::new().producer(ProducerId(producer), epoch, sequence).transactional();
    batch.push(NOW, None, Some(b"value"), &[]);
    batch.finish()
}

fn marker(producer: i64, epoch: i16, outcome: Outcome, coordinator_epoch: i32) -> RecordBatch {
    Marker { outcome, coordinator_epoch }.to_batch(ProducerId(producer), epoch, NOW)
}

fn aborted(log: &Log, from: i64, below: i64) -> Vec<(i64, i64, i64)> {
    let found = log.aborted(Offset(from)..Offset(below)).unwrap();
    assert!(log.try_aborted(Offset(from)..Offset(below)).is_none_or(|quick| quick == found));
    found.iter().map(|it| (it.producer.0, it.first_offset.0, it.last_offset.0)).collect()
}

#[test]
fn a_transaction_is_undecided_until_the_high_watermark_passes_its_marker() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.log.set_high_watermark(Offset(0));
    for batch in [data(1, 0, 0), data(2, 0, 0), marker(1, 0, Outcome::Commit, 0), marker(2, 0, Outcome::Abort, 0)] {
        fixture.log.append(batch, LeaderEpoch(0), NOW).unwrap();
    }
    for (high_watermark, undecided) in [(2, Some(0)), (3, Some(1)), (4, None)] {
        fixture.log.set_high_watermark(Offset(high_watermark));
        assert_eq!(fixture.log.offsets().first_undecided, undecided.map(Offset));
    }
}

#[test]
fn a_log_that_forgets_an_abort_changes_its_edition() {
    let fixture = Fixture::new(LogConfig::default());
    let edition = fixture.log.edition();
    for batch in [data(1, 0, 0), marker(1, 0, Outcome::Abort, 0)] {
        fixture.log.append(batch, LeaderEpoch(0), NOW).unwrap();
    }
    fixture.dir.commit(NOW).unwrap();
    fixture.dir.sync().unwrap();
    assert!(aborted(&fixture.log, 0, 2) == [(1, 0, 1)] && fixture.log.edition() == edition);
    fixture.dir.delete_logs([ID]).unwrap();
    assert!(fixture.log.edition() != edition);
}

#[test]
fn what_does_not_belong_to_a_transaction_is_refused() {
    let fixture = Fixture::new(LogConfig::default());
    let append = |batch| fixture.log.append(batch, LeaderEpoch(0), NOW);
    append(data(1, 0, 0)).unwrap();
    assert!(append(data(1, 0, 0)).unwrap().is_duplicate);
    assert!(matches!(append(sequenced(1, 0, 1, 1)), Err(AppendError::OutsideTransaction { .. })));
    append(marker(1, 0, Outcome::Abort, 5)).unwrap();
    let reused = append(data(1, 0, 0));
    assert!(matches!(reused, Err(AppendError::OutOfOrderSequence { .. })), "an aborted batch has no retry");
    assert!(matches!(append(marker(1, 0, Outcome::Abort, 4)), Err(AppendError::StaleCoordinator { .. })));
    append(marker(1, 1, Outcome::Abort, 5)).unwrap();
    assert!(matches!(append(data(1, 0, 1)), Err(AppendError::InvalidProducerEpoch { .. })));
    assert!(matches!(append(data(1, 1, 1)), Err(AppendError::OutOfOrderSequence { expected: 0, .. })));
    append(data(1, 1, 0)).unwrap();
    fixture.dir.expire_producers(Timestamp(i64::MAX), 0);
    assert!(fixture.log.producer(ProducerId(1)).is_some(), "a producer does not expire during a transaction");
}

#[test]
fn aborts_and_open_transactions_outlast_checkpoints_cuts_power_cuts_and_lost_indexes() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let config = LogConfig { segment_bytes: 1000, ..LogConfig::default() };
        let (mut fixture, mut history) = (Fixture::new(config), Vec::<(i64, Option<Outcome>)>::new());
        for _ in 0..120 {
            let producer = random.i64(0..4);
            let ending = [None, None, Some(Outcome::Abort), Some(Outcome::Commit)][random.usize(..4)];
            let sequence = history.iter().filter(|&&event| event == (producer, None)).count() as i32;
            let batch = ending.map_or_else(|| data(producer, 0, sequence), |outcome| marker(producer, 0, outcome, 0));
            fixture.log.append(batch, LeaderEpoch(0), NOW).unwrap();
            fixture.dir.commit(NOW).unwrap();
            history.push((producer, ending));
            match random.u8(..30) {
                0 | 1 => fixture.dir.sync().unwrap(),
                2 => fixture = fixture.power_cut(),
                3 => {
                    history.truncate(history.len().saturating_sub(random.usize(..20)));
                    fixture.dir.truncate([(ID, Truncation::To(Offset(history.len() as i64)))]).unwrap();
                }
                4 => {
                    let indexes = names(&fixture.disk, &path("t-0")).into_iter().filter(|it| it.ends_with(".txnindex"));
                    indexes.for_each(|name| fixture.disk.remove(&path("t-0").join(name)).unwrap());
                    fixture.disk.sync_dir(&path("t-0")).unwrap();
                    fixture = fixture.power_cut();
                    fixture.dir.maintain(NOW).unwrap();
                }
                _ => {}
            }
            fixture.log.set_config(config);

            let (mut open, mut expected) = (BTreeMap::new(), Vec::new());
            for (offset, &(producer, ending)) in (0..).zip(&history) {
                match ending.map(|outcome| (outcome, open.remove(&producer))) {
                    None => _ = open.entry(producer).or_insert(offset),
                    Some((Outcome::Abort, Some(first))) => expected.push((producer, first, offset)),
                    Some(_) => {}
                }
            }
            assert_eq!(fixture.log.offsets().first_undecided, open.values().min().copied().map(Offset), "seed {seed}");
            let from = random.i64(0..=history.len() as i64);
            let below = from + random.i64(1..30);
            expected.retain(|&(_, first, last)| last >= from && first < below);
            assert_eq!(aborted(&fixture.log, from, below), expected, "seed {seed}");
        }
    }
}

#[test]
fn a_directory_forgets_its_idlest_producers_when_it_has_met_too_many() {
    let options = Options { producers_max: 100, ..Options::default() };
    let dir = LogDir::open(Arc::new(SimDisk::new(0)), ROOT, options, NOW).unwrap();
    let log = dir.create_logs([spec("t", ID, LogConfig::default())]).unwrap().remove(0);
    log.append(data(0, 0, 0), LeaderEpoch(0), NOW).unwrap();
    for producer in 1..1000 {
        let now = Timestamp(NOW.0 + producer);
        log.append(sequenced(producer, 0, 0, 1), LeaderEpoch(0), now).unwrap();
        dir.maintain(now).unwrap();
    }
    let known: Vec<_> = log.producers().iter().map(|it| it.latest.producer.0).collect();
    assert!((75..=100).contains(&known.len()), "{}", known.len());
    assert!(known[0] == 0 && known[1..].iter().copied().eq(1001 - known.len() as i64..1000), "{known:?}");
}
