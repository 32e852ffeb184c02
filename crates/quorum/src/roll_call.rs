//! What a voter learns from the others before it takes part, since its files may be from long ago.
//!
//! - It helps no leader whom a majority has since replaced, nor a candidate, itself included, that lacks an entry which
//!   another voter knows to be committed. Raft rules those out anyway unless a voter has forgotten its promises, so this
//!   holds up no sound quorum.
//! - One whose files are a copy may have promised anything to whoever is silent. So it waits for every listed
//!   controller, unless the others have a leader without it.
//! - One whose history the quorum has left, after a recovery or a loss that nobody saw, gives way: it stops, and
//!   starts again as a new voter.

use std::time::Duration;

use kampa_client::CallError;
use kampa_protocol::Timestamp;
use openraft::async_runtime::WatchReceiver;

use crate::QuorumError;
use crate::formation::{COMPLAINT_INTERVAL, PAUSE, PROBE_PATIENCE};
use crate::link::list;
use crate::log_store::LogStore;
use crate::raft_types::{LeaderId, LogId, Vote};
use crate::rpc::ProbeAnswer;
use crate::voter::Voter;

/// How often a running voter looks for one that has been recovered.
const WATCH_INTERVAL: Duration = Duration::from_secs(5);

/// How far the quorum is known to have come.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Floor {
    leader: Option<LeaderId>,
    committed: Option<LogId>,
}

impl Floor {
    fn raised_by(self, answer: &ProbeAnswer) -> Self {
        let elected = answer.vote.clone().map(Vote::from).filter(|vote| vote.committed);
        Self {
            leader: self.leader.max(elected.map(|vote| vote.leader_id)),
            committed: self.committed.max(answer.committed.clone().map(Into::into)),
        }
    }
}

impl Voter {
    /// Returns once this voter answers Raft's messages.
    pub(crate) async fn call_roll(&self, is_copy: bool) -> Result<(), QuorumError> {
        let (mut floor, mut complain_at) = (Floor::default(), self.host.now() + PROBE_PATIENCE);
        let has_history = self.images.borrow().cluster_id().is_some();
        while has_history && !self.is_alone() {
            let answers = self.ask_around().await?;
            let kin = Vec::from_iter(answers.iter().flatten().filter(|answer| self.is_kin(answer)));
            floor = kin.iter().copied().fold(floor, Floor::raised_by);
            let silent = self.directions.listed.addresses().zip(&answers).filter(|(_, answer)| answer.is_err());
            let silent = list(silent.map(|(address, _)| address));
            if !is_copy || silent.is_empty() || kin.iter().any(|answer| answer.is_active) {
                break;
            }
            if self.host.now() >= complain_at {
                complain_at = self.host.now() + COMPLAINT_INTERVAL;
                tracing::warn!(
                    "this controller's folder is a copy, and may lack what it has promised to {silent}; \
                     start those, or if they are lost for good, see `kampa recover-quorum --help`"
                );
            }
            self.host.sleep(PAUSE).await;
        }
        self.floor.send_replace(Some(floor));
        Ok(())
    }

    /// Waits until this voter has what the others knew to be committed, and from then on lets it stand for election.
    pub(crate) async fn qualify(&self, log: LogStore) -> Result<(), QuorumError> {
        let (floor, mut metrics) = (self.floor.borrow().unwrap_or_default(), self.raft.metrics());
        while self.log.state().last() < floor.committed {
            metrics.changed().await.map_err(QuorumError::stopped)?;
        }
        log.adopt().await.map_err(QuorumError::stopped)?;
        self.raft.runtime_config().elect(true);
        if self.raft.voter_ids().count() == 1 && !self.raft.is_leader() {
            self.raft.trigger().elect(false).await.map_err(QuorumError::stopped)?;
        }
        Ok(())
    }

    /// Whether Raft may hear from whoever has this vote. What Raft refuses by itself, it is left to, so that the sender
    /// learns why.
    pub(crate) fn may_heed(&self, vote: Vote) -> bool {
        let highest = self.log.state().vote.map(|own| own.leader_id).max(Some(vote.leader_id));
        self.floor.borrow().is_some_and(|floor| highest >= floor.leader)
    }

    /// The same of a candidate whose log ends with `last`.
    pub(crate) fn may_support(&self, last: Option<LogId>) -> bool {
        let longest = self.log.state().last().max(last);
        self.floor.borrow().is_some_and(|floor| longest >= floor.committed)
    }

    /// Gives way if the leader with this vote sends entries that cannot be in one log with those committed here. One
    /// that has been replaced may well have such entries.
    pub(crate) fn check_leader(&self, vote: Vote, entries: impl IntoIterator<Item = LogId>) -> Result<(), QuorumError> {
        let is_current = self.log.state().vote.is_none_or(|own| vote.leader_id >= own.leader_id);
        if is_current { self.check_history(entries) } else { Ok(()) }
    }

    fn check_history(&self, entries: impl IntoIterator<Item = LogId>) -> Result<(), QuorumError> {
        let Some(committed) = self.log.state().last_committed() else { return Ok(()) };
        // Along one log, terms never fall.
        if entries.into_iter().all(|entry| entry.index.cmp(&committed.index) == entry.cmp(&committed)) {
            return Ok(());
        }
        Err(self.give_way("the others have gone on from an older state, and have lost changes that it holds"))
    }

    /// A majority of old voters may come back, and elect one of themselves, before they can reach the recovered one.
    pub(crate) async fn watch_for_recovery(&self) -> Result<(), QuorumError> {
        while !self.is_alone() {
            self.host.sleep(WATCH_INTERVAL).await;
            self.ask_around().await?;
        }
        Ok(())
    }

    /// The answers of the listed controllers, unless one of them shows that this voter must give way.
    pub(crate) async fn ask_around(&self) -> Result<Vec<Result<ProbeAnswer, CallError>>, QuorumError> {
        let (answers, image) = (self.probe_listed().await, self.images.borrow().clone());
        for answer in answers.iter().flatten().filter(|answer| image.cluster_id() == Some(answer.cluster)) {
            if Timestamp(answer.recovered_at) > image.recovered_at() {
                return Err(self.give_way("the quorum has been recovered from another controller"));
            }
            if answer.is_active && self.is_kin(answer) {
                self.check_history(answer.committed.clone().map(Into::into))?;
            }
        }
        Ok(answers)
    }

    /// Has the node stop, and its files set aside.
    pub(crate) fn give_way(&self, reason: &'static str) -> QuorumError {
        self.superseded.send_replace(Some(reason));
        QuorumError::Superseded(reason)
    }

    pub(crate) async fn until_superseded(&self) -> QuorumError {
        let reason = self.superseded.subscribe().wait_for(Option::is_some).await.map(|reason| *reason);
        QuorumError::Superseded(reason.ok().flatten().unwrap_or_default())
    }

    /// Whether an answer comes from the same history of the same cluster.
    fn is_kin(&self, answer: &ProbeAnswer) -> bool {
        let image = self.images.borrow();
        image.cluster_id() == Some(answer.cluster) && image.recovered_at() == Timestamp(answer.recovered_at)
    }
}
