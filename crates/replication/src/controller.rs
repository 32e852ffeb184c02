//! What a leader asks of the controller, which alone can change an ISR.

use kampa_host::BoxFuture;
use kampa_protocol::{BrokerId, LeaderEpoch, PartitionId};

/// The way to the cluster's controller.
pub trait Controller: Send + Sync {
    /// One verdict for each proposal, in order. A committed ISR itself arrives with the next cluster image.
    fn alter_isr(&self, proposals: Vec<IsrProposal>) -> BoxFuture<'_, Vec<IsrVerdict>>;
}

/// A leader's wish for another ISR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IsrProposal {
    /// The partition.
    pub partition: PartitionId,
    /// The epoch in which the sender leads.
    pub leader_epoch: LeaderEpoch,
    /// The epoch of the state that is to be replaced.
    pub partition_epoch: i32,
    /// The members, each with the broker epoch in which the leader knows it.
    pub isr: Vec<(BrokerId, u64)>,
}

/// What became of an [`IsrProposal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsrVerdict {
    /// It is the ISR now.
    Committed,
    /// It was turned down, and no copy of it will ever be committed.
    Refused,
    /// The partition has moved on, perhaps by an earlier copy of this very proposal. The next image will tell.
    Stale,
    /// There was no answer, so it may or may not have been committed.
    Unknown,
}
