//! The housekeeping that time brings about: emptying tails, checkpoints, retention, and repairing indexes.
//!
//! A log's start moves only through a checkpoint, so it is durable before anyone can see it.

use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use kampa_protocol::{Offset, PartitionId, Timestamp};

use super::replay::replay_producers;
use super::{Keeper, LogDir};
use crate::Log;
use crate::catalog::{Entry, Phase};
use crate::disk::{Access, Hint};
use crate::error::{At, ReadError, Result};
use crate::flush::Flush;
use crate::layout::FileKind;
use crate::log::state::{LogState, spans};
use crate::segment::Segment;

/// How long small runs gather in a tail before they are written to their segment.
const GATHER_MS: u64 = 500;
/// A file that goes unused for this long, or at most twice as long, is closed.
const IDLE_FILE_MS: u64 = 30_000;
/// Write-back starts once a log has this much unsynced, so that a checkpoint does not flood the device.
const WRITE_BACK_BYTES: u64 = 1 << 20;

impl LogDir {
    /// Whether [`maintain`](Self::maintain) should run now, rather than at its usual time.
    pub fn needs_maintenance(&self) -> bool {
        self.shared().is_running() && (self.0.checkpoint_due.load(Relaxed) || self.shared().memory.is_tight())
    }

    /// Writes small runs to their segments, frees memory, and checkpoints when that is due. This blocks.
    ///
    /// Call it about four times a second. It makes no system call while the directory is idle.
    pub fn maintain(&self, now: Timestamp) -> Result<()> {
        self.maintain_with(&mut *self.keeper()?, now)
    }

    /// Syncs everything that has been appended, also to logs with write caching. This blocks.
    pub fn sync(&self) -> Result<()> {
        self.checkpoint(&mut *self.keeper()?, Phase::Running)
    }

    /// Deletes the segments that each log's settings no longer keep, and returns the new starts. This blocks.
    pub fn apply_retention(&self, now: Timestamp) -> Result<Vec<(PartitionId, Offset)>> {
        self.move_starts(|state| state.retention_start(now))
    }

    /// Carries out what [`Log::advance_start`] has asked for, as far as each high watermark allows. This blocks.
    pub fn settle_starts(&self) -> Result<()> {
        self.move_starts(|state| state.wanted_start.min(state.deletable_end())).map(drop)
    }

    fn move_starts(&self, start_of: impl Fn(&mut LogState) -> Offset) -> Result<Vec<(PartitionId, Offset)>> {
        let mut keeper = self.keeper()?;
        let trim = |log: Log| {
            let mut state = log.lock();
            let start = start_of(&mut state);
            state.request_start(start).then_some((log.id(), start))
        };
        let starts: Vec<_> = self.logs().into_iter().filter_map(trim).collect();
        if !starts.is_empty() {
            self.checkpoint(&mut keeper, Phase::Running)?;
        }
        Ok(starts)
    }

    /// Deletes each log's records below an offset, which may not pass its high watermark. This blocks.
    ///
    /// Returns each log's start, which is durable by then.
    pub fn delete_records(
        &self,
        requests: impl IntoIterator<Item = (PartitionId, Offset)>,
    ) -> Result<Vec<Result<Offset, ReadError>>> {
        let mut keeper = self.keeper()?;
        let mut advanced = false;
        let trim = |(id, offset): (PartitionId, Offset)| {
            let log = self.log(id).ok_or(ReadError::Deleted)?;
            let mut state = log.lock();
            let (start, end) = (state.start, state.deletable_end().max(state.start));
            if !(Offset(0)..=end).contains(&offset) {
                return Err(ReadError::OutOfRange { offset, start, end });
            }
            advanced |= state.request_start(offset);
            Ok(state.next_start)
        };
        let starts = requests.into_iter().map(trim).collect();
        if advanced {
            self.checkpoint(&mut keeper, Phase::Running)?;
        }
        Ok(starts)
    }

    /// Forgets the producers that have appended nothing for `max_idle_ms` (`producer.id.expiration.ms`).
    pub fn expire_producers(&self, now: Timestamp, max_idle_ms: u64) {
        self.expire_producers_through(Timestamp(now.0.saturating_sub_unsigned(max_idle_ms)));
    }

    fn expire_producers_through(&self, time: Timestamp) {
        self.logs().iter().for_each(|log| log.edit().producers.expire(time));
    }

    /// Forgets the quarter of all producers that have been silent for longest, and so are least likely to retry.
    fn shed_producers(&self) {
        let mut times = Vec::new();
        self.logs().iter().for_each(|log| times.extend(log.lock().producers.idle_since()));
        if let quarter @ 1.. = times.len() / 4 {
            self.expire_producers_through(*times.select_nth_unstable(quarter).1);
            tracing::warn!(
                "{:?} has met too many producers, and forgot the {quarter} idlest; let applications keep their producers",
                self.path()
            );
        }
    }

    /// Maintains for a caller that has no timer, but calls often.
    pub(super) fn maintain_unless_busy(&self, now: Timestamp) -> Result<()> {
        self.shared().check_running()?;
        match self.0.keeper.try_lock() {
            Some(mut keeper) if self.needs_maintenance() || is_over(keeper.maintained_at, GATHER_MS / 2, now) => {
                self.maintain_with(&mut keeper, now)
            }
            _ => Ok(()),
        }
    }

    fn maintain_with(&self, keeper: &mut Keeper, now: Timestamp) -> Result<()> {
        let shared = self.shared();
        shared.check_running()?;
        keeper.maintained_at = now;

        let (mut flush, hurry) = (Flush::default(), shared.memory.is_tight());
        let warm = mem::take(&mut *shared.warm.lock());
        for log in warm {
            if shared.latch(visit(&log, &mut flush, hurry, now))? {
                shared.warm.lock().push(log);
            }
        }

        if shared.memory.producers() > shared.options.producers_max {
            self.shed_producers();
        }

        let misindexed = mem::take(&mut *shared.misindexed.lock());
        for log in &misindexed {
            if let Some(entry) = keeper.catalog.entries.get(&log.serial()) {
                shared.latch(rebuild_indexes(log, entry))?;
            }
        }

        if !shared.changed.load(Relaxed) {
            keeper.changed_at = now;
        }
        let overdue = is_over(keeper.changed_at, shared.options.checkpoint_interval_ms.max(1), now);
        if overdue || !misindexed.is_empty() || self.0.checkpoint_due.load(Relaxed) {
            keeper.changed_at = now;
            self.checkpoint(keeper, Phase::Running)?;
        }
        if is_over(keeper.swept_at, IDLE_FILE_MS, now) {
            keeper.swept_at = now;
            shared.files.sweep();
        }
        Ok(())
    }
}

/// Whether a period has passed. A clock that is set back ends it too, rather than prolonging it.
fn is_over(since: Timestamp, period_ms: u64, now: Timestamp) -> bool {
    now.0.abs_diff(since.0) >= period_ms
}

/// How long a log's acknowledged bytes may stay unsecured, if it has any and there is a limit.
fn sync_delay_ms(state: &LogState) -> Option<u64> {
    let delay = if state.config.write_caching { state.config.flush_ms } else { Some(0) };
    delay.filter(|_| state.secured < state.durable)
}

/// Looks after a log that has been appended to lately, and says whether it needs another visit.
fn visit(log: &Log, flush: &mut Flush, hurry: bool, now: Timestamp) -> Result<bool> {
    let mut state = log.edit();
    let Some(mut warmth) = state.warm.filter(|_| !state.deleted) else { return Ok(false) };
    let (emptied_at, end_when_emptied) = *warmth.emptied.get_or_insert((now, 0));
    let empty = hurry || is_over(emptied_at, GATHER_MS, now);
    let delay = sync_delay_ms(&state);
    let sync = delay.is_some_and(|delay| is_over(*warmth.unsecured_at.get_or_insert(now), delay, now));
    if sync || delay.is_none() {
        warmth.unsecured_at = None;
    }

    let durable = state.durable;
    let unsynced = warmth.written_back.max(state.secured.address)..state.written;
    let mut write_back = Vec::new();
    if sync {
        flush.secure(log, &mut state, durable);
    } else if empty {
        flush.write(log, &mut state, durable);
    }
    if !sync && unsynced.end >= unsynced.start + WRITE_BACK_BYTES {
        warmth.written_back = unsynced.end;
        let in_file = |(segment, span): (&Segment, Range<u64>)| {
            (segment.base, span.start - segment.address..span.end - segment.address)
        };
        write_back.extend(spans(&state.segments, unsynced).map(in_file));
    }
    drop(state);

    flush.perform()?;
    flush.complete();
    for (base, range) in write_back {
        log.open(base, FileKind::Log, Access::Write)?.inspect(|file| file.hint(Hint::WriteBack, range));
    }

    let mut state = log.edit();
    let idle = empty && state.end.address == end_when_emptied && state.end == durable;
    if empty {
        warmth.emptied = Some((now, durable.address));
        state.release_bytes(0);
        // Batch starts are small, and spare a consumer that is a little behind the trip to the index.
        state.tail.release_starts(if hurry { durable.address } else { end_when_emptied });
    }
    if idle || hurry {
        state.tail.shrink();
    }
    state.warm = Some(warmth).filter(|_| !idle || sync_delay_ms(&state).is_some());
    Ok(state.warm.is_some())
}

/// Rebuilds the stored part of the indexes that readers have complained of. The next checkpoint writes them.
fn rebuild_indexes(log: &Log, entry: &Entry) -> Result<()> {
    let bases = mem::take(&mut log.lock().misindexed);
    for stored in bases.into_iter().filter_map(|base| entry.segment(base)) {
        let (base, folder) = (stored.base, log.path());
        let (mut rebuilt, interval) = (Segment::new(base, 0), log.config().index_interval_bytes);
        let segments = &entry.segments[..entry.segments.partition_point(|segment| segment.base <= base)];
        let scanned = replay_producers(&*log.shared().disk, folder, segments, entry.end, |header| {
            if header.last_offset() >= base {
                rebuilt.extend(header, interval, stored.appended_at);
            }
            true
        });
        let Ok((_, aborts)) = scanned.inspect_err(|error| log.follow_up(error)) else { continue };
        if stored.indexed_timestamp == stored.latest.timestamp {
            rebuilt.index_latest();
        }
        rebuilt.times.pending.retain(|entry| entry.timestamp <= stored.indexed_timestamp);
        tracing::warn!("rebuilt the indexes of {:?}", FileKind::Log.path(folder, base));

        let mut state = log.lock();
        if let Some(segment) = state.segment_mut(base) {
            segment.offsets.replace_stored(rebuilt.offsets.pending);
            segment.times.replace_stored(rebuilt.times.pending);
            segment.aborts.replace_stored(aborts);
        }
        state.dirty = true;
        drop(state);
        // A file that is open may have been removed, and a checkpoint passes over an index that has no entries.
        log.shared().files.close_indexes(log.serial(), base);
        for path in [FileKind::Index, FileKind::TimeIndex].map(|kind| kind.path(folder, base)) {
            log.shared().disk.open(&path, Access::Truncate).at(&path)?;
        }
    }
    Ok(())
}
