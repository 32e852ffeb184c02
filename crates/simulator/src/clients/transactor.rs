//! A transactional producer of either protocol, whose requests now and then come late or lose their answers.
//!
//! The old protocol cannot keep a late request out of the same epoch's next transaction. So after a request that got no
//! answer, such a producer ends its transaction as usual, and then takes a new epoch.

use std::collections::{BTreeMap, BTreeSet};

use kampa_protocol::batch::Outcome;
use kampa_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use kampa_protocol::messages::add_partitions_to_txn::{AddPartitionsToTxnRequest, AddPartitionsToTxnTopic};
use kampa_protocol::messages::end_txn::EndTxnRequest;
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::messages::txn_offset_commit::TxnOffsetCommitRequest;
use kampa_protocol::{ErrorCode, PartitionId, ProducerId, Request};

use super::Client;
use super::keyed::{self, Session};
use super::route::Target;
use crate::Event;
use crate::history::{Entry, TransactionId};

/// The codes after which a request is not worth repeating.
const REFUSALS: [ErrorCode; 8] = [
    ErrorCode::PRODUCER_FENCED,
    ErrorCode::INVALID_PRODUCER_EPOCH,
    ErrorCode::INVALID_PRODUCER_ID_MAPPING,
    ErrorCode::INVALID_TXN_STATE,
    ErrorCode::TRANSACTION_ABORTABLE,
    ErrorCode::ILLEGAL_GENERATION,
    ErrorCode::UNKNOWN_MEMBER_ID,
    ErrorCode::FENCED_INSTANCE_ID,
];

/// One instance of a producer. Dropping it in the middle of a transaction is a crash.
pub(super) struct Transactor {
    pub(super) client: Client,
    connections: BTreeMap<Target, Client>,
    id: &'static str,
    instance: u64,
    /// Whether it speaks version 2 of the protocol (KIP-890).
    is_v2: bool,
    timeout_ms: i32,
    session: Option<Session>,
    needs_epoch: bool,
}

pub(super) struct Transaction<'a> {
    transactor: &'a mut Transactor,
    pub(super) id: TransactionId,
    session: Session,
    added: BTreeSet<PartitionId>,
    records: u32,
    has_failed: bool,
}

enum Failure {
    /// The first attempt was refused, so the request has had no effect.
    Refused,
    InDoubt,
}

impl Transactor {
    pub(super) fn new(mut client: Client, id: &'static str) -> Self {
        let (instance, is_v2) = (client.rng.u64(..), client.rng.bool());
        let timeout_ms =
            if client.rng.u8(..4) == 0 { client.rng.i32(200..=1_000) } else { client.rng.i32(2_000..8_000) };
        Self { client, connections: BTreeMap::new(), id, instance, is_v2, timeout_ms, session: None, needs_epoch: true }
    }

    /// `None` if it could not get an epoch this time.
    pub(super) async fn begin(&mut self) -> Option<Transaction<'_>> {
        if self.needs_epoch {
            self.take_epoch().await?;
        }
        let (id, session) = (self.client.ledger.history.borrow_mut().begin(), self.session.take()?);
        Some(Transaction { transactor: self, id, session, added: BTreeSet::new(), records: 0, has_failed: false })
    }

    /// One that has been fenced forgets its epoch, and so will fence its successor in turn.
    async fn take_epoch(&mut self) -> Option<()> {
        let (producer_id, producer_epoch) = self.session.take().map_or((-1, -1), |it| (it.producer.0, it.epoch));
        let request = InitProducerIdRequest {
            transactional_id: Some(self.id.into()),
            transaction_timeout_ms: self.timeout_ms,
            producer_id,
            producer_epoch,
            ..Default::default()
        };
        let response = self.attempt(self.coordinator(), 4, &request, |it| it.error_code).await.ok()?;
        (self.session, self.needs_epoch) = (Some(self.adopt(response.producer_id, response.producer_epoch)), false);
        Some(())
    }

    fn adopt(&self, producer: i64, epoch: i16) -> Session {
        self.client.ledger.enter(|history| history.hand_out(ProducerId(producer), epoch, self.instance));
        Session::new(ProducerId(producer), epoch)
    }

    fn coordinator(&self) -> Target {
        Target::TransactionCoordinatorOf(self.id)
    }

    fn connection(&mut self, target: Target) -> &mut Client {
        self.connections.entry(target).or_insert_with(|| self.client.fork(target))
    }

    /// Repeats a request until it succeeds or is refused, or the producer loses patience.
    async fn attempt<R: Request + Clone + 'static>(
        &mut self,
        target: Target,
        version: i16,
        request: &R,
        code_of: impl Fn(&R::Response) -> ErrorCode,
    ) -> Result<R::Response, Failure> {
        let mut failure = Failure::Refused;
        loop {
            let client = self.connection(target);
            let odds_of_giving_up = match client.call_unreliably(version, request).await.map(|it| (code_of(&it), it)) {
                Some((ErrorCode::NONE, response)) => return Ok(response),
                Some((code, _)) if REFUSALS.contains(&code) => {
                    client.ledger.count(Event::ProducerRefused);
                    return Err(failure);
                }
                Some(_) => 20,
                None => {
                    self.needs_epoch |= !self.is_v2;
                    3
                }
            };
            failure = Failure::InDoubt;
            let client = self.connection(target);
            if client.rng.u8(..odds_of_giving_up) == 0 {
                client.forget_broker();
                return Err(failure);
            }
            client.back_off().await;
        }
    }
}

impl Transaction<'_> {
    pub(super) fn client(&mut self) -> &mut Client {
        &mut self.transactor.client
    }

    /// Writes one batch of keys, each with whether it is to be deleted.
    pub(super) async fn write(&mut self, log: PartitionId, keys: impl IntoIterator<Item = (i64, bool)>) {
        let (version, request, entries) = self.prepare_write(log, keys).await;
        let ledger = self.client().ledger.clone();
        self.step(Target::LeaderOf(log), version, &request, |it| keyed::settle(&ledger, log, &entries, it)).await;
    }

    /// Sends a batch and an abort so close together that the marker may land between the batch's check and its append.
    pub(super) async fn abort_while_writing(mut self, log: PartitionId, keys: Vec<(i64, bool)>) {
        let (version, request, _) = self.prepare_write(log, keys).await;
        self.transactor.connection(Target::LeaderOf(log)).send_and_abandon(version, request, 1);
        self.has_failed = true;
        self.client().pause(60).await;
        self.end(Outcome::Abort).await;
    }

    async fn prepare_write(
        &mut self,
        log: PartitionId,
        keys: impl IntoIterator<Item = (i64, bool)>,
    ) -> (i16, ProduceRequest, Vec<Entry>) {
        if !self.transactor.is_v2 && self.added.insert(log) {
            self.add_partition(log).await;
        }
        let entry = |((key, is_tombstone), serial)| Entry { transaction: self.id, serial, key, is_tombstone };
        let entries = Vec::from_iter(keys.into_iter().zip(self.records..).map(entry));
        self.records += entries.len() as u32;
        let request = self.session.produce(&self.transactor.client.ledger, Some(self.transactor.id), log, &entries);
        (self.version([7, 11], [12, 13]), request, entries)
    }

    /// Commits the offsets in `request`, whose producer is filled in here.
    pub(super) async fn commit_offsets(&mut self, group: &'static str, mut request: TxnOffsetCommitRequest) {
        let (transactional_id, group_id) = (self.transactor.id.into(), group.into());
        let (producer_id, producer_epoch) = (self.session.producer.0, self.session.epoch);
        let add =
            AddOffsetsToTxnRequest { transactional_id, producer_id, producer_epoch, group_id, ..Default::default() };
        if !self.transactor.is_v2 {
            self.step(self.transactor.coordinator(), 3, &add, |it| it.error_code).await;
        }
        (request.transactional_id, request.group_id) = (add.transactional_id, add.group_id);
        (request.producer_id, request.producer_epoch) = (producer_id, producer_epoch);
        let version = self.version([3, 4], [5, 6]);
        self.step(Target::CoordinatorOf(group), version, &request, |it| it.topics[0].partitions[0].error_code).await;
    }

    /// Ends it as `wished`, or with an abort if any step has failed.
    pub(super) async fn end(mut self, wished: Outcome) {
        let (ledger, version) = (self.client().ledger.clone(), self.version([1, 4], [5, 5]));
        let Self { transactor, id, mut session, has_failed, .. } = self;
        let outcome = if has_failed { Outcome::Abort } else { wished };
        if outcome == Outcome::Commit {
            ledger.history.borrow_mut().ask_to_commit(id, session.producer, session.epoch);
        }
        let request = EndTxnRequest {
            transactional_id: transactor.id.into(),
            producer_id: session.producer.0,
            producer_epoch: session.epoch,
            committed: outcome == Outcome::Commit,
            ..Default::default()
        };
        let answer = transactor.attempt(transactor.coordinator(), version, &request, |it| it.error_code).await;
        // After a write that has failed, the next sequence is unknown.
        transactor.needs_epoch |= answer.is_err() || (has_failed && !transactor.is_v2);
        if let Some(response) = answer.as_ref().ok().filter(|_| transactor.is_v2) {
            session = transactor.adopt(response.producer_id, response.producer_epoch);
        }
        transactor.session = Some(session);
        let (told, event) = match (outcome, answer) {
            (Outcome::Commit, Err(Failure::InDoubt)) => return ledger.count(Event::CommitInDoubt),
            (Outcome::Commit, Ok(_)) if transactor.is_v2 => (Outcome::Commit, Event::CommittedInV2),
            (Outcome::Commit, Ok(_)) => (Outcome::Commit, Event::CommittedInV1),
            _ => (Outcome::Abort, Event::TransactionAborted),
        };
        ledger.enter(|history| history.tell(id, told));
        ledger.count(event);
    }

    async fn add_partition(&mut self, log: PartitionId) {
        let name = self.client().ledger.history.borrow().logs[&log].topic.into();
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.transactor.id.into(),
            v3_and_below_producer_id: self.session.producer.0,
            v3_and_below_producer_epoch: self.session.epoch,
            v3_and_below_topics: vec![AddPartitionsToTxnTopic {
                name,
                partitions: vec![log.index],
                ..Default::default()
            }],
            ..Default::default()
        };
        self.step(self.transactor.coordinator(), 3, &request, |it| {
            it.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        })
        .await;
    }

    /// Once one step has failed, the others are left out.
    async fn step<R: Request + Clone + 'static>(
        &mut self,
        target: Target,
        version: i16,
        request: &R,
        code_of: impl Fn(&R::Response) -> ErrorCode,
    ) {
        self.has_failed = self.has_failed || self.transactor.attempt(target, version, request, code_of).await.is_err();
    }

    fn version(&mut self, old: [i16; 2], new: [i16; 2]) -> i16 {
        (if self.transactor.is_v2 { new } else { old })[self.client().rng.usize(..2)]
    }
}
