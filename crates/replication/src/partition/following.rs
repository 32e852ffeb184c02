//! A partition as a follower. Each call names the epoch of the fetch behind it, and does nothing in any other.

use bytes::Bytes;
use kampa_protocol::batch::batches;
use kampa_protocol::messages::fetch::PartitionData;
use kampa_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};
use kampa_storage::{AppendError, Offsets};

use super::{Bounds, Partition, Role, check_epoch};
use crate::PartitionError;
use crate::fetch::Position;

impl Partition {
    /// Follows the leader of `epoch`, and returns whether that is a change.
    pub(crate) fn follow(&self, epoch: LeaderEpoch) -> bool {
        let mut state = self.state.lock();
        let is_change = !state.role.follows(epoch);
        if is_change {
            state.change_role(Role::Follower(epoch));
        }
        is_change
    }

    pub(crate) fn follows(&self, epoch: LeaderEpoch) -> bool {
        self.state.lock().role.follows(epoch)
    }

    /// The records below this are known to be committed.
    pub(crate) fn high_watermark(&self) -> Offset {
        self.state.lock().high_watermark
    }

    /// The offset to fetch next, and the epoch in which the leader is to find the log's end.
    pub(crate) fn fetch_position(&self) -> (Offset, Option<LeaderEpoch>) {
        match self.state.lock().replaceable_below {
            Some(offset) => (offset, None),
            None => (self.log.offsets().end, self.log.latest_epoch().map(|latest| latest.epoch)),
        }
    }

    /// Takes an answer that did not diverge, and says whether the records that are doubted `from` an offset on can go.
    ///
    /// They are first read from the leader, and dropped, since it may have damage of its own to repair from them.
    pub(crate) fn is_replaceable(
        &self,
        epoch: LeaderEpoch,
        from: Offset,
        answer: &PartitionData,
    ) -> Result<bool, PartitionError> {
        let mut read = from.max(Offset(answer.log_start_offset));
        for batch in batches(&answer.records.clone().into_bytes().unwrap_or_default()) {
            let batch = batch.and_then(|batch| batch.verify_checksum().map(|()| batch));
            read = read.max(batch.map_err(AppendError::Corrupt)?.header.next_offset());
        }
        let state = &mut *self.state.lock();
        if !state.role.follows(epoch) {
            return Err(PartitionError::NotLeader);
        }
        let reached = match (answer.error_code, state.replaceable_below) {
            // These records are from the log's end on.
            (ErrorCode::NONE, None) => from.max(Offset(answer.log_start_offset)),
            (ErrorCode::NONE | ErrorCode::OFFSET_OUT_OF_RANGE, Some(reached)) => reached.max(read),
            _ => return Ok(false),
        };
        state.replaceable_below = Some(reached);
        match answer.error_code {
            _ if reached >= self.log.offsets().end => Ok(true),
            ErrorCode::NONE => Ok(false),
            _ => Err(PartitionError::OutOfRange { start: reached }),
        }
    }

    /// Takes in the answer to a fetch that did not diverge.
    pub(crate) fn replicate(
        &self,
        epoch: LeaderEpoch,
        records: Bytes,
        leader_start: Offset,
        leader_high_watermark: Offset,
        now: Timestamp,
    ) -> Result<(), PartitionError> {
        let state = &mut *self.state.lock();
        if !state.role.follows(epoch) {
            return Err(PartitionError::NotLeader);
        }
        if !records.is_empty() {
            self.check_unpaused()?;
            let appended = self.log.append_replicated(records, epoch, now);
            // The batches before a bad one may have been kept.
            self.rounds.request();
            appended?;
        }
        let offsets = self.log.offsets();
        let high_watermark = leader_high_watermark.min(offsets.end);
        if high_watermark > state.high_watermark {
            self.set_high_watermark(state, high_watermark);
            state.waiters.consumers.signal();
        }
        if leader_start > offsets.start {
            let start = leader_start.min(state.high_watermark);
            self.log.advance_start(start);
            self.rounds.request_start(self.log.id(), start);
        }
        Ok(())
    }

    /// Takes the leader's word for how far every replica has compacted.
    pub(crate) fn set_cleaned_everywhere(&self, epoch: LeaderEpoch, offset: Offset) {
        let mut state = self.state.lock();
        if state.role.follows(epoch) {
            state.cleaned_everywhere = offset;
        }
    }

    pub(crate) fn on_truncated(&self) {
        let (state, offsets) = (&mut *self.state.lock(), self.log.offsets());
        self.rounds.withdraw_start(self.log.id());
        state.replaceable_below = None;
        let high_watermark = state.high_watermark.min(offsets.end).max(offsets.start);
        self.set_high_watermark(state, high_watermark);
        state.waiters.consumers.signal();
    }

    /// The bounds for a consumer that reads from this follower.
    pub(super) fn admit_nearby_fetch(
        &self,
        position: &Position,
        epoch: LeaderEpoch,
        high_watermark: Offset,
    ) -> Result<Bounds, PartitionError> {
        check_epoch(position.epoch, epoch)?;
        let offsets @ Offsets { start, end, .. } = self.log.offsets();
        // Only the leader can say that an offset is out of range, which makes a consumer give up its place.
        if !(start..=end).contains(&position.offset) {
            return Err(PartitionError::NotLeader);
        }
        let epoch_start = self.log.latest_epoch().filter(|latest| latest.epoch == epoch).map_or(end, |it| it.start);
        Ok(Bounds::new(epoch, epoch_start, high_watermark, offsets))
    }
}

impl Role {
    fn follows(&self, epoch: LeaderEpoch) -> bool {
        matches!(self, Self::Follower(current) if *current == epoch)
    }
}
