//! Reading a voter's files without its lock, to show them. Nothing is changed.

use std::collections::BTreeMap;
use std::path::Path;

use kampa_metadata::Record;
use kampa_storage::disk::Disk;
use kampa_storage::framed::FramedFile;
use openraft::EntryPayload;

use crate::QuorumError;
use crate::folder::{FORMAT, SNAPSHOT};
use crate::raft_types::{Entry, LogId};
use crate::stored::{self, Event, Unreadable};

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
    let (_, frames) = FramedFile::read(disk, path.into(), FORMAT)?.ok_or_else(missing)?;
    let change = |LogId { leader_id, index }, records| -> Result<_, Unreadable> {
        Ok(StoredChange { index, term: leader_id.term, records: Record::decode_all(records)? })
    };
    let decode = || {
        if path.ends_with(SNAPSHOT) {
            let stored = stored::decode_snapshot(&frames[0])?;
            return stored
                .meta
                .last_log_id
                .into_iter()
                .map(|last| change(last, stored.snapshot.records.clone()))
                .collect();
        }
        let mut changes = BTreeMap::new();
        for frame in frames {
            for event in stored::decode_events(frame)? {
                match event {
                    Event::Appended(Entry { log_id, payload: EntryPayload::Normal(it) }) => {
                        changes.insert(log_id.index, change(log_id, it.records)?);
                    }
                    Event::TruncatedAfter(kept) => changes.retain(|&index, _| kept.is_some_and(|it| index <= it.index)),
                    _ => {}
                }
            }
        }
        Ok(changes.into_values().collect())
    };
    decode().map_err(|cause: Unreadable| QuorumError::Unreadable { path: path.into(), cause: cause.to_string() })
}
