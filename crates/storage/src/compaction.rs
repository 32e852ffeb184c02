//! Compaction, which keeps only the latest record of each key, in steps that its caller paces.
//!
//! A pass maps the keys of the log's dirty part, as far as its memory lasts. Then it rewrites every segment up to there,
//! oldest first, joining small ones, and swaps each result in as soon as it is complete.
//!
//! - It touches only closed segments below the recovery point, the high watermark and any undecided transaction.
//! - The log's cleaned end moves once the whole pass is durable. Below it, no record depends on a tombstone or a marker.
//! - So those may go in a later pass, once every replica's cleaned end is past them.
//! - Any prefix of a pass leaves a correct log, so one that is interrupted just starts again.
//! - A failure before a swap leaves the directory running.

mod draft;
pub(crate) mod history;
mod keys;
mod outcomes;
mod plan;
mod sieve;

use std::collections::VecDeque;
use std::fmt;

use kampa_protocol::batch::Batch;
use kampa_protocol::{Offset, Timestamp};

pub(crate) use self::draft::Draft;
use self::plan::Plan;
pub(crate) use self::plan::Source;
use self::sieve::Sieve;
use crate::error::Result;
use crate::layout::Serial;
use crate::scanner::Scanner;
use crate::{CompactionConfig, Log, LogDir};

/// A step reads about this much, which takes a few milliseconds.
pub(crate) const STEP_BYTES: u64 = 1 << 20;

/// Why a batch cannot be compacted.
type Flaw = Box<dyn std::error::Error>;

/// What a pass needs to know, beyond the log.
#[derive(Clone, Copy, Debug)]
pub struct CompactionOptions {
    /// Which records it may touch.
    pub config: CompactionConfig,
    /// The lowest cleaned end among all of the log's replicas. Tombstones and markers from there on stay.
    pub cleaned_everywhere: Offset,
    /// The most memory for its keys.
    pub memory_bytes: usize,
    /// Keys the hash. Whoever chooses the records' keys must not know it.
    pub secret: u128,
}

/// One pass over one log, which may have no other under way. End it early with [`abandon`](Self::abandon).
pub struct Compaction {
    dir: LogDir,
    log: Log,
    serial: Serial,
    plan: Plan,
    sieve: Sieve,
    is_mapping: bool,
    /// The segments that this phase has yet to finish, and its place in the first.
    queue: VecDeque<Source>,
    scanner: Option<Scanner>,
    draft: Option<Draft>,
    report: CompactionReport,
}

/// How a pass stands after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// There is more to do.
    Unfinished,
    /// The log's cleaned end has moved, durably.
    Finished,
    /// The log has been cut, deleted or trimmed under it.
    Cancelled,
}

/// What a pass has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompactionReport {
    /// The bytes that it has read to find keys.
    pub mapped_bytes: u64,
    /// The bytes that it has read to rewrite them.
    pub sifted_bytes: u64,
    /// What it has kept of those.
    pub kept_bytes: u64,
}

impl LogDir {
    /// Begins a pass, unless the log has nothing that one could do. This blocks.
    pub fn begin_compaction(
        &self,
        log: &Log,
        options: CompactionOptions,
        now: Timestamp,
    ) -> Result<Option<Compaction>> {
        let CompactionOptions { config, cleaned_everywhere, .. } = options;
        if log.lock().must_close_for_compaction(&config, now) {
            log.close_segment();
        }
        let planned = self.prepare_for_swaps(log, |state| state.plan_compaction(&config, cleaned_everywhere, now))?;
        let Some((serial, plan)) = planned else { return Ok(None) };
        Ok(Some(Compaction {
            dir: self.clone(),
            log: log.clone(),
            serial,
            sieve: Sieve::new(&plan, options.memory_bytes, options.secret),
            is_mapping: true,
            queue: plan.sources.iter().filter(|source| source.offsets.end > plan.dirty.start).cloned().collect(),
            plan,
            scanner: None,
            draft: None,
            report: CompactionReport::default(),
        }))
    }
}

impl Compaction {
    /// Does a little of the work. This blocks. After anything but [`Step::Unfinished`], the pass is over.
    pub fn step(&mut self, now: Timestamp) -> Result<Step> {
        let outcome = if self.is_overtaken() { Ok(Step::Cancelled) } else { self.advance(now) };
        // Files that were taken from under it are not damaged.
        let outcome = outcome.or_else(|error| if self.is_overtaken() { Ok(Step::Cancelled) } else { Err(error) });
        let outcome = outcome.inspect_err(|error| self.log.follow_up(error));
        if matches!(outcome, Ok(Step::Cancelled) | Err(_)) {
            self.abandon();
        }
        if !matches!(outcome, Ok(Step::Unfinished)) {
            // Giving the keys' memory back takes milliseconds, so it is done here, where blocking is expected.
            self.sieve = Sieve::new(&self.plan, 0, 0);
        }
        outcome
    }

    /// Removes the pass's unfinished files. This blocks. If it is not called, the next pass or recovery does it.
    pub fn abandon(&mut self) {
        (self.draft, self.scanner, self.is_mapping) = (None, None, false);
        self.queue.clear();
        self.serial = Serial::NONE;
        self.dir.discard_drafts(&self.log);
    }

    /// What it has done so far.
    pub fn report(&self) -> CompactionReport {
        self.report
    }

    fn is_overtaken(&self) -> bool {
        let needed = self.draft.as_ref().map(|draft| draft.segment.base).or(self.queue.front().map(Source::base));
        let state = self.log.lock();
        state.deleted || self.log.serial() != self.serial || needed.is_some_and(|base| base < state.segments[0].base)
    }

    fn advance(&mut self, now: Timestamp) -> Result<Step> {
        self.log.shared().check_running()?;
        if self.is_mapping {
            self.map()?;
            return Ok(Step::Unfinished);
        }
        let is_current = match self.draft.take_if(|draft| self.scanner.is_none() && !draft.takes(self.queue.front())) {
            Some(draft) => self.dir.swap_in(&self.log, self.serial, draft)?,
            None if self.queue.is_empty() => {
                let (end, waiting) = (self.sieve.end(), self.sieve.first_waiting());
                let retention_ms = self.plan.config.delete_retention_ms;
                let is_current = self.dir.amend_history(&self.log, self.serial, |history| {
                    history.record_pass(end, waiting, retention_ms, now);
                })?;
                return Ok(if is_current { Step::Finished } else { Step::Cancelled });
            }
            None => self.rewrite()?,
        };
        Ok(if is_current { Step::Unfinished } else { Step::Cancelled })
    }

    fn map(&mut self) -> Result<()> {
        let log = self.log.clone();
        self.report.mapped_bytes += self.visit(|sieve, batch, _| sieve.map(batch, &log))?;
        if self.queue.is_empty() || self.sieve.is_full() {
            let (end, sources) = (self.sieve.end(), self.plan.sources.iter());
            self.queue = sources.filter(|source| source.base() < end).cloned().collect();
            (self.scanner, self.is_mapping) = (None, false);
        }
        Ok(())
    }

    /// Returns false if the pass has been overtaken.
    fn rewrite(&mut self) -> Result<bool> {
        self.dir.check_room_for_draft(&self.log)?;
        let source = self.queue[0].clone();
        let mut draft = match self.draft.take() {
            Some(draft) => draft,
            None => match self.dir.create_draft(&self.log, self.serial, source.base())? {
                Some(draft) => draft,
                None => return Ok(false),
            },
        };
        if self.scanner.is_none() {
            draft.join(&source);
        }
        let (size, log) = (draft.segment.size, self.log.clone());
        self.report.sifted_bytes +=
            self.visit(|sieve, batch, is_last| Ok(sieve.sift(batch, is_last, &log, &mut draft)?))?;
        self.report.kept_bytes += u64::from(draft.segment.size - size);
        draft.flush()?;
        self.draft = Some(draft);
        Ok(true)
    }

    /// Shows a step's worth of the first queued segment to `visit`, with whether each batch is the queue's last.
    /// Returns the number of bytes.
    fn visit(&mut self, mut visit: impl FnMut(&mut Sieve, Batch<'_>, bool) -> Result<(), Flaw>) -> Result<u64> {
        let Some(source) = self.queue.front() else { return Ok(0) };
        let scanner = match &mut self.scanner {
            Some(scanner) => scanner,
            None => {
                self.sieve.enter(source, &self.log)?;
                self.scanner.insert(source.open(&self.log)?)
            }
        };
        let from = scanner.position();
        while scanner.position() - from < STEP_BYTES
            && let Some(header) = scanner.peek()?
        {
            let is_last = self.queue.len() == 1 && scanner.position() + header.size() as u64 == scanner.end();
            let outcome = visit(&mut self.sieve, Batch { header, body: scanner.body(header)? }, is_last);
            outcome.map_err(|error| scanner.damage(error))?;
            scanner.skip(&header);
        }
        let position = scanner.position();
        if position == scanner.end() {
            self.scanner = None;
            self.queue.pop_front();
        }
        Ok(position - from)
    }
}

impl fmt::Debug for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compaction").field("log", &self.log).field("report", &self.report).finish_non_exhaustive()
    }
}
