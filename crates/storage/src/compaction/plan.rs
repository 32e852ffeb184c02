//! Whether a log is worth compacting, and which of it may be.

use std::ops::Range;

use kampa_protocol::{Offset, Timestamp};

use crate::error::Result;
use crate::log::state::LogState;
use crate::scanner::Scanner;
use crate::segment::{Segment, millis_between};
use crate::{CompactionConfig, Log};

/// The bounds of one pass.
pub(crate) struct Plan {
    pub(super) config: CompactionConfig,
    /// The log's start. Batches below it are dropped.
    pub(super) start: Offset,
    /// Tombstones and markers below this may go.
    pub(super) removable_end: Offset,
    /// What no pass has mapped yet, and this one may.
    pub(super) dirty: Range<Offset>,
    /// Every segment up to the end of that.
    pub(super) sources: Vec<Source>,
}

/// A segment to be read.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) offsets: Range<Offset>,
    pub(crate) size: u32,
    pub(crate) appended_at: Timestamp,
}

impl Source {
    pub(super) fn base(&self) -> Offset {
        self.offsets.start
    }

    pub(super) fn open(&self, log: &Log) -> Result<Scanner> {
        Ok(Scanner::open_sized(&*log.shared().disk, log.path(), self.base(), self.size)?.below(self.offsets.end))
    }
}

impl Log {
    /// Below this, no record has a later one with its key, and none belongs to a transaction any more.
    pub fn cleaned_end(&self) -> Offset {
        self.lock().history.cleaned_end()
    }

    /// Starts a new segment, unless the last is empty, so that a pass may touch all that has been appended.
    pub(crate) fn close_segment(&self) {
        let mut state = self.lock();
        if state.active().size > 0 {
            state.roll();
            self.shared().note_change();
        }
    }

    /// If a pass is due, the dirty share of the log, by which to choose among logs.
    pub fn compaction_due(&self, config: &CompactionConfig, cleaned_everywhere: Offset, now: Timestamp) -> Option<f64> {
        let state = self.lock();
        let count = state.count_cleanable(config, now);
        let first_dirty = (0..count).find(|&position| state.end_of_segment(position) > state.first_dirty());
        let (all, dirty) = (&state.segments[..count], &state.segments[first_dirty.unwrap_or(count)..count]);
        let bytes = |segments: &[Segment]| segments.iter().map(|segment| f64::from(segment.size)).sum::<f64>();
        let share = bytes(dirty) / bytes(all).max(1.0);
        let is_dirty = state.must_close_for_compaction(config, now)
            || share * 1e6 > f64::from(config.min_dirty_ppm)
            || dirty.iter().any(|it| is_overdue(it, config, now));
        // However few records arrive, deleted keys leave the disk. But that costs a pass, so it is not done at once.
        let may_sweep = count > 0 && millis_between(state.history.swept_at, now) >= config.delete_retention_ms;
        (is_dirty || (may_sweep && state.has_removable(config, cleaned_everywhere, now))).then_some(share)
    }
}

impl LogState {
    /// Whether the last segment has waited `max.compaction.lag.ms`, and could be compacted if it were closed.
    pub(super) fn must_close_for_compaction(&self, config: &CompactionConfig, now: Timestamp) -> bool {
        // Records may arrive with old timestamps, and must not cost a pass each.
        let has_rested = config.max_lag_ms.is_some_and(|max| millis_between(self.history.swept_at, now) >= max);
        has_rested && is_overdue(self.active(), config, now) && self.active().base <= self.cleanable_end()
    }

    pub(super) fn plan_compaction(
        &self,
        config: &CompactionConfig,
        everywhere: Offset,
        now: Timestamp,
    ) -> Option<Plan> {
        let count = self.count_cleanable(config, now);
        let dirty = self.first_dirty()..self.segments[count].base.max(self.first_dirty());
        // A pass must cover all that the last did, which a restart may have left above the high watermark for now.
        let is_possible = count > 0 && self.segments[count].base >= self.history.cleaned_end();
        (is_possible && (!dirty.is_empty() || self.has_removable(config, everywhere, now))).then(|| Plan {
            config: *config,
            start: self.start,
            removable_end: self.removable_end(config, everywhere, now),
            dirty,
            sources: (0..count).map(|position| self.source(position)).collect(),
        })
    }

    pub(crate) fn source(&self, position: usize) -> Source {
        let Segment { base, size, appended_at, .. } = self.segments[position];
        Source { offsets: base..self.end_of_segment(position), size, appended_at }
    }

    fn first_dirty(&self) -> Offset {
        self.history.cleaned_end().max(self.start)
    }

    fn removable_end(&self, config: &CompactionConfig, cleaned_everywhere: Offset, now: Timestamp) -> Offset {
        self.history.expired_end(config.delete_retention_ms, now).min(cleaned_everywhere)
    }

    fn has_removable(&self, config: &CompactionConfig, cleaned_everywhere: Offset, now: Timestamp) -> bool {
        self.history.first_waiting.is_some_and(|first| first < self.removable_end(config, cleaned_everywhere, now))
    }

    /// How many of the first segments a pass may touch.
    fn count_cleanable(&self, config: &CompactionConfig, now: Timestamp) -> usize {
        let (cleaned_end, cleanable_end) = (self.history.cleaned_end(), self.cleanable_end());
        let is_cleanable = |&(position, segment): &(usize, &Segment)| {
            let is_old = segment.size == 0 || millis_between(segment.aged_from(), now) >= config.min_lag_ms;
            self.end_of_segment(position) <= cleanable_end && (is_old || segment.base < cleaned_end)
        };
        self.segments[..self.segments.len() - 1].iter().enumerate().take_while(is_cleanable).count()
    }

    /// The last stable offset, once that can be relied on.
    fn cleanable_end(&self) -> Offset {
        let committed = Some(self.deletable_end()).filter(|&end| end >= self.restored_at).unwrap_or_default();
        committed.min(self.producers.first_undecided().unwrap_or(committed))
    }
}

fn is_overdue(segment: &Segment, config: &CompactionConfig, now: Timestamp) -> bool {
    segment.size > 0 && config.max_lag_ms.is_some_and(|max| millis_between(segment.opened_at, now) >= max)
}
