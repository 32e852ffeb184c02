//! Checkpoints, which move every log's recovery point up to its end and so free the journal.
//!
//! The order is what makes one safe:
//!
//! 1. Switch journals. Every frame before the switch holds only bytes that were appended before it.
//! 2. Capture each changed log *at its end*, which covers those frames and any round in flight, and write its files.
//! 3. Sync all of those files at once.
//! 4. Replace the catalog. This is the moment at which the checkpoint happens.
//! 5. Move the log starts, and remove the files that the new catalog does not mention.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use kampa_protocol::Offset;

use super::unsynced::Unsynced;
use super::{Keeper, LogDir, discard};
use crate::Log;
use crate::catalog::{Catalog, Entry, Phase};
use crate::disk::{Disk, draft_of, replace_file, write_file};
use crate::error::{At, Result};
use crate::flush::Flush;
use crate::journal::Origin;
use crate::layout::{self, FileKind};
use crate::log::tail::Point;
use crate::segment::Segment;

/// One log's part in a checkpoint.
struct Capture {
    log: Log,
    entry: Entry,
    end: Point,
    snapshots: Vec<(Offset, Vec<u8>)>,
    /// Rewrite the derived files even if they should not have changed.
    tidy: bool,
}

impl LogDir {
    /// Runs a checkpoint, and records that the directory is in `phase` afterwards.
    pub(super) fn checkpoint(&self, keeper: &mut Keeper, phase: Phase) -> Result<()> {
        self.shared().latch(self.try_checkpoint(&mut keeper.catalog, phase))
    }

    fn try_checkpoint(&self, catalog: &mut Catalog, phase: Phase) -> Result<()> {
        let disk = &*self.shared().disk;
        let closing = phase == Phase::Closed;
        catalog.journal = self.switch_journal(catalog.phase == Phase::Running && !closing)?;

        let mut unsynced = Unsynced::new(disk);
        let (mut settled, mut obsolete, mut has_new_logs) = (Vec::new(), Vec::new(), false);
        for log in self.logs() {
            let entry = catalog.entries.get_mut(&log.serial()).expect("every log is in the catalog");
            entry.high_watermark = log.high_watermark();
            if let Some(mut capture) = Capture::take(log, entry, closing)? {
                has_new_logs |= !entry.settled;
                capture.store(entry, &mut unsynced)?;
                obsolete.extend(capture.obsolete_snapshot(entry));
                *entry = capture.entry;
                settled.push((capture.log, capture.end));
            }
        }
        unsynced.dirs.extend(has_new_logs.then(|| self.path().to_owned()));
        unsynced.sync(self.path())?;
        // A round's sync may have been told of a failure in place of these.
        self.shared().check_healthy()?;

        catalog.phase = phase;
        catalog.write(disk, self.path())?;

        for (log, end) in settled {
            for base in settle(&log, &catalog.entries[&log.serial()], end) {
                obsolete.extend(FileKind::ALL.map(|kind| kind.path(log.path(), base)));
            }
        }
        obsolete.iter().for_each(|path| discard(disk, path));
        write_offset_files(disk, self.path(), catalog, closing)
    }

    /// A recovery must not `prewrite`: until its catalog is written, both files may hold frames that are needed.
    fn switch_journal(&self, prewrite: bool) -> Result<Origin> {
        let cursor = self.0.committer.lock().cursor;
        let mut capacity = cursor.next_capacity(self.shared().options.journal_bytes);
        // A larger journal is a luxury, which a disk that is nearly full cannot afford.
        if capacity > cursor.capacity() && self.space()?.usable < 2 * capacity {
            capacity = cursor.capacity();
        }
        if prewrite {
            self.0.journal.prewrite_spare(cursor, capacity)?;
        }
        let mut committer = self.0.committer.lock();
        committer.taken_bytes = 0;
        self.0.checkpoint_due.store(false, Relaxed);
        self.shared().changed.store(false, Relaxed);
        Ok(committer.cursor.switch(capacity))
    }
}

impl Capture {
    /// Captures a log, if it has changed, and writes its segments up to that point.
    fn take(log: Log, old: &Entry, closing: bool) -> Result<Option<Self>> {
        let mut state = log.edit();
        let wanted_start = state.wanted_start.min(state.deletable_end());
        state.request_start(wanted_start);
        if closing {
            state.active_mut().index_latest();
        }
        let tidy = closing && state.untidy;
        if !(mem::take(&mut state.dirty) || tidy || state.active().has_pending_entries()) {
            return Ok(None);
        }
        let (start, end) = (state.next_start, state.end);
        let mut entry = Entry {
            id: old.id,
            topic: old.topic.clone(),
            settled: true,
            has_producers: !state.producers.is_empty(),
            cutting: false,
            rewound_at: 0,
            start,
            end: end.offset,
            high_watermark: state.high_watermark,
            epochs: state.epochs.clone(),
            segments: state.segments[state.locate(start)..].to_vec(),
            history: old.history.clone(),
            doubted_from: state.soundness.doubted_from,
        };
        entry.epochs.start_at(start);
        let mut snapshots = mem::take(&mut state.roll_snapshots);
        if snapshots.last().is_none_or(|&(offset, _)| offset < end.offset) {
            snapshots.push((end.offset, state.producers.to_snapshot()));
        }
        // The old catalog relies on the snapshot at its end, so that one must not be rewritten.
        snapshots.retain(|&(offset, _)| offset > old.end && offset >= entry.segments[0].base);

        let mut flush = Flush::default();
        flush.write(&log, &mut state, end);
        drop(state);
        flush.perform()?;
        flush.complete();
        Ok(Some(Self { log, entry, end, snapshots, tidy }))
    }

    /// Writes the files that are derived from the segments.
    fn store(&mut self, old: &Entry, unsynced: &mut Unsynced<'_>) -> Result<()> {
        let (folder, active) = (self.log.path(), self.entry.active().base);
        for segment in &mut self.entry.segments {
            let Segment { base, size, .. } = &*segment;
            let old_size = old.segment(*base).filter(|_| old.settled).map(|old| old.size);
            // The last segment may have been cut back to its old size.
            if old_size != Some(*size) || *base == active {
                unsynced.create(FileKind::Log.path(folder, *base))?;
            }
            let force = old_size.is_none() || (self.tidy && *base >= old.active().base);
            unsynced.store_indexes(folder, segment, force)?;
            segment.mark_stored();
        }
        for (offset, snapshot) in self.snapshots.drain(..) {
            unsynced.write(FileKind::Snapshot.path(folder, offset), &snapshot)?;
        }
        if self.tidy || !old.settled || self.entry.epochs != old.epochs {
            unsynced.write(folder.join(layout::LEADER_EPOCHS), self.entry.epochs.to_text().as_bytes())?;
        }
        unsynced.files.extend((!old.settled).then(|| folder.join(layout::PARTITION_METADATA)));
        unsynced.dirs.push(folder.to_owned());
        Ok(())
    }

    /// The previous checkpoint's snapshot, unless it is still current or belongs to a segment.
    fn obsolete_snapshot(&self, old: &Entry) -> Option<PathBuf> {
        let is_obsolete = old.end != self.entry.end && self.entry.segment(old.end).is_none();
        is_obsolete.then(|| FileKind::Snapshot.path(self.log.path(), old.end))
    }
}

/// Tells a log that `entry` is durable, and returns the segments that it has lost.
fn settle(log: &Log, entry: &Entry, end: Point) -> Vec<Offset> {
    let mut state = log.edit();
    state.secured = state.secured.max(end);
    state.named = state.named.max(Some(entry.active().base));
    (state.start, state.recovery_point) = (entry.start, end);
    state.soundness.start_at(entry.segments[0].base);
    state.epochs.start_at(entry.start);
    let first = state.locate(entry.start);
    let removed: Vec<_> = state.segments.drain(..first).map(|segment| segment.base).collect();
    for (segment, stored) in state.segments.iter_mut().zip(&entry.segments) {
        segment.catch_up(stored);
    }
    drop(state);
    if !removed.is_empty() {
        log.retire_below(entry.segments[0].base);
    }
    removed
}

/// Writes Kafka's four checkpoint files. They repeat the catalog, so only a clean stop bothers to sync them.
fn write_offset_files(disk: &dyn Disk, dir: &Path, catalog: &Catalog, sync: bool) -> Result<()> {
    let write = |name, offset_of: fn(&Entry) -> Option<Offset>| {
        let line = |entry: &Entry| Some(format!("{} {} {}", entry.topic, entry.id.index, offset_of(entry)?));
        let text = layout::checkpoint_text(catalog.entries.values().filter_map(line));
        let path = dir.join(name);
        if sync {
            return replace_file(disk, &path, text.as_bytes()).at(&path);
        }
        let draft = draft_of(&path);
        write_file(disk, &draft, text.as_bytes()).and_then(|_| disk.rename(&draft, &path)).at(&path)
    };
    write(layout::RECOVERY_POINTS, |entry| Some(entry.end))?;
    write(layout::HIGH_WATERMARKS, |entry| Some(entry.high_watermark.unwrap_or(entry.end)))?;
    write(layout::LOG_STARTS, |entry| Some(entry.start).filter(|&start| start > entry.segments[0].base))?;
    write(layout::CLEANER_OFFSETS, |entry| entry.history.passes.last().map(|pass| pass.end))
}
