//! Checking and opening the folders of `log.dirs` and `metadata.log.dir`.
//!
//! A log directory that gives an I/O error is left offline, if there is another. Any other error stops the start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use kampa_config::{BrokerConfig, Properties};
use kampa_host::Host;
use kampa_metadata::Directory;
use kampa_protocol::{BrokerId, Str, Timestamp, Uuid};
use kampa_quorum::{Quorum, random_id};
use kampa_replication::LiveDir;
use kampa_storage::disk::{Reserve, Reserved, read_file};
use kampa_storage::{Disk, Error, Identity, LogDir, Options, settle_transfers};

use crate::BrokerError;
use crate::budget::Memory;
use crate::topic_settings::housekeeping;

/// Where `kafka-storage format` leaves the id for a cluster that has yet to form, as the property `cluster.id`.
pub const CLUSTER_ID_FILE: &str = "bootstrap.properties";

/// Folders that have been found fit to open, and not touched yet.
pub(crate) struct DataDirs {
    host: Arc<dyn Host>,
    disk: Arc<dyn Disk>,
    memory: Memory,
    metadata_dir: PathBuf,
    /// For each folder that the node writes to, which leaves out those that are offline.
    reserves: BTreeMap<PathBuf, Arc<Reserve>>,
    /// Of the folders that have been formatted.
    formatted: Vec<Identity>,
    /// The log directories that cannot be read.
    offline: Vec<Str>,
    pub(crate) proposed_cluster_id: Option<Uuid>,
}

impl DataDirs {
    pub(crate) async fn inspect(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        config: &BrokerConfig,
        memory: Memory,
        reserve_bytes: u64,
    ) -> Result<Self, BrokerError> {
        let (inspector, config) = (host.clone(), config.clone());
        host.blocking(move || {
            let metadata_dir = find_metadata_dir(&*disk, &config);
            let (formatted, unreadable) = check(&*disk, &config, &metadata_dir)?;
            let proposed_cluster_id = proposed_cluster_id(&*disk, &metadata_dir);
            let reserves = reserves(&disk, &config, &metadata_dir, &unreadable, reserve_bytes)?;
            let offline = unreadable.iter().map(|dir| absolute(dir)).collect();
            Ok(Self { host: inspector, disk, memory, metadata_dir, reserves, formatted, offline, proposed_cluster_id })
        })
        .await
    }

    /// Refuses to go on without a directory of the last run that is still there, as after a typo in `log.dirs`: its
    /// partitions would start again empty, and give out their offsets a second time.
    pub(crate) async fn account_for(self, last_run: Vec<Directory>) -> Result<Self, BrokerError> {
        let host = self.host.clone();
        host.blocking(move || {
            let is_gone = |before: &&Directory| self.formatted.iter().all(|now| now.directory_id != before.id);
            for Directory { id, path, .. } in last_run.iter().filter(is_gone) {
                let dir = PathBuf::from(path.as_str());
                match LogDir::inspect(&*self.disk, &dir) {
                    Ok(Some(found)) if found.directory_id == *id => return Err(BrokerError::DirectoryLeftOut { dir }),
                    Err(_) if self.offline.contains(path) => {}
                    _ => tracing::warn!(
                        "log directory {dir:?} has been emptied or lost, so partitions with no other replica \
                         start again empty"
                    ),
                }
            }
            Ok(self)
        })
        .await
    }

    pub(crate) fn metadata_dir(&self) -> &Path {
        &self.metadata_dir
    }

    pub(crate) fn reserves(&self) -> Vec<Arc<Reserve>> {
        self.reserves.values().cloned().collect()
    }

    /// The disk for a controller's metadata log.
    pub(crate) fn metadata_disk(&self) -> Arc<dyn Disk> {
        Arc::new(Reserved(self.reserves[&self.metadata_dir].clone()))
    }

    /// The ids of the first folder that has been formatted. The others have the same cluster and node.
    pub(crate) fn identity(&self) -> Option<Identity> {
        self.formatted.first().copied()
    }

    /// Gives a node that is only a controller the `meta.properties` that Kafka's tool reads to add it to the quorum.
    pub(crate) async fn mark_metadata_dir(self, identity: Identity) -> Result<(), BrokerError> {
        let Self { host, disk, metadata_dir, .. } = self;
        Ok(host.blocking(move || identity.write(&*disk, &metadata_dir)).await?)
    }

    /// Recovers the log directories, side by side, and returns those that have opened.
    pub(crate) async fn open(
        self,
        cluster_id: Uuid,
        config: &BrokerConfig,
        options: Options,
    ) -> Result<Vec<Arc<LiveDir>>, BrokerError> {
        let Self { host, memory, reserves, .. } = self;
        let open = |path: &PathBuf| {
            let identity = Identity { cluster_id, node_id: BrokerId(config.node_id), directory_id: random_id(&*host) };
            let open_files = options.open_files.div_ceil(config.log_dirs.len());
            // What is in memory or only in the journal when the disk fills up must fit in the reserve.
            let share = Some(reserves[path].size() / 4).filter(|&share| share > 0).unwrap_or(u64::MAX);
            let (memory_bytes, journal_bytes) = (
                share.min(options.memory_bytes.min(memory.tails / config.log_dirs.len()) as u64) as usize,
                share.min(options.journal_bytes),
            );
            let options =
                Options { identity: Some(identity), open_files, memory_bytes, journal_bytes, ..options.clone() };
            let (disk, path, now) =
                (Arc::new(Reserved(reserves[path].clone())), path.clone(), Timestamp(host.unix_millis()));
            host.blocking(move || LogDir::open(disk, path, options, now))
        };
        let readable = Vec::from_iter(config.log_dirs.iter().filter(|path| reserves.contains_key(*path)));
        let outcomes = join_all(readable.iter().copied().map(open)).await;
        let (dirs, _) = sort_out(readable.into_iter().zip(outcomes).collect(), |_| true)?;
        let all = dirs.len() == config.log_dirs.len();
        let dirs = host.blocking(move || settle_transfers(&dirs, all).map(|()| dirs)).await?;
        dirs.iter().for_each(report_recovery);
        check_for_duplicates(&dirs)?;
        let live = |dir: LogDir| {
            let reserve = reserves[dir.path()].clone();
            Arc::new(LiveDir::new(host.clone(), dir, reserve, housekeeping(config, &memory)))
        };
        Ok(dirs.into_iter().map(live).collect())
    }
}

pub(crate) fn directory(dir: &LogDir) -> Directory {
    Directory { id: dir.identity().directory_id, path: absolute(dir.path()), birthmark: dir.birthmark() }
}

/// The paths of the log directories that are not among those that have been `opened`.
pub(crate) fn unopened(config: &BrokerConfig, opened: &[Arc<LiveDir>]) -> Vec<Str> {
    let is_offline = |path: &&PathBuf| opened.iter().all(|dir| dir.dir().path() != *path);
    config.log_dirs.iter().filter(is_offline).map(|path| absolute(path)).collect()
}

/// A directory as clients and the controller know it.
pub(crate) fn absolute(path: &Path) -> Str {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).to_string_lossy().into()
}

/// Parts the directories that have given an I/O error from the others, provided that one of those is `enough` to go on.
fn sort_out<T>(
    outcomes: Vec<(&PathBuf, Result<T, Error>)>,
    enough: impl Fn(&T) -> bool,
) -> Result<(Vec<T>, Vec<PathBuf>), Error> {
    let may_go_on = outcomes.iter().any(|(_, outcome)| outcome.as_ref().is_ok_and(&enough));
    let (mut good, mut offline) = (Vec::new(), Vec::new());
    for (path, outcome) in outcomes {
        match outcome {
            Err(error @ Error::Io { .. }) if may_go_on => {
                tracing::error!("{path:?} is offline until the broker starts again: {error}");
                offline.push(path.clone());
            }
            outcome => good.push(outcome?),
        }
    }
    Ok((good, offline))
}

/// The folder under which a controller keeps its metadata. The order of `log.dirs` matters only to a new node.
pub fn find_metadata_dir(disk: &dyn Disk, config: &BrokerConfig) -> PathBuf {
    let holder = || config.log_dirs.iter().find(|dir| Quorum::exists_in(disk, dir).unwrap_or(false));
    config.metadata_log_dir.as_ref().or_else(holder).unwrap_or(&config.log_dirs[0]).clone()
}

fn reserves(
    disk: &Arc<dyn Disk>,
    config: &BrokerConfig,
    metadata_dir: &Path,
    unreadable: &[PathBuf],
    size_max: u64,
) -> Result<BTreeMap<PathBuf, Arc<Reserve>>, Error> {
    let reserve = |path: &Path| match Reserve::inspect(disk.clone(), path, size_max) {
        Ok(reserve) => Ok((path.to_owned(), Arc::new(reserve))),
        Err(error) => Err(Error::Io { path: path.to_owned(), error }),
    };
    let log_dirs = config.log_dirs.iter().filter(|dir| config.is_broker && !unreadable.contains(dir));
    let (found, _) = sort_out(log_dirs.map(|dir| (dir, reserve(dir))).collect(), |_| true)?;
    found.into_iter().map(Ok).chain(config.is_controller.then(|| reserve(metadata_dir))).collect()
}

fn proposed_cluster_id(disk: &dyn Disk, metadata_dir: &Path) -> Option<Uuid> {
    let bytes = read_file(disk, &metadata_dir.join(CLUSTER_ID_FILE)).ok()??;
    Properties::parse(str::from_utf8(&bytes).ok()?, CLUSTER_ID_FILE).ok()?.get("cluster.id")?.parse().ok()
}

/// Returns the identities of the log directories that have been formatted, and the paths of those that cannot be read.
fn check(
    disk: &dyn Disk,
    config: &BrokerConfig,
    metadata_dir: &Path,
) -> Result<(Vec<Identity>, Vec<PathBuf>), BrokerError> {
    let given_id =
        Some(BrokerId(config.node_id)).filter(|_| config.zookeeper.as_ref().is_none_or(|it| !it.generates_id));
    if config.is_controller || config.metadata_log_dir.is_some() {
        LogDir::inspect(disk, metadata_dir)?;
    }
    let inspected = config.log_dirs.iter().map(|dir| (dir, LogDir::inspect(disk, dir).map(|it| Some(dir).zip(it))));
    // Without a formatted one, a node that has data would be taken for a new one.
    let (found, unreadable) = sort_out(inspected.collect(), Option::is_some)?;
    let mut formatted: Vec<Identity> = Vec::new();
    for (dir, identity) in found.into_iter().flatten() {
        formatted.push(identity);
        identity.check(dir, &Identity { node_id: given_id.unwrap_or(formatted[0].node_id), ..formatted[0] })?;
        // A sole controller's new metadata log would know none of these partitions. Any other is filled by its peers.
        if config.is_broker
            && config.is_controller
            && config.controllers.len() <= 1
            && !Quorum::exists_in(disk, metadata_dir)?
        {
            return Err(BrokerError::MetadataMissing { data_dir: dir.clone(), metadata_dir: metadata_dir.into() });
        }
    }
    Ok((formatted, unreadable))
}

fn report_recovery(dir: &LogDir) {
    let (path, report) = (dir.path(), dir.recovery());
    if !report.was_clean {
        tracing::info!(
            "recovered {path:?} after an unclean stop: replayed {} bytes from the journal, and cut {} that were torn",
            report.replayed_bytes,
            report.cut_bytes,
        );
    }
    if !report.missing.is_empty() {
        tracing::warn!("{} partition folders have been removed from {path:?}, and are now empty", report.missing.len());
    }
}

fn check_for_duplicates(dirs: &[LogDir]) -> Result<(), BrokerError> {
    let mut seen = BTreeMap::new();
    for log in dirs.iter().flat_map(LogDir::logs) {
        if let Some(twin) = seen.insert(log.id(), log.clone()) {
            let [first, second] = [twin, log].map(|copy| (copy.path().to_owned(), copy.offsets().end));
            return Err(BrokerError::DuplicatePartition { first, second });
        }
    }
    Ok(())
}
