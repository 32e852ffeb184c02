//! Creates and deletes topics, and deletes records. No other client does, so it always knows which topics there are.

use std::collections::BTreeMap;

use kampa_harness::requests;
use kampa_protocol::messages::delete_records::{DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic};
use kampa_protocol::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use kampa_protocol::{ErrorCode, PartitionId, Request, Str, Uuid};

use super::route::{Target, all_topics};
use super::{Client, Workload};
use crate::history::KeyedLog;
use crate::ledger::Log;
use crate::{Breach, Event};

/// Is never deleted, so offsets that are committed for it must stay.
pub(super) const STEADY: &str = "steady";
pub(super) const CACHED: &str = "cached";
const FLEETING: &str = "fleeting";

/// Transactions write to it, and a group copies it to [`COPIES`].
pub(super) const ORDERS: &str = "orders";
pub(super) const COPIES: &str = "copies";
/// Is compacted.
pub(super) const TABLE: &str = "table";

pub(super) async fn work(mut client: Client, workload: Workload) {
    // In some seeds, topics come and go fast and with bulky settings, so that the metadata log needs a snapshot.
    let (ballast, pause_max) = if client.rng.u8(..5) == 0 { ("0".repeat(30_000), 800) } else { ("0".into(), 3_000) };
    let partitions = client.rng.i32(1..=2);
    create(&mut client, STEADY, partitions, &ballast).await;
    create(&mut client, CACHED, partitions, &ballast).await;
    if workload == Workload::Full {
        create_keyed(&mut client, ORDERS, 3).await;
        create_keyed(&mut client, COPIES, 1).await;
        create_keyed(&mut client, TABLE, 1).await;
    }
    while client.ledger.is_working() {
        if client.ledger.answers_are_fresh() {
            audit(&mut client).await;
        }
        let fleeting = client.ledger.topics.borrow().get(FLEETING).copied();
        match fleeting {
            None => create(&mut client, FLEETING, partitions, &ballast).await,
            Some(id) if client.rng.bool() => delete(&mut client, FLEETING, id).await,
            Some(_) => delete_records(&mut client).await,
        }
        client.pause(pause_max).await;
    }
}

pub(super) async fn await_keyed_topics(client: &mut Client) {
    while !client.ledger.topics.borrow().contains_key(TABLE) {
        client.pause(200).await;
    }
}

pub(super) async fn audit(client: &mut Client) {
    let expected =
        BTreeMap::<Str, _>::from_iter(client.ledger.topics.borrow().iter().map(|(&name, &id)| (name.into(), id)));
    for broker in client.ledger.topology.brokers() {
        client.aim(Target::Broker(broker));
        let mut found = list(client).await;
        // The network can hold up a forwarded creation until its retry has been both made and deleted.
        if client.ledger.topology.is_cluster() && !expected.contains_key(FLEETING) {
            found.retain(|name, id| *name != FLEETING || client.ledger.deleted.borrow().contains(id));
        }
        client.ledger.require(found == expected, Breach::TopicChangeLost, || format!("{expected:?} became {found:?}"));
    }
}

/// The id of a topic that is known to exist. A broker that is behind lists none, or that of a deleted namesake.
async fn id_of(client: &mut Client, name: &str) -> Option<Uuid> {
    loop {
        let id = list(client).await.get(name).copied().filter(|id| !client.ledger.deleted.borrow().contains(id));
        if id.is_some() || client.ledger.answers_are_fresh() {
            return id;
        }
        client.back_off().await;
    }
}

async fn list(client: &mut Client) -> BTreeMap<Str, Uuid> {
    let topics = client.insist(12, &all_topics(), Some).await.topics;
    topics.into_iter().filter(|topic| !topic.is_internal).filter_map(|it| Some((it.name?, it.topic_id))).collect()
}

async fn create(client: &mut Client, name: &'static str, partitions: i32, ballast: &str) {
    let write_caching = name == CACHED;
    // The second takes any text, and has no effect.
    let settings = [("write.caching", &*write_caching.to_string()), ("message.format.version", ballast)];
    let ids = create_topic(client, name, partitions, &settings).await;
    client.ledger.logs.borrow_mut().extend(ids.into_iter().map(|id| (id, Log::new(name, write_caching))));
}

async fn create_keyed(client: &mut Client, topic: &'static str, partitions: i32) {
    // A tombstone can take effect and be due for removal well within the time that a replica stays away.
    let (is_compacted, segment_ms) = (topic == TABLE, client.rng.u32(200..1_500).to_string());
    // A batch that the broker must compress goes to another thread, which delays its append.
    let mut settings = vec![("compression.type", if client.rng.bool() { "snappy" } else { "producer" })];
    if is_compacted {
        settings.extend([("cleanup.policy", "compact"), ("segment.ms", &segment_ms)]);
    }
    let ids = create_topic(client, topic, partitions, &settings).await;
    let logs = ids.into_iter().map(|id| (id, KeyedLog { topic, is_compacted, entries: BTreeMap::new() }));
    client.ledger.history.borrow_mut().logs.extend(logs);
}

async fn create_topic(
    client: &mut Client,
    name: &'static str,
    partitions: i32,
    settings: &[(&str, &str)],
) -> Vec<PartitionId> {
    // Unset, it would fall to 1 when a reassignment leaves two replicas.
    let min_isr = client.ledger.topology.replicas().min(2).to_string();
    let settings = [settings, &[("min.insync.replicas", &min_isr)]].concat();
    let mut request = requests::create_topic(name, partitions, &settings);
    request.topics[0].replication_factor = client.ledger.topology.replicas();
    let created = change(client, 7, &request, ErrorCode::TOPIC_ALREADY_EXISTS, |it| it.topics[0].error_code).await;
    let id = match created {
        Some(response) => Some(response.topics[0].topic_id),
        None => id_of(client, name).await,
    };
    let ledger = &client.ledger;
    ledger.require(id.is_some(), Breach::TopicChangeLost, || format!("{name} is said to exist, but is not listed"));
    let Some(topic) = id else { return Vec::new() };
    ledger.count(Event::TopicCreated);
    ledger.topics.borrow_mut().insert(name, topic);
    (0..partitions).map(|index| PartitionId { topic, index }).collect()
}

async fn delete(client: &mut Client, name: &str, topic_id: Uuid) {
    client.ledger.topics.borrow_mut().remove(name);
    client.ledger.deleted.borrow_mut().insert(topic_id);
    client.ledger.logs.borrow_mut().retain(|id, _| id.topic != topic_id);
    let topics = vec![DeleteTopicState { name: None, topic_id, ..Default::default() }];
    let request = DeleteTopicsRequest { topics, timeout_ms: 30_000, ..Default::default() };
    change(client, 6, &request, ErrorCode::UNKNOWN_TOPIC_ID, |it| it.responses[0].error_code).await;
    client.ledger.count(Event::TopicDeleted);
}

/// Repeats a change until it succeeds. There is no response if an earlier attempt turns out to have made it.
async fn change<R: Request>(
    client: &mut Client,
    version: i16,
    request: &R,
    already_made: ErrorCode,
    code_of: fn(&R::Response) -> ErrorCode,
) -> Option<R::Response> {
    // A broker that forwards the request may itself have to repeat it.
    let mut is_retry = client.ledger.topology.is_cluster();
    client.aim(Target::Any);
    loop {
        match client.try_call(version, request).await {
            Some(response) if code_of(&response) == ErrorCode::NONE => return Some(response),
            Some(response) if code_of(&response) == already_made => {
                client.ledger.require(is_retry, Breach::TopicChangeLost, || format!("{already_made:?} at once"));
                client.ledger.count(Event::TopicChangeRecognised);
                return None;
            }
            _ => client.back_off().await,
        }
        is_retry = true;
    }
}

async fn delete_records(client: &mut Client) {
    let Some(id) = client.choose_log(|log| !log.write_caching) else { return };
    let choose_start = |log: &mut Log| {
        // At most half goes, to leave the audit something to check.
        log.start.requested = client.rng.i64(log.start.requested..=log.start.requested.midpoint(log.end()));
        (log.topic, log.start.requested)
    };
    let Some((name, offset)) = client.ledger.with_log(id, choose_start) else { return };
    let partitions = vec![DeleteRecordsPartition { partition_index: id.index, offset, ..Default::default() }];
    let topics = vec![DeleteRecordsTopic { name: name.into(), partitions, ..Default::default() }];
    let request = DeleteRecordsRequest { topics, timeout_ms: 30_000, ..Default::default() };
    client.aim(Target::LeaderOf(id));
    client.insist(2, &request, |it| (it.topics[0].partitions[0].error_code == ErrorCode::NONE).then_some(())).await;
    client.ledger.with_log(id, |log| log.start.acknowledged = offset);
    client.ledger.count(Event::RecordsDeleted);
}
