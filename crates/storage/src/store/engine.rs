//! Runs a store's directory: the commits that threads share, and the housekeeping, which includes compaction.
//!
//! A commit is done by whichever caller finds none under way, and serves everyone who asked before it began.

use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kampa_protocol::{Offset, Timestamp};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::record::now;
use super::writer::Writer;
use crate::error::Result;
use crate::{Compaction, CompactionConfig, CompactionOptions, Log, LogDir, Step};

const HOUSEKEEPING_PERIOD: Duration = Duration::from_millis(250);
/// How often to apply retention, and to look for logs to compact.
const CLEANING_PERIOD_MS: u64 = 10_000;
const COMPACTION_MEMORY: usize = 128 << 20;
/// A store's logs have no other replicas to wait for.
const EVERYWHERE: Offset = Offset(i64::MAX);

pub(super) struct Engine {
    pub(super) dir: LogDir,
    /// The logs with records that the directory has yet to be given.
    unsealed: Mutex<Vec<Arc<Writer>>>,
    commits: Mutex<Commits>,
    /// Signalled after each commit, for those who wait for it and for readers at a log's end.
    committed: Condvar,
    /// Held throughout a compaction.
    compacting: Mutex<()>,
    is_dismissed: Mutex<bool>,
    housekeeping_due: Condvar,
}

#[derive(Default)]
struct Commits {
    begun: u64,
    /// The number of the last one to succeed.
    succeeded: u64,
    is_under_way: bool,
}

impl Engine {
    pub(super) fn new(dir: LogDir) -> Self {
        Self {
            dir,
            unsealed: Mutex::default(),
            commits: Mutex::default(),
            committed: Condvar::new(),
            compacting: Mutex::new(()),
            is_dismissed: Mutex::new(false),
            housekeeping_due: Condvar::new(),
        }
    }

    pub(super) fn enlist(&self, writer: &Arc<Writer>) {
        self.unsealed.lock().push(Arc::clone(writer));
    }

    pub(super) fn commit(&self) -> Result<()> {
        let mut commits = self.commits.lock();
        let next = commits.begun + 1;
        self.committed.wait_while(&mut commits, |commits| commits.is_under_way && commits.succeeded < next);
        if commits.succeeded >= next {
            return Ok(());
        }
        self.lead(commits, || self.flush())?;
        if self.dir.needs_maintenance() {
            self.housekeeping_due.notify_one();
        }
        // Appends have outrun the housekeeper, so they help it rather than take more memory.
        if self.dir.is_congested() { self.dir.maintain(now()) } else { Ok(()) }
    }

    pub(super) fn close(&self) -> Result<()> {
        let mut commits = self.commits.lock();
        self.committed.wait_while(&mut commits, |commits| commits.is_under_way);
        self.lead(commits, || self.flush().and_then(|()| self.dir.close()))
    }

    fn lead(&self, mut commits: MutexGuard<'_, Commits>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        (commits.begun, commits.is_under_way) = (commits.begun + 1, true);
        let outcome = MutexGuard::unlocked(&mut commits, work);
        commits.is_under_way = false;
        if outcome.is_ok() {
            commits.succeeded = commits.begun;
        }
        drop(commits);
        self.committed.notify_all();
        outcome
    }

    fn flush(&self) -> Result<()> {
        let unsealed = mem::take(&mut *self.unsealed.lock());
        unsealed.iter().try_for_each(|writer| writer.seal())?;
        self.dir.run_rounds()
    }

    /// Waits until `is_ready`, which is asked again after each commit, and returns false if the deadline comes first.
    pub(super) fn wait_until(&self, deadline: Option<Instant>, is_ready: impl Fn() -> bool) -> bool {
        let mut commits = self.commits.lock();
        while !is_ready() {
            match deadline {
                None => self.committed.wait(&mut commits),
                Some(deadline) if self.committed.wait_until(&mut commits, deadline).timed_out() => return false,
                Some(_) => {}
            }
        }
        true
    }

    pub(super) fn wake_readers(&self) {
        // A reader that has looked and is not yet waiting holds this.
        drop(self.commits.lock());
        self.committed.notify_all();
    }

    /// Compacts all that has been committed.
    pub(super) fn compact_fully(&self, log: &Log) -> Result<()> {
        let (_compacting, goal) = (self.compacting.lock(), log.offsets().durable_end);
        let config = log.config().compaction.unwrap_or_default();
        log.close_segment();
        // Other threads' appends may have reached that segment, and a pass touches it only if all of it is durable.
        self.commit()?;
        while let Some(mut pass) = self.begin_compaction(log, config)? {
            while pass.step(now())? == Step::Unfinished {}
            if log.cleaned_end() >= goal {
                break;
            }
        }
        Ok(())
    }

    fn begin_compaction(&self, log: &Log, config: CompactionConfig) -> Result<Option<Compaction>> {
        let random = || u128::from(RandomState::new().hash_one(()));
        let (cleaned_everywhere, memory_bytes, secret) = (EVERYWHERE, COMPACTION_MEMORY, random() << 64 | random());
        self.dir.begin_compaction(log, CompactionOptions { config, cleaned_everywhere, memory_bytes, secret }, now())
    }

    /// The background thread. It ends at the first failure that stops the directory, which later calls report.
    pub(super) fn keep_house(&self) {
        let (mut cleaned_at, mut tended_at) = (now(), now());
        while self.rest() && self.dir.shared().is_running() {
            report(self.tend(&mut tended_at));
            if now().0.abs_diff(cleaned_at.0) >= CLEANING_PERIOD_MS {
                report(self.dir.apply_retention(now()).map(drop));
                self.dir.logs().iter().for_each(|log| report(self.compact_if_due(log, &mut tended_at)));
                cleaned_at = now();
            }
        }
        self.wake_readers();
    }

    fn tend(&self, tended_at: &mut Timestamp) -> Result<()> {
        *tended_at = now();
        self.commit().and_then(|()| self.dir.maintain(*tended_at))
    }

    fn compact_if_due(&self, log: &Log, tended_at: &mut Timestamp) -> Result<()> {
        let config = log.config().compaction.filter(|config| log.compaction_due(config, EVERYWHERE, now()).is_some());
        let (Some(config), Some(_compacting)) = (config, self.compacting.try_lock()) else { return Ok(()) };
        let Some(mut pass) = self.begin_compaction(log, config)? else { return Ok(()) };
        while pass.step(now())? == Step::Unfinished {
            if *self.is_dismissed.lock() || log.config().compaction.is_none() {
                pass.abandon();
            } else if self.dir.needs_maintenance()
                || u128::from(now().0.abs_diff(tended_at.0)) >= HOUSEKEEPING_PERIOD.as_millis()
            {
                self.tend(tended_at)?;
            }
        }
        Ok(())
    }

    pub(super) fn dismiss_housekeeper(&self) {
        *self.is_dismissed.lock() = true;
        self.housekeeping_due.notify_one();
    }

    /// Waits for the housekeeper's next turn, and says whether there is one.
    fn rest(&self) -> bool {
        let mut is_dismissed = self.is_dismissed.lock();
        if !*is_dismissed {
            self.housekeeping_due.wait_for(&mut is_dismissed, HOUSEKEEPING_PERIOD);
        }
        !*is_dismissed
    }
}

fn report(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::error!("{error}");
    }
}
