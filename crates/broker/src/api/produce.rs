//! Produce is served in two steps, so that its connection can go on reading while the disk works.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use kampa_host::Alarm;
use kampa_protocol::batch::{BatchHeader, RecordError, Rules, TimestampType, ValidationError};
use kampa_protocol::messages::produce::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceData, PartitionProduceResponse,
    ProduceRequest, ProduceResponse, TopicProduceResponse,
};
use kampa_protocol::{ErrorCode, Offset, ProducerId, Timestamp};
use kampa_replication::{Acks, CommitPoint, Partition, PartitionError};

use super::cluster::Address;
use super::leader_hints::LeaderHints;
use super::permits::{Permits, TRANSACTIONS_V2_SINCE};
use super::{Call, Refusal, RequestError};
use crate::view::{LocalTopic, TopicRef};

/// Earlier versions carry the message formats from before Kafka 0.11.
const VERSION_MIN: i16 = 3;

/// Earlier clients do not know that `KAFKA_STORAGE_ERROR` may pass.
const STORAGE_ERROR_SINCE: i16 = 4;

/// How long after a refusal the batches that were in flight behind it may still arrive.
const IN_FLIGHT_WINDOW: Duration = Duration::from_secs(5);

/// For a batch that [may have overtaken](may_have_overtaken) another. Every client retries after it, in order.
const NOT_YET: ErrorCode = ErrorCode::REQUEST_TIMED_OUT;

/// A Produce whose batches have been appended or refused.
pub(crate) struct Unacknowledged {
    response: ProduceResponse,
    acks: Acks,
    waits: Vec<Wait>,
}

struct Wait {
    partition: Arc<Partition>,
    point: CommitPoint,
    /// Only a wait for other brokers has one. To give up on this broker's own disk would just bring a retry.
    deadline: Option<Instant>,
    /// The topic's place in the response, and the partition's in the topic.
    place: (usize, usize),
}

/// Appends the request's batches. There is nothing to acknowledge with `acks=0`.
pub(crate) async fn handle(call: &Call<'_>, request: ProduceRequest) -> Result<Option<Unacknowledged>, RequestError> {
    let (view, now, admitted) = (call.node.view(), call.node.timestamp(), admit(call, &request));
    let (mut responses, mut waits) = (Vec::with_capacity(request.topic_data.len()), Vec::new());
    let (acks, mut deadline) = (if request.acks == -1 { Acks::All } else { Acks::Leader }, None);
    let permits = if admitted.is_ok() { Permits::obtain(call, &view, &request).await } else { Permits::default() };
    let timeout = Duration::from_millis(request.timeout_ms.try_into().unwrap_or(0));
    for data in request.topic_data {
        let topic = admitted
            .clone()
            .and_then(|()| writable(view.topic(TopicRef::new(call.version() >= 13, &data.name, data.topic_id))));
        let mut partition_responses = Vec::with_capacity(data.partition_data.len());
        for data in data.partition_data {
            let (index, place) = (data.index, (responses.len(), partition_responses.len()));
            let appended = match &topic {
                Ok(topic) => append(call, topic, data, acks, &permits, now).await,
                Err(refusal) => Err(refusal.clone().into()),
            };
            partition_responses.push(match appended {
                Ok((response, partition, point)) => {
                    let state = topic.as_ref().ok().and_then(|topic| topic.state(index));
                    let awaits_others = acks == Acks::All && state.is_some_and(|state| state.replicas.len() > 1);
                    let deadline =
                        awaits_others.then(|| *deadline.get_or_insert_with(|| call.node.host.now() + timeout));
                    waits.push(Wait { partition: partition.clone(), point, deadline, place });
                    response
                }
                Err(mut failure) => {
                    if failure.refusal.code != NOT_YET {
                        *call.peer.refused_at.lock() = Some(call.node.host.now());
                    }
                    if failure.refusal.code == ErrorCode::KAFKA_STORAGE_ERROR && call.version() < STORAGE_ERROR_SINCE {
                        failure.refusal.code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
                    }
                    let partition = topic.as_ref().ok().and_then(|topic| topic.partition(index).ok());
                    // By this a producer tells whether its earlier records have been lost or have merely expired.
                    let log_start_offset = Offset::to_wire(partition.map(|it| it.log().offsets().start));
                    PartitionProduceResponse { log_start_offset, ..failure.into_response(index) }
                }
            });
        }
        let (name, topic_id) = (data.name, data.topic_id);
        responses.push(TopicProduceResponse { name, topic_id, partition_responses, ..Default::default() });
    }
    if request.acks != 0 {
        return Ok(Some(Unacknowledged { response: ProduceResponse { responses, ..Default::default() }, acks, waits }));
    }
    let mut messages = responses.iter().flat_map(|topic| &topic.partition_responses).flat_map(|it| &it.error_message);
    messages.next().map_or(Ok(None), |message| Err(RequestError::Unacknowledgeable(format!("{message:?}"))))
}

fn admit(call: &Call<'_>, request: &ProduceRequest) -> Result<(), Refusal> {
    if call.version() < VERSION_MIN {
        tracing::warn!("refused a producer at {} from before Kafka 0.11; upgrade it", call.peer.remote);
        Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, "Clients from before Kafka 0.11 are not served."))
    } else if !(-1..=1).contains(&request.acks) {
        Err(Refusal::new(ErrorCode::INVALID_REQUIRED_ACKS, "acks must be 0, 1 or all."))
    } else {
        Ok(())
    }
}

fn writable(topic: Result<&LocalTopic, PartitionError>) -> Result<&LocalTopic, Refusal> {
    let topic = topic?;
    if topic.settings.is_internal {
        let message = format!("Cannot append to internal topic {}", topic.topic.name);
        return Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message));
    }
    Ok(topic)
}

async fn append<'a>(
    call: &Call<'_>,
    topic: &'a LocalTopic,
    PartitionProduceData { index, records, .. }: PartitionProduceData,
    acks: Acks,
    permits: &Permits,
    now: Timestamp,
) -> Result<(PartitionProduceResponse, &'a Arc<Partition>, CommitPoint), Failure> {
    let (node, partition) = (call.node, topic.partition(index).map_err(Refusal::from)?);
    let rules = Rules { now, zstd_allowed: call.version() >= 7, ..topic.settings.rules };
    let batch = node.validator.validate(&*node.host, records.into_bytes().unwrap_or_default(), rules).await?;
    let permit = batch.header.is_transactional().then(|| permits.get(call, partition, &batch.header)).transpose()?;
    if may_have_overtaken(call, partition, &batch.header) {
        return Err(Refusal::new(NOT_YET, "An earlier batch of this producer may have been refused.").into());
    }
    partition.room().await.map_err(Refusal::from)?;
    let appended = match permit {
        Some(permit) => {
            partition.append_transactional(acks, batch, permit, call.version() >= TRANSACTIONS_V2_SINCE, now)
        }
        None => partition.append_for(acks, batch, now),
    };
    let (appended, point) = appended.map_err(Refusal::from)?;
    let response = PartitionProduceResponse {
        index,
        base_offset: appended.base_offset.0,
        // Kafka also gives a retry its first timestamp back, whichever clock that came from.
        log_append_time_ms: Timestamp::to_wire(
            (rules.timestamp_type == TimestampType::LogAppendTime || appended.is_duplicate)
                .then_some(appended.timestamp),
        ),
        log_start_offset: partition.log().offsets().start.0,
        ..Default::default()
    };
    Ok((response, partition, point))
}

/// A log takes any sequence from a producer that it does not know. So if a producer's first batch is refused, say just
/// before this broker learns that it leads, the second would be taken in its place (KAFKA-15591). A producer whose
/// state has merely expired is held up for a moment at worst.
fn may_have_overtaken(call: &Call<'_>, partition: &Partition, header: &BatchHeader) -> bool {
    header.base_sequence > 0
        && call.peer.refused_at.lock().is_some_and(|at| call.node.host.now() < at + IN_FLIGHT_WINDOW)
        && partition.log().producer(ProducerId(header.producer_id)).is_none()
}

impl Unacknowledged {
    /// Ready once every batch is acknowledged, refused or out of time.
    pub(crate) fn poll_settled(&mut self, cx: &mut Context<'_>, alarm: &mut Alarm) -> Poll<()> {
        // The last append is the last to be committed, so waiting for it first usually takes one wake-up.
        while let Some(Wait { partition, point, deadline, place }) = self.waits.last() {
            let outcome = match (partition.poll_acknowledged(cx, self.acks, *point), *deadline) {
                (Poll::Pending, Some(deadline)) => {
                    alarm.poll_until(cx, deadline).map(|()| Err(PartitionError::TimedOut))
                }
                (outcome, _) => outcome,
            };
            if let Err(error) = ready!(outcome) {
                let response = &mut self.response.responses[place.0].partition_responses[place.1];
                *response = Failure::from(Refusal::from(error)).into_response(response.index);
            }
            self.waits.pop();
        }
        Poll::Ready(())
    }

    pub(crate) fn into_response(mut self, call: &Call<'_>) -> ProduceResponse {
        self.response.node_endpoints = hint_at_leaders(call, &mut self.response.responses);
        self.response
    }
}

/// Names the leader of each partition that has moved, and returns where those leaders are.
fn hint_at_leaders(call: &Call<'_>, responses: &mut [TopicProduceResponse]) -> Vec<NodeEndpoint> {
    let mut hints = LeaderHints::default();
    for TopicProduceResponse { name, topic_id, partition_responses, .. } in responses {
        for response in partition_responses {
            if let Some((leader, epoch)) = hints.name(
                call,
                response.error_code,
                TopicRef::new(call.version() >= 13, name, *topic_id),
                response.index,
            ) {
                response.current_leader =
                    LeaderIdAndEpoch { leader_id: leader.0, leader_epoch: epoch.0, ..Default::default() };
            }
        }
    }
    let endpoint =
        |Address { id, host, port, rack }| NodeEndpoint { node_id: id, host, port, rack, ..Default::default() };
    hints.addresses(call).map(endpoint).collect()
}

/// A refusal, with the records that are to blame for it.
struct Failure {
    refusal: Refusal,
    records: Vec<RecordError>,
}

impl Failure {
    fn into_response(self, index: i32) -> PartitionProduceResponse {
        let blame = |error: RecordError| BatchIndexAndErrorMessage {
            batch_index: error.batch_index,
            batch_index_error_message: Some(error.fault.to_string().into()),
            ..Default::default()
        };
        PartitionProduceResponse {
            index,
            error_code: self.refusal.code,
            error_message: Some(self.refusal.message),
            base_offset: -1,
            record_errors: self.records.into_iter().map(blame).collect(),
            ..Default::default()
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, records: Vec::new() }
    }
}

impl From<ValidationError> for Failure {
    fn from(error: ValidationError) -> Self {
        Self { records: error.record_errors().to_vec(), refusal: error.into() }
    }
}
