//! The state of one transactional id, and the rules by which its producer's requests change it.
//!
//! - An epoch ends when a new producer takes the id, when a transaction times out, and under version 2 of the protocol
//!   (KIP-890) with every transaction. Its markers then carry the next epoch, so partitions refuse late records too.
//! - The highest epoch is for such markers only. Before it would be handed out, the id gets a new producer id.
//! - Whoever ended an epoch may have missed the answer, and may ask again until the next epoch has been used.

use std::collections::BTreeSet;

use kampa_client::{TopicPartition, by_topic};
use kampa_protocol::batch::Outcome;
use kampa_protocol::{ProducerId, Timestamp};

use super::record::{TopicPartitions, TransactionLogValue};
use super::{Producer, Refusal};

/// Where a transactional id's latest transaction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Its producer has had none yet.
    Empty,
    /// It has partitions, and no outcome.
    Ongoing,
    /// Its outcome is decided, and its markers are being written.
    Prepare(Outcome),
    /// Every partition has its marker.
    Complete(Outcome),
}

/// Each state with Kafka's name for it, in the order of Kafka's numbers.
const STATES: [(State, &str); 6] = [
    (State::Empty, "Empty"),
    (State::Ongoing, "Ongoing"),
    (State::Prepare(Outcome::Commit), "PrepareCommit"),
    (State::Prepare(Outcome::Abort), "PrepareAbort"),
    (State::Complete(Outcome::Commit), "CompleteCommit"),
    (State::Complete(Outcome::Abort), "CompleteAbort"),
];

impl State {
    /// The state that a record's `transaction_status` stands for.
    pub fn from_status(status: i8) -> Option<Self> {
        Some(STATES.get(usize::try_from(status).ok()?)?.0)
    }

    /// Kafka's name for it.
    pub fn name(self) -> &'static str {
        STATES[self.status()].1
    }

    /// Whether Kafka has a state of this name, if only one that is never stored.
    pub(super) fn is_name(name: &str) -> bool {
        matches!(name, "Dead" | "PrepareEpochFence") || STATES.iter().any(|&(_, known)| known == name)
    }

    fn status(self) -> usize {
        STATES.iter().position(|&(state, _)| state == self).expect("every state is listed")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Transaction {
    pub(super) producer: Producer,
    /// The id that went with the last epoch, while a request in that epoch counts as a retry.
    previous: Option<ProducerId>,
    pub(super) state: State,
    /// Whether the latest transaction's markers carry a higher epoch than its records.
    pub(super) bumps_epoch: bool,
    pub(super) partitions: BTreeSet<TopicPartition>,
    pub(super) timeout_ms: i32,
    pub(super) started_at: Timestamp,
    pub(super) updated_at: Timestamp,
}

impl Transaction {
    pub(super) fn new(id: ProducerId, timeout_ms: i32) -> Self {
        Self {
            producer: Producer { id, epoch: 0 },
            previous: None,
            state: State::Empty,
            bumps_epoch: false,
            partitions: BTreeSet::new(),
            timeout_ms,
            started_at: Timestamp(-1),
            updated_at: Timestamp(-1),
        }
    }

    /// Starts an epoch for a new producer, or for the `current` one. A transaction that is open is aborted first.
    pub(super) fn init(&mut self, current: Option<Producer>, timeout_ms: i32) -> Result<(), Refusal> {
        let is_retry = current.is_some_and(|current| self.is_previous(current));
        if !is_retry && current.is_some_and(|current| current != self.producer) {
            return Err(Refusal::Fenced);
        }
        match self.state {
            State::Prepare(_) => return Err(Refusal::Ending),
            State::Ongoing => self.prepare(Outcome::Abort, true),
            _ if is_retry => {}
            _ => self.bump_epoch(),
        }
        if current.is_none() {
            self.previous = None;
        }
        if let State::Prepare(_) = self.state {
            return Err(Refusal::Ending);
        }
        (self.state, self.timeout_ms, self.started_at) = (State::Empty, timeout_ms, Timestamp(-1));
        Ok(())
    }

    /// Checks that a producer may use the id now.
    pub(super) fn admit(&self, producer: Producer) -> Result<(), Refusal> {
        if producer.id != self.producer.id {
            Err(Refusal::UnknownProducer)
        } else if producer.epoch != self.producer.epoch || producer.epoch == i16::MAX {
            Err(Refusal::Fenced)
        } else if let State::Prepare(_) = self.state {
            Err(Refusal::Ending)
        } else {
            Ok(())
        }
    }

    /// Adds partitions for a producer that has been [admitted](Self::admit), which may begin a transaction.
    pub(super) fn add(&mut self, partitions: &[TopicPartition], now: Timestamp) {
        if self.state != State::Ongoing {
            (self.state, self.started_at, self.previous) = (State::Ongoing, now, None);
        }
        self.partitions.extend(partitions.iter().cloned());
    }

    /// Ends the transaction as its producer asks.
    pub(super) fn end(
        &mut self,
        producer: Producer,
        outcome: Outcome,
        bumps_epoch: bool,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let is_retry = if bumps_epoch { self.is_previous(producer) } else { producer == self.producer };
        match self.state {
            // It has timed out. Kafka Streams recovers from being fenced, but not from an invalid state.
            State::Prepare(Outcome::Abort) | State::Complete(Outcome::Abort)
                if is_retry && bumps_epoch && outcome == Outcome::Commit =>
            {
                return Err(Refusal::Fenced);
            }
            State::Prepare(decided) | State::Complete(decided) if is_retry => {
                return if decided == outcome { Ok(()) } else { Err(Refusal::InvalidState) };
            }
            _ => self.admit(producer)?,
        }
        if self.state != State::Ongoing {
            // Under version 2 a producer cannot know whether a write that has failed began a transaction.
            if !bumps_epoch || outcome == Outcome::Commit {
                return Err(Refusal::InvalidState);
            }
            self.started_at = now;
        }
        self.prepare(outcome, bumps_epoch);
        Ok(())
    }

    pub(super) fn prepare(&mut self, outcome: Outcome, bumps_epoch: bool) {
        (self.state, self.bumps_epoch) = (State::Prepare(outcome), bumps_epoch);
        if bumps_epoch {
            self.bump_epoch();
        }
    }

    pub(super) fn complete(&mut self) {
        if let State::Prepare(outcome) = self.state {
            (self.state, self.partitions) = (State::Complete(outcome), BTreeSet::new());
        }
    }

    /// What the producer goes on with. If its epochs are used up, that takes the `spare` id.
    pub(super) fn hand_out(&mut self, spare: Option<ProducerId>) -> Result<Producer, Refusal> {
        if self.producer.epoch == i16::MAX {
            // The markers need the old id, here and after a failover.
            if let State::Prepare(_) = self.state {
                return Err(Refusal::Ending);
            }
            self.producer = Producer { id: spare.ok_or(Refusal::NeedsProducerId)?, epoch: 0 };
        }
        Ok(self.producer)
    }

    fn bump_epoch(&mut self) {
        self.previous = Some(self.producer.id);
        self.producer.epoch = self.producer.epoch.saturating_add(1);
    }

    fn is_previous(&self, producer: Producer) -> bool {
        let epoch = if producer.id == self.producer.id { self.producer.epoch - 1 } else { i16::MAX - 1 };
        self.previous == Some(producer.id) && producer.epoch == epoch
    }

    pub(super) fn topics<T>(&self, topic: impl Fn(kampa_protocol::Str, Vec<i32>) -> T) -> Vec<T> {
        by_topic(self.partitions.iter().map(|partition| (partition, partition.index)), topic)
    }

    pub(super) fn to_record(&self) -> TransactionLogValue {
        let topic = |topic, partition_ids| TopicPartitions { topic, partition_ids, ..Default::default() };
        TransactionLogValue {
            producer_id: self.producer.id.0,
            previous_producer_id: ProducerId::to_wire(self.previous),
            producer_epoch: self.producer.epoch,
            transaction_timeout_ms: self.timeout_ms,
            transaction_status: self.state.status() as i8,
            transaction_partitions: (self.state != State::Empty).then(|| self.topics(topic)),
            transaction_last_update_timestamp_ms: self.updated_at.0,
            transaction_start_timestamp_ms: self.started_at.0,
            client_transaction_version: if self.bumps_epoch { 2 } else { 0 },
            ..Default::default()
        }
    }

    /// `None` for Kafka's `Dead`, which is as good as a tombstone.
    pub(super) fn from_record(value: TransactionLogValue) -> Option<Self> {
        let topics = value.transaction_partitions.into_iter().flatten();
        let partitions = topics
            .flat_map(|it| it.partition_ids.into_iter().map(move |index| TopicPartition::new(it.topic.clone(), index)));
        Some(Self {
            producer: Producer { id: ProducerId(value.producer_id), epoch: value.producer_epoch.max(0) },
            previous: ProducerId::from_wire(value.previous_producer_id),
            state: State::from_status(value.transaction_status)?,
            bumps_epoch: value.client_transaction_version >= 2,
            partitions: partitions.collect(),
            timeout_ms: value.transaction_timeout_ms,
            started_at: Timestamp(value.transaction_start_timestamp_ms),
            updated_at: Timestamp(value.transaction_last_update_timestamp_ms),
        })
    }
}
