//! What a log remembers of its compactions. The catalog keeps it.
//!
//! Kafka stamps each batch with the time at which its tombstones may go, which means rewriting it. Here a few pairs of
//! an offset and a time say the same, so a change of `delete.retention.ms` also applies to what is already there.

use kampa_protocol::{Offset, Timestamp};

use crate::segment::millis_between;

/// Passes within this part of `delete.retention.ms` are remembered as the last of them, which bounds their number.
const RESOLUTION: u64 = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct History {
    /// How many segments have been swapped in. It tells a draft that has been committed from one that has not.
    pub(crate) swaps: u64,
    /// When the last pass ended.
    pub(crate) swept_at: Timestamp,
    /// The first tombstone or marker that the last pass kept only because its time had not come.
    pub(crate) first_waiting: Option<Offset>,
    /// With rising ends.
    pub(crate) passes: Vec<Pass>,
}

/// Everything below `end` had been cleaned by this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pass {
    pub(crate) end: Offset,
    pub(crate) at: Timestamp,
}

impl History {
    pub(crate) fn cleaned_end(&self) -> Offset {
        self.passes.last().map_or(Offset(0), |pass| pass.end)
    }

    /// Below this, every record that a tombstone deletes has been gone for `retention_ms`.
    pub(crate) fn expired_end(&self, retention_ms: u64, now: Timestamp) -> Offset {
        let expired = self.passes.iter().take_while(|pass| millis_between(pass.at, now) >= retention_ms);
        expired.last().map_or(Offset(0), |pass| pass.end)
    }

    pub(crate) fn record_pass(
        &mut self,
        end: Offset,
        first_waiting: Option<Offset>,
        retention_ms: u64,
        now: Timestamp,
    ) {
        (self.swept_at, self.first_waiting) = (now, first_waiting);
        // A pass that was stamped while the clock ran ahead would hold back every later tombstone.
        self.passes.iter_mut().for_each(|pass| pass.at = pass.at.min(now));
        if end <= self.cleaned_end() {
            return;
        }
        let expired_end = self.expired_end(retention_ms, now);
        self.passes.retain(|pass| pass.end >= expired_end);
        if self.passes.iter().nth_back(1).is_some_and(|pass| millis_between(pass.at, now) < retention_ms / RESOLUTION) {
            self.passes.pop();
        }
        self.passes.push(Pass { end, at: now });
    }

    /// Follows a truncation, after which other records may have the offsets from `end` on.
    pub(crate) fn end_at(&mut self, end: Offset) {
        self.passes.truncate(self.passes.partition_point(|pass| pass.end < end) + 1);
        self.passes.iter_mut().for_each(|pass| pass.end = pass.end.min(end));
        self.first_waiting = self.first_waiting.filter(|&offset| offset < end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tombstone_expires_no_sooner_than_its_time_and_little_later() {
        let mut history = History::default();
        for time in 1..10_000 {
            history.record_pass(Offset(time), None, 1_600, Timestamp(time));
            let expired_end = history.expired_end(1_600, Timestamp(time)).0;
            assert!(expired_end <= (time - 1_600).max(0) && expired_end >= time - 1_700, "{expired_end} at {time}");
            assert!(history.passes.len() <= 2 * RESOLUTION as usize + 3);
        }
    }
}
