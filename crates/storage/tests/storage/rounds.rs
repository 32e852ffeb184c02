//! What appends, rounds and maintenance cost, in calls to the disk and in memory, and how they fail.

use std::sync::Arc;

use bytes::Bytes;
use kampa_protocol::batch::RecordBatch;
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp};
use kampa_storage::disk::Fault;
use kampa_storage::{AppendError, Chunk, Error, LogConfig, LogDir, Options, SimDisk};

use crate::support::*;

fn caching() -> LogConfig {
    LogConfig { write_caching: true, ..LogConfig::default() }
}

fn later(ms: i64) -> Timestamp {
    Timestamp(NOW.0 + ms)
}

#[test]
fn a_round_of_small_batches_is_one_write() {
    // The simulated disk counts a synced write as two calls.
    for (config, is_quick, calls) in [(caching(), true, 1), (LogConfig::default(), false, 2)] {
        let fixture = Fixture::new(config);
        fixture.commit([sized(10)]);
        assert_eq!(fixture.calls_of(|| [fixture.append(sized(10)), fixture.append(sized(10))]), 0);
        let round = fixture.dir.take_round().unwrap();
        assert_eq!(round.is_quick(), is_quick);
        let mut advanced = Vec::new();
        assert_eq!(fixture.calls_of(|| fixture.dir.complete_round(round.perform(), &mut advanced)), calls);
        assert_eq!(advanced, [(ID, Offset(3))]);
    }
}

#[test]
fn one_round_is_in_flight_at_a_time() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.append(sized(10));
    let round = fixture.dir.take_round().unwrap();
    fixture.append(sized(10));
    assert!(fixture.dir.has_work() && fixture.dir.take_round().is_none());
    assert!(matches!(fixture.dir.commit(NOW), Err(Error::RoundInFlight)));
    drop(round);
    assert!(matches!(fixture.dir.commit(NOW), Err(Error::Failed { .. })));
}

#[test]
fn a_failed_write_is_never_retried() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.append(sized(10));
    fixture.disk.fail_after(1, Fault::Io);
    assert!(matches!(fixture.dir.commit(NOW), Err(Error::Io { .. })));
    assert_eq!(fixture.log.offsets().durable_end, Offset(0));
    assert!(matches!(
        fixture.log.append(sized(1), LeaderEpoch(0), NOW),
        Err(AppendError::Storage(Error::Failed { .. }))
    ));
    assert!(matches!(fixture.dir.close(), Err(Error::Failed { .. })));
}

#[test]
fn the_callers_buffer_is_free_once_the_round_is_over() {
    for config in [LogConfig::default(), caching()] {
        for (len, is_copied) in [(1_000, true), (50_000, false), (500_000, false)] {
            let fixture = Fixture::new(config);
            let RecordBatch { header, body } = sized(len);
            let buffer = Bytes::from(body.to_vec());
            fixture.append(RecordBatch { header, body: buffer.clone() });
            assert_eq!(buffer.is_unique(), is_copied, "{len} bytes");
            fixture.commit([]);
            assert!(buffer.is_unique(), "{len} bytes");
        }
    }
}

#[test]
fn consumers_at_the_tail_never_wait_for_the_disk() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(500_000)]);
    fixture.commit([sized(10)]);
    let mut chunks = Vec::new();
    assert_eq!(fixture.calls_of(|| fixture.log.try_read(fetch(0), &mut chunks).unwrap().unwrap()), 0);
    assert!(matches!(chunks[..], [Chunk::File { position: 0, .. }, Chunk::Memory(_)]));
}

#[test]
fn an_idle_directory_writes_out_its_tails_and_then_does_nothing() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(10)]);
    (0..4).for_each(|tick| fixture.dir.maintain(later(tick * 250)).unwrap());
    assert_eq!(contents(&fixture.disk, &segment(0, "log")).len() as u64, fixture.log.size());

    (1..40).for_each(|second| fixture.dir.maintain(later(second * 1_000)).unwrap());
    assert_eq!(contents(&fixture.disk, &path("recovery-point-offset-checkpoint")), b"0\n1\nt 0 1\n");
    assert_eq!(fixture.log.try_read(fetch(0), &mut Vec::new()).unwrap(), None, "the tail is given back");
    assert_eq!(fixture.calls_of(|| (1..9).try_for_each(|minute| fixture.dir.maintain(later(minute * 60_000)))), 0);
}

#[test]
fn cached_records_are_synced_when_the_settings_say() {
    let cases = [
        ("no limit", caching(), (0, 0)),
        ("under flush.messages", LogConfig { flush_messages: Some(3), ..caching() }, (0, 0)),
        ("at flush.messages", LogConfig { flush_messages: Some(2), ..caching() }, (2, 2)),
        ("under flush.ms", LogConfig { flush_ms: Some(2_001), ..caching() }, (0, 0)),
        ("at flush.ms", LogConfig { flush_ms: Some(2_000), ..caching() }, (0, 2)),
        ("caching switched off", LogConfig::default(), (2, 2)),
    ];
    for (case, config, expected) in cases {
        let fixture = Fixture::new(caching());
        fixture.commit([sized(10)]);
        fixture.log.set_config(config);
        fixture.commit([sized(10)]);
        let at_once = fixture.log.offsets().synced_end.0;
        (0..=2).for_each(|second| fixture.dir.maintain(later(second * 1_000)).unwrap());
        assert_eq!((at_once, fixture.log.offsets().synced_end.0), expected, "{case}");
    }
}

#[test]
fn congestion_begins_at_the_budget_and_ends_with_a_commit() {
    let options = Options { memory_bytes: 4 << 20, ..Options::default() };
    let dir = LogDir::open(Arc::new(SimDisk::new(0)), ROOT, options, NOW).unwrap();
    let logs =
        dir.create_logs((0..500).map(|index| spec("t", PartitionId { index, ..ID }, LogConfig::default()))).unwrap();
    for _ in 0..3 {
        let accepted = logs.iter().cycle().take_while(|_| !dir.is_congested());
        let batches = accepted.filter(|log| log.append(sized(1_000), LeaderEpoch(0), NOW).is_ok()).count();
        assert!((2_000..4_200).contains(&batches), "{batches} batches fit");
        dir.commit(NOW).unwrap();
        assert!(!dir.is_congested() && !dir.needs_maintenance());
        assert!(logs.iter().all(|log| log.offsets().durable_end == log.offsets().end));
    }
}
