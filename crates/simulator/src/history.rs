//! What the clients know of transactions and keyed records, and what that rules out.
//!
//! A transaction has one outcome. Its producer may be told it, or a reader may be the first to learn it, and nobody may
//! ever see the other.

use std::collections::BTreeMap;

use kampa_protocol::batch::Outcome;
use kampa_protocol::{PartitionId, ProducerId};

use crate::Breach;

/// A promise that was broken, and how.
pub type Violation = (Breach, String);

#[derive(Default)]
pub struct History {
    pub logs: BTreeMap<PartitionId, KeyedLog>,
    transactions: Vec<Fate>,
    /// The instance of a producer that was given each epoch.
    epochs: BTreeMap<(ProducerId, i16), u64>,
}

/// One partition, whose offsets have gaps where markers are or records were.
pub struct KeyedLog {
    pub topic: &'static str,
    pub is_compacted: bool,
    /// Every record that was acknowledged or fetched, by offset, whatever became of its transaction.
    pub entries: BTreeMap<i64, Entry>,
}

/// One record. A batch that is written outside transactions counts as one that is committed from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub transaction: TransactionId,
    /// Grows with each record of the transaction.
    pub serial: u32,
    pub key: i64,
    pub is_tombstone: bool,
}

/// Counts all the transactions of a seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransactionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    /// Nobody who had the right to has asked for a commit.
    Open,
    InDoubt,
    Told(Outcome),
    Seen(Outcome),
}

impl History {
    pub fn begin(&mut self) -> TransactionId {
        self.transactions.push(Fate::Open);
        TransactionId(self.transactions.len() as u32 - 1)
    }

    pub fn begin_committed(&mut self) -> TransactionId {
        let id = self.begin();
        self.transactions[id.0 as usize] = Fate::Told(Outcome::Commit);
        id
    }

    /// Notes that `instance` has been given an epoch, which no other may have.
    pub fn hand_out(&mut self, producer: ProducerId, epoch: i16, instance: u64) -> Result<(), Violation> {
        match *self.epochs.entry((producer, epoch)).or_insert(instance) == instance {
            true => Ok(()),
            false => {
                Err((Breach::ProducerIdReused, format!("two instances have epoch {epoch} of producer {producer}")))
            }
        }
    }

    /// Notes that a commit is about to be asked for. That of a zombie, whose epoch has a successor, must fail.
    pub fn ask_to_commit(&mut self, id: TransactionId, producer: ProducerId, epoch: i16) {
        let is_zombie = self.epochs.range((producer, epoch)..=(producer, i16::MAX)).nth(1).is_some();
        let fate = &mut self.transactions[id.0 as usize];
        if *fate == Fate::Open && !is_zombie {
            *fate = Fate::InDoubt;
        }
    }

    /// Notes what a transaction's producer has been told.
    pub fn tell(&mut self, id: TransactionId, outcome: Outcome) -> Result<(), Violation> {
        self.settle(id, outcome, Fate::Told(outcome))
    }

    /// Notes that a reader was shown something of a transaction's, or was told to skip it.
    pub fn see(&mut self, id: TransactionId, outcome: Outcome) -> Result<(), Violation> {
        self.settle(id, outcome, Fate::Seen(outcome))
    }

    fn settle(&mut self, id: TransactionId, outcome: Outcome, news: Fate) -> Result<(), Violation> {
        use Outcome::{Abort, Commit};
        let fate = &mut self.transactions[id.0 as usize];
        let breach = match (*fate, news) {
            (Fate::Open, Fate::Told(Commit)) => Breach::ZombieCommitted,
            (Fate::Open | Fate::Told(Abort), Fate::Seen(Commit)) | (Fate::Seen(Commit), Fate::Told(Abort)) => {
                Breach::AbortedRead
            }
            (Fate::Told(Commit), Fate::Seen(Abort)) | (Fate::Seen(Abort), Fate::Told(Commit)) => Breach::CommitLost,
            (Fate::Seen(earlier), Fate::Seen(_)) if earlier != outcome => Breach::TransactionTorn,
            (Fate::Told(_), _) => return Ok(()),
            _ => {
                *fate = news;
                return Ok(());
            }
        };
        Err((breach, format!("transaction {} was {fate:?}, and is now {news:?}", id.0)))
    }

    /// Notes that the broker has put a record at an offset, which is then that record's for good.
    pub fn place(&mut self, id: PartitionId, offset: i64, entry: Entry) -> Result<(), Violation> {
        let log = self.logs.get_mut(&id).expect("these topics are never deleted");
        match log.entries.insert(offset, entry).filter(|&before| before != entry) {
            None => Ok(()),
            Some(before) => {
                Err((Breach::RecordLost, format!("offset {offset} of {} held {before:?}, now {entry:?}", log.topic)))
            }
        }
    }

    /// Notes a record that was fetched with `read_committed`, and whether it was to be shown or skipped.
    pub fn read(&mut self, id: PartitionId, offset: i64, entry: Entry, outcome: Outcome) -> Result<(), Violation> {
        self.place(id, offset, entry)?;
        let (seen, topic) = (self.see(entry.transaction, outcome), self.logs[&id].topic);
        seen.map_err(|(breach, detail)| (breach, format!("{detail} at offset {offset} of {topic}-{}", id.index)))
    }

    /// A log's records whose transactions are known to have committed.
    pub fn committed(&self, id: PartitionId) -> impl Iterator<Item = (i64, Entry)> {
        let entries = self.logs[&id].entries.iter().map(|(&offset, &entry)| (offset, entry));
        entries.filter(|(_, entry)| self.has_committed(entry.transaction))
    }

    pub fn has_committed(&self, id: TransactionId) -> bool {
        matches!(self.transactions[id.0 as usize], Fate::Told(Outcome::Commit) | Fate::Seen(Outcome::Commit))
    }

    /// The first offset at which a committed record repeats, or comes after a later one of its transaction.
    pub fn first_disorder(&self, id: PartitionId) -> Option<i64> {
        let mut latest = BTreeMap::new();
        self.committed(id).find(|(_, it)| latest.insert(it.transaction, it.serial) >= Some(it.serial)).map(|it| it.0)
    }
}

impl KeyedLog {
    /// The offset after the last record that is known of.
    pub fn end(&self) -> i64 {
        self.entries.last_key_value().map_or(0, |(offset, _)| offset + 1)
    }
}

/// The offset of the value of each key that has one after `records`.
pub fn table_of(records: impl IntoIterator<Item = (i64, Entry)>) -> BTreeMap<i64, i64> {
    let latest = BTreeMap::from_iter(records.into_iter().map(|(offset, it)| (it.key, (offset, it.is_tombstone))));
    latest.into_iter().filter(|(_, (_, is_tombstone))| !is_tombstone).map(|(key, (offset, _))| (key, offset)).collect()
}

#[cfg(test)]
mod tests {
    use Outcome::{Abort, Commit};

    use super::*;

    #[test]
    fn a_transaction_has_one_outcome_and_commits_only_if_its_producer_may_and_does_ask() {
        // The latest epoch, that of a request to commit, and then what is heard of the transaction.
        let cases: [(_, _, &[_], _); _] = [
            (0, Some(0), &[Fate::Seen(Commit), Fate::Told(Commit), Fate::Seen(Commit)], None),
            (0, Some(0), &[Fate::Seen(Abort), Fate::Seen(Abort)], None),
            (0, None, &[Fate::Seen(Commit)], Some(Breach::AbortedRead)),
            (0, Some(0), &[Fate::Told(Abort), Fate::Seen(Commit)], Some(Breach::AbortedRead)),
            (0, Some(0), &[Fate::Told(Commit), Fate::Seen(Abort)], Some(Breach::CommitLost)),
            (0, Some(0), &[Fate::Seen(Commit), Fate::Seen(Abort)], Some(Breach::TransactionTorn)),
            (1, Some(0), &[Fate::Told(Commit)], Some(Breach::ZombieCommitted)),
        ];
        for (latest, asked_in, heard, breach) in cases {
            let (mut history, producer) = (History::default(), ProducerId(7));
            (0..=latest).for_each(|epoch| history.hand_out(producer, epoch, epoch as u64).unwrap());
            let id = history.begin();
            asked_in.into_iter().for_each(|epoch| history.ask_to_commit(id, producer, epoch));
            let verdict = heard.iter().try_for_each(|&news| match news {
                Fate::Told(outcome) => history.tell(id, outcome),
                Fate::Seen(outcome) => history.see(id, outcome),
                Fate::Open | Fate::InDoubt => unreachable!(),
            });
            assert_eq!(verdict.err().map(|(breach, _)| breach), breach, "{heard:?}");
        }
    }
}
