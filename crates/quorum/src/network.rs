//! Raft's messages between voters: sending them, and answering them.

use std::sync::Arc;
use std::time::Duration;

use kampa_client::Address;
use kampa_host::Host;
use kampa_protocol::{ErrorCode, Request};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::{AnyError, RaftNetworkFactory, RaftNetworkV2};

use crate::link::{Line, Listed};
use crate::raft_types::{Change, Snapshot, Types, Vote, VoterId};
use crate::rpc::{Append, Canvass, HandOver, Install, PeerAnswer, WireVote};
use crate::stored::{self, Event};
use crate::voter::Voter;

/// How long a voter may take to answer, which includes a sync of its log.
const PATIENCE: Duration = Duration::from_secs(2);
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Peers {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) listed: Listed,
}

pub(crate) struct Peer {
    line: Line,
    voter: VoterId,
    address: Address,
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, voter: VoterId, address: &Address) -> Peer {
        Peer { line: Line::new(self.host.clone()), voter, address: self.listed.locate(voter.node, address).clone() }
    }
}

fn unreachable(cause: impl ToString) -> Unreachable<Types> {
    Unreachable::new(&AnyError::error(cause))
}

impl Peer {
    async fn call<R: Request<Response = PeerAnswer>>(
        &mut self,
        request: R,
        patience: Duration,
    ) -> Result<PeerAnswer, Unreachable<Types>> {
        let answer = self.line.call(&self.address, &request, patience).await.map_err(unreachable)?;
        if answer.error_code.is_error() {
            Err(unreachable(format_args!("{:?}", answer.error_code)))
        } else {
            Ok(answer)
        }
    }

    async fn canvass(
        &mut self,
        request: VoteRequest<Types>,
        is_pre_vote: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let canvass = Canvass {
            to: self.voter.into(),
            vote: request.vote.into(),
            last: request.last_log_id.map(Into::into),
            is_pre_vote,
            handed_over_by: request.leadership_transfer_from.map(Into::into),
            ..Default::default()
        };
        let answer = self.call(canvass, PATIENCE).await?;
        Ok(VoteResponse::new(vote_in(&answer)?, answer.log_id.map(Into::into), answer.accepted))
    }
}

fn vote_in(answer: &PeerAnswer) -> Result<Vote, Unreachable<Types>> {
    answer.vote.clone().map(Into::into).ok_or_else(|| unreachable("its answer has no vote"))
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Change;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let append = Append {
            to: self.voter.into(),
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            committed: request.leader_commit.map(Into::into),
            entries: stored::encode_events(&Vec::from_iter(request.entries.into_iter().map(Event::Appended))),
            ..Default::default()
        };
        let answer = self.call(append, PATIENCE).await?;
        Ok(match (answer.accepted, answer.log_id.clone().map(Into::into)) {
            (true, matched) => Ok(matched),
            (false, Some(log_id)) => Err(AppendError::Conflict { log_id, hint: None }),
            (false, None) => Err(AppendError::HigherVote(vote_in(&answer)?)),
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(request, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let snapshot = stored::encode_snapshot(&snapshot);
        let install = Install { to: self.voter.into(), vote: vote.into(), snapshot, ..Default::default() };
        tokio::select! {
            biased;
            answer = self.call(install, SNAPSHOT_PATIENCE) => Ok(SnapshotResponse::new(vote_in(&answer?)?)),
            closed = cancel => Err(closed.into()),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let hand_over = HandOver {
            to: self.voter.into(),
            vote: (*request.from_leader()).into(),
            successor: (*request.to_node_id()).into(),
            last: request.last_log_id().copied().map(Into::into),
            ..Default::default()
        };
        self.call(hand_over, PATIENCE).await?;
        Ok(Ok(()))
    }
}

/// Answers if the message is for this voter and Raft may and could deal with it.
async fn if_addressed(
    voter: &Voter,
    to: VoterId,
    vote: Vote,
    answer: impl Future<Output = Option<PeerAnswer>>,
) -> PeerAnswer {
    let failed = |error_code| PeerAnswer { error_code, ..Default::default() };
    if to != voter.id() {
        return failed(ErrorCode::INVALID_VOTER_KEY);
    }
    if !voter.may_heed(vote) {
        return failed(ErrorCode::FENCED_LEADER_EPOCH);
    }
    answer.await.unwrap_or_else(|| failed(ErrorCode::UNKNOWN_SERVER_ERROR))
}

fn answer(accepted: bool, vote: Option<Vote>, log_id: Option<crate::raft_types::LogId>) -> Option<PeerAnswer> {
    Some(PeerAnswer { accepted, vote: vote.map(Into::into), log_id: log_id.map(Into::into), ..Default::default() })
}

pub(crate) async fn on_append(
    voter: &Voter,
    Append { to, vote, previous, committed, entries, .. }: Append,
) -> PeerAnswer {
    let vote = vote.into();
    let append = async {
        let entry = |event| if let Event::Appended(entry) = event { Some(entry) } else { None };
        let request = AppendEntriesRequest::<Types> {
            vote,
            prev_log_id: previous.map(Into::into),
            entries: stored::decode_events(entries).ok()?.into_iter().map(entry).collect::<Option<_>>()?,
            leader_commit: committed.map(Into::into),
        };
        voter.check_leader(vote, request.entries.iter().map(|entry| entry.log_id).chain(request.prev_log_id)).ok()?;
        match voter.raft.append_entries(request).await.ok()? {
            Ok(matched) => answer(true, None, matched),
            Err(AppendError::Conflict { log_id, .. }) => answer(false, None, Some(log_id)),
            Err(AppendError::HigherVote(vote)) => answer(false, Some(vote), None),
        }
    };
    if_addressed(voter, to.into(), vote, append).await
}

pub(crate) async fn on_canvass(
    voter: &Voter,
    Canvass { to, vote, last, is_pre_vote, handed_over_by, .. }: Canvass,
) -> PeerAnswer {
    let (raft, vote) = (&voter.raft, vote.into());
    let request = VoteRequest::<Types> {
        vote,
        last_log_id: last.map(Into::into),
        leadership_transfer_from: handed_over_by.map(Into::into),
    };
    let canvass = async {
        let request = Some(request).filter(|request| voter.may_support(request.last_log_id))?;
        let response = if is_pre_vote { raft.pre_vote(request).await } else { raft.vote(request).await }.ok()?;
        answer(response.vote_granted, Some(response.vote), response.last_log_id)
    };
    if_addressed(voter, to.into(), vote, canvass).await
}

pub(crate) async fn on_install(voter: &Voter, Install { to, vote, snapshot, .. }: Install) -> PeerAnswer {
    let vote = vote.into();
    let install = async {
        let snapshot = stored::decode_snapshot(&snapshot).ok()?;
        voter.check_leader(vote, snapshot.meta.last_log_id).ok()?;
        answer(true, Some(voter.raft.install_full_snapshot(vote, snapshot).await.ok()?.vote), None)
    };
    if_addressed(voter, to.into(), vote, install).await
}

pub(crate) async fn on_hand_over(voter: &Voter, HandOver { to, vote, successor, last, .. }: HandOver) -> PeerAnswer {
    let (raft, vote) = (&voter.raft, vote.into());
    let request = TransferLeaderRequest::new(vote, successor.into(), last.map(Into::into));
    let hand_over = async { raft.handle_transfer_leader(request).await.ok()?.ok().and(answer(true, None, None)) };
    if_addressed(voter, to.into(), vote, hand_over).await
}

impl From<Vote> for WireVote {
    fn from(Vote { leader_id, committed }: Vote) -> Self {
        Self { term: leader_id.term as i64, voter: leader_id.node_id.into(), committed, ..Default::default() }
    }
}

// Spelled out, since an alias that goes through a trait would clash with blanket `From`s in the crates above.
impl From<WireVote> for openraft::Vote<openraft::impls::leader_id_adv::LeaderId<u64, crate::raft_types::VoterId>> {
    fn from(WireVote { term, voter, committed, .. }: WireVote) -> Self {
        Self { committed, ..Self::new(term as u64, voter.into()) }
    }
}
