//! A group that copies one topic to another exactly once, while its members come, go, crash and stall.
//!
//! Each member has a transactional id of its own, so only the group keeps two from copying the same records (KIP-447).

use std::time::Duration;

use kampa_harness::requests;
use kampa_protocol::batch::Outcome;
use kampa_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kampa_protocol::{ErrorCode, PartitionId};

use super::admin::{self, COPIES, ORDERS};
use super::member::{GROUP, Member, Protocol};
use super::route::Target;
use super::transactor::Transactor;
use super::{Client, member, reader};
use crate::history::TransactionId;
use crate::{Breach, Event};

/// Long enough for the sessions of all earlier members to end, several times over.
const PATIENCE: Duration = Duration::from_secs(20);

/// Longer than a session.
const STALL_MS_MAX: u64 = 5_000;

/// A copy's key is its source's offset times this, plus its source's partition.
const KEY_STRIDE: i64 = 10;

/// Runs one member after another under one name, which is their transactional id, and that of their instance.
pub(super) async fn work(mut client: Client, name: &'static str, protocols: &[Protocol]) {
    admin::await_keyed_topics(&mut client).await;
    while client.ledger.is_working() {
        let instance_id = client.rng.bool().then_some(name);
        let mut member = Member::new(&mut client, protocols, instance_id);
        let mut transactor = Transactor::new(client.fork(Target::Any), name);
        let retires_at = turmoil::elapsed() + Duration::from_millis(client.rng.u64(..15_000));
        while client.ledger.is_working() && turmoil::elapsed() < retires_at {
            member.poll().await;
            member.contest().await;
            if let Some(source) = member.choose_partition().filter(|_| client.rng.bool()) {
                copy(&mut member, &mut transactor, &mut client, source).await;
            }
            client.pause(400).await;
            member.contest().await;
        }
        if client.rng.bool() {
            member.leave().await;
        }
        drop(member);
        let absence_max = if client.rng.bool() { 200 } else { 6_000 };
        client.pause(absence_max).await;
    }
}

/// Starts from the committed offset every time, as a member does after a rebalance or an abort.
async fn copy(
    member: &mut Member,
    transactor: &mut Transactor,
    reader: &mut Client,
    source: PartitionId,
) -> Option<()> {
    let position = stable_offset(&mut member.client, source).await?;
    reader.aim(Target::LeaderOf(source));
    let Some(fetched) = reader::fetch(reader, source, position).await else {
        reader.back_off().await;
        return None;
    };
    if fetched.records.is_empty() && fetched.next == position {
        return None;
    }
    let mut transaction = transactor.begin().await?;
    if !fetched.records.is_empty() {
        let keys = fetched.records.iter().map(|&(offset, _)| (key_of(source, offset), false));
        transaction.write(reader.ledger.partitions_of(COPIES)[0], keys).await;
    }
    stall_perhaps(reader).await;
    transaction.commit_offsets(GROUP, commit(member, source, fetched.next, transaction.id)).await;
    stall_perhaps(reader).await;
    transaction.end(Outcome::from_wire(reader.rng.u8(..8) > 0)).await;
    Some(())
}

async fn stall_perhaps(client: &mut Client) {
    if client.rng.u8(..12) == 0 {
        client.pause(STALL_MS_MAX).await;
    }
}

/// An offset's metadata names its transaction.
fn commit(member: &Member, source: PartitionId, offset: i64, transaction: TransactionId) -> TxnOffsetCommitRequest {
    let partitions = vec![TxnOffsetCommitRequestPartition {
        partition_index: source.index,
        committed_offset: offset,
        committed_metadata: Some(transaction.0.to_string().into()),
        ..Default::default()
    }];
    let topic =
        TxnOffsetCommitRequestTopic { name: ORDERS.into(), topic_id: source.topic, partitions, ..Default::default() };
    TxnOffsetCommitRequest {
        generation_id_or_member_epoch: member.epoch,
        member_id: member.id.clone(),
        group_instance_id: member.instance_id.clone(),
        topics: vec![topic],
        ..Default::default()
    }
}

async fn stable_offset(client: &mut Client, source: PartitionId) -> Option<i64> {
    let mut request = requests::committed(GROUP, ORDERS, source.index);
    request.require_stable = true;
    let mut response = client.try_call(7, &request).await.filter(|it| it.error_code == ErrorCode::NONE)?;
    let found = response.topics.pop()?.partitions.pop()?;
    client.ledger.add(Event::OffsetUnstable, (found.error_code == ErrorCode::UNSTABLE_OFFSET_COMMIT).into());
    if let Some(Ok(transaction)) = found.metadata.map(|metadata| metadata.parse()) {
        client.ledger.enter(|history| history.see(TransactionId(transaction), Outcome::Commit));
    }
    (found.error_code == ErrorCode::NONE).then_some(found.committed_offset.max(0))
}

fn key_of(source: PartitionId, offset: i64) -> i64 {
    offset * KEY_STRIDE + i64::from(source.index)
}

/// A newcomer must get every partition. Both topics must have been read to their ends, which settles every outcome.
pub(super) async fn audit(client: &mut Client) {
    let (ledger, deadline) = (client.ledger.clone(), turmoil::elapsed() + PATIENCE);
    let (sources, copies) = (ledger.partitions_of(ORDERS), ledger.partitions_of(COPIES)[0]);
    let protocols = member::some_protocols(&mut client.rng);
    let mut member = Member::new(client, protocols, None);
    while member.owned.len() < sources.len() {
        ledger.require(turmoil::elapsed() < deadline, Breach::Unavailable, || {
            format!("the only member of {GROUP} has no more than {:?}", member.owned)
        });
        member.poll().await;
        client.pause(400).await;
    }
    for source in sources {
        let position = loop {
            match stable_offset(&mut member.client, source).await {
                Some(position) => break position,
                None => member.client.back_off().await,
            }
            ledger.require(turmoil::elapsed() < deadline, Breach::TransactionHangs, || "an offset is pending".into());
        };
        let history = ledger.history.borrow();
        let consumed = history.committed(source).map(|(offset, _)| offset).take_while(|&offset| offset < position);
        let keys = history.committed(copies).map(|(_, copy)| copy.key);
        let copied = keys.filter(|key| key % KEY_STRIDE == i64::from(source.index)).map(|key| key / KEY_STRIDE);
        let (consumed, copied) = (Vec::from_iter(consumed), Vec::from_iter(copied));
        ledger.require(consumed == copied, Breach::NotExactlyOnce, || {
            format!("{ORDERS}-{} has {consumed:?} below {position}, and its copies are of {copied:?}", source.index)
        });
        ledger.add(Event::RecordCopied, copied.len() as u64);
    }
}
