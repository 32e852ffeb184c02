//! The active controller's decisions about who belongs to the quorum.
//!
//! - A newcomer joins as a learner. It is promoted once it has caught up, in place of any earlier member with its node
//!   id: at once if its settings list it, and otherwise when an operator adds it.
//! - Only a controller that has stopped is removed. A running one would read in its own log that it no longer votes,
//!   and at its next start ask to join like any newcomer.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use kampa_client::Address;
use kampa_protocol::{BrokerId, ErrorCode, Uuid};
use openraft::ChangeMembers;
use openraft::async_runtime::WatchReceiver;

use crate::Unavailable;
use crate::controller::PATIENCE;
use crate::raft_types::VoterId;
use crate::rpc::{Answer, Join};
use crate::voter::Voter;

/// Why a voter is not added or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum VoterError {
    #[error("No voter has the id {node} and the directory id {directory}; describe the quorum to see those that do.")]
    NotFound { node: BrokerId, directory: Uuid },
    #[error("Controller {0} is running, and would join again; stop it for good, then remove it.")]
    Running(BrokerId),
    #[error("Controller {0} is not following the quorum; start it with controller.quorum.bootstrap.servers first.")]
    NotFollowing(BrokerId),
    #[error("Controller {0} votes already.")]
    Votes(BrokerId),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Voter {
    /// `peer` is where the request came from.
    pub(crate) async fn on_join(&self, join: Join, peer: Option<IpAddr>) -> Result<Answer, Unavailable> {
        let (newcomer, mut address) = (VoterId::from(join.voter), Address::from(join.address));
        if self.raft.voter_ids().any(|voter| voter == newcomer) {
            return Ok(Answer::default());
        }
        for namesake in self.namesakes(newcomer) {
            if self.is_running(namesake).await {
                return Ok(Answer::refusal(ErrorCode::DUPLICATE_VOTER, "a running controller has this id"));
            }
        }
        if let Some(ip) = peer.filter(|_| address.is_wildcard()) {
            address.host = ip.to_string().into();
        }
        self.raft.add_learner(newcomer, address, true).await.map_err(|_| Unavailable)?;
        if join.votes {
            self.promote(newcomer).await?;
        }
        Ok(Answer::default())
    }

    pub(crate) async fn on_confirm_seat(&self, voter: VoterId) -> Result<Answer, Unavailable> {
        self.confirm_leadership().await?;
        Ok(match self.locate(voter) {
            Some(_) => Answer::default(),
            None if self.namesakes(voter).is_empty() => Answer::refusal(ErrorCode::VOTER_NOT_FOUND, ""),
            None => Answer::refusal(ErrorCode::DUPLICATE_VOTER, ""),
        })
    }

    /// Gives the running learner with this node id a vote.
    pub(crate) async fn add(&self, node: BrokerId) -> Result<(), VoterError> {
        self.confirm_leadership().await?;
        for member in self.namesakes(VoterId { node, directory: Uuid::ZERO }) {
            if self.is_running(member).await {
                let votes = self.raft.voter_ids().any(|voter| voter == member);
                return if votes { Err(VoterError::Votes(node)) } else { Ok(self.promote(member).await?) };
            }
        }
        Err(VoterError::NotFollowing(node))
    }

    pub(crate) async fn remove(&self, voter: VoterId) -> Result<(), VoterError> {
        self.confirm_leadership().await?;
        let VoterId { node, directory } = voter;
        if !self.raft.voter_ids().any(|id| id == voter) {
            return Err(VoterError::NotFound { node, directory });
        }
        if self.is_running(voter).await {
            return Err(VoterError::Running(node));
        }
        self.change_members(vec![ChangeMembers::RemoveVoters([voter].into())]).await?;
        tracing::info!("controller {node} has been removed from the quorum");
        Ok(())
    }

    /// Completes a change of voters, which takes two steps, if whoever began it did not live to take the second. And
    /// writes the settings' addresses into the log, for the members whose settings give none.
    pub(crate) async fn mend_membership(&self) {
        let (is_joint, moved) = {
            let metrics = self.raft.metrics();
            let membership = &metrics.borrow_watched().membership_config;
            let moved = |(&member, logged): (&VoterId, &Address)| {
                let own = self.address.as_ref().filter(|_| member == self.id() && logged.port == 0);
                let address = self.directions.listed.locate(member.node, own.unwrap_or(logged));
                (address != logged).then(|| (member, address.clone()))
            };
            (membership.get_joint_config().len() > 1, BTreeMap::from_iter(membership.nodes().filter_map(moved)))
        };
        if !is_joint && moved.is_empty() {
            return;
        }
        // Any edit of the voters, even an empty one, starts from the new ones alone.
        let mended = self.change_members(vec![ChangeMembers::SetNodes(moved), ChangeMembers::AddVoterIds([].into())]);
        if mended.await.is_ok() && is_joint {
            tracing::info!("finished an interrupted change of voters");
        }
    }

    async fn promote(&self, learner: VoterId) -> Result<(), Unavailable> {
        let (voters, learners) =
            self.namesakes(learner).into_iter().partition(|&former| self.raft.voter_ids().any(|id| id == former));
        tracing::info!("promoting controller {}", learner.node);
        let seat = ChangeMembers::AddVoterIds([learner].into());
        self.change_members(vec![seat, ChangeMembers::RemoveVoters(voters), ChangeMembers::RemoveNodes(learners)])
            .await?;
        tracing::info!("controller {} has caught up, and now votes", learner.node);
        Ok(())
    }

    async fn change_members(&self, changes: Vec<ChangeMembers<VoterId, Address>>) -> Result<(), Unavailable> {
        let change = async {
            let _turn = self.changing_members.lock().await;
            self.raft.change_membership(ChangeMembers::Batch(changes), false).await
        };
        self.host.timeout_at(self.host.now() + PATIENCE, change).await.and_then(Result::ok).map(drop).ok_or(Unavailable)
    }

    /// An empty change proves that this voter leads, so that not even a refusal rests on a stale membership.
    async fn confirm_leadership(&self) -> Result<(), Unavailable> {
        self.change(|_| ()).await.map(drop)
    }

    /// The other members with the same node id.
    fn namesakes(&self, of: VoterId) -> BTreeSet<VoterId> {
        let membership = self.metrics().membership_config;
        membership.nodes().map(|(&member, _)| member).filter(|&it| it.node == of.node && it != of).collect()
    }

    async fn is_running(&self, member: VoterId) -> bool {
        let Some(address) = self.locate(member) else { return false };
        member == self.id() || self.probe(&address).await.is_ok_and(|answer| VoterId::from(answer.voter) == member)
    }
}
