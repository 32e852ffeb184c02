//! How a voter stops belonging to a quorum.
//!
//! Only a controller that has stopped is removed. A running one would read in its own log that it no longer votes,
//! and at its next start ask to join like any newcomer. A stopped one never learns of it, and so never asks.

use kampa_protocol::{BrokerId, Uuid};
use openraft::ChangeMembers;

use crate::Unavailable;
use crate::controller::PATIENCE;
use crate::raft_types::VoterId;
use crate::voter::Voter;

/// Why a voter is not removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum RemoveVoterError {
    #[error("No voter has the id {node} and the directory id {directory}; describe the quorum to see those that do.")]
    NotFound { node: BrokerId, directory: Uuid },
    #[error("Controller {0} is running, and would join again; stop it for good, then remove it.")]
    Running(BrokerId),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Voter {
    pub(crate) async fn remove(&self, voter: VoterId) -> Result<(), RemoveVoterError> {
        // An empty change proves that this voter leads, so that not even a refusal rests on a stale membership.
        self.change(|_| ()).await?;
        let (VoterId { node, directory }, membership) = (voter, self.metrics().membership_config);
        let address = membership.get_node(&voter).filter(|_| membership.voter_ids().any(|id| id == voter));
        let address = address.ok_or(RemoveVoterError::NotFound { node, directory })?;
        if voter == self.id() || self.probe(address).await.is_ok_and(|answer| VoterId::from(answer.voter) == voter) {
            return Err(RemoveVoterError::Running(node));
        }
        let removal = self.raft.change_membership(ChangeMembers::RemoveVoters([voter].into()), false);
        self.host.timeout_at(self.host.now() + PATIENCE, removal).await.and_then(Result::ok).ok_or(Unavailable)?;
        tracing::info!("controller {node} has been removed from the quorum");
        Ok(())
    }
}
