//! How a voter comes to belong to a quorum.
//!
//! - A new quorum forms only when every listed controller reports that it belongs to none. So a wiped node never
//!   starts a second one beside the first.
//! - From then on the log says who votes, and a newcomer [asks to join](crate::membership).

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use kampa_client::{Address, CallError};
use kampa_protocol::{ErrorCode, Uuid};

use crate::QuorumError;
use crate::link::{Line, Link, list};
use crate::raft_types::VoterId;
use crate::rpc::{ConfirmSeat, Join, Probe, ProbeAnswer};
use crate::voter::Voter;

pub(crate) const PROBE_PATIENCE: Duration = Duration::from_secs(1);
const JOIN_PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const PAUSE: Duration = Duration::from_millis(50);
const CONFIRMATION_PAUSE: Duration = Duration::from_millis(500);
pub(crate) const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

impl Voter {
    /// Returns once this voter's own log says that it votes.
    pub(crate) async fn take_seat(&self) -> Result<(), QuorumError> {
        let (listed, mut complain_at) = (&self.directions.listed, self.host.now() + PROBE_PATIENCE);
        if self.is_alone() && !self.is_formed().await {
            self.form([(self.id(), listed.addresses().next().cloned().unwrap_or_default())].into()).await?;
        }
        while !self.raft.voter_ids().any(|voter| voter == self.id()) {
            let silent = self.act_on(listed.addresses().zip(self.probe_listed().await).collect()).await?;
            if !silent.is_empty() && self.host.now() >= complain_at {
                complain_at = self.host.now() + COMPLAINT_INTERVAL;
                tracing::warn!("a new quorum needs all of its controllers; waiting for {}", silent.join(", "));
            }
            self.host.sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Whether the settings alone show that no other controller is listed.
    pub(crate) fn is_alone(&self) -> bool {
        self.directions.listed.has_only(self.address.as_ref())
    }

    /// Waits until most of the listed controllers name one cluster, which must be that of this voter's log. Then makes
    /// sure that the quorum still counts this voter, which may have been removed while it was away.
    ///
    /// It takes a majority, so that one node with the wrong folder does not stop the rest.
    pub(crate) async fn confirm_membership(&self) -> Result<(), QuorumError> {
        let mut has_complained = false;
        while !self.is_alone() {
            self.host.sleep(CONFIRMATION_PAUSE).await;
            let Some(found) = self.images.borrow().cluster_id() else { continue };
            let answers = self.probe_listed().await;
            let named = Vec::from_iter(answers.iter().flatten().map(|it| it.cluster).filter(|&id| id != Uuid::ZERO));
            match named.iter().find(|&id| named.iter().filter(|&other| other == id).count() > answers.len() / 2) {
                Some(&expected) if expected != found => return Err(QuorumError::WrongCluster { found, expected }),
                Some(_) => return self.confirm_seat().await,
                None if named.iter().any(|&id| id != found) && !std::mem::replace(&mut has_complained, true) => {
                    tracing::error!(
                        "the listed controllers belong to different clusters, and no cluster has most of them; \
                         keep the folders of one cluster, and start the other nodes on empty ones"
                    );
                }
                None => {}
            }
        }
        Ok(())
    }

    /// A removed voter's own log never says so.
    async fn confirm_seat(&self) -> Result<(), QuorumError> {
        if !self.raft.voter_ids().any(|voter| voter == self.id()) {
            return Ok(());
        }
        let request = ConfirmSeat { voter: self.id().into(), ..Default::default() };
        let answer = Link::new(self.directions.clone()).ask(&request, JOIN_PATIENCE).await;
        match answer.error_code {
            ErrorCode::NONE => Ok(()),
            ErrorCode::DUPLICATE_VOTER => Err(self.give_way("its node has voted from another folder since")),
            _ => self.ask_around().await.and(Err(QuorumError::Removed)),
        }
    }

    pub(crate) async fn probe_listed(&self) -> Vec<Result<ProbeAnswer, CallError>> {
        join_all(self.directions.listed.addresses().map(|address| self.probe(address))).await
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
                    let ours = self.directions.listed.addresses().cloned().collect();
                    let theirs = listed.into_iter().map(Into::into).collect();
                    if !are_alike(&ours, &theirs) {
                        let (other, ours, theirs) = (address.clone(), list(&ours), list(&theirs));
                        disagreeing = Some(QuorumError::ListsDiffer { other, ours, theirs });
                    }
                    is_formed |= formed;
                    members.insert(voter.into(), address.clone());
                }
                Err(error) => silent.push(format!("{address} ({error})")),
            }
        }
        match (members.get(&self.id()), disagreeing) {
            (Some(own), _) if is_formed => self.join(Some(own)).await?,
            // One that is not listed waits for the others to form the quorum.
            (None, _) if !self.directions.listed.has_ids() && !is_formed => return Ok(silent),
            (None, _) if !self.directions.listed.has_ids() => self.join(None).await?,
            (_, Some(error)) if !is_formed => return Err(error),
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

    /// Asks once for a seat if this voter is `listed`. Otherwise it follows the log until an operator gives it one.
    async fn join(&self, listed: Option<&Address>) -> Result<(), QuorumError> {
        let asked = async {
            tracing::info!(
                "this controller has no vote yet, and gets one only from a majority of those that have; \
                 if most of their folders are lost, restore them, or see `kampa recover-quorum --help`"
            );
            self.ask_to_join(listed).await?;
            if listed.is_none() {
                tracing::info!("this controller is not listed, so it does not vote until it is added to the quorum");
                std::future::pending::<()>().await;
            }
            Ok(())
        };
        let seated =
            |metrics: &openraft::RaftMetrics<_>| metrics.membership_config.voter_ids().any(|id| id == self.id());
        let waiter = self.raft.wait(None);
        // A founder may get its seat while it asks. If it is then elected, only it could answer, once it stops asking.
        tokio::select! {
            biased;
            seated = waiter.metrics(seated, "a seat") => seated.map(drop).map_err(QuorumError::stopped),
            outcome = asked => outcome,
        }
    }

    async fn ask_to_join(&self, listed: Option<&Address>) -> Result<(), QuorumError> {
        let address = listed.or(self.address.as_ref()).ok_or(QuorumError::NotListed)?.into();
        let join = Join { voter: self.id().into(), address, votes: listed.is_some(), ..Default::default() };
        let mut link = Link::new(self.directions.clone());
        loop {
            match link.ask(&join, JOIN_PATIENCE).await.error_code {
                ErrorCode::NONE => return Ok(()),
                ErrorCode::DUPLICATE_VOTER => return Err(QuorumError::DuplicateId(self.id().node)),
                _ => self.host.sleep(PAUSE).await,
            }
        }
    }

    pub(crate) async fn probe(&self, address: &Address) -> Result<ProbeAnswer, CallError> {
        Line::new(self.host.clone()).call(address, &Probe::default(), PROBE_PATIENCE).await
    }

    async fn is_formed(&self) -> bool {
        // A voter that has stopped must not pass for an empty one.
        self.has_past || self.raft.is_initialized().await.unwrap_or(true)
    }

    pub(crate) async fn on_probe(&self) -> ProbeAnswer {
        let listed = self.directions.listed.addresses().map(Into::into).collect();
        let is_formed = self.is_formed().await;
        let (image, log) = (self.images.borrow().clone(), self.log.state());
        ProbeAnswer {
            voter: self.id().into(),
            is_formed,
            cluster: image.cluster_id().unwrap_or_default(),
            listed,
            recovered_at: image.recovered_at().0,
            vote: log.vote.map(Into::into),
            committed: log.last_committed().map(Into::into),
            is_active: self.is_active(),
            ..Default::default()
        }
    }
}

/// In ZooKeeper's files, a server often lists itself under the address that stands for every interface.
fn are_alike(ours: &BTreeSet<Address>, theirs: &BTreeSet<Address>) -> bool {
    let wildcards = ours.iter().chain(theirs).filter(|address| address.is_wildcard()).count();
    let common = ours.intersection(theirs).filter(|address| !address.is_wildcard()).count();
    ours.len() == theirs.len() && common + wildcards >= ours.len()
}
