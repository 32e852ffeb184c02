//! Bringing a directory back to a consistent state, however it was left.
//!
//! The catalog gives each log's state at its recovery point. The journal is replayed, which only rewrites bytes in
//! place and so can be repeated. Then each log is scanned from its recovery point, and a torn tail is cut. A log that
//! is shorter than the catalog or the journal says is damaged: that is an error, and nothing of it is cut.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::batch::Batch;
use kampa_protocol::{Offset, PartitionId, Timestamp};

use super::lifecycle::furnish;
use super::replay::{replay_producers, restore_producers};
use super::swap::settle_drafts;
use super::truncation::cut_files;
use super::unsynced::Unsynced;
use crate::Log;
use crate::catalog::{Catalog, Entry, Phase};
use crate::disk::{Access, Disk, replace_file};
use crate::epochs::EpochStart;
use crate::error::{At, Error, Result};
use crate::journal::{Cursor, Gap, Journal, Note, Record};
use crate::layout::{self, Fate, FileKind, Listing, Serial};
use crate::log::state::LogState;
use crate::scanner::Scanner;
use crate::segment::Segment;
use crate::shared::Shared;
use crate::snapshot::read_snapshot;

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
}

/// What is known of a log beyond its catalog entry.
#[derive(Default)]
struct Evidence {
    durable_end: Offset,
    epochs: Vec<EpochStart>,
    gaps: BTreeSet<Gap>,
    /// The log is new to this directory, so it has no tail that may be torn, and may have been compacted.
    adopted: bool,
}

impl Evidence {
    /// Whether a log that ends at `end` may go on at `next`.
    fn leads(&self, end: Offset, next: Offset) -> bool {
        next == end || (next > end && (self.adopted || self.gaps.contains(&Gap::new(end, next))))
    }
}

pub(super) fn recover(shared: &Arc<Shared>, journal: &Journal, now: Timestamp) -> Result<Recovered> {
    let (disk, root) = (&*shared.disk, &shared.path);
    let mut catalog = match Catalog::read(disk, root)? {
        Some(catalog) => catalog,
        None if journal.is_empty()? => Catalog::default(),
        None => return Err(Error::damaged(&root.join(layout::CATALOG), "it is missing")),
    };
    let found_in = catalog.phase;
    let mut report = RecoveryReport { was_clean: found_in == Phase::Closed, ..RecoveryReport::default() };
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
    let cursor = journal.replay(shared, catalog.journal, |sequence, serial, record| {
        let Some(entry) = catalog.entries.get(&serial) else { return Ok(()) };
        match record {
            Record::Run { segment, .. } if segment < entry.active().base => {}
            Record::Run { segment, position, bytes } => {
                report.replayed_bytes += bytes.len() as u64;
                rewrite(shared, serial, entry, segment, position, bytes)?;
            }
            Record::Note(Note::DurableEnd(end)) => evidence.entry(serial).or_default().durable_end = end,
            Record::Note(Note::Gap(gap)) => _ = evidence.entry(serial).or_default().gaps.insert(gap),
            Record::Note(Note::EpochStart(_)) if sequence < entry.rewound_at => {}
            Record::Note(Note::EpochStart(epoch)) => evidence.entry(serial).or_default().epochs.push(epoch),
        }
        Ok(())
    })?;
    // Some of these files are about to be cut or removed.
    shared.files.close_all();

    for name in strangers {
        if let Some(entry) = adoptee(disk, root, &name, &catalog)? {
            report.adopted.push(entry.id);
            evidence.entry(catalog.add(entry)).or_default().adopted = true;
        }
    }
    let log_starts = if report.adopted.is_empty() { BTreeMap::new() } else { read_log_starts(disk, root)? };

    let mut logs = BTreeMap::new();
    for (&serial, entry) in &catalog.entries {
        let evidence = evidence.remove(&serial).unwrap_or_default();
        let folder = entry.folder(root)?;
        let listing = Listing::read(disk, &folder)?;
        let mut recovery = LogRecovery { disk, folder: &folder, listing, entry, state: LogState::from_entry(entry) };
        report.cut_bytes += recovery.run(&evidence, now)?;
        let (misindexed, mut state) = (recovery.segments_without_indexes(), recovery.state);
        state.untidy = !report.was_clean;
        if let Some(&start) = log_starts.get(&folder).filter(|_| evidence.adopted) {
            state.request_start(start.min(state.end.offset));
        }
        let log = Log::new(Arc::clone(shared), serial, entry, folder, state);
        misindexed.into_iter().for_each(|base| log.report_bad_index(base));
        logs.insert(entry.id, log);
    }
    if found_in == Phase::Recovering {
        sync_cuts(disk, root, &logs)?;
    }
    Ok(Recovered { catalog, cursor, logs, report, leftovers })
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
        let exists = folders.remove(&name);
        if !entry.settled {
            furnish(disk, &root.join(name), entry)?;
        } else if !exists && !shared.options.forgets_missing {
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

fn read_log_starts(disk: &dyn Disk, root: &Path) -> Result<BTreeMap<PathBuf, Offset>> {
    let parse = |line: &str| {
        let (partition, offset) = line.rsplit_once(' ')?;
        Some((root.join(partition.replace(' ', "-")), Offset(offset.parse().ok()?)))
    };
    Ok(layout::read_checkpoint(disk, &root.join(layout::LOG_STARTS), parse)?.into_iter().collect())
}

/// Makes the cuts of an interrupted recovery durable, before anything is appended over them.
fn sync_cuts(disk: &dyn Disk, root: &Path, logs: &BTreeMap<PartitionId, Log>) -> Result<()> {
    let paths = |log: &Log| (FileKind::Log.path(log.path(), log.lock().active().base), log.path().to_owned());
    let (files, dirs): (Vec<_>, Vec<_>) = logs.values().map(paths).unzip();
    disk.sync_many(&files, &dirs).at(root)
}

struct LogRecovery<'a> {
    disk: &'a dyn Disk,
    folder: &'a Path,
    listing: Listing,
    entry: &'a Entry,
    state: LogState,
}

impl LogRecovery<'_> {
    /// Returns the number of bytes cut.
    fn run(&mut self, evidence: &Evidence, now: Timestamp) -> Result<u64> {
        let mut scanner = self.check_sizes()?;
        self.load_producers()?;
        if self.entry.rewound_at > 0 {
            self.state.epochs.end_at(self.entry.end);
        }
        let first = self.entry.active().base;
        let mut later =
            self.listing.offsets(FileKind::Log).filter(|&base| base > first).collect::<Vec<_>>().into_iter();
        let mut tear = None;
        loop {
            match self.scan(&mut scanner, evidence, now) {
                Err(damage @ Error::Damaged { .. }) => tear = Some(damage),
                scanned => scanned?,
            }
            let follows = |base| evidence.leads(self.state.end.offset, base);
            let Some(&base) = later.as_slice().first().filter(|&&base| tear.is_none() && follows(base)) else { break };
            later.next();
            self.state.end.offset = base;
            self.state.roll();
            scanner = Scanner::open(self.disk, self.folder, base)?;
        }

        let end = self.state.end.offset;
        if end < evidence.durable_end || (evidence.adopted && (tear.is_some() || later.len() > 0)) {
            return Err(
                tear.unwrap_or_else(|| scanner.damage(format_args!("the records from offset {end} on are gone")))
            );
        }
        // Below the end, the batches say which epochs there were.
        for &epoch in evidence.epochs.iter().filter(|epoch| epoch.start == end) {
            self.state.epochs.begin(epoch);
        }
        self.state.epochs.start_at(self.entry.start);
        self.state.dirty |= self.state.epochs != self.entry.epochs;
        self.state.rest_at_end();
        self.cut(scanner.end())
    }

    /// Checks that the synced bytes are all there, and returns a scanner of what follows them.
    fn check_sizes(&self) -> Result<Scanner> {
        let mut rest = None;
        for segment in &self.entry.segments {
            let (path, synced) = (|| FileKind::Log.path(self.folder, segment.base), u64::from(segment.size));
            if !self.listing.has(FileKind::Log, segment.base) {
                return Err(Error::damaged(&path(), "it is missing"));
            }
            let scanner = Scanner::open(self.disk, self.folder, segment.base)?;
            if scanner.end() < synced {
                return Err(Error::damaged(&path(), format_args!("it has {} of its {synced} bytes", scanner.end())));
            }
            rest = Some(scanner.between(synced, u64::MAX));
        }
        Ok(rest.expect("a log always has a segment"))
    }

    /// Loads the producers' state at the recovery point, from its snapshot or else from the log.
    fn load_producers(&mut self) -> Result<()> {
        let (producers, segments) = (&mut self.state.producers, &self.entry.segments);
        if !self.entry.has_producers {
            return Ok(());
        }
        match read_snapshot(self.disk, self.folder, self.entry.end) {
            Ok(batches) => *producers = restore_producers(batches, segments),
            Err(Error::Damaged { path, reason }) => {
                tracing::warn!("rebuilding {path:?} from the log, since {reason}");
                (*producers, _) = replay_producers(self.disk, self.folder, segments, |_| true)?;
                replace_file(self.disk, &path, &producers.to_snapshot()).at(&path)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Takes in one segment's batches, up to the first that is not whole and in its place.
    fn scan(&mut self, scanner: &mut Scanner, evidence: &Evidence, now: Timestamp) -> Result<()> {
        while let Some(header) = scanner.peek()? {
            let follows =
                evidence.leads(self.state.end.offset, header.base_offset) || self.state.starts_inside(&header);
            if !follows || !self.state.active().fits(&header, u32::MAX) {
                return Err(scanner.damage("the batch's offsets do not follow those before it"));
            }
            self.state.extend(Batch { header, body: scanner.body(header)? }, now);
            scanner.skip(&header);
        }
        Ok(())
    }

    /// Cuts the last segment, whose file has `file_size` bytes, and removes the files that belong to no segment.
    fn cut(&mut self, file_size: u64) -> Result<u64> {
        let (base, size) = (self.state.active().base, u64::from(self.state.active().size));
        let mut cut_bytes = file_size - size;
        if cut_bytes > 0 {
            let path = FileKind::Log.path(self.folder, base);
            self.disk.open(&path, Access::Write).and_then(|file| file.set_len(size)).at(&path)?;
            self.state.dirty = true;
        }
        for &(kind, offset) in &self.listing.0 {
            let belongs = self.state.segment_mut(offset).is_some_and(|segment| segment.has_file(kind));
            if !belongs && (kind, offset) != (FileKind::Snapshot, self.entry.end) {
                let path = kind.path(self.folder, offset);
                if kind == FileKind::Log && offset > base {
                    cut_bytes += Scanner::open(self.disk, self.folder, offset)?.end();
                }
                self.disk.remove(&path).at(&path)?;
                self.state.dirty = true;
            }
        }
        Ok(cut_bytes)
    }

    fn segments_without_indexes(&self) -> Vec<Offset> {
        // An interrupted cut may have left entries for the batches that it took.
        let shortened = self.entry.segments.iter().nth_back(1).filter(|_| self.entry.cutting).map(|last| last.base);
        let lacks = |segment: &&Segment| {
            let is_missing = |&kind: &FileKind| segment.has_file(kind) && !self.listing.has(kind, segment.base);
            shortened == Some(segment.base)
                || [FileKind::Index, FileKind::TimeIndex, FileKind::TxnIndex].iter().any(is_missing)
        };
        self.entry.segments.iter().filter(|_| self.entry.settled).filter(lacks).map(|segment| segment.base).collect()
    }
}
