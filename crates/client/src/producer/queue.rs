//! One partition's undelivered batches.
//!
//! - The first `in_flight` of them have been sent, in order and on one connection.
//! - Sequence numbers are stamped as a batch is sent, counting on from what has been acknowledged. So a batch that is
//!   sent again gets the same ones, and one can be split without renumbering the others.
//! - After any failure all are sent again, in a new `attempt`, and answers to the old one are ignored.

use std::collections::VecDeque;
use std::time::Instant;

use kampa_protocol::batch::{BatchBuilder, BatchHeader, RecordBatch, Scratch};
use kampa_protocol::{BrokerId, ProducerId, Timestamp};

use super::{Acks, Message, ProducerConfig};

/// What brokers tell one idempotent producer's batches by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) id: ProducerId,
    pub(super) epoch: i16,
}

/// A batch, open or closed, with what the producer knows of its records.
pub(super) struct Pending<B> {
    batch: B,
    pub(super) numbers: Vec<u64>,
    /// Its share of the producer's buffer.
    pub(super) bytes: usize,
    opened_at: Instant,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) leader: Option<BrokerId>,
    pub(super) identity: Option<Identity>,
    /// Whether the partition is in the open transaction.
    pub(super) is_enlisted: bool,
    pub(super) attempt: u64,
    /// How often the first batch has been refused, or lost with its connection.
    pub(super) refusals: u32,
    closed: VecDeque<Pending<RecordBatch>>,
    open: Option<Pending<BatchBuilder>>,
    in_flight: usize,
    acknowledged: i32,
    /// A broker takes a new producer's batch at any sequence, so a second could get in ahead of a refused first.
    broker_knows_us: bool,
}

impl Queue {
    /// Closes the open batch if `size` more bytes would not fit, and says whether it did.
    pub(super) fn make_room(&mut self, size: usize, config: &ProducerConfig) -> bool {
        let full = self.open.as_ref().is_some_and(|open| open.batch.uncompressed_size() + size > config.batch_bytes);
        if full {
            self.close();
        }
        full
    }

    pub(super) fn has_open_batch(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn open(&mut self, capacity: usize, config: &ProducerConfig, now: Instant) {
        let batch = BatchBuilder::new().compression(config.compression).capacity(capacity);
        self.open = Some(Pending { batch, numbers: Vec::new(), bytes: 0, opened_at: now });
    }

    pub(super) fn push(&mut self, message: &Message<'_>, timestamp: Timestamp, number: u64, size: usize) {
        let open = self.open.as_mut().expect("a batch has been opened");
        open.batch.push(timestamp, message.key, message.value, message.headers);
        open.numbers.push(number);
        open.bytes += size;
    }

    fn close(&mut self) {
        if let Some(Pending { batch, numbers, bytes, opened_at }) = self.open.take() {
            self.closed.push_back(Pending { batch: batch.finish(), numbers, bytes, opened_at });
        }
    }

    /// When the oldest batch was opened, unless there is none.
    pub(super) fn waiting_since(&self) -> Option<Instant> {
        self.closed.front().map(|first| first.opened_at).or(self.open.as_ref().map(|open| open.opened_at))
    }

    /// The number of the oldest record, unless there is none.
    pub(super) fn first_number(&self) -> Option<u64> {
        let numbers = self.closed.front().map(|first| &first.numbers).or(self.open.as_ref().map(|open| &open.numbers));
        numbers?.first().copied()
    }

    pub(super) fn awaits_answer(&self) -> bool {
        self.in_flight > 0
    }

    pub(super) fn can_send(&self, config: &ProducerConfig) -> bool {
        // Without sequence numbers, only waiting for each answer keeps the order through a retry.
        let pipelines = config.acks == Acks::None || (config.idempotent && self.broker_knows_us);
        let has_batch = self.in_flight < self.closed.len() || (self.closed.is_empty() && self.open.is_some());
        let is_identified = self.identity.is_some() || !config.idempotent;
        has_batch
            && (self.in_flight == 0 || pipelines)
            && is_identified
            && (self.is_enlisted || config.transactions.is_none())
    }

    /// The next batch, which [`can_send`](Self::can_send) has promised.
    pub(super) fn send(&mut self) -> RecordBatch {
        if self.closed.is_empty() {
            self.close();
        }
        let mut batch = self.closed[self.in_flight].batch.clone();
        if let Some(Identity { id, epoch }) = self.identity {
            let base_sequence = self.closed.range(..self.in_flight).fold(self.acknowledged, sequence_after);
            let attributes = batch.header.attributes.with_transactional(self.is_enlisted);
            batch.header =
                BatchHeader { producer_id: id.0, producer_epoch: epoch, base_sequence, attributes, ..batch.header };
            batch.header.seal(&batch.body);
        }
        self.in_flight += 1;
        batch
    }

    /// Takes out the first batch, which has been delivered.
    pub(super) fn acknowledge(&mut self) -> Pending<RecordBatch> {
        let first = self.closed.pop_front().expect("an answer in this attempt is to a batch in flight");
        self.in_flight -= 1;
        self.acknowledged = sequence_after(self.acknowledged, &first);
        (self.broker_knows_us, self.refusals) = (true, 0);
        first
    }

    /// Starts again from the first batch.
    pub(super) fn rewind(&mut self) {
        (self.attempt, self.in_flight, self.broker_knows_us) = (self.attempt + 1, 0, false);
    }

    /// Starts again as a new producer, because the broker has lost track of this one.
    pub(super) fn forget_identity(&mut self) {
        (self.identity, self.acknowledged) = (None, 0);
    }

    /// Halves the first batch, unless it is a single record.
    pub(super) fn split(&mut self) -> bool {
        let Some(mut first) = self.closed.pop_front_if(|first| first.numbers.len() > 1) else { return false };
        let middle = first.numbers.len() / 2;
        let mut halves = [(); 2].map(|()| BatchBuilder::new().compression(first.batch.header.compression()));
        let mut scratch = Scratch::with_limit(usize::MAX >> 1);
        let records = first.batch.as_batch().records(&mut scratch).expect("this producer built the batch");
        for (index, record) in records.flatten().enumerate() {
            let headers: Vec<_> = record.headers.flatten().collect();
            halves[usize::from(index >= middle)].push(record.timestamp, record.key, record.value, &headers);
        }
        let [early, late] = halves.map(BatchBuilder::finish);
        let (numbers, bytes) = (first.numbers.split_off(middle), first.bytes / 2);
        self.closed.push_front(Pending { batch: late, numbers, bytes, opened_at: first.opened_at });
        self.closed.push_front(Pending { batch: early, bytes: first.bytes - bytes, ..first });
        true
    }

    /// Gives up every batch, and returns the first record's number and the bytes freed.
    pub(super) fn abandon(&mut self) -> Option<(u64, usize)> {
        self.close();
        self.rewind();
        let number = self.first_number()?;
        Some((number, self.closed.drain(..).map(|pending| pending.bytes).sum()))
    }
}

/// Sequence numbers wrap from `i32::MAX` to 0.
fn sequence_after(base: i32, pending: &Pending<RecordBatch>) -> i32 {
    base.wrapping_add(pending.batch.header.record_count) & i32::MAX
}
