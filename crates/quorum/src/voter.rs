//! A node's part in Raft.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kampa_client::Address;
use kampa_host::Host;
use kampa_metadata::ClusterImage;
use kampa_protocol::{BrokerId, Uuid};
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, RaftMetrics, SnapshotPolicy};
use tokio::sync::{Mutex, watch};

use crate::QuorumError;
use crate::controller::Decisions;
use crate::files::Files;
use crate::link::{Directions, Listed, Whereabouts};
use crate::liveness::Liveness;
use crate::log_store::{LogReader, LogStore};
use crate::network::Peers;
use crate::quorum::Forwarded;
use crate::raft_types::{Raft, Types, VoterId};
use crate::roll_call::Floor;
use crate::runtime::on_host;
use crate::state_machine::{History, StateMachine};
use crate::survivors::Reports;

/// How long a controller that is stopping waits for its successor to take over.
const HAND_OVER_PATIENCE: Duration = Duration::from_secs(1);

/// How long it waits for a disk that may have hung.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

/// A leader that most voters have not answered for this long stops acting as the controller, so that brokers look for
/// its successor.
const UNANSWERED_MAX: Duration = Duration::from_millis(800);

pub(crate) struct Voter {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) raft: Raft,
    /// Where the others reach it, as far as its own settings say. The host may be empty. `None` if they cannot.
    pub(crate) address: Option<Address>,
    pub(crate) directions: Arc<Directions>,
    pub(crate) images: watch::Receiver<ClusterImage>,
    pub(crate) history: History,
    pub(crate) log: LogReader,
    /// Taken when it stops, which frees their lock.
    pub(crate) files: parking_lot::Mutex<Option<Files>>,
    /// Whether its folder has belonged to a cluster, though its log may be new.
    pub(crate) has_past: bool,
    /// `None` until the roll has been called.
    pub(crate) floor: watch::Sender<Option<Floor>>,
    /// Why it must give way, once it must.
    pub(crate) superseded: watch::Sender<Option<&'static str>>,
    pub(crate) decisions: Decisions,
    /// Held across both steps of a change of voters.
    pub(crate) changing_members: Mutex<()>,
    pub(crate) liveness: Liveness,
    pub(crate) reports: Reports,
    pub(crate) forwarded: OnceLock<Forwarded>,
}

/// The quorum as one of its members sees it. Only the leader knows how far the others have come.
#[derive(Clone, Debug)]
pub struct QuorumStatus {
    /// The active controller.
    pub leader: Option<BrokerId>,
    /// Raft's term.
    pub term: u64,
    /// How many entries of the metadata log are committed.
    pub committed: u64,
    /// The voters, and those that are catching up to become one.
    pub members: Vec<MemberStatus>,
    /// The running brokers that are not members, each with how many entries it is known to have.
    pub observers: Vec<(BrokerId, u64)>,
}

/// One member of the quorum.
#[derive(Clone, Debug)]
pub struct MemberStatus {
    /// Its `node.id`.
    pub id: BrokerId,
    /// The id of its metadata folder.
    pub directory: Uuid,
    /// Where its controller listener is.
    pub address: Address,
    /// Whether it votes yet.
    pub votes: bool,
    /// How many entries it is known to have.
    pub log_end: u64,
}

/// Raft's own tasks run among the host's control tasks.
pub(crate) async fn start_raft(peers: Peers, log: LogStore, machine: StateMachine) -> Result<Raft, QuorumError> {
    let config = openraft::Config {
        cluster_name: "kampa".into(),
        heartbeat_interval: 100,
        election_timeout_min: 300,
        election_timeout_max: 500,
        enable_pre_vote: Some(true),
        // Until the roll call allows it.
        enable_elect: false,
        enable_leader_restore: Some(false),
        // A voter that has been restored from a backup is sent again what it has lost.
        allow_log_reversion: Some(true),
        // A leader that is heard but hears nothing falls silent, which lets the others elect one of themselves.
        quorum_loss_probe_interval: Some(1500),
        backoff: Some("100ms 100ms 100ms".into()),
        // The state machine is asked often, and declines until a snapshot is worth its cost.
        snapshot_policy: SnapshotPolicy::LogsSinceLast(4),
        max_in_snapshot_log_to_keep: 0,
        ..Default::default()
    };
    let (host, voter) = (peers.host.clone(), log.reader.state().voter);
    let start = Raft::new(voter, Arc::new(config), peers, log, machine);
    on_host(host, start).await.map_err(QuorumError::stopped)
}

impl Voter {
    pub(crate) fn id(&self) -> VoterId {
        *self.raft.node_id()
    }

    pub(crate) fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    /// Where a member of the quorum is.
    pub(crate) fn locate(&self, member: VoterId) -> Option<Address> {
        let membership = self.metrics().membership_config;
        membership.get_node(&member).map(|logged| self.directions.listed.locate(member.node, logged).clone())
    }

    /// Whether this is the active controller, as far as it knows.
    pub(crate) fn is_active(&self) -> bool {
        *self.directions.whereabouts.borrow() == Whereabouts::Here
    }

    /// Keeps the node's directions to the controller up to date, until Raft stops, and says why it did.
    pub(crate) async fn follow_raft(&self) -> QuorumError {
        let mut metrics = self.raft.metrics();
        loop {
            let (running, whereabouts) = {
                let metrics = metrics.borrow_watched();
                (metrics.running_state.clone(), whereabouts_in(&metrics, &self.directions.listed))
            };
            if let Err(fault) = running {
                return QuorumError::stopped(fault);
            }
            self.directions.whereabouts.send_if_modified(|now| std::mem::replace(now, whereabouts) != *now);
            if let Some(Err(error)) =
                self.host.timeout_at(self.host.now() + UNANSWERED_MAX / 4, metrics.changed()).await
            {
                return QuorumError::stopped(error);
            }
        }
    }

    pub(crate) fn status(&self) -> QuorumStatus {
        let metrics = self.metrics();
        let (membership, length) = (metrics.membership_config.membership(), |index: u64| index + 1);
        let member = |(voter, address): (&VoterId, &Address)| MemberStatus {
            id: voter.node,
            directory: voter.directory,
            address: self.directions.listed.locate(voter.node, address).clone(),
            votes: membership.voter_ids().any(|id| id == *voter),
            log_end: metrics.replication.as_ref().and_then(|all| *all.get(voter)?).map_or(0, |last| length(last.index)),
        };
        let (image, committed) =
            (self.images.borrow().clone(), metrics.last_applied.map_or(0, |last| length(last.index)));
        let observers = image
            .brokers()
            .filter(|broker| !broker.is_fenced() && membership.nodes().all(|(member, _)| member.node != broker.id))
            .map(|broker| (broker.id, self.applied_by(broker.id).map_or(0, length)));
        QuorumStatus {
            leader: metrics.current_leader.map(|leader| leader.node),
            term: metrics.current_term,
            committed,
            members: membership.nodes().map(member).collect(),
            observers: observers.collect(),
        }
    }

    /// Closes the files once Raft has stopped, or sets them aside. After a failed write they are left as they are.
    pub(crate) async fn put_files_away(&self, was_sound: bool) {
        let (Some(files), superseded) = (self.files.lock().take(), *self.superseded.borrow()) else { return };
        let put_away = async {
            match superseded {
                Some(reason) => {
                    tracing::error!("this controller keeps its metadata as *-aside, since {reason}");
                    files.give_up().await.map_err(std::io::Error::other)
                }
                None if was_sound => files.close().await,
                None => Ok(()),
            }
        };
        if let Some(Err(error)) = self.host.timeout_at(self.host.now() + CLOSE_PATIENCE, put_away).await {
            tracing::error!("cannot close the metadata log: {error}");
        }
    }

    /// If this is the active controller, has the voter that is furthest along take over, which spares an election.
    pub(crate) async fn hand_over(&self) {
        let others = self.status().members.into_iter().filter(|member| member.votes && member.id != self.id().node);
        let Some(successor) = others.max_by_key(|member| member.log_end).filter(|_| self.is_active()) else { return };
        let _ =
            self.raft.trigger().transfer_leader(VoterId { node: successor.id, directory: successor.directory }).await;
        let mut whereabouts = self.directions.whereabouts.subscribe();
        let taken_over = async { drop(whereabouts.wait_for(|now| matches!(now, Whereabouts::At(_))).await) };
        self.host.timeout_at(self.host.now() + HAND_OVER_PATIENCE, taken_over).await;
    }
}

/// A leader is the active controller once it has applied an entry of its own, and so everything before it.
fn whereabouts_in(metrics: &RaftMetrics<Types>, listed: &Listed) -> Whereabouts {
    let is_followed = metrics.membership_config.voter_ids().count() == 1
        || metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < UNANSWERED_MAX);
    match metrics.current_leader {
        Some(leader) if leader != metrics.id => {
            let address = metrics.membership_config.get_node(&leader).map(|logged| listed.locate(leader.node, logged));
            address.cloned().map_or(Whereabouts::Unknown, Whereabouts::At)
        }
        Some(_) if is_followed && metrics.last_applied.is_some_and(|last| last.leader_id == metrics.vote.leader_id) => {
            Whereabouts::Here
        }
        _ => Whereabouts::Unknown,
    }
}
