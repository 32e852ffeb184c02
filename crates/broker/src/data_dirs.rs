//! Checking and opening the folders of `log.dirs` and `metadata.log.dir`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use kampa_config::BrokerConfig;
use kampa_host::Host;
use kampa_protocol::{BrokerId, Timestamp, Uuid};
use kampa_quorum::Quorum;
use kampa_replication::LiveDir;
use kampa_storage::{Disk, Identity, LogDir, Options};

use crate::BrokerError;
use crate::node::random_id;
use crate::topic_settings::housekeeping;

/// Folders that have been found fit to open, and not touched yet.
pub(crate) struct DataDirs {
    host: Arc<dyn Host>,
    disk: Arc<dyn Disk>,
    metadata_dir: PathBuf,
}

impl DataDirs {
    pub(crate) async fn inspect(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        config: &BrokerConfig,
    ) -> Result<Self, BrokerError> {
        let metadata_dir = config.metadata_log_dir.as_ref().unwrap_or(&config.log_dirs[0]).clone();
        let (dirs, config) = (Self { host: host.clone(), disk, metadata_dir }, config.clone());
        host.blocking(move || dirs.check(&config).map(|()| dirs)).await
    }

    pub(crate) fn metadata_dir(&self) -> &Path {
        &self.metadata_dir
    }

    /// Recovers every log directory, side by side.
    pub(crate) async fn open(
        self,
        cluster_id: Uuid,
        config: &BrokerConfig,
        options: Options,
    ) -> Result<Vec<Arc<LiveDir>>, BrokerError> {
        let Self { host, disk, .. } = self;
        let open = |path: &PathBuf| {
            let identity = Identity { cluster_id, node_id: BrokerId(config.node_id), directory_id: random_id(&*host) };
            let open_files = options.open_files.div_ceil(config.log_dirs.len());
            let options = Options { identity: Some(identity), open_files, ..options.clone() };
            let (disk, path, now) = (disk.clone(), path.clone(), Timestamp(host.unix_millis()));
            host.blocking(move || LogDir::open(disk, path, options, now))
        };
        let dirs = join_all(config.log_dirs.iter().map(open)).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        dirs.iter().for_each(report_recovery);
        check_for_duplicates(&dirs)?;
        Ok(dirs.into_iter().map(|dir| Arc::new(LiveDir::new(host.clone(), dir, housekeeping(config)))).collect())
    }

    fn check(&self, config: &BrokerConfig) -> Result<(), BrokerError> {
        let mut first: Option<Identity> = None;
        for dir in config.log_dirs.iter().chain([&self.metadata_dir]) {
            let Some(identity) = LogDir::inspect(&*self.disk, dir)? else { continue };
            identity.check(dir, &Identity { node_id: BrokerId(config.node_id), ..*first.get_or_insert(identity) })?;
            // A new metadata log would know none of these partitions, and have them all deleted.
            if !Quorum::exists_in(&*self.disk, &self.metadata_dir)? {
                let metadata_dir = self.metadata_dir.clone();
                return Err(BrokerError::MetadataMissing { data_dir: dir.clone(), metadata_dir });
            }
        }
        Ok(())
    }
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
            return Err(BrokerError::DuplicatePartition { first: twin.path().into(), second: log.path().into() });
        }
    }
    Ok(())
}
