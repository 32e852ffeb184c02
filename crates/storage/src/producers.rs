//! What a log remembers of its idempotent producers and their open transactions (KIP-98).
//!
//! - A producer's state outlives its records. It goes only when the producer has been silent for long, by the broker's
//!   clock, since the timestamps in batches are the client's to choose. It never goes during a transaction.
//! - A transaction opens with a producer's first transactional batch, and ends with its next control batch.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kampa_protocol::batch::{Batch, BatchHeader, Marker, Outcome};
use kampa_protocol::{Offset, ProducerId, Timestamp};

use crate::aborted::AbortedTransaction;
use crate::error::AppendError;
use crate::snapshot::{self, ProducerBatch};

/// A producer may have this many batches in flight, so any of them may be sent again.
const BATCHES_KEPT: usize = 5;

#[derive(Clone, Debug, Default)]
pub(crate) struct Producers {
    /// Boxed, since a map's node has room for eleven, and many logs never see a second producer.
    known: BTreeMap<ProducerId, Box<Producer>>,
    /// Where each open transaction starts.
    open: BTreeSet<Offset>,
    /// The markers that the high watermark may not have passed, each with the first offset that was undecided before it.
    unreplicated: VecDeque<(Offset, Offset)>,
}

#[derive(Clone, Debug)]
struct Producer {
    seen_at: Timestamp,
    epoch: i16,
    coordinator_epoch: i32,
    transaction_start: Option<Offset>,
    last_marker: Option<Offset>,
    /// Newest first, all of `epoch`, and never empty.
    batches: Vec<Sent>,
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    last_sequence: i32,
    offset_delta: i32,
    last_offset: Offset,
    timestamp: Timestamp,
}

impl Sent {
    /// Stands before an epoch's first batch.
    const NOTHING: Self =
        Self { last_sequence: -1, offset_delta: 0, last_offset: Offset(-1), timestamp: Timestamp(-1) };
}

/// What a log knows of one producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerState {
    /// Its latest batch, or a marker's timestamp and a sequence of -1 if its epoch has had none.
    pub latest: ProducerBatch,
    /// The offset of its latest marker, if that has come since the log was opened.
    pub last_marker: Option<Offset>,
}

impl Producer {
    fn describe(&self, producer: ProducerId, sent: &Sent) -> ProducerBatch {
        let (&Self { epoch, coordinator_epoch, transaction_start, .. }, &sent) = (self, sent);
        let Sent { last_sequence, offset_delta, last_offset, timestamp } = sent;
        ProducerBatch {
            producer,
            epoch,
            last_sequence,
            last_offset,
            offset_delta,
            timestamp,
            coordinator_epoch,
            transaction_start,
        }
    }

    fn state(&self, id: ProducerId) -> ProducerState {
        ProducerState { latest: self.describe(id, &self.batches[0]), last_marker: self.last_marker }
    }

    fn remember(&mut self, sent: Sent) {
        self.batches.pop_if(|oldest| oldest.last_sequence < 0);
        self.batches.truncate(BATCHES_KEPT - 1);
        // Most short-lived producers never need a second place.
        self.batches.reserve_exact(1);
        self.batches.insert(0, sent);
    }
}

impl Producers {
    pub(crate) fn len(&self) -> usize {
        self.known.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub(crate) fn get(&self, id: ProducerId) -> Option<ProducerState> {
        Some(self.known.get(&id)?.state(id))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = ProducerState> {
        self.known.iter().map(|(&id, producer)| producer.state(id))
    }

    /// The first offset of a transaction that is open, or whose marker is not below the high watermark.
    pub(crate) fn first_undecided(&self) -> Option<Offset> {
        self.unreplicated.front().map(|&(_, undecided)| undecided).or_else(|| self.open.first().copied())
    }

    /// Takes the markers below `high_watermark` to be final.
    pub(crate) fn decide_below(&mut self, high_watermark: Offset) {
        while self.unreplicated.pop_front_if(|(marker, _)| *marker < high_watermark).is_some() {}
    }

    /// Whether a follower needs this batch to learn its producer's state.
    pub(crate) fn is_latest(&self, header: &BatchHeader) -> bool {
        let Some(known) = header.producer().and_then(|id| self.known.get(&id)) else { return false };
        match known.batches[0] {
            // Only a marker tells of an epoch that has had no batch.
            Sent { last_sequence: ..0, .. } => header.is_control() && header.producer_epoch == known.epoch,
            sent => sent.last_offset == header.last_offset(),
        }
    }

    /// Refuses a batch that is out of turn, and returns the original of one that is a retry.
    ///
    /// As in Kafka, an unknown producer may start at any sequence: its state may have expired.
    pub(crate) fn check(&self, batch: Batch<'_>) -> Result<Option<ProducerBatch>, AppendError> {
        let header = &batch.header;
        let Some((producer, known)) = header.producer().and_then(|id| Some((id, self.known.get(&id)?))) else {
            return Ok(None);
        };
        if header.producer_epoch < known.epoch {
            return Err(AppendError::InvalidProducerEpoch {
                producer,
                found: header.producer_epoch,
                current: known.epoch,
            });
        }
        if header.is_control() {
            let (found, current) =
                (batch.marker().ok_or(AppendError::Malformed)?.coordinator_epoch, known.coordinator_epoch);
            return if found < current { Err(AppendError::StaleCoordinator { found, current }) } else { Ok(None) };
        }
        if !header.is_transactional() && known.transaction_start.is_some() {
            return Err(AppendError::OutsideTransaction { producer });
        }
        // Java's producer may use a sequence again after an abort, so only the open transaction has retries.
        let may_be_retried = |sent: &&Sent| {
            !header.is_transactional() || known.transaction_start.is_some_and(|start| sent.last_offset >= start)
        };
        let batches = if header.producer_epoch == known.epoch { &known.batches[..] } else { &[Sent::NOTHING] };
        let original = batches
            .iter()
            .take_while(may_be_retried)
            .find(|sent| (sent.last_sequence, sent.offset_delta) == (header.last_sequence(), header.last_offset_delta));
        let expected = batches[0].last_sequence.checked_add(1).unwrap_or(0);
        if original.is_none() && header.base_sequence != expected {
            return Err(AppendError::OutOfOrderSequence { producer, found: header.base_sequence, expected });
        }
        Ok(original.map(|sent| known.describe(producer, sent)))
    }

    /// Accounts for a batch that has its offsets, and returns the transaction that it has aborted, if any.
    ///
    /// Only the body of a control batch is looked at.
    pub(crate) fn record(&mut self, batch: Batch<'_>, now: Timestamp) -> Option<AbortedTransaction> {
        let header = &batch.header;
        let id = header.producer().filter(|_| header.base_sequence >= 0 || header.is_control())?;
        let producer = enter(&mut self.known, id, header.producer_epoch, now);
        if header.is_control() {
            return self.end_transaction(id, header, batch.marker());
        }
        producer.remember(Sent {
            last_sequence: header.last_sequence(),
            offset_delta: header.last_offset_delta,
            last_offset: header.last_offset(),
            timestamp: header.max_timestamp,
        });
        if header.is_transactional() && producer.transaction_start.is_none() {
            self.open.insert(*producer.transaction_start.insert(header.base_offset));
        }
        None
    }

    /// There is no `marker` in a batch that compaction has emptied, which it does only once nothing is left to hide.
    fn end_transaction(
        &mut self,
        id: ProducerId,
        header: &BatchHeader,
        marker: Option<Marker>,
    ) -> Option<AbortedTransaction> {
        let (producer, last_offset) = (self.known.get_mut(&id)?, header.last_offset());
        producer.batches.truncate(1);
        producer.batches[0].timestamp = header.max_timestamp;
        producer.last_marker = Some(last_offset);
        producer.coordinator_epoch = marker.map_or(producer.coordinator_epoch, |marker| marker.coordinator_epoch);
        let first_offset = producer.transaction_start.take()?;
        self.unreplicated.push_back((last_offset, self.open.first().copied().unwrap_or(first_offset)));
        self.open.remove(&first_offset);
        let last_stable_offset = self.open.first().copied().unwrap_or(header.next_offset());
        let aborted = AbortedTransaction { producer: id, first_offset, last_offset, last_stable_offset };
        marker.is_some_and(|marker| marker.outcome == Outcome::Abort).then_some(aborted)
    }

    /// Takes in one entry of a snapshot.
    pub(crate) fn restore(&mut self, entry: ProducerBatch, seen_at: Timestamp) {
        let ProducerBatch { last_sequence, offset_delta, last_offset, timestamp, .. } = entry;
        let producer = enter(&mut self.known, entry.producer, entry.epoch, seen_at);
        producer.remember(Sent { last_sequence, offset_delta, last_offset, timestamp });
        (producer.coordinator_epoch, producer.transaction_start) = (entry.coordinator_epoch, entry.transaction_start);
        self.open.extend(entry.transaction_start);
    }

    /// When each producer that is not in a transaction was last seen.
    pub(crate) fn idle_since(&self) -> impl Iterator<Item = Timestamp> {
        self.known.values().filter(|producer| producer.transaction_start.is_none()).map(|producer| producer.seen_at)
    }

    /// Forgets the producers that are not in a transaction, and have not been seen after `time`.
    pub(crate) fn expire(&mut self, time: Timestamp) {
        self.known.retain(|_, producer| producer.transaction_start.is_some() || producer.seen_at > time);
    }

    /// Kafka writes only each producer's newest batch, and so forgets the others at a restart. This writes them all,
    /// oldest first. Kafka reads that too, and keeps the last.
    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let entries =
            self.known.iter().flat_map(|(&id, it)| it.batches.iter().rev().map(move |sent| it.describe(id, sent)));
        snapshot::encode(entries)
    }
}

/// A producer that has just been heard from, in `epoch`.
fn enter(known: &mut BTreeMap<ProducerId, Box<Producer>>, id: ProducerId, epoch: i16, now: Timestamp) -> &mut Producer {
    let producer = known.entry(id).or_insert_with(|| {
        let batches = vec![Sent::NOTHING];
        Box::new(Producer {
            seen_at: now,
            epoch,
            coordinator_epoch: -1,
            transaction_start: None,
            last_marker: None,
            batches,
        })
    });
    if producer.epoch != epoch {
        producer.epoch = epoch;
        producer.batches.clear();
        producer.batches.push(Sent::NOTHING);
    }
    producer.seen_at = now;
    producer
}
