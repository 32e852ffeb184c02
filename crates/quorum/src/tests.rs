use std::path::Path;
use std::sync::Arc;

use kampa_config::{Overrides, Properties, Settings};
use kampa_host::{Host, OsHost};
use kampa_protocol::{BrokerId, Uuid};
use kampa_storage::Error;
use kampa_storage::disk::{Disk, Fault, SimDisk};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};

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
            Ok(((), LogStore::create(&folder, 0.into()).unwrap(), StateMachine::open(&folder).unwrap()))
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
    let quorum = start(&disk, 1).await.unwrap();
    let snapshot = Path::new("/data/kampa-metadata/snapshot");
    for number in 1..30 {
        assert!(commit(&quorum, number).await);
    }
    assert!(matches!(start(&disk, 1).await, Err(QuorumError::Storage(Error::Locked { .. }))));
    quorum.stop().await;
    assert!(matches!(start(&disk, 2).await, Err(QuorumError::Storage(Error::WrongNode { .. }))));
    disk.remove(snapshot).unwrap();
    assert!(matches!(start(&disk, 1).await, Err(QuorumError::Missing { path }) if path == snapshot));
}
