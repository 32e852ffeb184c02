//! A leader's requests to change its in-sync replicas.
//!
//! A request takes effect only on the very state that the leader saw, so a deposed leader changes nothing.

use kampa_protocol::{BrokerId, LeaderEpoch, PartitionId};

use crate::draft::Draft;
use crate::election::Cause;
use crate::image::PartitionState;
use crate::record::Record;

/// The ISR that a leader wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IsrChange {
    /// The partition.
    pub partition: PartitionId,
    /// The epoch in which the sender leads.
    pub leader_epoch: LeaderEpoch,
    /// The epoch of the state to replace.
    pub partition_epoch: i32,
    /// Each member with its broker epoch, which matters only for those that join.
    pub isr: Vec<(BrokerId, u64)>,
}

/// Why an ISR is not changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IsrError {
    /// The refusal is definite: the leader may go back to the committed ISR.
    #[error("the ISR lacks its leader, or has a broker that is no replica, is not active or has restarted")]
    Ineligible,
    /// An earlier copy of the request may have taken effect, so the leader must wait for newer metadata.
    #[error("the partition or its leader has changed since; wait for newer metadata")]
    Stale,
    /// The sender knows more than this controller.
    #[error("the request is newer than this controller's metadata; ask the current controller")]
    Ahead,
}

impl Draft {
    /// Commits a leader's ISR, and with it a reassignment whose target replicas are now all in sync.
    pub fn alter_isr(&mut self, leader: BrokerId, broker_epoch: u64, change: &IsrChange) -> Result<(), IsrError> {
        let image = self.image();
        let (_, state) = image.partition(change.partition).ok_or(IsrError::Stale)?;
        if change.leader_epoch > state.leader_epoch || change.partition_epoch > state.partition_epoch {
            return Err(IsrError::Ahead);
        }
        let runs = |id, epoch| image.broker(id).is_some_and(|broker| broker.is_active() && broker.epoch == epoch);
        let seen = (Some(leader), change.leader_epoch, change.partition_epoch);
        if !runs(leader, broker_epoch) || seen != (state.leader, state.leader_epoch, state.partition_epoch) {
            return Err(IsrError::Stale);
        }
        let isr = Vec::from_iter(change.isr.iter().map(|&(id, _)| id));
        // A member that loses records leaves the ISR, so the partition epoch vouches for those that are in it.
        let is_eligible = |(place, &(id, epoch)): (usize, &(BrokerId, u64))| {
            !isr[..place].contains(&id)
                && (state.isr.contains(&id)
                    || (state.replicas.contains(&id) && state.is_online(id, image) && runs(id, epoch)))
        };
        if isr.contains(&leader) && change.isr.iter().enumerate().all(is_eligible) {
            self.change(change.partition, Cause::Isr(&isr));
            return Ok(());
        }
        // The leader will stop waiting for those that it proposed, so a delayed copy of the request must fail too.
        let state = PartitionState { partition_epoch: state.partition_epoch + 1, ..state.clone() };
        self.record(Record::Partition { id: change.partition, state });
        Err(IsrError::Ineligible)
    }
}
