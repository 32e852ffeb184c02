//! Moving a log to another directory, file by file, so that it keeps its segments, producers, epochs and history.
//!
//! 1. Copy, in passes, into a `-future` folder of the destination. Each pass brings it up to a checkpoint of the source.
//! 2. Copy the rest while nobody appends, and then write the log's catalog entry into that folder, which makes it *whole*.
//! 3. Delete the log from the source, unless it has changed since. This is the moment at which the move happens.
//! 4. Add the entry to the destination's catalog, and then give the folder the partition's name.
//!
//! So no two directories ever hold the log. A whole folder may be its only copy, and nothing removes one: after a crash,
//! [`settle_transfers`] either takes step 4 or undoes step 2.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_protocol::{Offset, PartitionId};

use super::lifecycle::is_occupied;
use super::replay::replay_producers;
use super::{Keeper, LogDir, Trash, discard};
use crate::catalog::{Catalog, Entry, Phase};
use crate::disk::{Access, Disk, DiskFile, if_found, read_file, write_file};
use crate::error::{At, Error, Result};
use crate::layout::{self, Fate, FileKind, Listing, Serial};
use crate::log::state::LogState;
use crate::survey::Remains;
use crate::{Damage, Log};

/// A log on its way to another directory. Its methods block, but for those that give figures.
///
/// After an error it is fit only to be [retracted](Self::retract).
#[derive(Debug)]
pub struct Transfer {
    source: LogDir,
    log: Log,
    destination: LogDir,
    folder: PathBuf,
    /// What the destination's filesystem must have left once the copy is made.
    margin: u64,
    /// What the folder holds once `pending` is done.
    goal: Option<(Serial, Entry)>,
    pending: VecDeque<Piece>,
    pending_bytes: u64,
}

/// A file to copy: of a segment, this range, and of any other, everything.
#[derive(Debug)]
struct Piece {
    kind: FileKind,
    base: Offset,
    range: Range<u64>,
}

/// A log that has left its directory, and has yet to enter the next.
#[derive(Debug)]
pub struct Departed {
    destination: LogDir,
    entry: Entry,
    state: LogState,
    damage: Vec<Damage>,
    trash: Trash,
}

impl Transfer {
    /// `None` if the source has no such log. The folder is the one that [`LogDir::expect_logs`] makes.
    pub fn new(source: &LogDir, id: PartitionId, destination: &LogDir, margin: u64) -> Option<Self> {
        let log = source.log(id)?;
        let (source, destination, folder) = (source.clone(), destination.clone(), destination.future_of(&log));
        Some(Self { source, log, destination, folder, margin, goal: None, pending: VecDeque::new(), pending_bytes: 0 })
    }

    /// Begins a pass, and returns how many bytes of records it has to copy.
    pub fn begin_pass(&mut self) -> Result<u64> {
        let (serial, entry) = self.source.settled_entry(&self.log)?;
        // A cut or a swap gives a file's name to other bytes.
        let is_valid = |(old, goal): &(Serial, Entry)| *old == serial && goal.history.swaps == entry.history.swaps;
        let done = self.goal.take().filter(is_valid).filter(|_| self.pending.is_empty()).map(|(_, done)| done);
        for (kind, offset) in Listing::read(self.disk(), &self.folder)?.0 {
            if done.is_none() || entry.segment(offset).is_none() {
                let path = kind.path(&self.folder, offset);
                self.disk().remove(&path).at(&path)?;
            }
        }
        self.pending.clear();
        for segment in &entry.segments {
            let copied = done.as_ref().and_then(|done| done.segment(segment.base));
            let records = copied.map_or(0, |copied| copied.size.into())..segment.size.into();
            let kinds = FileKind::ALL.into_iter().filter(|&kind| copied != Some(segment) && segment.has_file(kind));
            self.pending.extend(kinds.map(|kind| {
                let range = if kind == FileKind::Log { records.clone() } else { 0..0 };
                Piece { kind, base: segment.base, range }
            }));
        }
        self.pending.push_back(Piece { kind: FileKind::Snapshot, base: entry.end, range: 0..0 });
        self.pending_bytes = self.pending.iter().map(|piece| piece.range.end - piece.range.start).sum();
        self.goal = Some((serial, entry));
        Ok(self.pending_bytes)
    }

    /// Copies up to `max_bytes` of records, or one other file, durably. Returns the former, or `None` after a pass's end.
    pub fn step(&mut self, max_bytes: u64) -> Result<Option<u64>> {
        self.check_destination()?;
        let Some(Piece { kind, base, range }) = self.pending.pop_front() else { return Ok(None) };
        let end = range.end.min(range.start.saturating_add(max_bytes));
        match self.copy(kind, base, range.start..end) {
            Ok(()) if end < range.end => self.pending.push_front(Piece { kind, base, range: end..range.end }),
            Err(error) if !self.is_obsolete(base) => return Err(error),
            // The next pass will not want this file, or will start afresh.
            _ => {}
        }
        self.pending_bytes -= end - range.start;
        Ok(Some(end - range.start))
    }

    /// About how many bytes have been copied, and up to which offset.
    pub fn progress(&self) -> (u64, Offset) {
        let Some((_, entry)) = &self.goal else { return Default::default() };
        let size = entry.active().end_address() - entry.segments[0].address;
        let share_left = self.pending_bytes as f64 / size.max(1) as f64;
        let offsets_left = ((entry.end - entry.start) as f64 * share_left).ceil() as i64;
        (size.saturating_sub(self.pending_bytes), entry.end + -offsets_left)
    }

    /// Copies whatever is left, and makes the folder whole. Nobody may append to the log from here on.
    pub fn finish(&mut self) -> Result<()> {
        self.begin_pass()?;
        while self.step(1 << 20)?.is_some() {}
        let (disk, root, (_, entry)) = (self.disk(), self.destination.path(), self.goal());
        let listing = Listing::read(disk, &self.folder)?;
        if !entry.segments.iter().all(|segment| listing.has(FileKind::Log, segment.base)) {
            // If the log has changed, `depart` refuses.
            return if self.is_obsolete(entry.segments[0].base) { Ok(()) } else { Err(vanished(&self.folder)) };
        }
        self.store(&self.folder.join(layout::LEADER_EPOCHS), entry.epochs.to_text().as_bytes())?;
        let metadata = layout::partition_metadata(entry.id.topic);
        self.store(&self.folder.join(layout::PARTITION_METADATA), metadata.as_bytes())?;
        disk.sync_dir(&self.folder).at(&self.folder)?;
        make_way(disk, &entry.folder(root)?)?;
        disk.sync_dir(root).at(root)?;
        let mut catalog = Catalog::default();
        catalog.add(entry.clone());
        catalog.write(disk, &self.folder)
    }

    /// Takes the log out of the source, after [`finish`](Self::finish). Returns `None` if it has changed since, or the
    /// destination has failed. After an error it may have left, so the transfer must not be retracted.
    pub fn depart(&self) -> Result<Option<Departed>> {
        let (Ok(mut keeper), (serial, entry)) = (self.source.keeper(), self.goal()) else { return Ok(None) };
        let (old, high_watermark) = (self.log.lock(), entry.high_watermark);
        let stored = keeper.catalog.entries.get(serial).map(|stored| Entry { high_watermark, ..stored.clone() });
        if old.dirty || stored.as_ref() != Some(entry) || !self.destination.shared().is_running() {
            return Ok(None);
        }
        // Unlike a snapshot, these know which markers have yet to be replicated.
        let producers = old.producers.clone();
        let LogState { config, high_watermark, restored_at, .. } = *old;
        let state = LogState { producers, config, high_watermark, restored_at, ..LogState::from_entry(entry) };
        let damage = old.soundness.damage().to_vec();
        drop(old);
        let folders = self.source.remove_logs(&mut keeper, [entry.id], Fate::Delete)?;
        let trash = Trash { folders, disk: Arc::clone(&self.source.shared().disk) };
        Ok(Some(Departed { destination: self.destination.clone(), entry: entry.clone(), state, damage, trash }))
    }

    /// Undoes [`finish`](Self::finish), as it must be before the log takes appends for long.
    pub fn retract(&self) -> Result<()> {
        retract(self.disk(), &self.folder)
    }

    fn copy(&self, kind: FileKind, base: Offset, range: Range<u64>) -> Result<()> {
        let (source, from, to) =
            (&*self.source.shared().disk, kind.path(self.log.path(), base), kind.path(&self.folder, base));
        if kind != FileKind::Log {
            // One that is missing is rebuilt there as it would have been here.
            return read_file(source, &from).at(&from)?.map_or(Ok(()), |contents| self.store(&to, &contents));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let read = match self.log.damage().iter().any(|damage| damage.segment == base) {
            true => Remains(if_found(source.open(&from, Access::Read)).at(&from)?).read_at(&mut bytes, range.start),
            false => source.open(&from, Access::Read).and_then(|file| file.read_at(&mut bytes, range.start)),
        };
        read.at(&from).inspect_err(|error| self.log.follow_up(error))?;
        let file = self.disk().open(&to, if range.start == 0 { Access::Create } else { Access::Write }).at(&to)?;
        file.write_at(&[IoSlice::new(&bytes)], range.start).and_then(|()| file.sync()).at(&to)
    }

    fn store(&self, path: &Path, contents: &[u8]) -> Result<()> {
        write_file(self.disk(), path, contents).and_then(|file| file.sync()).at(path)
    }

    /// Whether the source's file may have gone or changed since the pass began.
    fn is_obsolete(&self, base: Offset) -> bool {
        let ((serial, entry), state) = (self.goal(), self.log.lock());
        self.log.serial() != *serial || state.history.swaps != entry.history.swaps || base < state.segments[0].base
    }

    /// A copy gives way long before the destination's own logs would find the disk full.
    fn check_destination(&self) -> Result<()> {
        self.destination.shared().check_running()?;
        if self.destination.space()?.usable < self.pending_bytes + self.margin {
            return Err(Error::io(self.destination.path(), io::ErrorKind::StorageFull.into()));
        }
        Ok(())
    }

    fn goal(&self) -> &(Serial, Entry) {
        self.goal.as_ref().expect("a pass has begun")
    }

    fn disk(&self) -> &dyn Disk {
        &*self.destination.shared().disk
    }
}

impl Departed {
    /// Enters the destination, and returns the log there and the source's files. This blocks.
    ///
    /// After an error the source's files, which may be the only readable ones, are set aside.
    pub fn arrive(mut self) -> Result<(Log, Trash)> {
        let log = self.destination.admit(self.entry, self.state).inspect_err(|_| self.trash.set_aside())?;
        self.damage.iter().for_each(|damage| log.suspect(damage.segment));
        Ok((log, self.trash))
    }
}

impl LogDir {
    /// The logs that were on their way here when [`expect_logs`](Self::expect_logs) was last called. This blocks.
    pub fn expected_logs(&self) -> Result<Vec<PartitionId>> {
        Ok(self.futures()?.into_keys().collect())
    }

    /// Makes a folder for each of these logs of other directories, and removes any other that is not whole. This blocks.
    pub fn expect_logs(&self, logs: &[Log]) -> Result<()> {
        self.shared().check_running()?;
        let (disk, mut unwanted, mut is_changed) = (&*self.shared().disk, self.futures()?, false);
        for folder in logs.iter().filter(|log| unwanted.remove(&log.id()).is_none()).map(|log| self.future_of(log)) {
            disk.create_dir(&folder).at(&folder)?;
            is_changed = true;
        }
        for folder in unwanted.into_values() {
            if !is_whole(disk, &folder)? {
                discard(disk, &folder);
                is_changed = true;
            }
        }
        if is_changed { disk.sync_dir(self.path()).at(self.path()) } else { Ok(()) }
    }

    fn future_of(&self, log: &Log) -> PathBuf {
        self.path().join(layout::future_folder_name(log.topic(), log.id()))
    }

    fn futures(&self) -> Result<BTreeMap<PartitionId, PathBuf>> {
        let found = self.shared().disk.list(self.path()).at(self.path())?.into_iter().filter(|found| found.is_dir);
        Ok(found
            .filter_map(|it| Some((layout::parse_future_folder_name(&it.name)?, self.path().join(it.name))))
            .collect())
    }

    /// A log's entry, once that and its files hold all of it.
    fn settled_entry(&self, log: &Log) -> Result<(Serial, Entry)> {
        let mut keeper = self.keeper()?;
        if log.lock().dirty {
            self.checkpoint(&mut keeper, Phase::Running)?;
        }
        let entry = keeper.catalog.entries.get(&log.serial()).cloned();
        Ok((log.serial(), entry.ok_or_else(|| Error::Deleted { path: log.path().to_owned() })?))
    }

    fn admit(&self, entry: Entry, mut state: LogState) -> Result<Log> {
        let (shared, folder) = (self.shared(), entry.folder(self.path())?);
        let Keeper { catalog, .. } = &mut *self.keeper()?;
        let serial = catalog.add(entry.clone());
        shared.latch(catalog.amend(&*shared.disk, &[], &[serial]))?;
        if !shared.latch(name_arrival(&*shared.disk, self.path(), &entry))? {
            return shared.latch(Err(vanished(&folder)));
        }
        state.soundness.doubted_from = entry.doubted_from;
        if shared.options.tolerates_damage {
            // The files were copied as they were found.
            state.soundness.distrust(entry.segments[0].base..entry.end);
        }
        let log = Log::new(Arc::clone(&self.0.shared), serial, &entry, folder, state);
        // Charges its producers to this directory.
        drop(log.edit());
        self.0.logs.lock().insert(entry.id, log.clone());
        shared.note_change();
        Ok(log)
    }
}

/// Finishes or undoes the moves between these directories that were at their last steps when the process ended.
///
/// Unless they are `all` of the node's, a log that none holds may be in another, and its copy is left for a later start.
pub fn settle_transfers(dirs: &[LogDir], all: bool) -> Result<()> {
    // A folder that has been removed by hand had gone on since any copy was made of it.
    let is_accounted_for = |id| dirs.iter().any(|dir| dir.log(id).is_some() || dir.recovery().missing.contains(&id));
    let mut whole = Vec::new();
    for dir in dirs {
        for (id, folder) in dir.futures()? {
            if is_accounted_for(id) {
                retract(&*dir.shared().disk, &folder)?;
            } else if all {
                let entries = Catalog::read(&*dir.shared().disk, &folder)?.unwrap_or_default().entries;
                whole.extend(entries.into_values().map(|entry| (dir, folder.clone(), entry)));
            }
        }
    }
    // A destination that failed may have kept a copy which another has overtaken since.
    whole.sort_by_key(|(_, _, entry)| std::cmp::Reverse((entry.epochs.latest(), entry.end)));
    for (dir, folder, entry) in whole {
        let disk = &*dir.shared().disk;
        if is_accounted_for(entry.id) {
            retract(disk, &folder)?;
        } else {
            match make_way(disk, &entry.folder(dir.path())?) {
                // Its topic has been deleted since, and created again.
                Err(taken @ Error::FolderTaken { .. }) => {
                    tracing::warn!("leaving {folder:?} as it is, since {taken}");
                    continue;
                }
                outcome => outcome?,
            }
            let (producers, _) = replay_producers(disk, &folder, &entry.segments, entry.end, |_| true)?;
            let state = LogState { producers, ..LogState::from_entry(&entry) };
            dir.admit(entry, state)?;
        }
    }
    Ok(())
}

/// Gives a log that has moved here its folder's final name, and says whether it had such a folder.
pub(super) fn name_arrival(disk: &dyn Disk, root: &Path, entry: &Entry) -> Result<bool> {
    let (future, folder) = (root.join(layout::future_folder_name(&entry.topic, entry.id)), entry.folder(root)?);
    if !is_whole(disk, &future)? {
        return Ok(false);
    }
    disk.rename(&future, &folder).and_then(|()| disk.sync_dir(root)).at(&folder)?;
    discard(disk, &folder.join(layout::CATALOG));
    Ok(true)
}

fn vanished(folder: &Path) -> Error {
    Error::damaged(folder, "some of its files have vanished on their way here")
}

fn is_whole(disk: &dyn Disk, future: &Path) -> Result<bool> {
    Ok(if_found(disk.open(&future.join(layout::CATALOG), Access::Read)).at(future)?.is_some())
}

fn retract(disk: &dyn Disk, future: &Path) -> Result<()> {
    if_found(disk.remove(&future.join(layout::CATALOG)).and_then(|()| disk.sync_dir(future))).map(drop).at(future)
}

/// Frees the name of a partition's folder, unless something is stored there.
fn make_way(disk: &dyn Disk, path: &Path) -> Result<()> {
    if is_occupied(disk, path)? {
        return Err(Error::FolderTaken { path: path.to_owned() });
    }
    if_found(disk.remove(path)).map(drop).at(path)
}
