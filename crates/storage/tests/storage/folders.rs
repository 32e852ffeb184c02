//! Opening, refusing and formatting folders, and creating and deleting logs in them.

use std::path::Path;
use std::sync::Arc;

use kampa_protocol::{BrokerId, LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};
use kampa_storage::disk::{Fault, create_dirs};
use kampa_storage::{AppendError, Error, Identity, LogConfig, LogDir, Options, PartitionReader, ReadError, SimDisk};

use crate::support::*;

const IDENTITY: Identity = Identity { cluster_id: Uuid(1), node_id: BrokerId(2), directory_id: Uuid(3) };

fn open_as(disk: &SimDisk, identity: Identity) -> Result<LogDir, Error> {
    LogDir::open(Arc::new(disk.clone()), ROOT, Options { identity: Some(identity), ..Options::default() }, NOW)
}

fn disk_with(file: &str, text: &str) -> SimDisk {
    let disk = SimDisk::new(0);
    create_dirs(&disk, path(file).parent().unwrap()).unwrap();
    overwrite(&disk, &path(file), 0, text.as_bytes());
    disk
}

#[test]
fn kafkas_folders_are_refused_untouched() {
    for file in ["meta.properties", "replication-offset-checkpoint", "orders-0/00000000000000000000.log"] {
        let disk = disk_with(file, "version=1\n");
        assert!(matches!(LogDir::inspect(&disk, Path::new(ROOT)), Err(Error::BelongsToKafka { .. })), "{file}");
        assert!(matches!(open(&disk), Err(Error::BelongsToKafka { .. })), "{file}");
        assert_eq!(names(&disk, Path::new(ROOT)).len(), 1, "{file}");
    }
}

#[test]
fn unrelated_files_are_left_alone() {
    for file in ["server.log", "lost+found/x", "kampa-metadata/00000000000000000000.log", "backup-2024/notes"] {
        let disk = disk_with(file, "mine");
        open(&disk).unwrap().close().unwrap();
        assert!(open(&disk).unwrap().logs().is_empty(), "{file}");
        assert_eq!(contents(&disk, &path(file)), b"mine");
    }
}

#[test]
fn a_folder_keeps_its_identity_and_refuses_others() {
    let disk = SimDisk::new(0);
    assert_eq!(LogDir::inspect(&disk, Path::new(ROOT)).unwrap(), None);
    let dir = open_as(&disk, IDENTITY).unwrap();
    assert!(matches!(open(&disk), Err(Error::Locked { .. })));
    dir.close().unwrap();
    assert_eq!(LogDir::inspect(&disk, Path::new(ROOT)).unwrap(), Some(IDENTITY));
    assert!(matches!(open_as(&disk, Identity { cluster_id: Uuid(9), ..IDENTITY }), Err(Error::WrongCluster { .. })));
    assert!(matches!(open_as(&disk, Identity { node_id: BrokerId(9), ..IDENTITY }), Err(Error::WrongNode { .. })));
    assert_eq!(open_as(&disk, Identity { directory_id: Uuid(9), ..IDENTITY }).unwrap().identity(), IDENTITY);
}

#[test]
fn a_newer_format_is_refused() {
    let disk = disk_with("meta.properties", "kampa.format.version=2\n");
    assert!(matches!(open(&disk), Err(Error::FormatTooNew { found: 2, .. })));
}

/// Runs a scenario with a halt after 0, 1, 2 and more calls, until it reports that it got through.
fn halt_at_every_call(scenario: impl Fn(SimDisk, u64) -> bool) {
    for seed in 0..40 {
        assert!((0..200).any(|calls| scenario(SimDisk::new(seed), calls)));
    }
}

#[test]
fn formatting_survives_a_power_cut_at_any_call() {
    halt_at_every_call(|disk, calls| {
        disk.fail_after(calls, Fault::Halt);
        let finished = open_as(&disk, IDENTITY).is_ok();
        assert_eq!(open_as(&disk.reboot(), IDENTITY).unwrap().identity(), IDENTITY);
        finished
    });
}

#[test]
fn a_new_log_survives_a_power_cut_in_its_first_checkpoint() {
    halt_at_every_call(|disk, calls| {
        let fixture = Fixture::create(disk, LogConfig::default());
        fixture.commit([sized(10)]);
        fixture.disk.fail_after(calls, Fault::Halt);
        let finished = fixture.dir.close().is_ok();
        assert_eq!(read_all(&fixture.power_cut().log).unwrap().len(), 1);
        finished
    });
}

#[test]
fn a_round_does_not_vouch_for_a_log_whose_deletion_overtook_it() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.append(sized(300_000));
    let round = fixture.dir.take_round().unwrap();
    fixture.dir.delete_logs([ID]).unwrap();
    let mut advanced = Vec::new();
    fixture.dir.complete_round(round.perform(), &mut advanced).unwrap();
    assert_eq!((advanced, fixture.log.offsets().durable_end), (vec![], Offset(0)));
    assert!(open(&fixture.disk.reboot()).unwrap().logs().is_empty());
}

#[test]
fn a_name_cannot_leave_the_folder_or_take_anothers() {
    let fixture = Fixture::new(LogConfig::default());
    let id = PartitionId { topic: Uuid(2), index: 0 };
    let create = |topic: &str, id| fixture.dir.create_logs([spec(topic, id, LogConfig::default())]);
    for topic in ["", "../up", "a/b", "/etc", "a\0", "naïve", &"x".repeat(250)] {
        assert!(matches!(create(topic, id), Err(Error::BadName { .. })), "{topic:?}");
    }
    assert!(matches!(create("u", PartitionId { index: -1, ..id }), Err(Error::BadName { .. })));
    assert!(matches!(create("t", id), Err(Error::FolderTaken { .. })));
    assert_eq!(fixture.dir.logs().len(), 1);
}

#[test]
fn no_file_of_the_directory_is_named_like_a_partition() {
    let files = names(&Fixture::new(LogConfig::default()).close(), Path::new(ROOT));
    let is_partition = |name: &&String| name.rsplit_once('-').is_some_and(|(_, index)| index.parse::<u32>().is_ok());
    assert_eq!(Vec::from_iter(files.iter().filter(is_partition)), ["t-0"]);
}

#[test]
fn a_deleted_logs_handles_say_so_and_its_namesake_starts_empty() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(10)]);
    fixture.dir.delete_logs([ID]).unwrap();
    fixture.dir.create_logs([spec("t", ID, LogConfig::default())]).unwrap();
    assert!(matches!(fixture.log.append(sized(1), LeaderEpoch(0), NOW), Err(AppendError::Deleted)));
    assert!(matches!(read(&fixture.log, fetch(0)), Err(ReadError::Deleted)));
    assert_eq!(fixture.power_cut().log.offsets().end, Offset(0));
}

#[test]
fn a_log_that_is_set_aside_keeps_its_files() {
    let fixture = Fixture::new(LogConfig::default());
    fixture.commit([sized(10)]);
    fixture.dir.set_aside_logs([ID]).unwrap();
    let disk = fixture.disk.reboot();
    assert!(open(&disk).unwrap().logs().is_empty());
    let stray = names(&disk, Path::new(ROOT)).into_iter().find(|name| name.ends_with("-stray")).unwrap();
    assert_eq!(PartitionReader::open(Arc::new(disk), path(&stray)).unwrap().batches(Offset(0)).count(), 1);
}

#[test]
fn a_clean_stop_leaves_kafkas_files() {
    let fixture = Fixture::new(LogConfig { segment_bytes: 200, ..LogConfig::default() });
    fixture.log.begin_epoch(LeaderEpoch(4)).unwrap();
    fixture.commit([timed(&[10]), timed(&[20]), timed(&[30])]);
    fixture.log.set_high_watermark(Offset(2));
    fixture.dir.delete_records([(ID, Offset(1))]).unwrap();
    let disk = fixture.close();

    let texts = [
        ("recovery-point-offset-checkpoint", "0\n1\nt 0 3\n"),
        ("replication-offset-checkpoint", "0\n1\nt 0 2\n"),
        ("log-start-offset-checkpoint", "0\n1\nt 0 1\n"),
        ("cleaner-offset-checkpoint", "0\n0\n"),
        ("t-0/leader-epoch-checkpoint", "0\n1\n4 1\n"),
        ("t-0/partition.metadata", "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAQ"),
    ];
    for (file, text) in texts {
        assert_eq!(contents(&disk, &path(file)), text.as_bytes(), "{file}");
    }
    let files = names(&disk, &path("t-0"));
    let files: Vec<_> = files.iter().filter_map(|name| name.strip_prefix(&"0".repeat(19))).collect();
    let expected = ["0.index", "0.log", "0.timeindex", "2.index", "2.log", "2.snapshot", "2.timeindex", "3.snapshot"];
    assert_eq!(files, expected);

    let reader = PartitionReader::open(Arc::new(disk), path("t-0")).unwrap();
    let found = |time| reader.find_time(Timestamp(time)).unwrap().map(|header| header.base_offset.0);
    assert_eq!([0, 11, 20, 21, 31].map(found), [Some(0), Some(1), Some(1), Some(2), None]);
}
