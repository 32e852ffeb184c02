//! All the transactional ids of one partition of `__transaction_state`.
//!
//! A transaction is ended in two steps. Its outcome is recorded first, and from then on it is final: whichever shard
//! replays that record hands out the [`Decision`] again. Once every partition has its marker, the driver says so, and
//! only then can the next transaction begin.

mod admin;
pub mod record;
mod transaction;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kampa_client::TopicPartition;
use kampa_protocol::batch::Outcome;
use kampa_protocol::{DecodeError, Encoder, ProducerId, Str, Timestamp};

pub use self::transaction::State;
use self::transaction::Transaction;
use crate::{Effects, Now};

/// The broker's settings that transactions obey. The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransactionConfig {
    /// `transaction.max.timeout.ms`, inclusive.
    pub max_timeout: Duration,
    /// `transactional.id.expiration.ms`: how long an id is remembered after its last use.
    pub id_expiration: Duration,
}

impl Default for TransactionConfig {
    fn default() -> Self {
        Self { max_timeout: Duration::from_mins(15), id_expiration: Duration::from_hours(7 * 24) }
    }
}

/// One incarnation of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    /// Its id.
    pub id: ProducerId,
    /// Its epoch.
    pub epoch: i16,
}

/// Why a producer's request was not carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Refusal {
    #[error("the transactional id is empty or too long")]
    InvalidId,
    #[error("transaction.timeout.ms must be from 1 to the broker's transaction.max.timeout.ms")]
    InvalidTimeout,
    #[error("the transactional id has expired, or belongs to another producer id")]
    UnknownProducer,
    #[error("a newer producer has taken the transactional id, or the transaction has timed out")]
    Fenced,
    #[error("the producer's last transaction is still being ended; try again")]
    Ending,
    #[error("the transaction has not begun, or has been given the opposite outcome")]
    InvalidState,
    #[error("the partition has not been added to the producer's transaction")]
    NotAdded,
    #[error("the coordinator needs a new producer id; try again")]
    NeedsProducerId,
}

/// A transaction's outcome, and where its markers must go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// What to [note as marked](TransactionShard::note_marked) afterwards.
    pub transactional_id: Str,
    /// The producer that the markers name.
    pub producer: ProducerId,
    /// The epoch that they carry.
    pub epoch: i16,
    /// What they say.
    pub outcome: Outcome,
    /// Whether that epoch is above the one of the transaction's records.
    pub bumps_epoch: bool,
    /// The partitions that need one.
    pub partitions: BTreeSet<TopicPartition>,
}

/// The coordinator of the transactions in one partition of `__transaction_state`. It is driven like a
/// [`GroupShard`](crate::GroupShard).
#[derive(Debug, Default)]
pub struct TransactionShard {
    config: TransactionConfig,
    transactions: BTreeMap<Str, Transaction>,
    timeouts: Timeouts,
    decisions: Vec<Decision>,
    /// The ids whose markers are all committed, though no record says so yet.
    marked: Vec<Str>,
    scratch: Encoder,
}

/// When each open transaction runs out of time.
#[derive(Debug, Default)]
struct Timeouts {
    by_id: BTreeMap<Str, Instant>,
    in_order: BTreeSet<(Instant, Str)>,
}

impl TransactionShard {
    /// A shard without transactional ids.
    pub fn new(config: TransactionConfig) -> Self {
        Self { config, ..Self::default() }
    }

    /// Applies the log's next record, before [`finish_loading`](Self::finish_loading).
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), DecodeError> {
        if let Some((id, value)) = record::decode(key, value)? {
            match value.and_then(Transaction::from_record) {
                Some(transaction) => self.transactions.insert(id, transaction),
                None => self.transactions.remove(&id),
            };
        }
        Ok(())
    }

    /// Takes up the transactions that the last coordinator has left unfinished. Call it once, before any request.
    pub fn finish_loading(&mut self, now: Now) {
        for (id, transaction) in &self.transactions {
            self.timeouts.track(now, id, transaction);
            self.decisions.extend(decision(id, transaction));
        }
    }

    /// Serves an InitProducerId. A `spare` producer id is needed only after [`Refusal::NeedsProducerId`].
    pub fn init_producer(
        &mut self,
        now: Now,
        id: &Str,
        current: Option<Producer>,
        timeout_ms: i32,
        spare: Option<ProducerId>,
        effects: &mut Effects,
    ) -> Result<Producer, Refusal> {
        if id.is_empty() || !crate::record::fits(id) {
            return Err(Refusal::InvalidId);
        }
        if timeout_ms <= 0 || Duration::from_millis(timeout_ms as u64) > self.config.max_timeout {
            return Err(Refusal::InvalidTimeout);
        }
        if !self.transactions.contains_key(id) {
            let transaction = Transaction::new(spare.ok_or(Refusal::NeedsProducerId)?, timeout_ms);
            return Ok(self.write(now, id, transaction, effects).producer);
        }
        self.change(now, id, effects, |it| it.init(current, timeout_ms).and_then(|()| it.hand_out(spare)))
    }

    /// Adds partitions to a producer's transaction, which begins with the first.
    pub fn add_partitions(
        &mut self,
        now: Now,
        id: &Str,
        producer: Producer,
        partitions: &[TopicPartition],
        effects: &mut Effects,
    ) -> Result<(), Refusal> {
        match self.verify_partitions(id, producer, partitions) {
            Err(Refusal::NotAdded) => self.change(now, id, effects, |it| {
                it.add(partitions, now.unix);
                Ok(())
            }),
            outcome => outcome,
        }
    }

    /// Checks that a producer's transaction is open, and will put a marker in each of these partitions.
    pub fn verify_partitions(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[TopicPartition],
    ) -> Result<(), Refusal> {
        let transaction = self.transactions.get(id).ok_or(Refusal::UnknownProducer)?;
        transaction.admit(producer)?;
        if partitions.iter().all(|it| transaction.partitions.contains(it)) { Ok(()) } else { Err(Refusal::NotAdded) }
    }

    /// Serves an EndTxn, and returns what the producer goes on with.
    pub fn end(
        &mut self,
        now: Now,
        request: &End<'_>,
        spare: Option<ProducerId>,
        effects: &mut Effects,
    ) -> Result<Producer, Refusal> {
        let &End { transactional_id, producer, outcome, bumps_epoch } = request;
        self.change(now, transactional_id, effects, |it| {
            it.end(producer, outcome, bumps_epoch, now.unix).and_then(|()| it.hand_out(spare))
        })
    }

    /// The decisions since the last call. Each must be committed before it is carried out.
    pub fn take_decisions(&mut self) -> Vec<Decision> {
        std::mem::take(&mut self.decisions)
    }

    /// Notes that every marker of a decision is committed.
    pub fn note_marked(&mut self, id: Str) {
        self.marked.push(id);
    }

    /// Completes the transactions that have been [marked](Self::note_marked), which lets their successors begin.
    pub fn complete_marked(&mut self, now: Now, effects: &mut Effects) {
        while let Some(id) = self.marked.pop() {
            self.change_surely(now, &id, effects, Transaction::complete);
        }
    }

    /// When [`abort_overdue`](Self::abort_overdue) next has work.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.timeouts.in_order.first().map(|&(deadline, _)| deadline)
    }

    /// Aborts the transactions that have outlasted their timeouts, and ends their producers' epochs.
    pub fn abort_overdue(&mut self, now: Now, effects: &mut Effects) {
        while let Some((_, id)) =
            self.timeouts.in_order.first().filter(|(deadline, _)| *deadline <= now.instant).cloned()
        {
            tracing::info!("aborting the transaction of {id:?}, which has outlasted its transaction.timeout.ms");
            self.change_surely(now, &id, effects, |it| it.prepare(Outcome::Abort, true));
        }
    }

    /// Forgets the ids that have had no transaction for too long.
    pub fn expire_ids(&mut self, now: Now, effects: &mut Effects) {
        let has_expired = |_: &Str, it: &mut Transaction| {
            matches!(it.state, State::Empty | State::Complete(_))
                && age(it.updated_at, now) >= self.config.id_expiration
        };
        for (id, _) in self.transactions.extract_if(.., has_expired) {
            effects.records.push(record::encode(&mut self.scratch, &id, None));
        }
    }

    /// Records what `change` has done to a transaction, even if the request is not done yet. Only a change that lacks
    /// a producer id is undone, since it will be asked for again.
    fn change<T>(
        &mut self,
        now: Now,
        id: &Str,
        effects: &mut Effects,
        change: impl FnOnce(&mut Transaction) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let old = self.transactions.get(id).ok_or(Refusal::UnknownProducer)?;
        let mut new = old.clone();
        let outcome = change(&mut new);
        if new != *old && !matches!(outcome, Err(Refusal::NeedsProducerId)) {
            self.decisions.extend(decision(id, &new));
            self.write(now, id, new, effects);
        }
        outcome
    }

    fn change_surely(&mut self, now: Now, id: &Str, effects: &mut Effects, change: impl FnOnce(&mut Transaction)) {
        let changed = self.change(now, id, effects, |transaction| {
            change(transaction);
            Ok(())
        });
        changed.expect("an id does not expire in the middle of a transaction");
    }

    fn write(&mut self, now: Now, id: &Str, mut transaction: Transaction, effects: &mut Effects) -> &Transaction {
        transaction.updated_at = now.unix;
        effects.records.push(record::encode(&mut self.scratch, id, Some(&transaction.to_record())));
        self.timeouts.track(now, id, &transaction);
        self.transactions.entry(id.clone()).insert_entry(transaction).into_mut()
    }
}

/// An EndTxn.
#[derive(Clone, Copy, Debug)]
pub struct End<'a> {
    /// Whose transaction to end.
    pub transactional_id: &'a Str,
    /// Who asks.
    pub producer: Producer,
    /// What it asks for.
    pub outcome: Outcome,
    /// Whether it speaks version 2 of the protocol, and so expects a new epoch.
    pub bumps_epoch: bool,
}

impl Timeouts {
    /// Gives a transaction a deadline if it is open and has none, and takes it away if it is not.
    fn track(&mut self, now: Now, id: &Str, transaction: &Transaction) {
        if transaction.state != State::Ongoing {
            self.by_id.remove(id).inspect(|&deadline| _ = self.in_order.remove(&(deadline, id.clone())));
        } else if !self.by_id.contains_key(id) {
            let timeout = Duration::from_millis(transaction.timeout_ms.try_into().unwrap_or(0));
            let deadline = now.instant + timeout.saturating_sub(age(transaction.started_at, now));
            self.by_id.insert(id.clone(), deadline);
            self.in_order.insert((deadline, id.clone()));
        }
    }
}

fn decision(id: &Str, transaction: &Transaction) -> Option<Decision> {
    let State::Prepare(outcome) = transaction.state else { return None };
    let (Producer { id: producer, epoch }, partitions) = (transaction.producer, transaction.partitions.clone());
    Some(Decision {
        transactional_id: id.clone(),
        producer,
        epoch,
        outcome,
        bumps_epoch: transaction.bumps_epoch,
        partitions,
    })
}

fn age(since: Timestamp, now: Now) -> Duration {
    Duration::from_millis(now.unix.0.saturating_sub(since.0).try_into().unwrap_or(0))
}
