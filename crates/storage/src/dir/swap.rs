//! Putting a compacted or repaired segment in the place of those that it was made from.
//!
//! 1. Sync the draft's files and their names, which carry the number of the swap.
//! 2. Amend the catalog with the new segment and that number. This is the moment at which the swap happens.
//! 3. Tell the log, whose readers now open the draft, and read again if they were in the middle of an old segment.
//! 4. Rename the draft's files, and then remove the other old ones.
//!
//! Recovery renames the drafts whose number the catalog has, and removes any other. A range that a reader was handed
//! before a swap keeps its bytes, since the old file stays open.

use std::io;
use std::ops::Range;
use std::path::Path;

use kampa_protocol::Offset;

use super::{LogDir, discard};
use crate::Log;
use crate::catalog::{Entry, Phase};
use crate::compaction::Draft;
use crate::compaction::history::History;
use crate::disk::{Disk, if_found};
use crate::error::{At, Error, Result};
use crate::layout::{self, FileKind, Serial};
use crate::log::state::LogState;
use crate::segment::Segment;

/// A draft is given up rather than take the last of the disk.
const SPACE_RESERVED: u64 = 64 << 20;

impl LogDir {
    /// Plans a pass, and makes sure that the catalog has every segment that is closed by then.
    pub(crate) fn prepare_for_swaps<P>(
        &self,
        log: &Log,
        plan: impl FnOnce(&LogState) -> Option<P>,
    ) -> Result<Option<(Serial, P)>> {
        let (mut keeper, state) = (self.keeper()?, log.lock());
        let (plan, active) = (plan(&state).filter(|_| !state.deleted), state.active().base);
        drop(state);
        let Some(plan) = plan else { return Ok(None) };
        if keeper.catalog.entries[&log.serial()].active().base < active {
            self.checkpoint(&mut keeper, Phase::Running)?;
        }
        remove_drafts(log)?;
        Ok(Some((log.serial(), plan)))
    }

    /// `None` if the log no longer has this serial. Its folder's name may then be another's.
    pub(crate) fn create_draft(&self, log: &Log, serial: Serial, base: Offset) -> Result<Option<Draft>> {
        let keeper = self.keeper()?;
        keeper.catalog.entries.get(&serial).map(|entry| Draft::create(log, base, entry.history.swaps + 1)).transpose()
    }

    pub(crate) fn check_room_for_draft(&self, log: &Log) -> Result<()> {
        let space = self.space()?;
        let is_full = space.usable < SPACE_RESERVED.min(space.total / 8);
        if is_full { Err(Error::io(log.path(), io::ErrorKind::StorageFull.into())) } else { Ok(()) }
    }

    /// Removes a log's drafts, unless the directory has stopped: one of them may then have been committed.
    pub(crate) fn discard_drafts(&self, log: &Log) {
        if let Ok(_keeper) = self.keeper()
            && !log.lock().deleted
            && let Err(error) = remove_drafts(log)
        {
            tracing::warn!("cannot tidy up after a compaction: {error}");
        }
    }

    /// Returns false, and changes nothing, if the draft's segments are no longer the log's.
    pub(crate) fn swap_in(&self, log: &Log, serial: Serial, mut draft: Draft) -> Result<bool> {
        if !draft.is_changed && !draft.is_repair {
            self.discard_drafts(log);
            return Ok(true);
        }
        draft.finish()?;
        let (shared, mut keeper) = (self.shared(), self.keeper()?);
        let (disk, folder, base) = (&*shared.disk, log.path(), draft.segment.base);
        let Some(entry) = keeper.catalog.entries.get_mut(&serial).filter(|entry| entry.segment(base).is_some()) else {
            return Ok(false);
        };
        // These may tell of open transactions whose markers are about to go.
        for segment in entry.segments.iter().take_while(|segment| segment.base < draft.markers_dropped_below) {
            let path = FileKind::Snapshot.path(folder, segment.base);
            if_found(disk.remove(&path)).at(&path)?;
        }
        shared.latch(log.sync_folder())?;

        let replaced = replace(&mut entry.segments, &draft.offsets, draft.segment.clone());
        entry.history.swaps += 1;
        let swap = entry.history.swaps;
        shared.latch(keeper.catalog.amend(disk, &[], &[serial]))?;

        log.take_draft(draft.offsets.clone(), swap, |state| {
            replace(&mut state.segments, &draft.offsets, draft.segment.clone());
            state.history.swaps = swap;
            state.soundness.replace(draft.offsets.clone(), draft.is_repair);
            log.note_ailment(state);
            let end = state.segments[state.locate(base)].end_address();
            state.tail.release_starts(end);
        });
        if draft.is_repair {
            let path = FileKind::Log.path(folder, base);
            let renamed = layout::aside(disk, &path).and_then(|aside| disk.rename(&path, &aside));
            shared.latch(if_found(renamed).at(&path))?;
        }
        for kind in Draft::KINDS {
            let path = kind.draft_path(folder, base, swap);
            shared.latch(disk.rename(&path, &kind.path(folder, base)).at(&path))?;
        }
        log.forget_draft();
        if !draft.segment.has_file(FileKind::TxnIndex) {
            discard(disk, &FileKind::TxnIndex.path(folder, base));
        }
        replaced[1..]
            .iter()
            .flat_map(|&old| FileKind::ALL.map(|kind| kind.path(folder, old)))
            .for_each(|path| discard(disk, &path));
        shared.latch(log.sync_folder()).map(|()| true)
    }

    /// Changes a log's history, durably. Returns false if the log no longer has this serial.
    pub(crate) fn amend_history(&self, log: &Log, serial: Serial, change: impl FnOnce(&mut History)) -> Result<bool> {
        let (shared, mut keeper) = (self.shared(), self.keeper()?);
        let Some(Entry { history, .. }) = keeper.catalog.entries.get_mut(&serial) else { return Ok(false) };
        change(history);
        let history = history.clone();
        shared.latch(keeper.catalog.amend(&*shared.disk, &[], &[serial]))?;
        log.lock().history = history;
        shared.note_change();
        Ok(true)
    }
}

/// Puts `new` in the place of the segments that hold `offsets`, and returns their bases.
///
/// The addresses of the later segments stay, since tails and rounds hold on to them. The earlier ones move to fit.
fn replace(segments: &mut Vec<Segment>, offsets: &Range<Offset>, new: Segment) -> Vec<Offset> {
    let [first, end] = [offsets.start, offsets.end].map(|offset| segments.partition_point(|it| it.base < offset));
    let replaced = segments.splice(first..end, [new]).map(|old| old.base).collect();
    for position in (0..=first).rev() {
        segments[position].address = segments[position + 1].address - u64::from(segments[position].size);
    }
    replaced
}

/// The next checkpoint makes that durable, since nothing looks for drafts after a clean stop.
fn remove_drafts(log: &Log) -> Result<()> {
    log.lock().dirty = true;
    settle_drafts(&*log.shared().disk, log.path(), None)
}

/// Gives the drafts of the `committed` swap their final names, and removes all others.
pub(super) fn settle_drafts(disk: &dyn Disk, folder: &Path, committed: Option<u64>) -> Result<()> {
    for found in disk.list(folder).at(folder)? {
        let Some((kind, base, swap)) = FileKind::parse_draft(&found.name) else { continue };
        let path = folder.join(found.name);
        if Some(swap) == committed { disk.rename(&path, &kind.path(folder, base)) } else { disk.remove(&path) }
            .at(&path)?;
    }
    Ok(())
}
