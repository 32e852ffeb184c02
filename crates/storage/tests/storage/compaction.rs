//! What compaction keeps, when it is due, and how it fails.

use kampa_protocol::batch::{BatchBuilder, Compression, Header, Marker, Outcome, RecordBatch, Scratch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use kampa_storage::disk::Fault;
use kampa_storage::{Compaction, CompactionConfig, CompactionOptions, Error, LogConfig, Step, Truncation};

use crate::repair::repair;
use crate::support::*;

const ALL: Offset = Offset(i64::MAX);
/// Everything may be compacted at once, and a tombstone stays for a second.
const EAGER: CompactionConfig =
    CompactionConfig { min_dirty_ppm: 0, min_lag_ms: 0, max_lag_ms: Some(0), delete_retention_ms: 1000 };

/// `a=1 b` is a record and a tombstone.
fn keyed_with(mut batch: BatchBuilder, records: &str) -> RecordBatch {
    for record in records.split(' ') {
        let (key, value) = record.split_once('=').map_or((record, None), |(key, value)| (key, Some(value)));
        batch.push(NOW, Some(key.as_bytes()).filter(|key| !key.is_empty()), value.map(str::as_bytes), &[]);
    }
    batch.finish()
}

fn keyed(records: &str) -> RecordBatch {
    keyed_with(BatchBuilder::new(), records)
}

fn in_transaction(producer: i64, sequence: i32, records: &str) -> RecordBatch {
    keyed_with(BatchBuilder::new().producer(ProducerId(producer), 0, sequence).transactional(), records)
}

fn marker(producer: i64, outcome: Outcome) -> RecordBatch {
    Marker { outcome, coordinator_epoch: 0 }.to_batch(ProducerId(producer), 0, NOW)
}

fn after(millis: i64) -> Timestamp {
    Timestamp(NOW.0 + millis)
}

fn with(batches: impl IntoIterator<Item = RecordBatch>) -> Fixture {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit(batches);
    fixture
}

impl Fixture {
    fn begin(
        &self,
        cleaned_everywhere: Offset,
        memory_bytes: usize,
        now: Timestamp,
    ) -> Result<Option<Compaction>, Error> {
        self.dir.begin_compaction(
            &self.log,
            CompactionOptions { config: EAGER, cleaned_everywhere, memory_bytes, secret: 7 },
            now,
        )
    }

    fn try_compact(&self, everywhere: Offset, now: Timestamp) -> Result<(), Error> {
        let Some(mut pass) = self.begin(everywhere, 1 << 20, now)? else { return Ok(()) };
        while pass.step(now)? == Step::Unfinished {}
        Ok(())
    }

    fn compact(&self, everywhere: Offset, now: Timestamp) -> String {
        self.try_compact(everywhere, now).unwrap();
        self.show()
    }

    /// Each batch in brackets, and each record after its offset.
    fn show(&self) -> String {
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
        let show = |batch: RecordBatch| {
            let (batch, mut scratch) = (batch.as_batch(), Scratch::new());
            batch.verify_checksum().unwrap();
            let records = batch.records(&mut scratch).unwrap().map(Result::unwrap).map(|record| match batch.marker() {
                Some(marker) => format!("{}:{:?}", record.offset, marker.outcome),
                None => format!("{}:{}={}", record.offset, text(record.key), text(record.value)),
            });
            format!("[{}]", records.collect::<Vec<_>>().join(" "))
        };
        read_all(&self.log).unwrap().into_iter().map(show).collect()
    }

    fn drafts(&self) -> usize {
        names(&self.disk, &path("t-0")).iter().filter(|name| name.ends_with(".cleaned")).count()
    }
}

#[test]
fn a_surviving_record_keeps_all_that_it_had_in_every_codec() {
    for codec in Compression::ALL {
        let mut batch = BatchBuilder::new().compression(codec).producer(ProducerId(1), 0, 0);
        for (time, key) in [(5, "a"), (7, "b"), (9, "c")] {
            batch.push(Timestamp(time), Some(key.as_bytes()), Some(b"old"), &[Header { key: b"h", value: None }]);
        }
        let fixture = with([batch.finish(), keyed("=keyless a=new c=new")]);
        assert_eq!(fixture.compact(ALL, NOW), "[1:b=old][4:a=new 5:c=new]");

        let kept = read_all(&fixture.log).unwrap().remove(0);
        let header = kept.header;
        assert_eq!((header.base_offset, header.last_sequence(), header.compression()), (Offset(0), 2, codec));
        let mut scratch = Scratch::new();
        let record = kept.as_batch().records(&mut scratch).unwrap().next().unwrap().unwrap();
        assert_eq!((record.timestamp, header.max_timestamp, record.headers.count()), (Timestamp(7), Timestamp(7), 1));
        assert_eq!(fixture.log.offset_for_time(Timestamp(0), ALL).unwrap().unwrap().offset, Offset(1));
    }
}

#[test]
fn a_tombstone_waits_for_its_time_and_for_every_replica() {
    let fixture = with([keyed("a=1 b=1"), keyed("a"), keyed("c=1")]);
    let waiting = "[1:b=1][2:a=][3:c=1]";
    assert_eq!(fixture.compact(ALL, after(5000)), waiting, "its time counts from the pass");
    let fixture = fixture.power_cut();
    for (everywhere, millis) in [(ALL, 5999), (Offset(2), 9000)] {
        assert_eq!(fixture.log.compaction_due(&EAGER, everywhere, after(millis)), None);
        assert_eq!(fixture.compact(everywhere, after(millis)), waiting);
    }
    assert!(fixture.log.compaction_due(&EAGER, Offset(3), after(6000)).is_some());
    assert_eq!(fixture.compact(Offset(3), after(6000)), "[1:b=1][3:c=1]");
    assert_eq!(fixture.log.compaction_due(&EAGER, ALL, after(99_000)), None);
    assert_eq!(contents(&fixture.close(), &path("cleaner-offset-checkpoint")), b"0\n1\nt 0 4\n");
}

#[test]
fn aborted_records_supersede_nothing_and_markers_wait_like_tombstones() {
    // A commit marker's own key.
    let markers_key = "\0\0\0\x01";
    let fixture = with([
        keyed("a=1"),
        in_transaction(1, 0, "a=aborted"),
        in_transaction(2, 0, "b=committed"),
        marker(1, Outcome::Abort),
        marker(2, Outcome::Commit),
        keyed(&format!("{markers_key}=1")),
    ]);
    let last = format!("[5:{markers_key}=1]");
    assert_eq!(fixture.compact(ALL, NOW), format!("[0:a=1][][2:b=committed][3:Abort][4:Commit]{last}"));
    let fixture = fixture.power_cut();
    assert_eq!(fixture.log.aborted(Offset(0)..ALL).unwrap().len(), 1);
    assert!(fixture.compact(Offset(4), after(1000)).ends_with(&format!("committed][4:Commit]{last}")));
    assert_eq!(fixture.log.aborted(Offset(0)..ALL).unwrap(), []);
    assert!(!names(&fixture.disk, &path("t-0")).iter().any(|name| name.ends_with("txnindex")));

    fixture.dir.expire_producers(after(2000), 0);
    assert_eq!(fixture.compact(ALL, after(2000)), format!("[0:a=1][2:b=committed]{last}"));
    fixture.dir.truncate([(ID, Truncation::To(Offset(5)))]).unwrap();
    assert_eq!(fixture.log.offsets().first_undecided, None, "no transaction opens again");
}

#[test]
fn an_aborted_index_that_lies_is_rebuilt_before_anything_is_removed() {
    let disk = with([keyed("a=1"), in_transaction(1, 0, "a=aborted"), marker(1, Outcome::Abort)]).close();
    overwrite(&disk, &segment(0, "txnindex"), 9, &[9]);
    let fixture = Fixture::on(disk);
    assert!(matches!(fixture.try_compact(ALL, NOW), Err(Error::Damaged { .. })));
    fixture.dir.maintain(NOW).unwrap();
    assert_eq!(fixture.compact(ALL, NOW), "[0:a=1][][2:Abort]");
}

#[test]
fn the_first_batch_of_an_epoch_stays_until_every_replica_is_past_it() {
    let fixture = with([keyed("a=1")]);
    fixture.log.begin_epoch(LeaderEpoch(1)).unwrap();
    fixture.commit([keyed("b=1"), keyed("b=2"), keyed("b=3")]);
    assert_eq!(fixture.compact(Offset(0), NOW), "[0:a=1][][3:b=3]");
    let follower = Fixture::new(LogConfig::default());
    follower.log.append_replicated(wire(&read_all(&fixture.log).unwrap()).into(), LeaderEpoch(1), NOW).unwrap();
    assert_eq!(follower.log.end_of_epoch(LeaderEpoch(0)), fixture.log.end_of_epoch(LeaderEpoch(0)));

    fixture.commit([keyed("c=1")]);
    assert_eq!(fixture.compact(ALL, after(1000)), "[0:a=1][3:b=3][4:c=1]");
}

#[test]
fn a_pass_is_due_by_the_ratio_and_the_lags_and_never_above_what_is_decided() {
    let usual = CompactionConfig::default();
    let cases = [
        ("half is dirty", usual, 4, false),
        ("more than the ratio", CompactionConfig { min_dirty_ppm: 499_999, ..usual }, 4, true),
        ("too young", CompactionConfig { min_dirty_ppm: 0, min_lag_ms: 101, ..usual }, 4, false),
        ("old enough", CompactionConfig { min_dirty_ppm: 0, min_lag_ms: 100, ..usual }, 4, true),
        ("not overdue", CompactionConfig { max_lag_ms: Some(101), ..usual }, 4, false),
        ("overdue", CompactionConfig { max_lag_ms: Some(100), ..usual }, 4, true),
        ("not committed", EAGER, 1, false),
        ("a busy segment is closed although its end is never committed", EAGER, 2, true),
    ];
    for (case, config, high_watermark, is_due) in cases {
        let fixture = Fixture::new(LogConfig { segment_bytes: 100, ..LogConfig::default() });
        fixture.commit([keyed("a=1")]);
        fixture.compact(ALL, NOW);
        fixture.commit([keyed("b=1"), keyed("c=1")]);
        fixture.log.set_high_watermark(Offset(high_watermark));
        assert_eq!(fixture.log.compaction_due(&config, ALL, after(100)).is_some(), is_due, "{case}");
    }
    let fixture = with([keyed("a=1"), in_transaction(1, 0, "a=open")]);
    assert_eq!(fixture.compact(ALL, NOW), "[0:a=1][1:a=open]");
    assert_eq!(fixture.log.compaction_due(&EAGER, ALL, NOW), None);
}

#[test]
fn too_little_memory_only_takes_more_passes() {
    let batch = |value| keyed(&Vec::from_iter((0..100).map(|key| format!("{key}={value}"))).join(" "));
    let fixture = with([batch(1), batch(2)]);
    let mut passes = 0;
    while let Some(mut pass) = fixture.begin(ALL, 0, NOW).unwrap() {
        while pass.step(NOW).unwrap() == Step::Unfinished {}
        passes += 1;
    }
    assert_eq!(passes, 200_usize.div_ceil(12));
    assert_eq!(Vec::from_iter(read_all(&fixture.log).unwrap().iter().map(|it| it.header.record_count)), [0, 100]);
}

#[test]
fn a_cut_or_a_deletion_cancels_a_pass_at_any_step() {
    for (steps, is_cut) in (0..3).flat_map(|steps| [(steps, true), (steps, false)]) {
        let fixture = with([keyed("a=1"), keyed("a=2")]);
        let mut pass = fixture.begin(ALL, 1 << 20, NOW).unwrap().unwrap();
        (0..steps).for_each(|_| assert_eq!(pass.step(NOW).unwrap(), Step::Unfinished));
        if is_cut {
            fixture.dir.truncate([(ID, Truncation::To(Offset(1)))]).unwrap();
        } else {
            fixture.dir.delete_logs([ID]).unwrap();
            fixture.dir.create_logs([spec("t", ID, LogConfig::default())]).unwrap();
        }
        assert_eq!((pass.step(NOW).unwrap(), fixture.drafts()), (Step::Cancelled, 0));
        assert_eq!(fixture.power_cut().show(), if is_cut { "[0:a=1]" } else { "" });
    }
}

#[test]
fn a_failure_before_the_swap_leaves_the_directory_running() {
    let fixture = with([keyed("a=1"), keyed("a=2")]);
    let mut pass = fixture.begin(ALL, 1 << 20, NOW).unwrap().unwrap();
    (0..2).for_each(|_| assert_eq!(pass.step(NOW).unwrap(), Step::Unfinished));
    fixture.disk.fail_after(0, Fault::Io);
    assert!(matches!(pass.step(NOW), Err(Error::Io { .. })));
    assert_eq!(fixture.drafts(), 0);

    let whole = contents(&fixture.disk, &segment(0, "log"));
    overwrite(&fixture.disk, &segment(0, "log"), 65, b"?");
    assert!(matches!(fixture.try_compact(ALL, NOW), Err(Error::Damaged { .. })));
    overwrite(&fixture.disk, &segment(0, "log"), 0, &whole);
    fixture.commit([keyed("b=1")]);
    assert_eq!(fixture.compact(ALL, NOW), "[][1:a=2][2:b=1]");
}

#[test]
fn a_round_that_was_planned_before_a_swap_does_not_write_into_the_new_segment() {
    let fixture = with([keyed("a=1"), keyed("a=2"), keyed("a=3")]);
    fixture.log.set_config(LogConfig { segment_bytes: 100, write_caching: true, ..LogConfig::default() });
    fixture.append(keyed("b=1"));
    let round = fixture.dir.take_round().unwrap();
    let compacted = fixture.compact(ALL, NOW);
    fixture.dir.complete_round(round.perform(), &mut Vec::new()).unwrap();
    assert_eq!((compacted.as_str(), fixture.reopen().show().as_str()), ("[][2:a=3][3:b=1]", "[][2:a=3][3:b=1]"));
}

#[test]
fn what_a_repair_brings_back_from_a_less_compacted_replica_goes_before_its_tombstone() {
    let history = || [keyed("a=1 b=1"), in_transaction(1, 0, "c=aborted"), marker(1, Outcome::Abort), keyed("a d=1")];
    let (fixture, twin) = (with(history()), with(history()));
    assert_eq!(fixture.compact(Offset(0), NOW), "[1:b=1][][3:Abort][4:a= 5:d=1]");
    overwrite(&fixture.disk, &segment(0, "log"), 65, b"junk");

    // The next pass stumbles over it.
    assert!(fixture.try_compact(ALL, after(5_000)).is_err());
    while fixture.log.examine(100).unwrap() {}
    repair(&fixture, Some(&twin.log));
    let fixture = fixture.power_cut();
    assert_eq!(fixture.show(), "[0:a=1 1:b=1][][3:Abort][4:a= 5:d=1]");
    assert_eq!(fixture.compact(ALL, after(5_000)), "[1:b=1][][3:Abort][4:a= 5:d=1]");
    assert_eq!(fixture.compact(ALL, after(10_000)), "[1:b=1][][5:d=1]");
}

#[test]
fn a_repair_from_a_more_compacted_replica_leaves_gaps() {
    let history = || [keyed("a=1"), keyed("a=2"), keyed("b=1"), keyed("a=3")];
    let (fixture, twin) = (with(history()).reopen(), with(history()));
    assert_eq!(twin.compact(ALL, NOW), "[][2:b=1][3:a=3]");
    overwrite(&fixture.disk, &segment(0, "log"), 100, &[0; 80]);
    assert!(read_all(&fixture.log).is_err());
    repair(&fixture, Some(&twin.log));
    assert_eq!(fixture.power_cut().show(), "[0:a=1][2:b=1][3:a=3]");
}
