//! All that a producer has yet to deliver, and what each answer from a broker means for it. Nothing here waits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use kampa_host::Host;
use kampa_protocol::batch::{BatchHeader, RecordBatch};
use kampa_protocol::messages::metadata::MetadataResponse;
use kampa_protocol::messages::produce::PartitionProduceResponse;
use kampa_protocol::{BrokerId, ErrorCode, Offset, Str, Timestamp};
use tokio::sync::mpsc::UnboundedSender;

use super::partitioner::Turn;
use super::queue::{Identity, Queue};
use super::{Delivery, Message, ProduceError, ProducerConfig, partition_for_key};
use crate::{ClientError, TopicPartition};

pub(super) enum Pushed {
    Appended,
    Opened { after_full: bool },
    NoRoom,
    UnknownTopic,
}

/// Names a batch in flight: the first unanswered one of its partition and attempt.
pub(super) struct Ticket {
    pub(super) partition: TopicPartition,
    attempt: u64,
}

struct Topic {
    /// Never empty.
    queues: Vec<Queue>,
    turn: Turn,
}

pub(super) struct Outbox {
    config: ProducerConfig,
    topics: BTreeMap<Str, Topic>,
    buffered: usize,
    identity: Option<Identity>,
    /// The latest fault that was waited out, which is the likely cause of a timeout.
    setback: Option<Arc<ClientError>>,
    failure: Option<ProduceError>,
    deliveries: Option<UnboundedSender<Delivery>>,
    requests: usize,
}

impl Outbox {
    pub(super) fn new(config: ProducerConfig) -> Self {
        let topics = BTreeMap::new();
        Self {
            config,
            topics,
            buffered: 0,
            identity: None,
            setback: None,
            failure: None,
            deliveries: None,
            requests: 0,
        }
    }

    pub(super) fn report_to(&mut self, deliveries: UnboundedSender<Delivery>) {
        self.deliveries = Some(deliveries);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buffered == 0
    }

    pub(super) fn has_room(&self) -> bool {
        self.buffered <= self.config.buffer_bytes
    }

    pub(super) fn failure(&self) -> Option<&ProduceError> {
        self.failure.as_ref()
    }

    pub(super) fn first_undelivered(&self) -> Option<u64> {
        self.queues().filter_map(Queue::first_number).chain(self.failure().map(ProduceError::number)).min()
    }

    pub(super) fn push(
        &mut self,
        topic: &str,
        message: &Message<'_>,
        timestamp: Timestamp,
        number: u64,
        host: &dyn Host,
    ) -> Result<Pushed, ProduceError> {
        let (size, limit) = (message.size(), self.config.request_bytes);
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        } else if BatchHeader::LEN + size > limit {
            return Err(ProduceError::TooLarge { number, size: BatchHeader::LEN + size, limit });
        } else if !self.has_room() {
            return Ok(Pushed::NoRoom);
        }
        let Some(Topic { queues, turn }) = self.topics.get_mut(topic) else { return Ok(Pushed::UnknownTopic) };
        let index = match message.key {
            Some(key) => partition_for_key(key, queues.len()),
            None => turn.take(self.config.keyless, size, queues.len(), |index| queues[index].leader.is_some()),
        };
        let queue = &mut queues[index];
        let after_full = queue.make_room(size, &self.config);
        let pushed = if queue.has_open_batch() {
            Pushed::Appended
        } else {
            queue.open(if after_full { self.config.batch_bytes } else { 0 }, &self.config, host.now());
            queue.identity = queue.identity.or(self.identity);
            Pushed::Opened { after_full }
        };
        queue.push(message, timestamp, number, size);
        self.buffered += size;
        Ok(pushed)
    }

    fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.topics.values().flat_map(|topic| &topic.queues)
    }

    fn busy_queues(&self) -> impl Iterator<Item = &Queue> {
        self.queues().filter(|queue| queue.waiting_since().is_some())
    }

    fn partitions_where(&self, holds: impl Fn(&Queue) -> bool) -> Vec<TopicPartition> {
        let mut found = Vec::new();
        for (name, topic) in &self.topics {
            let chosen = (0..).zip(&topic.queues).filter(|(_, queue)| holds(queue));
            found.extend(chosen.map(|(index, _)| TopicPartition::new(name.clone(), index)));
        }
        found
    }

    fn queue(&mut self, partition: &TopicPartition) -> &mut Queue {
        &mut self.topics.get_mut(&partition.topic).expect("topics are never removed").queues[partition.index as usize]
    }

    pub(super) fn topic_names(&self) -> Vec<Str> {
        self.topics.keys().cloned().collect()
    }

    pub(super) fn leaders(&self) -> BTreeSet<BrokerId> {
        self.queues().filter_map(|queue| queue.leader).collect()
    }

    pub(super) fn lacks_leader(&self) -> bool {
        self.busy_queues().any(|queue| queue.leader.is_none())
    }

    pub(super) fn lacks_identity(&self) -> bool {
        self.config.idempotent && self.busy_queues().any(|queue| queue.identity.is_none())
    }

    pub(super) fn identify(&mut self, identity: Identity) {
        self.identity = Some(identity);
        for queue in self.topics.values_mut().flat_map(|topic| &mut topic.queues) {
            queue.identity.get_or_insert(identity);
        }
    }

    /// The partitions whose records wait for them to join a transaction, if there are any, and whose that is.
    pub(super) fn unenlisted(&self) -> Option<(Identity, Vec<TopicPartition>)> {
        let identity = self.config.transactions.as_ref().and(self.identity)?;
        let partitions = self.partitions_where(|queue| !queue.is_enlisted && queue.waiting_since().is_some());
        (!partitions.is_empty()).then_some((identity, partitions))
    }

    pub(super) fn enlist(&mut self, partitions: &[TopicPartition]) {
        partitions.iter().for_each(|partition| self.queue(partition).is_enlisted = true);
    }

    /// Makes the next record begin a new transaction. If one was open, returns whose it was.
    pub(super) fn close_transaction(&mut self) -> Option<Identity> {
        let enlisted = self.partitions_where(|queue| queue.is_enlisted);
        enlisted.iter().for_each(|partition| self.queue(partition).is_enlisted = false);
        self.identity.filter(|_| !enlisted.is_empty())
    }

    /// Adds new partitions, and finds leaders for those without. The others hear of a change from their old leader.
    pub(super) fn learn(&mut self, metadata: &MetadataResponse, random: usize) {
        for found in metadata.topics.iter().filter(|topic| !topic.partitions.is_empty()) {
            let topic = self.topics.entry(found.name.clone().unwrap_or_default());
            let Topic { queues, .. } = topic.or_insert(Topic { queues: Vec::new(), turn: Turn::starting_at(random) });
            queues.resize_with(queues.len().max(found.partitions.len()), Queue::default);
            for partition in &found.partitions {
                if let Some(queue) = queues.get_mut(partition.partition_index as usize) {
                    queue.leader = queue.leader.or(BrokerId::from_wire(partition.leader_id));
                }
            }
        }
    }

    pub(super) fn has_work_for(&self, broker: BrokerId) -> bool {
        self.queues().any(|queue| queue.leader == Some(broker) && queue.can_send(&self.config))
    }

    /// The batches of the next request to `broker`.
    pub(super) fn take_for(&mut self, broker: BrokerId) -> (Vec<Ticket>, Vec<RecordBatch>) {
        let mut ready = self.partitions_where(|queue| queue.leader == Some(broker) && queue.can_send(&self.config));
        // Each request starts at another partition, so that none is always left out of a full one.
        self.requests = self.requests.wrapping_add(1);
        let start = self.requests.checked_rem(ready.len()).unwrap_or(0);
        ready.rotate_left(start);
        let (mut taken, mut bytes) = (Vec::new(), 0);
        for partition in ready {
            let queue = self.queue(&partition);
            let batch = queue.send();
            bytes += batch.header.size();
            taken.push((Ticket { partition, attempt: queue.attempt }, batch));
            if bytes >= self.config.request_bytes {
                break;
            }
        }
        taken.sort_by(|(one, _), (other, _)| one.partition.cmp(&other.partition));
        taken.into_iter().unzip()
    }

    /// Acts on a broker's answer, and returns a refusal that is being waited out.
    pub(super) fn settle(&mut self, ticket: Ticket, answer: &PartitionProduceResponse) -> Option<Arc<ClientError>> {
        let (Ticket { partition, attempt }, retries) = (ticket, self.config.retries);
        // A new identity would abort the transaction, and with it records that have been acknowledged.
        let may_start_afresh = self.config.transactions.is_none();
        let queue = self.queue(&partition);
        if attempt != queue.attempt {
            return None;
        }
        let code = answer.error_code;
        if matches!(code, ErrorCode::NONE | ErrorCode::DUPLICATE_SEQUENCE_NUMBER) {
            let delivered = queue.acknowledge();
            self.buffered -= delivered.bytes;
            if let Some(deliveries) = &self.deliveries {
                let base_offset = Offset::from_wire(answer.base_offset);
                let _ = deliveries.send(Delivery { partition, base_offset, numbers: delivered.numbers });
            }
            return None;
        }
        queue.rewind();
        // Halving finds the one record at fault, if there is one, and lets those before it through.
        let too_large = matches!(code, ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE);
        if (too_large || code == ErrorCode::INVALID_RECORD) && queue.split() {
            return None;
        }
        let detail = answer.record_errors.first().and_then(|error| error.batch_index_error_message.clone());
        let cure = too_large.then_some("raise the topic's max.message.bytes".into());
        let message = cure.or(detail).or(answer.error_message.clone());
        let error = Arc::new(ClientError::Refused { action: format!("write to {partition}"), code, message });
        let forgotten = may_start_afresh
            && matches!(code, ErrorCode::UNKNOWN_PRODUCER_ID | ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
        if !(code.is_retriable() || forgotten) || queue.refusals >= retries {
            self.abandon(&partition, error);
            return None;
        }
        queue.refusals += 1;
        queue.leader = None;
        if forgotten {
            queue.forget_identity();
            self.identity = None;
        }
        self.setback = Some(error.clone());
        Some(error)
    }

    /// The connection to `broker` has failed, and with it all that was in flight there.
    pub(super) fn disconnect(&mut self, broker: BrokerId, error: ClientError) {
        let (error, retries) = (Arc::new(error), self.config.retries);
        for partition in self.partitions_where(|queue| queue.leader == Some(broker)) {
            let queue = self.queue(&partition);
            // A batch that was on its way may have been stored, so to send it again is a retry.
            queue.refusals = queue.refusals.saturating_add(queue.awaits_answer().into());
            queue.rewind();
            queue.leader = None;
            if queue.refusals > retries {
                self.abandon(&partition, error.clone());
            }
        }
        self.set_back(error);
    }

    /// Notes a fault that holds up delivery. One that cannot pass ends it.
    pub(super) fn set_back(&mut self, error: Arc<ClientError>) {
        if !error.is_retriable() {
            self.partitions_where(|_| true).iter().for_each(|partition| self.abandon(partition, error.clone()));
        }
        self.setback = Some(error);
    }

    /// Gives up the partitions whose oldest record has run out of time.
    pub(super) fn expire(&mut self, now: Instant) {
        let timeout = self.config.delivery_timeout;
        for partition in self.partitions_where(|queue| queue.waiting_since().is_some_and(|at| now - at > timeout)) {
            let (action, code) = (format!("write to {partition} within {timeout:?}"), ErrorCode::REQUEST_TIMED_OUT);
            let message = self.setback.as_ref().map(|setback| setback.to_string().into());
            self.abandon(&partition, Arc::new(ClientError::Refused { action, code, message }));
        }
    }

    fn abandon(&mut self, partition: &TopicPartition, cause: Arc<ClientError>) {
        let Some((number, bytes)) = self.queue(partition).abandon() else { return };
        self.buffered -= bytes;
        self.fail(ProduceError::Undelivered { number, cause });
    }

    /// Stops the producer. Of several failures, the earliest record's is kept.
    pub(super) fn fail(&mut self, failure: ProduceError) {
        if self.failure.as_ref().is_none_or(|known| failure.number() < known.number()) {
            self.failure = Some(failure);
        }
    }
}

#[cfg(test)]
mod tests {
    use kampa_host::OsHost;
    use kampa_protocol::messages::metadata::{MetadataResponsePartition, MetadataResponseTopic};

    use super::*;

    #[tokio::test]
    async fn a_disconnect_uses_up_a_retry_only_for_a_batch_that_was_sent() {
        let partitions = vec![MetadataResponsePartition { leader_id: 1, ..Default::default() }];
        let topic = MetadataResponseTopic { name: Some("t".into()), partitions, ..Default::default() };
        for (retries, is_sent, fails) in [(0, true, true), (0, false, false), (1, true, false)] {
            let mut outbox = Outbox::new(ProducerConfig { retries, idempotent: false, ..Default::default() });
            outbox.learn(&MetadataResponse { topics: vec![topic.clone()], ..Default::default() }, 0);
            outbox.push("t", &Message::of(b"a"), Timestamp(0), 7, &OsHost::new().unwrap()).unwrap();
            if is_sent {
                outbox.take_for(BrokerId(1));
            }
            outbox.disconnect(BrokerId(1), ClientError::NoBrokers);
            assert_eq!((outbox.failure().is_some(), outbox.first_undelivered()), (fails, Some(7)));
        }
    }
}
