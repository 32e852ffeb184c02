//! What a follower does to its log: copying, truncating, and moving the start.

use std::thread;

use kampa_protocol::batch::RecordBatch;
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp};
use kampa_storage::{AppendError, Chunk, EpochStart, LogConfig, ReadError, Truncation};

use crate::support::*;

/// Three records, as a leader has stamped them.
fn stamped(base: i64, epoch: i32) -> RecordBatch {
    let mut batch = timed(&[1, 2, 3]);
    (batch.header.base_offset, batch.header.leader_epoch) = (Offset(base), epoch);
    batch
}

fn epoch(epoch: i32, start: i64) -> Option<EpochStart> {
    Some(EpochStart { epoch: LeaderEpoch(epoch), start: Offset(start) })
}

impl Fixture {
    fn copy(&self, batches: &[RecordBatch]) -> Result<Offset, AppendError> {
        self.log.append_replicated(wire(batches).into(), LeaderEpoch(9), NOW)
    }

    fn truncate(&self, truncation: Truncation) {
        self.dir.truncate([(ID, truncation)]).unwrap();
    }
}

#[test]
fn copies_keep_their_offsets_and_epochs_across_gaps_of_any_size() {
    let fixture = Fixture::new(LogConfig::default());
    let batches = [stamped(0, 1), stamped(7, 1), stamped(1 << 40, 3)];
    assert_eq!(fixture.calls_of(|| fixture.copy(&batches).unwrap()), 0);
    assert_eq!(read(&fixture.log, fetch(4)).unwrap(), batches[1..]);
    fixture.commit([]);
    let fixture = fixture.power_cut();
    assert_eq!(read_all(&fixture.log).unwrap(), batches);
    assert_eq!(fixture.log.latest_epoch(), epoch(3, 1 << 40));
}

#[test]
fn copying_stops_at_a_partial_batch_or_a_later_epoch() {
    let fixture = Fixture::new(LogConfig::default());
    let mut partial = wire(&[stamped(0, 1), stamped(3, 1)]);
    partial.pop();
    assert_eq!(fixture.log.append_replicated(partial.into(), LeaderEpoch(1), NOW).unwrap(), Offset(3));
    assert_eq!(fixture.copy(&[stamped(3, 9), stamped(6, 10), stamped(9, 9)]).unwrap(), Offset(6));
}

#[test]
fn a_bad_reply_appends_nothing() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.copy(&[stamped(0, 2)]).unwrap();
    let mut corrupt = stamped(6, 2);
    corrupt.header.crc ^= 1;
    let refusal = |batches: &[RecordBatch]| fixture.copy(batches).unwrap_err();
    assert!(matches!(refusal(&[stamped(3, 2), corrupt]), AppendError::Corrupt(_)));
    assert!(matches!(refusal(&[stamped(2, 2)]), AppendError::Overlap { .. }));
    assert!(matches!(refusal(&[stamped(3, 2), stamped(5, 2)]), AppendError::Overlap { .. }));
    assert!(matches!(refusal(&[stamped(3, 1)]), AppendError::StaleLeaderEpoch { .. }));
    assert!(matches!(refusal(&[stamped(3, 3), stamped(6, 2)]), AppendError::StaleLeaderEpoch { .. }));
    assert!(matches!(refusal(&[stamped(i64::MAX - 1, 2)]), AppendError::Malformed));
    assert_eq!(fixture.log.offsets().end, Offset(3));
}

#[test]
fn an_epoch_without_batches_gives_way() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.log.begin_epoch(LeaderEpoch(5)).unwrap();
    fixture.commit([]);
    fixture.copy(&[stamped(0, 4)]).unwrap();
    fixture.commit([]);
    assert_eq!(fixture.power_cut().log.latest_epoch(), epoch(4, 0));
}

#[test]
fn a_log_may_restart_inside_a_batch() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(10)]);
    fixture.truncate(Truncation::RestartAt(Offset(11)));
    assert_eq!(fixture.copy(&[stamped(10, 1)]).unwrap(), Offset(13));
    fixture.commit([]);
    let fixture = fixture.power_cut();
    assert_eq!((fixture.log.offsets().start, fixture.log.latest_epoch()), (Offset(11), epoch(1, 11)));
    assert_eq!(read_all(&fixture.log).unwrap(), [stamped(10, 1)]);
}

#[test]
fn a_cut_rewinds_to_a_batch_with_the_producers_and_the_high_watermark() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sequenced(1, 0, 0, 2), sequenced(1, 0, 2, 2)]);
    fixture.log.set_high_watermark(Offset(4));
    fixture.truncate(Truncation::To(Offset(3)));
    let fixture = fixture.power_cut();
    assert_eq!((fixture.log.offsets().end, fixture.log.high_watermark()), (Offset(2), Some(Offset(2))));
    assert!(fixture.append(sequenced(1, 0, 0, 2)).is_duplicate);
    assert!(!fixture.append(sequenced(1, 0, 2, 2)).is_duplicate);
}

#[test]
fn a_round_taken_before_a_cut_neither_writes_nor_reports() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.append(sized(300_000));
    let round = fixture.dir.take_round().unwrap();
    fixture.truncate(Truncation::To(Offset(0)));
    fixture.copy(&[stamped(0, 1)]).unwrap();
    let mut advanced = Vec::new();
    fixture.dir.complete_round(round.perform(), &mut advanced).unwrap();
    assert_eq!((advanced, fixture.log.offsets().durable_end), (vec![], Offset(0)));
    assert_eq!(contents(&fixture.disk, &segment(0, "log")), []);
}

#[test]
fn a_range_handed_to_a_reader_never_shows_later_batches() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(10), sized(300_000)]);
    let (fixture, mut chunks) = (fixture.reopen(), Vec::new());
    fixture.log.read(fetch(1), &mut chunks).unwrap();
    fixture.truncate(Truncation::To(Offset(1)));
    fixture.commit([sized(400_000)]);
    assert!(matches!(&chunks[..], [chunk @ Chunk::File { .. }] if chunk.copy_to(&mut Vec::new()).is_err()));
}

#[test]
fn readers_and_rounds_on_other_threads_survive_cuts() {
    let fixture = Fixture::new(LogConfig { write_caching: true, ..LogConfig::default() });
    let Fixture { dir, log, .. } = &fixture;
    thread::scope(|scope| {
        let follower = scope.spawn(|| {
            for base in (0..900).step_by(3) {
                fixture.copy(&[stamped(base, 1), stamped(base + 3, 2), stamped(base + 6, 2)]).unwrap();
                fixture.truncate(Truncation::To(Offset(base + 3)));
            }
        });
        while !follower.is_finished() {
            dir.commit(NOW).unwrap();
            match log.read(fetch((log.offsets().end.0 - 7).max(0)), &mut Vec::new()) {
                Ok(_) | Err(ReadError::OutOfRange { .. }) => {}
                Err(error) => panic!("{error}"),
            }
        }
    });
    let kept: Vec<_> = (0..900).step_by(3).map(|base| stamped(base, 1)).collect();
    assert_eq!(read_all(&fixture.power_cut().log).unwrap(), kept);
}

#[test]
fn truncating_thousands_of_logs_at_their_ends_is_at_most_one_write() {
    let fixture = Fixture::new(LogConfig::default());
    let ids = (0..8_000).map(|index| PartitionId { index, ..ID });
    let logs = fixture.dir.create_logs(ids.clone().map(|id| spec("t", id, LogConfig::default()))).unwrap();
    let truncate = || fixture.dir.truncate(ids.clone().map(|id| (id, Truncation::To(Offset(0))))).unwrap();
    assert_eq!(fixture.calls_of(truncate), 0);
    logs.iter().for_each(|log| log.begin_epoch(LeaderEpoch(1)).unwrap());
    fixture.commit([]);
    // An open, a synced write, which the simulated disk counts twice, and its seal, which is not synced.
    assert_eq!(fixture.calls_of(truncate), 4);
    assert!(logs.iter().all(|log| log.latest_epoch().is_none()));
}

#[test]
fn the_start_follows_the_leaders_as_far_as_the_high_watermark() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([timed(&[1, 2, 3]), timed(&[4, 5, 6])]);
    fixture.log.set_high_watermark(Offset(3));
    assert_eq!(fixture.calls_of(|| fixture.log.advance_start(Offset(5))), 0);
    assert_eq!(fixture.log.offsets().start, Offset(0));
    let checkpoint = |minutes: i64| fixture.dir.maintain(Timestamp(NOW.0 + minutes * 60_000)).unwrap();
    checkpoint(1);
    assert_eq!(fixture.log.offsets().start, Offset(3));
    fixture.log.set_high_watermark(Offset(6));
    checkpoint(2);
    assert_eq!(fixture.power_cut().log.offsets().start, Offset(5));
}
