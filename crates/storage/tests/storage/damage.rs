//! Files that change behind the directory's back.

use kampa_protocol::{Offset, Timestamp};
use kampa_storage::disk::Access;
use kampa_storage::{Disk, Error, LogConfig, ReadError, SimDisk};

use crate::support::*;

const LARGE: usize = 300_000;

fn assert_refused(disk: &SimDisk, file: &str) {
    let before = contents(disk, &segment(0, "log"));
    let error = open_strictly(disk).unwrap_err();
    assert!(matches!(&error, Error::Damaged { path, .. } if path.to_str().unwrap().ends_with(file)), "{error}");
    assert_eq!(contents(disk, &segment(0, "log")), before, "the segment is kept as it was");
}

#[test]
fn a_flipped_bit_in_a_synced_run_is_not_taken_for_a_torn_tail() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(LARGE), sized(LARGE)]);
    let disk = fixture.disk.reboot();
    overwrite(&disk, &segment(0, "log"), LARGE as u64 + 1_000, b"y");
    assert_refused(&disk, ".log");
}

#[test]
fn a_segment_cut_below_its_recovery_point_is_refused() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(10), sized(10)]);
    let disk = fixture.close();
    disk.open(&segment(0, "log"), Access::Write).unwrap().set_len(sized(10).header.size() as u64).unwrap();
    assert_refused(&disk, ".log");
}

#[test]
fn a_bad_frame_is_damage_unless_it_is_the_last() {
    for (frame, survivors) in [(0, None), (1, None), (2, Some(2))] {
        let fixture = Fixture::new(LogConfig::default());
        (0..3).for_each(|_| fixture.commit([sized(10)]));
        let disk = fixture.disk.reboot();
        overwrite(&disk, &path("kampa-journal.1"), frame * 4096 + 50, b"junk");
        match survivors {
            Some(end) => assert_eq!(Fixture::on(disk).log.offsets().end, Offset(end)),
            None => assert!(matches!(open_strictly(&disk), Err(Error::Damaged { .. })), "frame {frame}"),
        }
    }
}

#[test]
fn a_bad_catalog_is_refused_and_a_removed_one_is_rebuilt_after_a_clean_stop() {
    let fixture = Fixture::new(LogConfig { segment_bytes: 200, ..LogConfig::default() });
    fixture.commit((0..9).map(|sequence| sequenced(1, 0, sequence, 1)));
    fixture.dir.delete_records([(ID, Offset(3))]).unwrap();
    let expected = (fixture.log.offsets(), read_all(&fixture.log).unwrap());
    let disk = fixture.close();
    overwrite(&disk, &path("kampa-catalog"), 30, b"junk");
    assert!(matches!(open_strictly(&disk), Err(Error::Damaged { .. })));

    disk.remove(&path("kampa-catalog")).unwrap();
    let fixture = Fixture::on(disk);
    assert_eq!(fixture.dir.recovery().adopted, [ID]);
    assert_eq!((fixture.log.offsets(), read_all(&fixture.log).unwrap()), expected);
    assert!(fixture.power_cut().append(sequenced(1, 0, 8, 1)).is_duplicate);
}

#[test]
fn a_torn_tail_is_cut_and_reported() {
    let fixture = Fixture::new(LogConfig { write_caching: true, ..LogConfig::default() });
    fixture.commit([sized(10), sized(10)]);
    let (disk, size) = (fixture.disk.restart(), sized(10).header.size() as u64);
    overwrite(&disk, &segment(0, "log"), 2 * size - 3, b"???");
    let fixture = Fixture::on(disk);
    assert_eq!((fixture.log.offsets().end, fixture.log.size()), (Offset(1), size));
    assert_eq!((fixture.dir.recovery().was_clean, fixture.dir.recovery().cut_bytes), (false, size));
}

#[test]
fn a_vanished_folder_is_reported() {
    let disk = Fixture::new(LogConfig::default()).close();
    disk.remove(&path("t-0")).unwrap();
    let dir = open(&disk).unwrap();
    assert_eq!((&dir.recovery().missing[..], dir.logs().len()), (&[ID][..], 0));
}

#[test]
fn a_bad_header_stops_only_the_read_that_reaches_it() {
    for (field, at) in [("base offset", 6), ("length", 8), ("magic", 16)] {
        let fixture = Fixture::new(LogConfig::default());
        fixture.commit([sized(10), sized(10)]);
        let disk = fixture.close();
        overwrite(&disk, &segment(0, "log"), sized(10).header.size() as u64 + at, &[0x7f]);
        let log = &Fixture::on(disk).log;
        assert_eq!(read(log, fetch(0)).unwrap().len(), 1, "{field}");
        assert!(matches!(read(log, fetch(1)), Err(ReadError::Damaged(_))), "{field}");
    }
}

#[test]
fn derived_files_never_mislead_and_are_rebuilt() {
    type Damage = fn(&SimDisk, &std::path::Path);
    let damages: [(&str, Damage); 3] = [
        ("removed", |disk, path| disk.remove(path).unwrap()),
        ("emptied", |disk, path| drop(disk.open(path, Access::Truncate))),
        ("garbled", |disk, path| {
            let garbled: Vec<_> = contents(disk, path).iter().map(|byte| byte / 2).collect();
            overwrite(disk, path, 0, &garbled);
        }),
    ];
    for file in [segment(0, "index"), segment(0, "timeindex"), segment(201, "snapshot")] {
        for (how, damage) in damages {
            let fixture = Fixture::new(LogConfig::default());
            fixture.commit((0..200).map(|time| timed(&[time * 10])).chain([sequenced(1, 0, 0, 1)]));
            let disk = fixture.close();
            let original = contents(&disk, &file);
            damage(&disk, &file);

            let fixture = Fixture::on(disk);
            for offset in 0..200 {
                assert_eq!(read(&fixture.log, fetch(offset)).unwrap()[0].header.base_offset, Offset(offset));
                let found = fixture.log.offset_for_time(Timestamp(offset * 10), Offset(200)).unwrap();
                assert_eq!(found.unwrap().offset, Offset(offset), "{file:?} {how}");
            }
            assert!(fixture.append(sequenced(1, 0, 0, 1)).is_duplicate, "{file:?} {how}");
            fixture.dir.maintain(NOW).unwrap();
            assert_eq!(contents(&fixture.disk, &file), original, "{file:?} {how}");
        }
    }
}

#[test]
fn no_bytes_in_any_file_cause_a_panic_or_an_unexplained_error() {
    for seed in 0..1_500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let fixture = Fixture::new(LogConfig { segment_bytes: 400, index_interval_bytes: 0, ..LogConfig::default() });
        fixture.commit((0..12).map(|n| timed(&[n])));
        let fixture = fixture.reopen();
        fixture.commit((0..3).map(|sequence| sequenced(1, 0, sequence, 1)));
        let disk = fixture.disk.restart();

        let mut files: Vec<_> = names(&disk, &path("t-0")).iter().map(|name| path("t-0").join(name)).collect();
        files.extend(["kampa-catalog", "kampa-journal.0", "kampa-journal.1"].map(path));
        let file = random.choice(&files).unwrap();
        let position = random.usize(..=contents(&disk, file).len().min(400));
        overwrite(
            &disk,
            file,
            position as u64,
            &vec![[0, 0x7f, 0xff, random.u8(..)][random.usize(..4)]; random.usize(1..9)],
        );

        let use_everything = || -> Result<(), ReadError> {
            let dir = open(&disk)?;
            let log = dir.log(ID).unwrap();
            for n in 0..log.offsets().end.0 {
                log.read_to_vec(fetch(n), &mut Vec::new())?;
                log.offset_for_time(Timestamp(n), Offset(i64::MAX))?;
                log.offset_of_max_timestamp(Offset(n))?;
            }
            Ok(dir.maintain(NOW).and_then(|()| dir.close())?)
        };
        let outcome = use_everything();
        assert!(matches!(outcome, Ok(()) | Err(ReadError::Damaged(_))), "seed {seed}: {outcome:?}");
    }
}
