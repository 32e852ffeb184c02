use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use kampa_metadata::PartitionState;
use kampa_protocol::messages::fetch::{
    AbortedTransaction, EpochEndOffset, FetchRequest, FetchResponse, FetchTopic, FetchableTopicResponse,
    LeaderIdAndEpoch, NodeEndpoint, PartitionData,
};
use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch, Offset, Records, Str};
use kampa_replication::fetch::{Answer, Key, Position, Reader, Session};
use kampa_replication::{FollowerId, Partition, PartitionError, ack};
use kampa_storage::Chunk;

use super::cluster::Address;
use super::leader_hints::LeaderHints;
use super::refusal::WireError;
use super::{Call, READ_COMMITTED};
use crate::net::Hold;
use crate::view::{TopicRef, View};

/// Earlier versions carry the message formats from before Kafka 0.11.
pub(super) const VERSION_MIN: i16 = 4;

/// How long a follower's new high watermark waits for records to travel with. Under load they always come.
const HIGH_WATERMARK_LINGER: Duration = Duration::from_millis(10);

/// Waits for records until `poll_given_up` is ready, which it must be by the deadline that it is given. The response's
/// records are detached, pushed onto `chunks`, and counted in `hold`.
pub(crate) async fn handle(
    call: &Call<'_>,
    request: FetchRequest,
    mut poll_given_up: impl FnMut(&mut Context<'_>, Instant) -> Poll<()>,
    chunks: &mut Vec<Chunk>,
    hold: &mut Hold,
) -> FetchResponse {
    let (node, host) = (call.node, &*call.node.host);
    if call.version() < VERSION_MIN {
        tracing::warn!("refused a consumer at {} from before Kafka 0.11; upgrade it", call.peer.remote);
        return FetchResponse { responses: request.topics.into_iter().map(too_old).collect(), ..Default::default() };
    }
    let reader = reader(&request);
    let mut lease = match node.sessions.lease(host, request.session_id, request.session_epoch, reader.is_follower()) {
        Ok(lease) => lease,
        Err(error) => return FetchResponse { error_code: error.code(), ..Default::default() },
    };
    let (session, by_id) = (&mut *lease.session, call.version() >= 13);
    // The response could not name the partitions that the session already has.
    if session.uses_topic_ids() == Some(!by_id) {
        return FetchResponse { error_code: ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR, ..Default::default() };
    }
    update(session, &request, reader);

    let view = node.view();
    let max_bytes = size(request.max_bytes).min(view.config.broker.fetch_max_bytes);
    let min_bytes = size(request.min_bytes).min(max_bytes);
    let rack = (reader == Reader::RackAwareConsumer).then_some(&request.rack_id);
    let resolve = |key: &Key| resolve(call, &view, key, rack);
    let mut deadline = host.now() + Duration::from_millis(size(request.max_wait_ms) as u64);
    session.refresh(resolve);
    let mut waiting = request.max_wait_ms > 0 && session.partition_count() > 0;
    while waiting && !session.is_ready(min_bytes) {
        if reader.is_follower() && session.has_news() {
            deadline = deadline.min(host.now() + HIGH_WATERMARK_LINGER);
        }
        let poll_news = |cx: &mut Context<'_>| match session.poll_news(cx) {
            Poll::Ready(()) => Poll::Ready(min_bytes == 1 || host.now() < deadline),
            Poll::Pending => poll_given_up(cx, deadline).map(|()| false),
        };
        waiting = poll_fn(poll_news).await;
        session.refresh(resolve);
    }

    let (mut responses, read_committed) = (Vec::new(), request.isolation_level == READ_COMMITTED);
    let on_answer = |answer: Answer<'_>| {
        let mut data = data(&answer, reader, read_committed);
        if let Ok(bounds) = &answer.bounds {
            ack::set_cleaned_everywhere(&mut data, bounds.cleaned_everywhere);
        }
        push(&mut responses, answer.key, data);
    };
    hold.begin(node).await;
    session.read(host, max_bytes, chunks, |read| hold.add(read), on_answer).await;
    let node_endpoints = hint_at_leaders(call, &mut responses, by_id);
    FetchResponse { session_id: lease.release(host.now()), responses, node_endpoints, ..Default::default() }
}

fn reader(FetchRequest { replica_state, rack_id, .. }: &FetchRequest) -> Reader {
    match (BrokerId::from_wire(replica_state.replica_id), replica_state.replica_epoch.try_into()) {
        (Some(broker), Ok(broker_epoch)) => Reader::Follower(FollowerId { broker, broker_epoch }),
        _ if rack_id.is_empty() => Reader::Consumer,
        _ => Reader::RackAwareConsumer,
    }
}

fn size(wire: i32) -> usize {
    wire.try_into().unwrap_or(0)
}

fn update(session: &mut Session, request: &FetchRequest, reader: Reader) {
    for topic in &request.topics {
        for wanted in &topic.partitions {
            let key = Key { topic: topic.topic.clone(), topic_id: topic.topic_id, index: wanted.partition };
            let position = Position {
                offset: Offset(wanted.fetch_offset),
                max_bytes: size(wanted.partition_max_bytes),
                epoch: LeaderEpoch::from_wire(wanted.current_leader_epoch),
                last_fetched_epoch: LeaderEpoch::from_wire(wanted.last_fetched_epoch),
                reader,
                read_committed: request.isolation_level == READ_COMMITTED,
            };
            session.seek(key, position);
        }
    }
    // Only a fetch that goes on with a session can forget.
    let forgotten = request.forgotten_topics_data.iter().filter(|_| request.session_epoch > 0);
    session.forget(forgotten.flat_map(|topic| {
        topic.partitions.iter().map(|&index| Key { topic: topic.topic.clone(), topic_id: topic.topic_id, index })
    }));
}

fn resolve(call: &Call<'_>, view: &View, key: &Key, rack: Option<&Str>) -> Result<Arc<Partition>, PartitionError> {
    let topic = view.topic(TopicRef::new(call.version() >= 13, &key.topic, key.topic_id))?;
    let led_here = topic.state(key.index).filter(|state| state.leader == Some(call.node.id));
    match led_here.zip(rack).and_then(|(state, rack)| nearer_replica(view, state, rack)) {
        Some(replica) => Err(PartitionError::NearerReplica(replica)),
        None => topic.partition(key.index).cloned(),
    }
}

/// An in-sync follower in a consumer's rack, unless the leader is there too.
fn nearer_replica(view: &View, state: &PartitionState, rack: &Str) -> Option<BrokerId> {
    let is_near = |&id: &BrokerId| {
        view.image
            .broker(id)
            .is_some_and(|broker| broker.is_active() && broker.registration.rack.as_ref() == Some(rack))
    };
    state.isr.iter().copied().find(is_near).filter(|_| !state.leader.as_ref().is_some_and(is_near))
}

fn data(
    &Answer { key, ref bounds, bytes, ref aborted }: &Answer<'_>,
    reader: Reader,
    read_committed: bool,
) -> PartitionData {
    let listed = |it: &kampa_storage::AbortedTransaction| AbortedTransaction {
        producer_id: it.producer.0,
        first_offset: it.first_offset.0,
        ..Default::default()
    };
    match bounds {
        Ok(bounds) => PartitionData {
            partition_index: key.index,
            high_watermark: bounds.high_watermark.0,
            last_stable_offset: bounds.last_stable.0,
            log_start_offset: bounds.start.0,
            aborted_transactions: read_committed.then(|| aborted.iter().map(listed).collect()),
            records: if bytes == 0 { Records::default() } else { Records::Detached { len: bytes } },
            ..Default::default()
        },
        Err(PartitionError::Diverged(ours)) => PartitionData {
            diverging_epoch: EpochEndOffset { epoch: ours.epoch.0, end_offset: ours.end.0, ..Default::default() },
            ..failed(key.index, ErrorCode::NONE)
        },
        Err(PartitionError::NearerReplica(replica)) => {
            PartitionData { preferred_read_replica: replica.0, ..failed(key.index, ErrorCode::NONE) }
        }
        Err(error @ PartitionError::OutOfRange { start }) if reader.is_follower() => {
            PartitionData { log_start_offset: start.0, ..failed(key.index, error.code()) }
        }
        Err(error) => {
            if let PartitionError::Storage(error) = error {
                tracing::error!("cannot serve a fetch: {error}");
            }
            failed(key.index, error.code())
        }
    }
}

fn push(responses: &mut Vec<FetchableTopicResponse>, key: &Key, data: PartitionData) {
    match responses.last_mut().filter(|last| last.topic_id == key.topic_id && last.topic == key.topic) {
        Some(last) => last.partitions.push(data),
        None => responses.push(FetchableTopicResponse {
            topic: key.topic.clone(),
            topic_id: key.topic_id,
            partitions: vec![data],
            ..Default::default()
        }),
    }
}

/// Names the leader of each partition that has moved, and returns where those leaders are.
fn hint_at_leaders(call: &Call<'_>, responses: &mut [FetchableTopicResponse], by_id: bool) -> Vec<NodeEndpoint> {
    let mut hints = LeaderHints::default();
    for FetchableTopicResponse { topic, topic_id, partitions, .. } in responses {
        for data in partitions {
            if let Some((leader, epoch)) =
                hints.name(call, data.error_code, TopicRef::new(by_id, topic, *topic_id), data.partition_index)
            {
                data.current_leader =
                    LeaderIdAndEpoch { leader_id: leader.0, leader_epoch: epoch.0, ..Default::default() };
            }
        }
    }
    let endpoint =
        |Address { id, host, port, rack }| NodeEndpoint { node_id: id, host, port, rack, ..Default::default() };
    hints.addresses(call).map(endpoint).collect()
}

fn failed(partition_index: i32, error_code: ErrorCode) -> PartitionData {
    PartitionData { partition_index, error_code, high_watermark: -1, aborted_transactions: None, ..Default::default() }
}

fn too_old(FetchTopic { topic, partitions, .. }: FetchTopic) -> FetchableTopicResponse {
    let partitions = partitions.iter().map(|wanted| failed(wanted.partition, ErrorCode::UNSUPPORTED_VERSION)).collect();
    FetchableTopicResponse { topic, partitions, ..Default::default() }
}
