//! How a voter comes to belong to a quorum.
//!
//! - A new quorum forms only when every listed controller reports that it belongs to none. So a wiped node never
//!   starts a second one beside the first.
//! - From then on the log says who votes. A newcomer joins as a learner, and is promoted once it has caught up, in
//!   place of any earlier voter with its node id.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use kampa_client::{Address, CallError};
use kampa_protocol::{ErrorCode, Uuid};
use openraft::ChangeMembers;

use crate::QuorumError;
use crate::link::{Line, Link};
use crate::raft_types::VoterId;
use crate::rpc::{Answer, Join, Probe, ProbeAnswer};
use crate::voter::Voter;

const PROBE_PATIENCE: Duration = Duration::from_secs(1);
const JOIN_PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(50);
const CONFIRMATION_PAUSE: Duration = Duration::from_millis(500);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

impl Voter {
    /// Returns once this voter's own log says that it votes.
    pub(crate) async fn take_seat(&self) -> Result<(), QuorumError> {
        let (listed, mut complain_at) = (&self.directions.listed, self.host.now() + PROBE_PATIENCE);
        if listed.len() <= 1 && !self.is_formed().await {
            self.form([(self.id(), listed.first().cloned().unwrap_or_default())].into()).await?;
        }
        while !self.raft.voter_ids().any(|voter| voter == self.id()) {
            let answers = join_all(listed.iter().map(|address| self.probe(address))).await;
            let silent = self.act_on(listed.iter().zip(answers).collect()).await?;
            if !silent.is_empty() && self.host.now() >= complain_at {
                complain_at = self.host.now() + COMPLAINT_INTERVAL;
                tracing::warn!("a new quorum needs all of its controllers; waiting for {}", silent.join(", "));
            }
            self.host.sleep(PAUSE).await;
        }
        if self.raft.voter_ids().count() == 1 && !self.raft.is_leader() {
            self.raft.trigger().elect(false).await.map_err(QuorumError::stopped)?;
        }
        Ok(())
    }

    /// Returns once most of the listed controllers have named one cluster, which must be that of this voter's log.
    ///
    /// It takes a majority, so that one node with the wrong folder does not stop the rest.
    pub(crate) async fn confirm_cluster(&self) -> Result<(), QuorumError> {
        let listed = &self.directions.listed;
        while listed.len() > 1 {
            self.host.sleep(CONFIRMATION_PAUSE).await;
            let Some(found) = self.images.borrow().cluster_id() else { continue };
            let answers = join_all(listed.iter().map(|address| self.probe(address))).await;
            let named = Vec::from_iter(answers.iter().flatten().map(|it| it.cluster).filter(|&id| id != Uuid::ZERO));
            match named.iter().find(|&id| named.iter().filter(|&other| other == id).count() > listed.len() / 2) {
                Some(&expected) if expected != found => return Err(QuorumError::WrongCluster { found, expected }),
                Some(_) => break,
                None => {}
            }
        }
        Ok(())
    }

    /// Joins the quorum or forms it, if the answers allow either. Otherwise returns the controllers that gave none.
    async fn act_on(
        &self,
        answers: Vec<(&Address, Result<ProbeAnswer, CallError>)>,
    ) -> Result<Vec<String>, QuorumError> {
        let (mut members, mut silent, mut is_formed) = (BTreeMap::<VoterId, Address>::new(), Vec::new(), false);
        let mut disagreeing = None;
        for (address, answer) in answers {
            match answer {
                Ok(ProbeAnswer { voter, is_formed: formed, listed, .. }) => {
                    let listed: BTreeSet<Address> = listed.into_iter().map(Into::into).collect();
                    if !listed.iter().eq(BTreeSet::from_iter(&self.directions.listed)) {
                        disagreeing = Some(address.clone());
                    }
                    is_formed |= formed;
                    members.insert(voter.into(), address.clone());
                }
                Err(error) => silent.push(format!("{address} ({error})")),
            }
        }
        match (members.get(&self.id()), disagreeing) {
            (Some(own), _) if is_formed => self.ask_to_join(own).await?,
            (_, Some(other)) if !is_formed => return Err(QuorumError::ListsDiffer { other }),
            _ if !silent.is_empty() => return Ok(silent),
            (None, _) => return Err(QuorumError::NotListed),
            _ => {
                let nodes: Vec<_> = members.keys().map(|voter| voter.node).collect();
                if let Some(&[node, _]) = nodes.array_windows().find(|[a, b]| a == b) {
                    return Err(QuorumError::DuplicateId(node));
                }
                if nodes[0] == self.id().node {
                    self.form(members).await?;
                }
            }
        }
        Ok(Vec::new())
    }

    async fn form(&self, members: BTreeMap<VoterId, Address>) -> Result<(), QuorumError> {
        self.raft.initialize(members).await.map_err(|error| {
            QuorumError::stopped(
                self.metrics().running_state.err().map_or(error.to_string(), |fault| fault.to_string()),
            )
        })?;
        let seated = |metrics: &openraft::RaftMetrics<_>| metrics.membership_config.voter_ids().next().is_some();
        self.raft.wait(None).metrics(seated, "the first membership").await.map(drop).map_err(QuorumError::stopped)
    }

    async fn ask_to_join(&self, own: &Address) -> Result<(), QuorumError> {
        let join = Join { voter: self.id().into(), address: own.into(), ..Default::default() };
        let (mut link, waiter) = (Link::new(self.directions.clone()), self.raft.wait(None));
        let seated =
            |metrics: &openraft::RaftMetrics<_>| metrics.membership_config.voter_ids().any(|id| id == self.id());
        // A founder may get its seat while it asks. If it is then elected, only it could answer, once it stops asking.
        tokio::select! {
            biased;
            seated = waiter.metrics(seated, "a seat") => seated.map(drop).map_err(QuorumError::stopped),
            answer = link.ask(&join, JOIN_PATIENCE) => match answer.error_code {
                ErrorCode::DUPLICATE_VOTER => Err(QuorumError::DuplicateId(self.id().node)),
                _ => Ok(()),
            },
        }
    }

    pub(crate) async fn probe(&self, address: &Address) -> Result<ProbeAnswer, CallError> {
        Line::new(self.host.clone()).call(address, &Probe::default(), PROBE_PATIENCE).await
    }

    async fn is_formed(&self) -> bool {
        // A voter that has stopped must not pass for an empty one.
        self.raft.is_initialized().await.unwrap_or(true)
    }

    pub(crate) async fn on_probe(&self) -> ProbeAnswer {
        let listed = self.directions.listed.iter().map(Into::into).collect();
        let cluster = self.images.borrow().cluster_id().unwrap_or_default();
        ProbeAnswer {
            voter: self.id().into(),
            is_formed: self.is_formed().await,
            cluster,
            listed,
            ..Default::default()
        }
    }

    pub(crate) async fn on_join(&self, Join { voter, address, .. }: Join) -> Answer {
        let (newcomer, membership) = (VoterId::from(voter), self.metrics().membership_config);
        if membership.voter_ids().any(|voter| voter == newcomer) {
            return Answer::default();
        }
        let mut former = BTreeSet::new();
        for (&namesake, address) in membership.nodes().filter(|(it, _)| it.node == newcomer.node && **it != newcomer) {
            if self.probe(address).await.is_ok_and(|answer| VoterId::from(answer.voter) == namesake) {
                return Answer::refusal(ErrorCode::DUPLICATE_VOTER, "a running controller has this id");
            }
            former.insert(namesake);
        }
        let promotion = [ChangeMembers::AddVoterIds([newcomer].into()), ChangeMembers::RemoveVoters(former)];
        let admit = async {
            self.raft.add_learner(newcomer, address.into(), true).await?;
            self.raft.change_membership(ChangeMembers::Batch(promotion.into()), false).await
        };
        match admit.await {
            Ok(_) => {
                tracing::info!("controller {} has caught up, and now votes", newcomer.node);
                Answer::default()
            }
            Err(error) => Answer::refusal(ErrorCode::REQUEST_TIMED_OUT, error),
        }
    }
}
