//! Copying a leader's log: its batches as it stamped them, and its start.
//!
//! - A reply is taken up to its first batch that is partial or too new. If any before that is bad, none is taken.
//! - Offsets only grow. They may skip, as compaction leaves them, and each [`Gap`] is journaled, since no checksum
//!   covers a base offset and recovery could not otherwise tell a gap from a torn write.
//! - Only the first batch of an empty log may begin below the log's end, and so below its segment's base.

use bytes::Bytes;
use kampa_protocol::batch::{BatchHeader, RecordBatch, batches};
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};

use super::Log;
use super::state::LogState;
use crate::error::AppendError;
use crate::journal::Gap;

impl Log {
    /// Queues a leader's batches for the next round, unchanged, and returns the log's new end.
    ///
    /// It stops at a partial batch, and at one whose epoch is above `max_epoch`, which the leader that was asked cannot
    /// have meant to send. After an error nothing has been appended.
    pub fn append_replicated(
        &self,
        records: Bytes,
        max_epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Offset, AppendError> {
        // Checksums take time, so they are verified before the lock is taken.
        let count = count_sound(&records, max_epoch)?;
        let mut sound = batches(&records).flatten().take(count).peekable();
        let mut state = self.edit_for_append()?;
        let Some(first) = sound.peek() else { return Ok(state.end.offset) };
        if !state.starts_inside(&first.header) {
            check_offsets(&first.header, state.end.offset)?;
        }
        check_epoch(&first.header, state.epochs.before(state.end.offset))?;
        for batch in sound {
            state.copy(RecordBatch { header: batch.header, body: records.slice_ref(batch.body) }, self.salt(), now);
        }
        state.enqueue();
        state.keep_warm();
        Ok(state.end.offset)
    }

    /// Lets checkpoints move the log's start up to `offset`, as far as the high watermark allows at the time.
    ///
    /// A crash or a cut withdraws the request.
    pub fn advance_start(&self, offset: Offset) {
        let mut state = self.lock();
        if offset > state.wanted_start.max(state.next_start) {
            state.wanted_start = offset;
            self.shared().note_change();
        }
    }
}

impl LogState {
    /// Whether the log is empty, and its start lies in this batch.
    pub(crate) fn starts_inside(&self, header: &BatchHeader) -> bool {
        self.size() == 0 && (header.base_offset..=header.last_offset()).contains(&self.end.offset)
    }

    /// Appends a batch that is known to continue the log. Its size is the leader's business.
    fn copy(&mut self, batch: RecordBatch, salt: u64, now: Timestamp) {
        let (header, from) = (&batch.header, self.end.offset);
        if header.base_offset > from {
            self.gaps.push(Gap::new(from, header.base_offset));
        }
        if header.last_offset() - from > i64::from(i32::MAX) {
            // No index could span the gap, so the next segment starts beyond it.
            self.end.offset = header.base_offset;
            self.roll();
        } else if self.active().must_roll(header, &self.config, salt, now) {
            self.roll();
        }
        self.extend(batch.as_batch(), now);
        self.tail.push(from, batch);
    }
}

/// How many batches to take, having checked each by itself and against the one before.
fn count_sound(records: &[u8], max_epoch: LeaderEpoch) -> Result<usize, AppendError> {
    let (mut count, mut previous) = (0, None::<BatchHeader>);
    for batch in batches(records) {
        let batch = batch?;
        let header = batch.header;
        if header.leader_epoch > max_epoch.0 {
            break;
        }
        batch.verify_checksum()?;
        if header.base_offset < Offset(0) || header.last_offset_delta < 0 || header.next_offset() == Offset(i64::MAX) {
            return Err(AppendError::Malformed);
        }
        if let Some(previous) = previous {
            check_offsets(&header, previous.next_offset())?;
            check_epoch(&header, Some(LeaderEpoch(previous.leader_epoch)))?;
        }
        (count, previous) = (count + 1, Some(header));
    }
    Ok(count)
}

fn check_offsets(header: &BatchHeader, end: Offset) -> Result<(), AppendError> {
    if header.base_offset < end { Err(AppendError::Overlap { found: header.base_offset, end }) } else { Ok(()) }
}

fn check_epoch(header: &BatchHeader, current: Option<LeaderEpoch>) -> Result<(), AppendError> {
    let found = LeaderEpoch(header.leader_epoch);
    current
        .filter(|&current| found < current)
        .map_or(Ok(()), |current| Err(AppendError::StaleLeaderEpoch { found, current }))
}
