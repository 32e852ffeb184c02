//! Reads logs back, and compares them with what was acknowledged or read before.

use std::rc::Rc;

use fastrand::Rng;
use kampa_harness::requests;
use kampa_protocol::messages::fetch::{FetchRequest, PartitionData};
use kampa_protocol::{ErrorCode, PartitionId};

use super::Client;
use super::route::{self, Target};
use crate::ledger::{Ledger, Log, Stamp};
use crate::{Breach, Event};

/// What a log had reached before a fetch was sent, so that the answer may not show less.
struct Before {
    start: i64,
    end: i64,
    position: i64,
}

/// Follows the ends of the logs, where a record could be shown before it is safe.
pub(super) async fn work(mut client: Client) {
    while client.ledger.is_working() {
        let behind = client.rng.i64(0..8);
        if let Some(id) = client.choose_log(|_| true)
            && let Some(position) = client.ledger.with_log(id, |log| log.start.requested.max(log.end() - behind))
        {
            let any_replica = Target::Broker(client.rng.i32(client.ledger.topology.brokers()));
            let source = if client.rng.u8(..4) == 0 { any_replica } else { Target::LeaderOf(id) };
            client.aim(source);
            if fetch(&mut client, id, position, 1_000).await.is_none() {
                client.back_off().await;
            }
        }
        client.pause(500).await;
    }
}

/// Reads every replica of every log from its start to its end, so each is also compared with those before it.
pub(super) async fn audit(client: &mut Client) {
    let starts = Vec::from_iter(client.ledger.logs.borrow().iter().map(|(&id, log)| (id, log.start.requested)));
    for (id, start) in starts {
        let mut ends = Vec::new();
        for broker in route::describe(client, 1, id).await.expect("every broker lists every topic").replica_nodes {
            client.aim(Target::Broker(broker));
            ends.push(read_to_end(client, id, start).await);
        }
        client.ledger.with_log(id, |log| {
            client.ledger.require(ends.iter().all(|&end| end >= log.end()), Breach::RecordLost, || {
                format!("the replicas of {} can be read up to {ends:?}, but it reached {}", log.topic, log.end())
            });
            let disorder = log.first_disorder();
            client.ledger.require(disorder.is_none(), Breach::LogWrong, || {
                format!("{} has a duplicate or a reordering at {disorder:?}", log.topic)
            });
        });
    }
}

/// Asks once for what a replica has from `position` on, of any topic, and checks only its checksums.
pub(crate) async fn sample(
    ledger: Rc<Ledger>,
    broker: i32,
    id: PartitionId,
    position: i64,
    rng: Rng,
) -> turmoil::Result {
    let mut client = Client::new(ledger, rng);
    if let Some(response) = client.exchange(broker, 13, &[request(id, position, 0)]).await.pop() {
        client.ledger.accepts(id, &response.responses[0].partitions[0]);
    }
    Ok(())
}

fn request(id: PartitionId, position: i64, max_wait_ms: i32) -> FetchRequest {
    let mut request = requests::fetch("", &[(id.index, position)]);
    (request.topics[0].topic_id, request.max_wait_ms) = (id.topic, max_wait_ms);
    // A follower serves only consumers that name a rack.
    request.rack_id = "anywhere".into();
    request
}

async fn read_to_end(client: &mut Client, id: PartitionId, mut position: i64) -> i64 {
    loop {
        match fetch(client, id, position, 0).await {
            Some(next) if next == position => return position,
            Some(next) => position = next,
            None => client.back_off().await,
        }
    }
}

/// Fetches and checks, and returns the next position if the fetch succeeded.
pub(super) async fn fetch(client: &mut Client, id: PartitionId, position: i64, max_wait_ms: i32) -> Option<i64> {
    let before =
        client.ledger.with_log(id, |log| Before { start: log.start.acknowledged, end: log.end(), position })?;
    let response = client.try_call(13, &request(id, position, max_wait_ms)).await?;
    let found = Some(&response.responses[0].partitions[0]).filter(|found| client.ledger.accepts(id, found))?;
    client.ledger.with_log(id, |log| client.can_rely_on(log).then(|| check(&client.ledger, log, &before, found))?)?
}

fn check(ledger: &Ledger, log: &mut Log, before: &Before, found: &PartitionData) -> Option<i64> {
    let (topic, code, mut position) = (log.topic, found.error_code, before.position);
    let may_lag = !ledger.answers_are_fresh();
    ledger.require(may_lag || code != ErrorCode::UNKNOWN_TOPIC_ID, Breach::TopicChangeLost, || {
        format!("{topic} has vanished")
    });
    let is_missing = code == ErrorCode::OFFSET_OUT_OF_RANGE && position >= log.start.requested;
    ledger.require(may_lag || !is_missing, Breach::RecordLost, || format!("{topic} no longer reaches {position}"));
    if code != ErrorCode::NONE {
        return None;
    }
    let (start, end) = (found.log_start_offset, found.high_watermark);
    ledger.require(start <= log.start.requested && (may_lag || end >= before.end), Breach::RecordLost, || {
        format!("{topic} has {start}..{end}, and had {}..{}", log.start.requested, before.end)
    });
    ledger.require(may_lag || start >= before.start, Breach::LogWrong, || {
        format!("{topic} starts at {start}, after its records below {} were deleted", before.start)
    });
    // The first batch may begin before the position.
    for (offset, value) in requests::records_of(found).into_iter().skip_while(|&(offset, _)| offset < before.position) {
        ledger.require(offset == position, Breach::RecordLost, || format!("{topic} goes from {position} to {offset}"));
        ledger.place(log, offset, Stamp::of_value(&value));
        ledger.count(Event::RecordRead);
        position += 1;
    }
    Some(position)
}
