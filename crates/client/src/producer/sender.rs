//! The task that keeps one broker's connection full of Produce requests.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use kampa_protocol::batch::RecordBatch;
use kampa_protocol::messages::produce::{
    PartitionProduceData, PartitionProduceResponse, ProduceRequest, ProduceResponse, TopicProduceData,
};
use kampa_protocol::{ApiKey, BrokerId, ErrorCode, Records};

use super::outbox::Ticket;
use super::{Acks, Shared};
use crate::meters::millis_of;
use crate::peer::{millis, usual_versions};
use crate::{ClientError, Target, by_topic};

struct InFlight {
    correlation_id: i32,
    sent_at: Instant,
    tickets: Vec<Ticket>,
}

pub(super) async fn run(shared: Arc<Shared>, broker: BrokerId) {
    loop {
        shared.until(|outbox| outbox.has_work_for(broker)).await;
        let Err(error) = converse(&shared, broker).await else { continue };
        // Brokers close idle connections, so a loss is news only if the next attempt fails too.
        if !matches!(error, ClientError::Lost { .. }) && error.is_retriable() {
            shared.client.warn(&error);
        }
        shared.update(|outbox| outbox.disconnect(broker, error));
    }
}

/// Ends well if the connection closes while no answer is due.
async fn converse(shared: &Shared, broker: BrokerId) -> Result<(), ClientError> {
    let Shared { client, config, .. } = shared;
    let (host, timeout) = (client.host(), client.config().request_timeout);
    let mut peer = client.reach(&Target::Broker(broker)).await?;
    let version = peer.version::<ProduceRequest>(&usual_versions(ApiKey::PRODUCE))?;
    let mut in_flight: VecDeque<InFlight> = VecDeque::new();
    loop {
        let has_room = in_flight.len() < config.in_flight;
        let oldest = in_flight.front().map(|oldest| (oldest.correlation_id, oldest.sent_at + timeout));
        let answer = async {
            match oldest {
                Some((id, deadline)) => {
                    host.timeout_at(deadline, peer.connection.receive::<ProduceRequest>(version, id)).await
                }
                // Only a read notices that the broker has gone. Without acks, a write would count as delivered.
                None => Some(peer.connection.receive::<ProduceRequest>(version, 0).await),
            }
        };
        tokio::select! {
            biased;
            outcome = answer => {
                let Some(answered) = in_flight.pop_front() else { return Ok(()) };
                settle(shared, answered.tickets, &peer.check(ApiKey::PRODUCE, timeout, outcome)?);
                client.measure(|meters| meters.produce_millis.add(millis_of(host.now() - answered.sent_at)));
            }
            () = shared.until(|outbox| outbox.has_work_for(broker)), if has_room => {
                let (tickets, batches) = shared.outbox.lock().take_for(broker);
                let correlation_id = peer.connection.queue(version, &request(shared, &tickets, &batches));
                let sent_at = host.now();
                let outcome = host.timeout_at(sent_at + timeout, peer.connection.flush_with(&batches)).await;
                peer.check(ApiKey::PRODUCE, timeout, outcome)?;
                client.measure(|meters| {
                    batches.iter().for_each(|batch| meters.batch_bytes.add(batch.header.size() as f64));
                    meters.produced_records.add(batches.iter().map(|batch| f64::from(batch.header.record_count)).sum());
                });
                if config.acks == Acks::None {
                    let sent = PartitionProduceResponse { base_offset: -1, ..Default::default() };
                    shared.update(|outbox| tickets.into_iter().for_each(|ticket| drop(outbox.settle(ticket, &sent))));
                } else {
                    in_flight.push_back(InFlight { correlation_id, sent_at, tickets });
                }
            }
        }
    }
}

fn request(shared: &Shared, tickets: &[Ticket], batches: &[RecordBatch]) -> ProduceRequest {
    let partitions = tickets.iter().zip(batches).map(|(Ticket { partition, .. }, batch)| {
        let records = Records::Detached { len: batch.header.size() };
        (partition, PartitionProduceData { index: partition.index, records, ..Default::default() })
    });
    let topic = |name, partition_data| TopicProduceData { name, partition_data, ..Default::default() };
    ProduceRequest {
        transactional_id: shared.config.transactions.as_ref().map(|transactions| transactions.id.clone()),
        acks: shared.config.acks as i16,
        timeout_ms: millis(shared.client.config().request_timeout),
        topic_data: by_topic(partitions, topic),
        ..Default::default()
    }
}

fn settle(shared: &Shared, tickets: Vec<Ticket>, response: &ProduceResponse) {
    let mut answers = BTreeMap::new();
    for topic in &response.responses {
        answers.extend(topic.partition_responses.iter().map(|answer| ((topic.name.clone(), answer.index), answer)));
    }
    let missing = PartitionProduceResponse { error_code: ErrorCode::UNKNOWN_SERVER_ERROR, ..Default::default() };
    shared.update(|outbox| {
        for ticket in tickets {
            let answer = answers.get(&(ticket.partition.topic.clone(), ticket.partition.index));
            let refusal = outbox.settle(ticket, answer.unwrap_or(&&missing));
            // Leaders move in the normal course of things, but only a person can bring replicas back.
            if let Some(refusal) = refusal.filter(|refusal| refusal.code() == Some(ErrorCode::NOT_ENOUGH_REPLICAS)) {
                shared.client.warn(&refusal);
            }
        }
    });
}
