//! Asking a transaction's coordinator whether a partition may take its first record.

use std::sync::Arc;

use kampa_client::TopicPartition;
use kampa_coordinator::partition_for;
use kampa_coordinator::transactions::Producer;
use kampa_metadata::TRANSACTIONS_TOPIC;
use kampa_protocol::{ApiKey, ErrorCode, ProducerId, Request, Str, messages};
use kampa_replication::{Partition, PartitionError, Permit};

use super::ask_leader;
use super::courier::{Delivery, Receipts};
use crate::api::WireError;
use crate::node::Node;

/// A permit lapses if the last transaction's marker lands while the next is being confirmed. That happens only once,
/// but for markers that are sent again.
const ATTEMPTS: usize = 3;

messages! {
    pub(crate) struct Confirm(versions 0..=0, flexible 0..) { patience_ms: i32, questions: Vec<Question> }

    pub(crate) struct Question {
        transactional_id: Str,
        producer_id: i64,
        producer_epoch: i16,
        adds: bool,
        /// The earliest coordinator epoch whose answer counts.
        coordinator_epoch: i32,
        partitions: Vec<Named>,
    }

    pub(crate) struct Named { topic: Str, index: i32 }
}

impl Request for Confirm {
    const KEY: ApiKey = ApiKey(1002);
    type Response = Receipts;
}

impl Delivery for Confirm {
    type Errand = Question;

    fn of(_: &Node, patience_ms: i32, questions: Vec<Question>) -> Self {
        Self { patience_ms, questions, ..Default::default() }
    }
}

/// A producer's claim to be in a transaction.
pub(crate) struct Claim<'a> {
    pub(crate) transactional_id: &'a Str,
    pub(crate) producer: Producer,
    /// Under version 2 of the protocol, a write adds its partition to the transaction.
    pub(crate) adds: bool,
}

/// A permit for each of `partitions`, or the code for why there is none.
///
/// `COORDINATOR_NOT_AVAILABLE` stands for any failure to get an answer.
pub(crate) async fn permits(
    node: &Node,
    claim: &Claim<'_>,
    partitions: &[&Arc<Partition>],
) -> Vec<Result<Permit, ErrorCode>> {
    let (Producer { id, epoch }, mut attempts) = (claim.producer, 1..);
    loop {
        let permits: Vec<_> = partitions.iter().map(|partition| partition.permit(id, epoch)).collect();
        let unconfirmed = partitions.iter().zip(&permits).filter_map(|(&partition, permit)| {
            Some((partition, *permit.as_ref().ok().filter(|permit| permit.needs_coordinator.is_some())?))
        });
        let unconfirmed: Vec<_> = unconfirmed.collect();
        let verdict = ask(node, claim, &unconfirmed).await;
        let has_lapsed = |&(partition, permit): &(&Arc<Partition>, Permit)| {
            matches!(partition.check_permit(permit), Err(PartitionError::TransactionOver))
        };
        if verdict.is_error() || !unconfirmed.iter().any(has_lapsed) || attempts.next() == Some(ATTEMPTS) {
            let confirmed = |permit: Result<Permit, PartitionError>| match permit {
                Ok(permit) if permit.needs_coordinator.is_some() && verdict.is_error() => Err(verdict),
                permit => permit.map_err(|error| error.code()),
            };
            return permits.into_iter().map(confirmed).collect();
        }
    }
}

async fn ask(node: &Node, claim: &Claim<'_>, unconfirmed: &[(&Arc<Partition>, Permit)]) -> ErrorCode {
    let Some(coordinator_epoch) = unconfirmed.iter().filter_map(|(_, permit)| permit.needs_coordinator).max() else {
        return ErrorCode::NONE;
    };
    let Some(count) = node.view().image.topic(TRANSACTIONS_TOPIC).map(|topic| topic.partitions.len()) else {
        return ErrorCode::COORDINATOR_NOT_AVAILABLE;
    };
    let named = |(partition, _): &(&Arc<Partition>, Permit)| Named {
        topic: partition.log().topic().into(),
        index: partition.log().id().index,
        ..Default::default()
    };
    let question = Question {
        transactional_id: claim.transactional_id.clone(),
        producer_id: claim.producer.id.0,
        producer_epoch: claim.producer.epoch,
        adds: claim.adds,
        coordinator_epoch,
        partitions: unconfirmed.iter().map(named).collect(),
        ..Default::default()
    };
    let put = async |leader, _| match leader == node.id {
        true => answer(node, question).await,
        false => node.links.confirmations.send(node, leader, question).await,
    };
    match ask_leader(node, TRANSACTIONS_TOPIC, partition_for(claim.transactional_id, count as i32), put).await {
        None
        | Some(
            ErrorCode::NOT_COORDINATOR
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::NETWORK_EXCEPTION
            | ErrorCode::REQUEST_TIMED_OUT,
        ) => ErrorCode::COORDINATOR_NOT_AVAILABLE,
        // Only the coordinator's own APIs have the newer code.
        Some(ErrorCode::PRODUCER_FENCED) => ErrorCode::INVALID_PRODUCER_EPOCH,
        Some(code) => code,
    }
}

/// The coordinator's side.
pub(crate) async fn handle(node: &Node, request: Confirm) -> Receipts {
    Receipts::gather(node, request.patience_ms, request.questions.into_iter().map(|question| answer(node, question)))
        .await
}

async fn answer(node: &Node, question: Question) -> ErrorCode {
    let Question { transactional_id: id, adds, .. } = &question;
    let producer = Producer { id: ProducerId(question.producer_id), epoch: question.producer_epoch };
    let partitions: Vec<_> =
        question.partitions.iter().map(|it| TopicPartition::new(it.topic.clone(), it.index)).collect();
    if node.transactions.coordinator(id).is_ok_and(|coordinator| coordinator.epoch().0 < question.coordinator_epoch) {
        return ErrorCode::NOT_COORDINATOR;
    }
    // The coordinator takes a partition that it does not know of for deleted, and would send it no marker.
    if !partitions.iter().all(|it| node.view().has_partition(&it.topic, it.index)) {
        return ErrorCode::COORDINATOR_NOT_AVAILABLE;
    }
    let outcome = node.in_transaction(id, |shard, now, _, effects| match adds {
        true => shard.add_partitions(now, id, producer, &partitions, effects),
        false => shard.verify_partitions(id, producer, &partitions),
    });
    outcome.await.err().unwrap_or(ErrorCode::NONE)
}
