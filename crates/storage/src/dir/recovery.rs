//! Bringing a directory back to a consistent state, however it was left.
//!
//! The catalog gives each log's state at its recovery point. The journal is replayed, which only rewrites bytes in
//! place and so can be repeated. Then each [log](log) is scanned from its recovery point.
//!
//! A damaged catalog is made again from the folders, and a journal is replayed past its lost frames. Either may cost any
//! log its last records, so all are then doubted. A directory that does not tolerate damage refuses to open instead.

mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::{Offset, PartitionId, Timestamp};

use self::log::{Evidence, LogRecovery};
use super::lifecycle::furnish;
use super::swap::settle_drafts;
use super::transfer::name_arrival;
use super::truncation::cut_files;
use super::unsynced::Unsynced;
use crate::catalog::{Catalog, Entry, Phase};
use crate::disk::{Access, Disk, copy_file, if_found};
use crate::error::{At, Error, Result};
use crate::journal::{self, Cursor, Note, Record};
use crate::layout::{self, Fate, FileKind, Listing, Serial};
use crate::shared::Shared;
use crate::{Identity, Log};

/// What opening a directory found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecoveryReport {
    /// Whether the directory was new, or had been closed. If not, write caching may have lost records.
    pub was_clean: bool,
    /// The bytes that the journal put back into segments.
    pub replayed_bytes: u64,
    /// The bytes of torn tails that were cut.
    pub cut_bytes: u64,
    /// The logs whose folders have been removed behind the directory's back. It has forgotten them.
    pub missing: Vec<PartitionId>,
    /// The logs whose folders have been put there behind its back. It has checked them and taken them in.
    pub adopted: Vec<PartitionId>,
}

/// A directory that is ready for its first checkpoint.
pub(super) struct Recovered {
    pub(super) catalog: Catalog,
    pub(super) cursor: Cursor,
    pub(super) logs: BTreeMap<PartitionId, Log>,
    pub(super) report: RecoveryReport,
    /// The folders of deleted logs, to be removed once the catalog has forgotten them.
    pub(super) leftovers: Vec<PathBuf>,
    /// The segments that have lost bytes.
    pub(super) suspects: Vec<(Log, Offset)>,
}

pub(super) fn recover(shared: &Arc<Shared>, identity: Identity, now: Timestamp) -> Result<Recovered> {
    let (disk, root) = (&*shared.disk, &shared.path);
    let (mut catalog, mut is_blind) = read_catalog(shared)?;
    let found_in = catalog.phase;
    let mut report = RecoveryReport { was_clean: found_in == Phase::Closed && !is_blind, ..RecoveryReport::default() };
    // First, since a killed process may have left its last amendment unsynced, and files are about to follow that.
    if found_in == Phase::Running {
        catalog.phase = Phase::Recovering;
        catalog.write(disk, root)?;
    }
    let (strangers, leftovers) = take_stock(shared, &mut catalog, &mut report)?;

    for entry in catalog.entries.values().filter(|entry| !report.was_clean || entry.history.swaps > 0) {
        settle_drafts(disk, &entry.folder(root)?, Some(entry.history.swaps))?;
    }
    for entry in catalog.entries.values().filter(|entry| entry.cutting) {
        let mut unsynced = Unsynced::new(disk);
        cut_files(disk, &entry.folder(root)?, entry, &mut unsynced)?;
        unsynced.sync(root)?;
    }

    let mut evidence = BTreeMap::<Serial, Evidence>::new();
    let replayed = journal::replay(disk, root, identity.directory_id, &catalog, |sequence, serial, record| {
        let Some(entry) = catalog.entries.get(&serial) else { return Ok(()) };
        match record {
            Record::Run { segment, .. } if segment < entry.active().base => {}
            Record::Run { segment, position, bytes } => {
                report.replayed_bytes += bytes.len() as u64;
                rewrite(shared, serial, entry, segment, position, bytes)?;
            }
            Record::Note(Note::DurableEnd(end, epoch)) => evidence.entry(serial).or_default().vouch_for(end, epoch),
            Record::Note(Note::Gap(gap)) => _ = evidence.entry(serial).or_default().gaps.insert(gap),
            Record::Note(Note::EpochStart(_)) if sequence < entry.rewound_at => {}
            Record::Note(Note::EpochStart(epoch)) => evidence.entry(serial).or_default().epochs.push(epoch),
        }
        Ok(())
    })?;
    // Some of these files are about to be cut or removed.
    shared.files.close_all();

    let mut cursor = replayed.cursor.within(shared.options.journal_bytes);
    if let Some(loss) = replayed.loss {
        tolerate(shared, loss, "the partitions here may lack their last records")?;
        layout::JOURNALS.iter().for_each(|name| keep_copy(disk, &root.join(name)));
        is_blind = true;
    }

    for name in strangers {
        if let Some(entry) = adoptee(disk, root, &name, &catalog)? {
            report.adopted.push(entry.id);
            evidence.entry(catalog.add(entry)).or_default().adopted = true;
        } else if let Some((topic, index)) = layout::parse_folder_name(&name).filter(|_| is_blind) {
            // It may be a new log's, whose files were never synced. It must not be in that log's way.
            let (path, serial) = (root.join(&name), catalog.next_serial);
            disk.rename(&path, &root.join(Fate::Stray.folder_name(topic, index, serial))).at(&path)?;
            catalog.next_serial.0 += 1;
        }
    }
    if catalog.journal.sequence == 0 && !report.adopted.is_empty() {
        // The directory's progress must not fall, as if it had been restored. No disk syncs a million times a second.
        cursor.skip(u64::try_from(now.0).unwrap_or(0).saturating_mul(1000));
    }
    let log_starts = if report.adopted.is_empty() { BTreeMap::new() } else { read_log_starts(shared)? };

    let (mut logs, mut suspects) = (BTreeMap::new(), Vec::new());
    for (&serial, entry) in &catalog.entries {
        let (evidence, folder) = (evidence.remove(&serial).unwrap_or_default(), entry.folder(root)?);
        let mut recovery = LogRecovery::new(shared, &folder, entry, &evidence)?;
        report.cut_bytes += recovery.run(now)?;
        if is_blind {
            recovery.doubt(recovery.state.end.offset);
        }
        let (misindexed, LogRecovery { mut state, suspects: bases, .. }) =
            (recovery.segments_without_indexes(), recovery);
        state.untidy = !report.was_clean;
        if let Some(&start) = log_starts.get(&folder).filter(|_| evidence.adopted) {
            state.request_start(start.min(state.end.offset));
        }
        let log = Log::new(Arc::clone(shared), serial, entry, folder, state);
        misindexed.into_iter().for_each(|base| log.report_bad_index(base));
        suspects.extend(bases.into_iter().map(|base| (log.clone(), base)));
        if logs.insert(entry.id, log).is_some() {
            return Err(Error::damaged(&root.join(layout::CATALOG), "it lists a partition twice"));
        }
    }
    if found_in == Phase::Recovering {
        sync_cuts(disk, root, &logs)?;
    }
    Ok(Recovered { catalog, cursor, logs, report, leftovers, suspects })
}

/// The catalog, or an empty one in place of a damaged one, and whether the journal's records have been lost with that.
fn read_catalog(shared: &Shared) -> Result<(Catalog, bool)> {
    let (disk, path) = (&*shared.disk, shared.path.join(layout::CATALOG));
    let damage = match Catalog::read(disk, &shared.path) {
        Ok(Some(catalog)) => return Ok((catalog, false)),
        Ok(None) => None,
        Err(damage @ Error::Damaged { .. }) => Some(damage),
        Err(error) => return Err(error),
    };
    let mut journals = Vec::new();
    for path in layout::JOURNALS.map(|name| shared.path.join(name)) {
        if let Some(file) = if_found(disk.open(&path, Access::Write)).at(&path)?
            && file.size().at(&path)? > 0
        {
            journals.push((file, path));
        }
    }
    let is_blind = !journals.is_empty();
    if let Some(damage) = damage.or_else(|| is_blind.then(|| Error::damaged(&path, "it is missing"))) {
        let risk = if is_blind { ", which may lack their last records" } else { "" };
        tolerate(shared, damage, &format!("making it again from the partitions' folders{risk}"))?;
        keep_copy(disk, &path);
    }
    // Only the catalog could say whose these records are, and the next one numbers its logs afresh. The byte that is
    // left tells a recovery after an interruption that there were some.
    for (file, path) in journals {
        keep_copy(disk, &path);
        file.set_len(1).and_then(|()| file.sync()).at(&path)?;
    }
    Ok((Catalog::default(), is_blind))
}

/// Logs damage with its `consequence`, or returns it if the directory must not go on.
fn tolerate(shared: &Shared, error: Error, consequence: &str) -> Result<()> {
    match error {
        Error::Damaged { path, reason } if shared.options.tolerates_damage => {
            tracing::error!("{path:?} is damaged: {reason}; {consequence}");
            Ok(())
        }
        error => Err(error),
    }
}

/// Keeps a copy of a damaged file that is about to change, if the disk has room to spare.
fn keep_copy(disk: &dyn Disk, path: &Path) {
    let copy = || {
        let Some(file) = if_found(disk.open(path, Access::Read))? else { return Ok(()) };
        if disk.space(path)?.usable / 2 < file.size()? {
            return Err(std::io::ErrorKind::StorageFull.into());
        }
        copy_file(&*file, &*disk.open(&layout::aside(disk, path)?, Access::Truncate)?)
    };
    if let Err(error) = copy() {
        tracing::warn!("cannot keep a copy of {path:?}: {error}");
    }
}

/// Matches the catalog with the folders. Returns the names of those it does not know, and those of deleted logs.
fn take_stock(
    shared: &Shared,
    catalog: &mut Catalog,
    report: &mut RecoveryReport,
) -> Result<(BTreeSet<String>, Vec<PathBuf>)> {
    let (disk, root) = (&*shared.disk, &shared.path);
    let (mut folders, mut leftovers) = (BTreeSet::new(), Vec::new());
    for found in disk.list(root).at(root)?.into_iter().filter(|found| found.is_dir) {
        if let Some((fate, serial)) = Fate::parse(&found.name) {
            catalog.entries.remove(&serial);
            catalog.next_serial = catalog.next_serial.max(Serial(serial.0.saturating_add(1)));
            leftovers.extend((fate == Fate::Delete).then(|| root.join(&found.name)));
        } else {
            folders.insert(found.name);
        }
    }
    let mut missing = Vec::new();
    for (&serial, entry) in &catalog.entries {
        let name = layout::folder_name(&entry.topic, entry.id.index)?;
        let exists = folders.remove(&name) || name_arrival(disk, root, entry)?;
        if !entry.settled {
            furnish(disk, &root.join(name), entry)?;
        } else if !exists && !shared.options.tolerates_damage {
            return Err(Error::damaged(&root.join(name), "it is missing (to give it up, remove kampa-catalog too)"));
        } else if !exists {
            tracing::warn!("{:?} has vanished, and its records with it", root.join(name));
            report.missing.push(entry.id);
            missing.push(serial);
        }
    }
    catalog.entries.retain(|serial, _| missing.binary_search(serial).is_err());
    Ok((folders, leftovers))
}

fn rewrite(shared: &Shared, serial: Serial, entry: &Entry, base: Offset, position: u32, bytes: &[u8]) -> Result<()> {
    let key = (serial, base, FileKind::Log);
    let path = || entry.folder(&shared.path).map(|folder| FileKind::Log.path(&folder, base));
    let file = match shared.files.get(key) {
        Some(file) => file,
        None => {
            let path = path()?;
            shared
                .disk
                .open(&path, Access::Create)
                .at(&path)
                .inspect(|file| shared.files.insert(key, Arc::clone(file)))?
        }
    };
    file.write_at(&[IoSlice::new(bytes)], position.into()).or_else(|error| Err(Error::io(path()?, error)))
}

/// An entry from which to scan a folder that the catalog does not know, if it holds a partition.
fn adoptee(disk: &dyn Disk, root: &Path, name: &str, catalog: &Catalog) -> Result<Option<Entry>> {
    let Some((topic, index)) = layout::parse_folder_name(name) else { return Ok(None) };
    let folder = root.join(name);
    let Some(topic_id) = layout::read_topic_id(disk, &folder)? else { return Ok(None) };
    let id = PartitionId { topic: topic_id, index };
    let first = Listing::read(disk, &folder)?.offsets(FileKind::Log).next();
    let is_copy = catalog.entries.values().any(|entry| entry.id == id);
    Ok(first.filter(|_| !is_copy).map(|start| Entry::empty(id, topic.into(), start)))
}

fn read_log_starts(shared: &Shared) -> Result<BTreeMap<PathBuf, Offset>> {
    let root = &shared.path;
    let parse = |line: &str| {
        let (partition, offset) = line.rsplit_once(' ')?;
        Some((root.join(partition.replace(' ', "-")), Offset(offset.parse().ok()?)))
    };
    let starts = layout::read_checkpoint(&*shared.disk, &root.join(layout::LOG_STARTS), parse)
        .or_else(|error| tolerate(shared, error, "deleted records may come back").map(|()| Vec::new()))?;
    Ok(starts.into_iter().collect())
}

/// Makes the cuts of an interrupted recovery durable, before anything is appended over them.
fn sync_cuts(disk: &dyn Disk, root: &Path, logs: &BTreeMap<PartitionId, Log>) -> Result<()> {
    let paths = |log: &Log| (FileKind::Log.path(log.path(), log.lock().active().base), log.path().to_owned());
    let (files, dirs): (Vec<_>, Vec<_>) = logs.values().map(paths).unzip();
    disk.sync_many(&files, &dirs).at(root)
}
