use std::path::Path;
use std::sync::Arc;

use kampa_config::{Overrides, Properties, Settings};
use kampa_host::{Host, OsHost};
use kampa_protocol::{BrokerId, Uuid};
use kampa_storage::Error;
use kampa_storage::disk::{Disk, Fault, SimDisk, read_file, replace_file};
use kampa_storage::framed::{Format, FramedFile};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};

use crate::files::Files;
use crate::folder::Folder;
use crate::log_store::LogStore;
use crate::raft_types::{Types, VoterId};
use crate::state_machine::StateMachine;
use crate::{Controller, Quorum, QuorumConfig, QuorumError};

fn host() -> Arc<dyn Host> {
    Arc::new(OsHost::new().unwrap())
}

/// A lone voter, once it leads.
async fn start(disk: &SimDisk, node: i32) -> Result<Quorum, QuorumError> {
    let settings = Settings::load(&Properties::default()).unwrap().0;
    let controller =
        Controller { disk: Arc::new(disk.clone()), dir: "/data".into(), address: None, settings, proposed_id: None };
    let config =
        QuorumConfig { node: BrokerId(node), listed: Default::default(), cluster: None, controller: Some(controller) };
    let (fail, mut failures) = tokio::sync::mpsc::unbounded_channel();
    let quorum = Quorum::start(host(), config, move |error| drop(fail.send(error))).await?;
    while quorum.change(|_| ()).await.is_err() {
        if let Ok(error) = failures.try_recv() {
            quorum.stop().await;
            return Err(error);
        }
        tokio::task::yield_now().await;
    }
    Ok(quorum)
}

/// Commits a number, in a change so large that a few of them bring on a snapshot.
async fn commit(quorum: &Quorum, number: u32) -> bool {
    let mut configs: Overrides = (0..3).map(|key| (key.to_string(), "x".repeat(20_000))).collect();
    configs.insert("number".into(), number.to_string());
    quorum.change(|draft| draft.set_broker_configs(None, configs).unwrap()).await.is_ok()
}

fn number_in(quorum: &Quorum) -> u32 {
    quorum.images().borrow().broker_configs(None).get("number").map_or(0, |number| number.parse().unwrap())
}

impl From<u64> for VoterId {
    fn from(node: u64) -> Self {
        Self { node: BrokerId(node as i32), directory: Uuid::ZERO }
    }
}

#[tokio::test]
async fn the_stores_pass_openrafts_suite() {
    struct Stores(Arc<dyn Host>);
    impl StoreBuilder<Types, LogStore, StateMachine> for Stores {
        async fn build(&self) -> Result<((), LogStore, StateMachine), StorageError<Types>> {
            let folder = Folder::open(self.0.clone(), Arc::new(SimDisk::new(0)), Path::new("/data")).unwrap();
            Ok(((), LogStore::create(&folder, Default::default()).unwrap(), StateMachine::open(&folder, None).unwrap()))
        }
    }
    Suite::test_all(Stores(host())).await.unwrap();
}

#[tokio::test]
async fn a_power_cut_at_any_moment_loses_no_committed_change() {
    for seed in 0..60 {
        let (mut disk, mut acknowledged) = (SimDisk::new(seed), 0);
        for life in 1..=3 {
            disk.fail_after(seed * life * 7 % 110, Fault::Halt);
            if let Ok(quorum) = start(&disk, 1).await {
                let found = number_in(&quorum);
                assert!(found == acknowledged || found == acknowledged + 1, "seed {seed}: {found}, {acknowledged}");
                acknowledged = found;
                while commit(&quorum, acknowledged + 1).await {
                    acknowledged += 1;
                }
                quorum.stop().await;
            }
            disk = disk.reboot();
        }
        assert!(number_in(&start(&disk, 1).await.unwrap()) >= acknowledged, "seed {seed}");
    }
}

#[tokio::test]
async fn a_folder_that_is_not_wholly_this_nodes_is_refused() {
    let disk = SimDisk::new(0);
    let (quorum, snapshot) = (with_both_files(&disk).await, Path::new(FILES[1]));
    assert!(matches!(start(&disk, 1).await, Err(QuorumError::Storage(Error::Locked { .. }))));
    quorum.stop().await;
    assert!(matches!(start(&disk, 2).await, Err(QuorumError::Storage(Error::WrongNode { .. }))));
    disk.remove(snapshot).unwrap();
    assert!(matches!(start(&disk, 1).await, Err(QuorumError::Damaged { path, .. }) if path == snapshot));
}

const FILES: [&str; 2] = ["/data/kampa-metadata/log", "/data/kampa-metadata/snapshot"];

/// A lone voter with a snapshot, and with entries after that.
async fn with_both_files(disk: &SimDisk) -> Quorum {
    let quorum = start(disk, 1).await.unwrap();
    for number in 1..30 {
        assert!(commit(&quorum, number).await);
    }
    quorum
}

fn contents(disk: &SimDisk, path: &str) -> Vec<u8> {
    read_file(disk, path.as_ref()).unwrap().unwrap()
}

fn flipped(bytes: &[u8], from_end: usize) -> Vec<u8> {
    let mut flipped = bytes.to_vec();
    flipped[bytes.len() - from_end] ^= 1;
    flipped
}

fn damaged_files(disk: &SimDisk) -> Vec<String> {
    let name = |fault| match fault {
        QuorumError::Damaged { path, .. } => path.display().to_string(),
        other => panic!("{other}"),
    };
    crate::check(disk, "/data".as_ref()).into_iter().map(name).collect()
}

#[tokio::test]
async fn after_a_clean_stop_any_loss_is_damage_and_a_sole_voter_changes_nothing() {
    let disk = SimDisk::new(0);
    with_both_files(&disk).await.stop().await;
    for path in FILES {
        let whole = contents(&disk, path);
        for harmed in [flipped(&whole, 1), whole[..whole.len() - 1].to_vec(), Vec::new()] {
            replace_file(&disk, path.as_ref(), &harmed).unwrap();
            assert_eq!(damaged_files(&disk), [path]);
            assert!(matches!(start(&disk, 1).await, Err(QuorumError::Damaged { .. })));
            assert_eq!(contents(&disk, path), harmed);
        }
        replace_file(&disk, path.as_ref(), &whole).unwrap();
    }
    assert!(damaged_files(&disk).is_empty());
    assert_eq!(number_in(&start(&disk, 1).await.unwrap()), 29);
}

#[tokio::test]
async fn after_a_crash_a_bad_last_frame_is_damage_and_a_torn_one_is_not() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk, 1).await.unwrap();
    assert!(commit(&quorum, 1).await);
    let (crashed, seal_len) = (contents(&disk, FILES[0]), 12);
    quorum.stop().await;

    replace_file(&disk, FILES[0].as_ref(), &flipped(&crashed, seal_len + 1)).unwrap();
    assert_eq!(damaged_files(&disk), [FILES[0]]);
    replace_file(&disk, FILES[0].as_ref(), &crashed[..crashed.len() - seal_len - 1]).unwrap();
    assert!(damaged_files(&disk).is_empty());
    assert_eq!(number_in(&start(&disk, 1).await.unwrap()), 1);
}

#[tokio::test]
async fn a_running_voter_writes_its_damaged_files_again() {
    let disk = SimDisk::new(0);
    with_both_files(&disk).await.stop().await;
    let folder = Folder::open(host(), Arc::new(disk.clone()), "/data".as_ref()).unwrap();
    let (files, machine) = Files::open(folder, BrokerId(1), false).unwrap();
    for path in FILES {
        replace_file(&disk, path.as_ref(), &flipped(&contents(&disk, path), 20)).unwrap();
    }
    assert_eq!(damaged_files(&disk), FILES);
    files.mend().await.unwrap();
    drop((files, machine));
    assert_eq!(number_in(&start(&disk, 1).await.unwrap()), 29);
}

#[tokio::test]
async fn files_of_a_later_release_are_refused_and_not_taken_for_damaged() {
    for path in FILES {
        let disk = SimDisk::new(0);
        with_both_files(&disk).await.stop().await;
        FramedFile::replace(&disk, path.into(), Format { name: "kampa-metadata", version: 2 }, b"new").unwrap();
        let folder = Folder::open(host(), Arc::new(disk), "/data".as_ref()).unwrap();
        let refusal = Files::open(folder, BrokerId(1), true).err();
        assert!(matches!(refusal, Some(QuorumError::Storage(Error::FormatTooNew { found: 2, .. }))), "{path}");
    }
}
