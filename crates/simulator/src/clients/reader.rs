//! Reads keyed logs with `read_committed`, and skips aborted records by the rule that Kafka's consumers have.

use std::collections::BTreeSet;
use std::time::Duration;

use kampa_harness::requests;
use kampa_metadata::OFFSETS_TOPIC;
use kampa_protocol::batch::{Outcome, Scratch, batches};
use kampa_protocol::messages::fetch::PartitionData;
use kampa_protocol::messages::list_transactions::ListTransactionsRequest;
use kampa_protocol::{ErrorCode, PartitionId};

use super::route::{self, Target};
use super::{Client, admin, keyed};
use crate::history::{Entry, table_of};
use crate::ledger::Ledger;
use crate::{Breach, Event};

/// Well above the longest timeout of any transaction.
const PATIENCE: Duration = Duration::from_secs(20);

/// What one fetch has given a consumer.
pub(super) struct Fetched {
    pub(super) records: Vec<(i64, Entry)>,
    pub(super) next: i64,
}

/// Mostly follows the ends of the logs, where transactions are open, and otherwise looks at what has been compacted.
pub(super) async fn work(mut client: Client) {
    admin::await_keyed_topics(&mut client).await;
    let ledger = client.ledger.clone();
    let logs = Vec::from_iter(ledger.history.borrow().logs.keys().copied());
    while ledger.is_working() {
        let id = logs[client.rng.usize(..logs.len())];
        let end = ledger.history.borrow().logs[&id].end();
        let earliest = if client.rng.u8(..4) == 0 { 0 } else { 0.max(end - 20) };
        let position = client.rng.i64(earliest..=end);
        let replica = Target::Broker(client.rng.i32(ledger.topology.brokers()));
        client.aim(replica);
        fetch(&mut client, id, position).await;
        client.pause(300).await;
    }
}

/// Waits for every transaction to end, and then reads every replica from its start.
pub(super) async fn audit(client: &mut Client) {
    let (ledger, deadline) = (client.ledger.clone(), turmoil::elapsed() + PATIENCE);
    await_coordinators(client, deadline).await;
    let mut topics = client.insist(12, &route::all_topics(), Some).await.topics;
    // Outcomes that only a reader can learn are learnt where nothing is compacted, so that comes first.
    topics.sort_by_key(|topic| topic.name.as_deref() == Some(admin::TABLE));
    for topic in topics {
        let name = topic.name.unwrap_or_default();
        for partition in topic.partitions {
            let id = PartitionId { topic: topic.topic_id, index: partition.partition_index };
            let known_end = ledger.history.borrow().logs.get(&id).map(|log| log.end());
            for broker in partition.replica_nodes.into_iter().filter(|_| known_end.is_some() || name == OFFSETS_TOPIC) {
                client.aim(Target::Broker(broker));
                let replica = format!("{name}-{} on broker {broker}", id.index);
                await_stable(client, id, &replica, known_end.unwrap_or(0), deadline).await;
                if known_end.is_some() {
                    audit_replica(client, id, &replica).await;
                }
            }
        }
    }
}

async fn await_coordinators(client: &mut Client, deadline: Duration) {
    let state_filters = Vec::from(["Ongoing", "PrepareCommit", "PrepareAbort"].map(Into::into));
    let request = ListTransactionsRequest { state_filters, ..Default::default() };
    for broker in client.ledger.topology.brokers() {
        client.aim(Target::Broker(broker));
        let listed = async |client: &mut Client| {
            client.insist(0, &request, |it| (it.error_code == ErrorCode::NONE).then_some(it.transaction_states)).await
        };
        while let Some(unfinished) = listed(client).await.pop() {
            client
                .ledger
                .require(turmoil::elapsed() < deadline, Breach::TransactionHangs, || format!("{unfinished:?}"));
            client.back_off().await;
        }
    }
}

async fn await_stable(client: &mut Client, id: PartitionId, replica: &str, known_end: i64, deadline: Duration) {
    loop {
        if let Some(PartitionData { last_stable_offset, high_watermark, .. }) = request(client, id, 0, 1).await {
            if last_stable_offset == high_watermark && high_watermark >= known_end {
                return;
            }
            let breach = if high_watermark < known_end { Breach::RecordLost } else { Breach::TransactionHangs };
            client.ledger.require(turmoil::elapsed() < deadline, breach, || {
                format!("{replica} is stable below {last_stable_offset} of {high_watermark}, and reached {known_end}")
            });
        }
        client.back_off().await;
    }
}

async fn audit_replica(client: &mut Client, id: PartitionId, replica: &str) {
    let (ledger, mut records, mut position) = (client.ledger.clone(), Vec::new(), 0);
    loop {
        let fetched = fetch_surely(client, id, position).await;
        records.extend(fetched.records);
        if std::mem::replace(&mut position, fetched.next) == fetched.next {
            break;
        }
    }
    let disorder = ledger.history.borrow().first_disorder(id);
    ledger.require(disorder.is_none(), Breach::LogWrong, || format!("{replica} repeats or reorders {disorder:?}"));

    let mut vanished = BTreeSet::from_iter(ledger.history.borrow().committed(id).map(|(_, entry)| entry.key));
    records.iter().for_each(|(_, entry)| _ = vanished.remove(&entry.key));
    ledger.add(Event::TombstoneRemoved, vanished.len() as u64);

    let (found, expected) = (table_of(records), table_of(ledger.history.borrow().committed(id)));
    for (key, offset) in &expected {
        ledger.require(found.get(key) == Some(offset), Breach::CommitLost, || {
            format!("{replica} has key {key} from {:?}, though it was last set at {offset}", found.get(key))
        });
    }
    for (key, &offset) in found.iter().filter(|(key, _)| !expected.contains_key(key)) {
        // The value and then its tombstone may both have been compacted away while the log was being read.
        let remains = fetch_surely(client, id, offset).await.records.first().is_some_and(|first| first.0 == offset);
        ledger.require(!remains, Breach::KeyRevived, || format!("{replica} has deleted key {key} at {offset}"));
    }
}

async fn fetch_surely(client: &mut Client, id: PartitionId, position: i64) -> Fetched {
    loop {
        match check_fetch(client, id, position, 1 << 20).await {
            Some(fetched) => return fetched,
            None => client.back_off().await,
        }
    }
}

/// Fetches and checks. Many fetches are so small that they end in the middle of a transaction.
pub(super) async fn fetch(client: &mut Client, id: PartitionId, position: i64) -> Option<Fetched> {
    let max_bytes = 1 << client.rng.u8(7..14);
    check_fetch(client, id, position, max_bytes).await
}

async fn check_fetch(client: &mut Client, id: PartitionId, position: i64, max_bytes: i32) -> Option<Fetched> {
    let found = request(client, id, position, max_bytes).await?;
    Some(consume(&client.ledger, id, position, found))
}

async fn request(client: &mut Client, id: PartitionId, position: i64, max_bytes: i32) -> Option<PartitionData> {
    let mut request = requests::fetch("", &[(id.index, position)]);
    (request.topics[0].topic_id, request.topics[0].partitions[0].partition_max_bytes) = (id.topic, max_bytes);
    // A follower serves only consumers that name a rack.
    (request.isolation_level, request.rack_id) = (1, "anywhere".into());
    let found = client.try_call(13, &request).await?.responses.pop()?.partitions.pop()?;
    (found.error_code == ErrorCode::NONE && client.ledger.accepts(id, &found)).then_some(found)
}

fn consume(ledger: &Ledger, id: PartitionId, position: i64, found: PartitionData) -> Fetched {
    let (bytes, mut aborts) =
        (found.records.into_bytes().unwrap_or_default(), found.aborted_transactions.unwrap_or_default());
    let (mut fetched, mut seen) = (Fetched { records: Vec::new(), next: position }, BTreeSet::new());
    let (mut aborting, mut scratch) = (BTreeSet::new(), Scratch::new());
    for batch in batches(&bytes).map(|batch| batch.expect("a batch is well formed")) {
        let header = &batch.header;
        let begun = aborts.extract_if(.., |abort| abort.first_offset <= header.last_offset().0);
        aborting.extend(begun.map(|abort| abort.producer_id));
        fetched.next = header.next_offset().0;
        if header.is_control() {
            if batch.marker().is_some_and(|marker| marker.outcome == Outcome::Abort) {
                aborting.remove(&header.producer_id);
            }
            continue;
        }
        let outcome = Outcome::from_wire(!header.is_transactional() || !aborting.contains(&header.producer_id));
        for record in batch.records(&mut scratch).expect("a batch can be read") {
            let record = record.expect("a record is well formed");
            let (offset, entry) = (record.offset.0, keyed::entry_of(&record).expect("every record has a stamp"));
            ledger.enter(|history| history.read(id, offset, entry, outcome));
            ledger.count(if outcome == Outcome::Commit {
                Event::CommittedRecordRead
            } else {
                Event::AbortedRecordSkipped
            });
            seen.insert(offset);
            // The first batch may begin before the position.
            fetched.records.extend((outcome == Outcome::Commit && offset >= position).then_some((offset, entry)));
        }
    }
    let history = ledger.history.borrow();
    let log = &history.logs[&id];
    let missing = log.entries.range(position..fetched.next).find(|(offset, _)| !seen.contains(offset));
    ledger.require(log.is_compacted || missing.is_none(), Breach::RecordLost, || {
        format!("{} lacks {missing:?}", log.topic)
    });
    fetched
}
