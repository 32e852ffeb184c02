//! Rounds, which make appends durable in three steps: take, perform, complete.
//!
//! - One round is in flight at a time.
//! - A log's new bytes take one [`Route`].
//! - A run is journaled only if every byte before it is secured, since a replay could not get past a hole.
//! - The frame is written after the syncs that it vouches for.
//! - A round says nothing of a log that has been cut since it was taken.

use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, mem};

use kampa_protocol::{Offset, PartitionId, Timestamp};

use super::LogDir;
use crate::Log;
use crate::error::{Error, Result};
use crate::flush::{Flush, Runs};
use crate::journal::{self, Cursor, FRAME_TARGET, Note};
use crate::layout::Serial;
use crate::log::tail::Point;

/// A round within these limits takes a few hundred microseconds.
const QUICK_BYTES_MAX: usize = 2 << 20;
const QUICK_WRITES_MAX: usize = 128;

/// The state between rounds.
pub(super) struct Committer {
    pub(super) cursor: Cursor,
    /// What rounds have taken since the last checkpoint.
    pub(super) taken_bytes: u64,
    /// The sequence number after that of the last frame that is known to be on the disk.
    progress: u64,
    /// The buffers that each round borrows. `None` while a round is in flight.
    work: Option<Box<Work>>,
}

impl Committer {
    pub(super) fn new(cursor: Cursor) -> Self {
        Self { cursor, taken_bytes: 0, progress: cursor.sequence(), work: Some(Box::default()) }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.work.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// Copied into the round's frame, and written to the segment later.
    Journal,
    /// Written to the segment once, and synced there.
    Sync,
    /// Written to the segment, and left to the page cache.
    Cache,
}

#[derive(Default)]
struct Work {
    taken: Vec<(Log, Serial, Point, Route)>,
    flush: Flush,
    runs: Runs,
    notes: Vec<(Serial, Note)>,
    /// Where the frame goes, if there is one.
    slot: Option<Cursor>,
    frame: Vec<u8>,
}

/// The I/O that makes a set of appends durable. A round that is dropped instead of completed fails its directory.
#[must_use = "perform it, then complete it"]
pub struct Round {
    work: Box<Work>,
    pledge: Pledge,
}

/// A round whose I/O is over, for [`LogDir::complete_round`].
#[must_use = "complete it"]
pub struct PerformedRound {
    round: Round,
    outcome: Result<()>,
}

/// Fails the directory if its round goes missing, since nothing could ever be acknowledged after it.
struct Pledge {
    dir: LogDir,
    kept: bool,
}

impl Drop for Pledge {
    fn drop(&mut self) {
        if !self.kept {
            self.dir.shared().fail("a round was abandoned".to_owned());
        }
    }
}

impl LogDir {
    /// Whether there are appends or epochs that no round has taken yet.
    pub fn has_work(&self) -> bool {
        self.shared().is_running() && !self.shared().queued.lock().is_empty()
    }

    /// Takes the waiting appends, unless there are none or a round is in flight. This does not block.
    pub fn take_round(&self) -> Option<Round> {
        let shared = self.shared();
        let mut committer = self.0.committer.lock();
        // Counted first, so that a log is not taken twice if it is appended to meanwhile.
        let waiting = shared.queued.lock().len();
        let mut work = committer.work.take_if(|_| waiting > 0 && shared.is_running())?;
        for _ in 0..waiting {
            let Some(log) = shared.queued.lock().pop_front() else { break };
            committer.taken_bytes += work.take(log);
            if work.frame_len() >= FRAME_TARGET {
                break;
            }
        }
        work.slot = (!work.notes.is_empty()).then(|| committer.cursor.reserve(work.frame_len()));
        if committer.cursor.is_nearly_full() || committer.taken_bytes >= shared.options.checkpoint_bytes {
            self.0.checkpoint_due.store(true, Relaxed);
        }
        shared.note_change();
        Some(Round { work, pledge: Pledge { dir: self.clone(), kept: false } })
    }

    /// Advances the durable ends, and pushes those that moved onto `advanced`. This does not block.
    ///
    /// After an error nothing may be acknowledged, and the directory refuses all further writes.
    pub fn complete_round(&self, performed: PerformedRound, advanced: &mut Vec<(PartitionId, Offset)>) -> Result<()> {
        let PerformedRound { round: Round { mut work, mut pledge }, outcome } = performed;
        pledge.kept = true;
        outcome?;
        // A sync that failed elsewhere may have swallowed the error that this round's sync should have seen.
        pledge.dir.shared().check_running()?;
        for (log, serial, end, route) in work.taken.drain(..) {
            let mut state = log.edit();
            if state.deleted || log.serial() != serial {
                continue;
            }
            if route == Route::Journal {
                state.secured = state.secured.max(end);
            }
            if mem::replace(&mut state.durable, end) < end {
                advanced.push((log.id(), end.offset));
            }
        }
        work.flush.complete();
        let mut committer = pledge.dir.0.committer.lock();
        committer.progress = work.slot.map_or(committer.progress, |slot| slot.sequence() + 1);
        committer.work = Some(work);
        Ok(())
    }

    /// A number that grows with each synced round, and with each opening. A directory that opens with one that is no
    /// higher than it had before has been restored from an older copy.
    pub fn progress(&self) -> u64 {
        self.0.committer.lock().progress
    }

    /// Blocks until everything appended so far is durable, and does any maintenance that is due.
    ///
    /// This is for programs that do not drive rounds themselves. Threads that call it together share their syncs.
    pub fn commit(&self, now: Timestamp) -> Result<()> {
        self.run_rounds()?;
        self.maintain_unless_busy(now)
    }

    /// Blocks until everything appended so far is durable.
    pub(crate) fn run_rounds(&self) -> Result<()> {
        let _committing = self.0.committing.lock();
        if !self.0.committer.lock().is_idle() {
            return self.shared().check_running().and(Err(Error::RoundInFlight));
        }
        // Logs are taken in turn, so the last one waiting now is served within as many as are waiting.
        let mut waiting = self.shared().queued.lock().len();
        while waiting > 0
            && let Some(round) = self.take_round()
        {
            waiting = waiting.saturating_sub(round.work.taken.len());
            self.complete_round(round.perform(), &mut Vec::new())?;
        }
        self.shared().check_running()
    }
}

impl Work {
    fn frame_len(&self) -> usize {
        journal::frame_len(&self.runs, self.notes.len())
    }

    /// Plans for one log's new bytes, and returns how many they are.
    fn take(&mut self, log: Log) -> u64 {
        let shared = log.shared();
        let large = shared.options.large_run_bytes.min(FRAME_TARGET) as u64;
        let mut state = log.edit();
        let serial = log.serial();
        state.queued = false;
        if state.deleted {
            return 0;
        }
        if mem::take(&mut state.epoch_unjournaled) {
            self.notes.extend(state.epochs.latest().map(|latest| (serial, Note::EpochStart(latest))));
        }
        self.notes.extend(mem::take(&mut state.gaps).into_iter().map(|gap| (serial, Note::Gap(gap))));
        let (run, end) = (state.durable.address..state.end.address, state.end);
        let route = if run.is_empty() || state.may_cache() {
            Route::Cache
        } else if run.end - run.start < large && state.secured >= state.durable {
            Route::Journal
        } else {
            Route::Sync
        };
        match route {
            Route::Cache if run.is_empty() => {}
            Route::Cache => self.flush.write(&log, &mut state, end),
            Route::Sync => self.flush.secure(&log, &mut state, end),
            Route::Journal => {
                self.runs.add(&log, &mut state, run.clone());
                // Maintenance normally writes these bytes, but a borrowed buffer or a full memory cannot wait for it.
                if state.tail.borrows_from(run.start) || shared.memory.is_very_tight() {
                    self.flush.write(&log, &mut state, end);
                }
            }
        }
        if route != Route::Cache {
            self.notes.push((serial, Note::DurableEnd(end.offset, state.epochs.before(end.offset))));
        }
        drop(state);
        self.taken.push((log, serial, end, route));
        run.end - run.start
    }

    fn perform(&mut self, dir: &LogDir) -> Result<()> {
        dir.shared().check_running()?;
        self.flush.perform()?;
        // A log that is being deleted had its sync skipped, and would return if the deletion were cut short.
        for (_, deleted, ..) in self.taken.iter().filter(|(log, .., route)| *route == Route::Sync && log.lock().deleted)
        {
            self.notes.retain(|(serial, _)| serial != deleted);
        }
        if let Some(slot) = self.slot {
            dir.0.journal.write(slot, &self.runs, &self.notes, &mut self.frame)?;
        }
        self.runs.clear();
        self.notes.clear();
        Ok(())
    }
}

impl Round {
    /// Whether the round only makes modest writes to the page cache, so that handing it to another thread would cost
    /// more than performing it.
    pub fn is_quick(&self) -> bool {
        let writes = self.work.flush.writes();
        self.work.slot.is_none() && writes.bytes() <= QUICK_BYTES_MAX && writes.iter().len() <= QUICK_WRITES_MAX
    }

    /// Does the round's I/O, with no lock held. This blocks.
    pub fn perform(mut self) -> PerformedRound {
        let dir = &self.pledge.dir;
        let outcome = dir.shared().latch(self.work.perform(dir));
        PerformedRound { round: self, outcome }
    }
}

impl fmt::Debug for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Round").field("logs", &self.work.taken.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for PerformedRound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerformedRound").field("outcome", &self.outcome).finish_non_exhaustive()
    }
}
