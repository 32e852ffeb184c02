//! Damage in a directory that tolerates it: finding it, reading around it, and repairing it from a twin.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use kampa_protocol::batch::{BatchBuilder, Marker, Outcome, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId};
use kampa_storage::disk::{Access, Fault};
use kampa_storage::{
    Disk, Error, Fetch, Finding, Log, LogConfig, ReadError, Repair, SimDisk, Step, Truncation, check_directory,
};

use crate::support::*;

fn small() -> LogConfig {
    LogConfig { segment_bytes: 900, index_interval_bytes: 200, ..LogConfig::default() }
}

fn transactional(sequence: i32) -> RecordBatch {
    let mut batch = BatchBuilder::new().producer(ProducerId(7), 0, sequence).transactional();
    batch.push(NOW, None, Some(b"value"), &[]);
    batch.finish()
}

fn marker(outcome: Outcome) -> RecordBatch {
    Marker { outcome, coordinator_epoch: 0 }.to_batch(ProducerId(7), 0, NOW)
}

/// Three segments, with several epochs, aborted transactions, and a record that holds a whole batch.
fn filled() -> Fixture {
    let fixture = Fixture::new(small());
    for round in 0..6 {
        fixture.log.begin_epoch(LeaderEpoch(round / 2)).unwrap();
        let mut nested = timed(&[1]);
        nested.header.base_offset = fixture.log.offsets().end;
        nested.header.leader_epoch = round / 2;
        let mut outer = BatchBuilder::new();
        outer.push(NOW, None, Some(&wire(&[nested])), &[]);
        let first = if round == 3 { outer.finish() } else { sized(20) };
        let outcome = if round % 2 == 0 { Outcome::Abort } else { Outcome::Commit };
        fixture.commit([first, transactional(round), timed(&[1, 2, 3]), marker(outcome)]);
    }
    fixture
}

fn flip(disk: &SimDisk, path: &Path, bit: usize) {
    overwrite(disk, path, bit as u64 / 8, &[contents(disk, path)[bit / 8] ^ 1 << (bit % 8)]);
    disk.open(path, Access::Write).unwrap().sync().unwrap();
}

/// Every batch that can be read, and the offsets that are refused.
fn read_around(log: &Log) -> (Vec<RecordBatch>, Vec<Range<Offset>>) {
    let (mut batches, mut refused, mut from) = (Vec::<RecordBatch>::new(), Vec::new(), log.offsets().start);
    while from < log.offsets().end {
        match read(log, fetch(from.0)) {
            Ok(found) => {
                from = found.last().unwrap().header.next_offset();
                batches.extend(found);
            }
            Err(ReadError::Damaged(damage)) => {
                from = damage.offsets.end;
                refused.push(damage.offsets);
            }
            Err(error) => panic!("at {from}: {error}"),
        }
    }
    (batches, refused)
}

/// Asserts that `log` serves nothing but batches of `original`, and refuses exactly the offsets of the others.
#[track_caller]
fn assert_accounts_for(log: &Log, original: &[RecordBatch], case: &str) -> Vec<Range<Offset>> {
    let (batches, refused) = read_around(log);
    let is_served = |batch: &&RecordBatch| !refused.iter().any(|range| range.contains(&batch.header.base_offset));
    assert_eq!(batches, Vec::from_iter(original.iter().filter(is_served).cloned()), "{case}");
    refused
}

fn scrub(fixture: &Fixture) {
    let mut next = Some(Offset(0));
    while let Some(from) = next {
        next = fixture.dir.scrub(&fixture.log, from).unwrap().next;
    }
    fixture.dir.maintain(NOW).unwrap();
}

/// Repairs each segment that is known to be damaged, with what `twin` has, or else by discarding.
pub(crate) fn repair(fixture: &Fixture, twin: Option<&Log>) {
    for base in BTreeSet::from_iter(fixture.log.damage().iter().map(|damage| damage.segment)) {
        let mut repair = fixture.dir.begin_repair(&fixture.log, base).unwrap().unwrap();
        while repair.step().unwrap() == Step::Unfinished {
            repair.needs().into_iter().for_each(|(offsets, _)| fill(&mut repair, offsets, twin).unwrap());
        }
    }
    while fixture.log.examine(100).unwrap() {}
}

fn fill(repair: &mut Repair, offsets: Range<Offset>, twin: Option<&Log>) -> Result<(), Error> {
    let Some(twin) = twin else { return repair.discard(offsets.end) };
    let (mut bytes, wanted) = (Vec::new(), Fetch { below: offsets.end, ..fetch(offsets.start.0) });
    match twin.read_to_vec(wanted, &mut bytes) {
        Ok(_) if offsets.start == twin.offsets().end => repair.leave(offsets.end)?,
        Ok(fetched) => repair.supply(&bytes, if bytes.is_empty() { offsets.end } else { fetched.next }).unwrap(),
        Err(ReadError::Damaged(damage)) => repair.leave(damage.offsets.end)?,
        Err(error) => panic!("{error}"),
    }
    Ok(())
}

fn check(disk: &SimDisk) -> Vec<Finding> {
    let mut findings = Vec::new();
    check_directory(disk, Path::new(ROOT), &mut |finding| findings.push(finding)).unwrap().unwrap();
    findings
}

fn segments(disk: &SimDisk) -> Vec<std::path::PathBuf> {
    let names = names(disk, &path("t-0"));
    names.iter().filter(|name| name.ends_with(".log")).map(|name| path("t-0").join(name)).collect()
}

fn everything() -> Range<Offset> {
    Offset(0)..Offset(i64::MAX)
}

#[test]
fn a_flipped_bit_anywhere_in_a_segment_is_never_served_and_costs_one_batch() {
    let twin = filled();
    let (original, disk) = (read_all(&twin.log).unwrap(), filled().close());
    assert!(check(&disk).is_empty());
    for file in segments(&disk) {
        // Coprime with the sizes of the batches, so that every bit of a header is hit in some batch.
        for bit in (0..contents(&disk, &file).len() * 8).step_by(5) {
            let (disk, case) = (disk.copy(), format!("bit {bit} of {file:?}"));
            flip(&disk, &file, bit);
            let [Finding::Records(found)] = &check(&disk)[..] else { panic!("{case}: {:?}", check(&disk)) };
            let found = found.offsets.clone();
            let fixture = Fixture::on(disk);
            assert_eq!(assert_accounts_for(&fixture.log, &original, &case), std::slice::from_ref(&found), "{case}");
            assert!(found.end - found.start <= 3, "{case}: {found:?}");
        }
    }
}

#[test]
fn a_repair_restores_every_byte_and_keeps_the_damaged_file() {
    type Harm = fn(&SimDisk, &Path);
    let harms: [(&str, Harm); 5] = [
        ("flipped twice", |disk, path| [700, 3_000].into_iter().for_each(|bit| flip(disk, path, bit))),
        ("zeroed", |disk, path| overwrite(disk, path, 100, &[0; 256])),
        ("cut", |disk, path| disk.open(path, Access::Write).unwrap().set_len(130).unwrap()),
        ("removed", |disk, path| disk.remove(path).unwrap()),
        ("removed with its indexes", |disk, path| {
            for extension in ["log", "index", "timeindex", "txnindex", "snapshot"] {
                let _ = disk.remove(&path.with_extension(extension));
            }
        }),
    ];
    let twin = filled();
    let (original, pristine) = (read_all(&twin.log).unwrap(), filled().close());
    for (file, (how, harm)) in segments(&pristine).iter().flat_map(|file| harms.map(|harm| (file, harm))) {
        for is_running in [false, true] {
            let (disk, case) = (pristine.copy(), format!("{file:?} {how}, running: {is_running}"));
            let running = is_running.then(|| Fixture::on(disk.clone())).inspect(scrub);
            harm(&disk, file);
            let fixture = running.unwrap_or_else(|| Fixture::on(disk));
            scrub(&fixture);
            assert_eq!(fixture.dir.ailing_logs().len(), 1, "{case}");
            assert!(!assert_accounts_for(&fixture.log, &original, &case).is_empty());

            repair(&fixture, Some(&twin.log));
            assert!(fixture.dir.ailing_logs().is_empty(), "{case}");
            assert_eq!(contents(&fixture.disk, file), contents(&pristine, file), "{case}");
            let is_kept = fixture.disk.open(&file.with_extension("log.damaged"), Access::Read).is_ok();
            assert!(is_kept || how.starts_with("removed"), "{case}");
            let fixture = fixture.power_cut();
            assert_eq!(read_all(&fixture.log).unwrap(), original, "{case}");
            assert_eq!(fixture.log.aborted(everything()).unwrap(), twin.log.aborted(everything()).unwrap(), "{case}");
            assert!(check(&fixture.close()).iter().all(|finding| matches!(finding, Finding::KeptAside(_))), "{case}");
        }
    }
}

#[test]
fn a_power_cut_during_a_repair_leaves_the_damage_or_its_cure() {
    let twin = filled();
    let (original, damaged) = (read_all(&twin.log).unwrap(), filled().close());
    flip(&damaged, segments(&damaged).last().unwrap(), 700);
    let begin = || Some(Fixture::on(damaged.copy())).inspect(scrub).unwrap();
    let fixture = begin();
    for call in 0..fixture.calls_of(|| repair(&fixture, Some(&twin.log))) {
        let fixture = begin();
        let damage = fixture.log.damage().remove(0);
        fixture.disk.fail_after(call, Fault::Halt);
        if let Ok(Some(mut repair)) = fixture.dir.begin_repair(&fixture.log, damage.segment) {
            while repair.step().is_ok_and(|step| step == Step::Unfinished) {
                if let Some((offsets, _)) = repair.needs() {
                    fill(&mut repair, offsets, Some(&twin.log)).unwrap();
                }
            }
        }
        let refused = assert_accounts_for(&fixture.power_cut().log, &original, &format!("call {call}"));
        assert!(refused.is_empty() || refused == [damage.offsets], "call {call}");
    }
}

#[test]
fn discarded_offsets_are_read_past_and_what_was_aborted_stays_aborted() {
    let fixture = filled();
    let (aborted, end) = (fixture.log.aborted(everything()).unwrap(), fixture.log.offsets().end);
    let sizes = Vec::from_iter(read_all(&fixture.log).unwrap().iter().map(|batch| batch.header.size()));
    let disk = fixture.close();
    // The first marker, the batch before it, and the log's last batch.
    overwrite(&disk, &segment(0, "log"), sizes[..3].iter().sum::<usize>() as u64 - 2, &[0xff; 30]);
    let last = segments(&disk).pop().unwrap();
    flip(&disk, &last, contents(&disk, &last).len() * 8 - 1);
    let fixture = Fixture::on(disk);
    assert_eq!(read_around(&fixture.log).1, [Offset(2)..Offset(6), end + -1..end]);

    repair(&fixture, None);
    let fixture = fixture.reopen();
    let batches = read_all(&fixture.log).unwrap();
    assert!(batches.array_windows().all(|[a, b]| a.header.next_offset() == b.header.base_offset));
    assert_eq!((batches[2].header.record_count, batches.last().unwrap().header.next_offset()), (0, end));
    assert_eq!(batches[3].as_batch().marker().unwrap().outcome, Outcome::Abort);
    assert_eq!(fixture.log.aborted(everything()).unwrap(), aborted);
}

#[test]
fn the_scrub_makes_every_other_file_again() {
    let pristine = filled().close();
    let files = names(&pristine, &path("t-0")).into_iter().filter(|name| !name.ends_with(".log"));
    for file in files.map(|name| path("t-0").join(name)) {
        let (disk, original) = (pristine.copy(), contents(&pristine, &file));
        let fixture = Fixture::on(disk.clone());
        fixture.log.set_config(small());
        flip(&disk, &file, original.len() * 8 - 10);
        scrub(&fixture);
        assert_eq!(contents(&disk, &file), original, "{file:?}");

        let disk = fixture.close();
        flip(&disk, &file, original.len() * 8 - 10);
        assert!(matches!(&check(&disk)[..], [Finding::Derived(found)] if *found == file), "{file:?}");
    }
}

#[test]
fn a_flipped_bit_in_the_index_of_aborted_transactions_is_never_believed() {
    let fixture = filled();
    let (aborted, disk) = (fixture.log.aborted(everything()).unwrap(), fixture.close());
    flip(&disk, &segment(0, "txnindex"), 17 * 8 + 1);
    let fixture = Fixture::on(disk);
    assert!(fixture.log.aborted(everything()).is_err());
    fixture.dir.maintain(NOW).unwrap();
    assert_eq!(fixture.log.aborted(everything()).unwrap(), aborted);
}

#[test]
fn damage_above_the_recovery_point_keeps_its_offsets_and_the_log_is_doubted_until_that_is_settled() {
    const LARGE: usize = 300_000;
    let size = sized(LARGE).header.size();
    for (what, bit, damaged) in [("a value", 9_000, 0), ("an epoch", (size + 13) * 8, 1), ("the end", size * 24 - 1, 2)]
    {
        let fixture = Fixture::new(LogConfig::default());
        (0..3).for_each(|_| fixture.commit([sized(LARGE)]));
        let (original, disk) = (read_all(&fixture.log).unwrap(), fixture.disk.reboot());
        flip(&disk, &segment(0, "log"), bit);
        let kept = contents(&disk, &segment(0, "log"));

        let fixture = Fixture::on(disk).power_cut();
        assert_eq!(assert_accounts_for(&fixture.log, &original, what), [Offset(damaged)..Offset(damaged + 1)]);
        assert_eq!(contents(&fixture.disk, &segment(0, "log.damaged")), kept, "{what}");
        assert_eq!((fixture.log.doubted_from(), fixture.log.offsets().end), (Some(Offset(damaged)), Offset(3)));
        fixture.dir.truncate([(ID, Truncation::To(Offset(damaged)))]).unwrap();
        let fixture = fixture.power_cut();
        assert_eq!((fixture.log.doubted_from(), read_around(&fixture.log).1), (None, vec![]), "{what}");
    }
}

#[test]
fn a_lost_journal_frame_or_catalog_costs_only_what_it_held_and_every_log_is_doubted() {
    for (file, position, readable) in [("kampa-journal.1", 4096 + 50, &[0, 2][..]), ("kampa-catalog", 30, &[])] {
        let fixture = Fixture::new(LogConfig::default());
        (0..3).for_each(|_| fixture.commit([sized(10)]));
        let disk = fixture.disk.restart();
        disk.open(&segment(0, "log"), Access::Truncate).unwrap();
        overwrite(&disk, &path(file), position, b"junk");
        assert!(matches!(check(&disk)[..], [Finding::Journal { .. } | Finding::Catalog { .. }]), "{file}");
        let journal = contents(&disk, &path("kampa-journal.1"));

        let fixture = Fixture::on(disk).reopen();
        assert!(read_around(&fixture.log).0.iter().map(|batch| &batch.header.base_offset.0).eq(readable), "{file}");
        assert_eq!(contents(&fixture.disk, &path("kampa-journal.1.damaged")), journal, "{file}");
        assert!(fixture.log.doubted_from().is_some(), "{file}");
        fixture.log.accept();
        assert_eq!(fixture.reopen().log.doubted_from(), None, "{file}");
    }
}

#[test]
fn a_catalog_that_is_damaged_after_a_clean_stop_costs_nothing() {
    let fixture = filled();
    let (original, aborted) = (read_all(&fixture.log).unwrap(), fixture.log.aborted(everything()).unwrap());
    let disk = fixture.close();
    flip(&disk, &path("kampa-catalog"), 500);
    let log = Fixture::on(disk).reopen().log;
    assert_eq!((read_all(&log).unwrap(), log.aborted(everything()).unwrap()), (original, aborted));
    assert_eq!(log.doubted_from(), None);
}

#[test]
fn a_truncation_that_damage_is_in_the_way_of_needs_only_what_it_keeps_to_be_repaired() {
    let twin = filled();
    let (disk, cut) = (filled().close(), twin.log.offsets().end + -4);
    disk.remove(segments(&disk).last().unwrap()).unwrap();
    twin.dir.truncate([(ID, Truncation::To(cut))]).unwrap();

    let fixture = Fixture::on(disk);
    assert!(fixture.dir.truncate([(ID, Truncation::To(cut))]).is_err());
    while fixture.log.examine(100).unwrap() {}
    repair(&fixture, Some(&twin.log));
    fixture.dir.truncate([(ID, Truncation::To(cut))]).unwrap();
    assert_eq!(read_all(&fixture.log).unwrap(), read_all(&twin.log).unwrap());
}

#[test]
fn what_neither_replica_has_stays_damaged_and_the_rest_of_its_segment_is_repaired() {
    let fixture = filled();
    let (original, aborted) = (read_all(&fixture.log).unwrap(), fixture.log.aborted(everything()).unwrap());
    let (disk, file) = (fixture.close(), segment(0, "log"));
    let end_of = |batch: usize| original[..=batch].iter().map(|batch| batch.header.size() * 8).sum::<usize>() - 1;
    // The first abort marker and a later batch, and on one replica all that lies between them.
    [3, 5].into_iter().for_each(|batch| flip(&disk, &file, end_of(batch)));
    let twin = Fixture::on(disk.copy());
    flip(&disk, &file, end_of(4));
    let fixture = Fixture::on(disk);
    assert_eq!(read_around(&fixture.log).1, [Offset(5)..Offset(8)]);

    repair(&fixture, Some(&twin.log));
    let fixture = fixture.power_cut();
    assert_eq!(assert_accounts_for(&fixture.log, &original, ""), [Offset(5)..Offset(6), Offset(7)..Offset(8)]);
    assert_eq!(fixture.log.aborted(everything()).unwrap(), aborted);
}

#[test]
fn a_transaction_whose_commit_marker_is_discarded_stays_committed() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([transactional(0), marker(Outcome::Commit), transactional(1), marker(Outcome::Abort)]);
    let (aborted, disk) = (fixture.log.aborted(everything()).unwrap(), fixture.close());
    flip(&disk, &segment(0, "log"), (transactional(0).header.size() + 70) * 8);
    let fixture = Fixture::on(disk);
    scrub(&fixture);
    repair(&fixture, None);
    assert_eq!(read_all(&fixture.log).unwrap()[1].as_batch().marker().unwrap().outcome, Outcome::Commit);
    assert_eq!(fixture.log.aborted(everything()).unwrap(), aborted);
}

#[test]
fn a_catalog_that_is_made_again_believes_no_wrong_epoch_and_never_looks_like_a_restore() {
    let fixture = filled();
    let (original, latest, progress) =
        (read_all(&fixture.log).unwrap(), fixture.log.latest_epoch(), fixture.dir.progress());
    let disk = fixture.close();
    flip(&disk, &path("kampa-catalog"), 500);
    flip(&disk, &segment(0, "log"), 14 * 8);
    let fixture = Fixture::on(disk);
    assert_eq!((fixture.log.latest_epoch(), fixture.log.doubted_from()), (latest, Some(Offset(0))));
    assert_eq!(read(&fixture.log, fetch(1)).unwrap()[0], original[1]);
    assert!(fixture.dir.progress() > progress);
}

#[test]
fn a_crash_while_the_catalog_is_made_again_forgets_no_doubt() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.dir.sync().unwrap();
    fixture.commit([sized(10)]);
    let damaged = fixture.disk.reboot();
    flip(&damaged, &path("kampa-catalog"), 500);
    for calls in 0.. {
        let disk = damaged.copy();
        disk.fail_after(calls, Fault::Halt);
        let has_opened = open(&disk).is_ok();
        assert!(Fixture::on(disk.reboot()).log.doubted_from().is_some(), "after {calls} calls");
        if has_opened {
            break;
        }
    }
}

#[test]
fn a_damaged_header_never_makes_a_truncation_take_more_than_was_asked() {
    // A high bit of the base offset, and one of the last offset's delta.
    for byte in [5, 25] {
        let twin = Fixture::new(LogConfig::default());
        twin.commit((0..4).map(|_| sized(10)));
        let (disk, cut) = (twin.disk.copy(), twin.log.offsets().end + -1);
        let disk = Fixture::on(disk).close();
        flip(&disk, &segment(0, "log"), (sized(10).header.size() + byte) * 8);

        let fixture = Fixture::on(disk);
        assert!(fixture.dir.truncate([(ID, Truncation::To(cut))]).is_err(), "byte {byte}");
        while fixture.log.examine(100).unwrap() {}
        repair(&fixture, Some(&twin.log));
        fixture.dir.truncate([(ID, Truncation::To(cut))]).unwrap();
        assert_eq!(read_all(&fixture.log).unwrap(), read_all(&twin.log).unwrap()[..3], "byte {byte}");
    }
}
