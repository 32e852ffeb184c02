//! Creating and deleting logs, any number at a time with a few syncs in all.
//!
//! - A log is created by its catalog entry. Its files follow unsynced, and recovery makes them again if they are lost.
//! - A log is deleted by the rename of its folder, whose new name carries its serial. The entry goes next, and with it
//!   the meaning of the log's journal records. The files go last.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::{Offset, PartitionId};

use super::{Keeper, LogDir, discard};
use crate::catalog::{Catalog, Entry, Phase};
use crate::disk::{Access, Disk, if_found, write_file};
use crate::error::{At, Error, Result};
use crate::layout::{self, Fate, FileKind};
use crate::log::state::LogState;
use crate::log::tail::Tail;
use crate::{Log, LogConfig};

/// A log to create.
#[derive(Clone, Debug)]
pub struct LogSpec {
    /// The topic's name, which with the partition's index names the folder.
    pub topic: Arc<str>,
    /// The partition.
    pub id: PartitionId,
    /// Its settings.
    pub config: LogConfig,
}

/// The files of logs that are gone for good. Dropping this removes them, which blocks, and takes a while if they are
/// large. A server drops it where nobody waits for that.
#[derive(Debug)]
pub struct Trash {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) folders: Vec<PathBuf>,
}

impl Trash {
    /// Keeps the folders for an operator after all.
    pub(super) fn set_aside(&mut self) {
        for folder in self.folders.drain(..) {
            let Some(stray) = Fate::Stray.renamed(&folder) else { continue };
            match self.disk.rename(&folder, &stray) {
                Ok(()) => tracing::warn!("keeping {stray:?}"),
                Err(error) => tracing::warn!("cannot keep {folder:?} past the next start: {error}"),
            }
        }
    }
}

impl Drop for Trash {
    fn drop(&mut self) {
        self.folders.iter().for_each(|folder| discard(&*self.disk, folder));
    }
}

impl LogDir {
    /// Creates logs, durably, and returns them in the same order. This blocks.
    ///
    /// A log that exists already only takes the new settings. If any name is bad or taken, nothing is created.
    pub fn create_logs(&self, specs: impl IntoIterator<Item = LogSpec>) -> Result<Vec<Log>> {
        let specs: Vec<_> = specs.into_iter().collect();
        let mut keeper = self.keeper()?;
        let (mut ids, mut folders, mut new) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for spec in specs.iter().filter(|spec| self.log(spec.id).is_none() && ids.insert(spec.id)) {
            let path = self.path().join(layout::folder_name(&spec.topic, spec.id.index)?);
            if is_occupied(&*self.shared().disk, &path)? || !folders.insert(path.clone()) {
                return Err(Error::FolderTaken { path });
            }
            new.push(Entry::empty(spec.id, Arc::clone(&spec.topic), Offset(0)));
        }
        if !new.is_empty() {
            self.shared().latch(self.add_logs(&mut keeper.catalog, new))?;
        }
        Ok(specs.iter().filter_map(|spec| self.log(spec.id).inspect(|log| log.set_config(spec.config))).collect())
    }

    /// Deletes logs, durably. Their names and ids may be used again at once. Unknown ids are skipped. This blocks.
    pub fn delete_logs(&self, ids: impl IntoIterator<Item = PartitionId>) -> Result<Trash> {
        let folders = self.remove_logs(&mut *self.keeper()?, ids, Fate::Delete)?;
        Ok(Trash { folders, disk: Arc::clone(&self.shared().disk) })
    }

    /// Like [`delete_logs`](Self::delete_logs), but keeps each folder for an operator, under a name ending in `-stray`.
    pub fn set_aside_logs(&self, ids: impl IntoIterator<Item = PartitionId>) -> Result<()> {
        self.remove_logs(&mut *self.keeper()?, ids, Fate::Stray).map(drop)
    }

    fn add_logs(&self, catalog: &mut Catalog, entries: Vec<Entry>) -> Result<()> {
        let disk = &*self.shared().disk;
        let serials: Vec<_> = entries.into_iter().map(|entry| catalog.add(entry)).collect();
        catalog.amend(disk, &[], &serials)?;
        for serial in serials {
            let entry = &catalog.entries[&serial];
            let folder = entry.folder(self.path())?;
            furnish(disk, &folder, entry)?;
            let log = Log::new(Arc::clone(&self.0.shared), serial, entry, folder, LogState::from_entry(entry));
            self.0.logs.lock().insert(entry.id, log);
        }
        self.shared().note_change();
        Ok(())
    }

    /// Returns the new names of the folders.
    pub(super) fn remove_logs(
        &self,
        keeper: &mut Keeper,
        ids: impl IntoIterator<Item = PartitionId>,
        fate: Fate,
    ) -> Result<Vec<PathBuf>> {
        let shared = self.shared();
        if fate == Fate::Stray {
            // A folder that stays must hold its records without the journal's help.
            self.checkpoint(keeper, Phase::Running)?;
        }
        let (mut renamed, mut serials) = (Vec::new(), Vec::new());
        for log in ids.into_iter().filter_map(|id| self.0.logs.lock().remove(&id)) {
            let mut state = log.edit();
            (state.deleted, state.tail) = (true, Tail::at(state.end.address));
            drop(state);
            log.retire_below(Offset(i64::MAX));
            let path = self.path().join(fate.folder_name(log.topic(), log.id().index, log.serial()));
            shared.latch(shared.disk.rename(log.path(), &path).at(log.path()))?;
            keeper.catalog.entries.remove(&log.serial());
            serials.push(log.serial());
            renamed.push(path);
        }
        if !renamed.is_empty() {
            shared.latch(shared.disk.sync_dir(self.path()).at(self.path()))?;
            shared.latch(keeper.catalog.amend(&*shared.disk, &serials, &[]))?;
            shared.note_change();
        }
        Ok(renamed)
    }
}

/// Whether anything but an empty folder has this name.
pub(super) fn is_occupied(disk: &dyn Disk, path: &Path) -> Result<bool> {
    match disk.list(path) {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(true),
        listed => Ok(if_found(listed).at(path)?.is_some_and(|files| !files.is_empty())),
    }
}

/// Makes sure that a new log has the folder and the files that Kafka would give it. Nothing is synced.
pub(super) fn furnish(disk: &dyn Disk, folder: &Path, entry: &Entry) -> Result<()> {
    disk.create_dir(folder).at(folder)?;
    let metadata = folder.join(layout::PARTITION_METADATA);
    write_file(disk, &metadata, layout::partition_metadata(entry.id.topic).as_bytes()).at(&metadata)?;
    let segment = [FileKind::Log, FileKind::Index, FileKind::TimeIndex].map(|kind| kind.path(folder, entry.start));
    for path in segment.into_iter().chain([folder.join(layout::LEADER_EPOCHS)]) {
        disk.open(&path, Access::Create).at(&path)?;
    }
    Ok(())
}
