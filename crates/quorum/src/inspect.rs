//! Reading a voter's files without its lock, to show or check them. Nothing is changed.

use std::path::Path;

use kampa_metadata::Record;
use kampa_storage::disk::Disk;
use openraft::EntryPayload;

use crate::QuorumError;
use crate::files::Contents;
use crate::folder::{Folder, LOG, SNAPSHOT};
use crate::log_store::State;
use crate::raft_types::{Entry, LogId};
use crate::state_machine::Snapshots;

/// The records that one entry of the log holds, or that a snapshot holds for all entries up to one.
#[derive(Clone, Debug)]
pub struct StoredChange {
    /// The entry's place in the log.
    pub index: u64,
    /// The term of the controller that wrote it.
    pub term: u64,
    /// Its records.
    pub records: Vec<Record>,
}

/// The changes in a voter's `log` or `snapshot` file, in order. The last may not be committed yet. Blocks.
pub fn read_changes(disk: &dyn Disk, path: &Path) -> Result<Vec<StoredChange>, QuorumError> {
    let missing = || kampa_storage::Error::Io { path: path.into(), error: std::io::ErrorKind::NotFound.into() };
    let change = |(LogId { leader_id, index }, records)| {
        let records = Record::decode_all(records).map_err(|cause| QuorumError::unreadable(path, cause))?;
        Ok(StoredChange { index, term: leader_id.term, records })
    };
    if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(SNAPSHOT.as_bytes())) {
        let stored = Snapshots::read(disk, path)?.ok_or_else(missing)?;
        return stored.meta.last_log_id.zip(Some(stored.snapshot.records)).into_iter().map(change).collect();
    }
    let records = |Entry { log_id, payload }| match payload {
        EntryPayload::Normal(change) => Some((log_id, change.records)),
        _ => None,
    };
    State::read(disk, path)?.ok_or_else(missing)?.1.entries.into_values().filter_map(records).map(change).collect()
}

/// What is wrong with the metadata that a stopped node keeps under `dir`: nothing, if it is sound or there is none. A
/// write that a crash has torn is no fault. Blocks.
pub fn check(disk: &dyn Disk, dir: &Path) -> Vec<QuorumError> {
    let folder = Folder::path_in(dir);
    let each = [State::read(disk, &folder.join(LOG)).err(), Snapshots::read(disk, &folder.join(SNAPSHOT)).err()];
    let faults = Vec::from_iter(each.into_iter().flatten());
    let together = || Contents::read(disk, &folder)?.latest_image(&folder);
    if faults.is_empty() { Vec::from_iter(together().err()) } else { faults }
}
