//! What the clients have been told, and so may hold the broker to.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use kampa_protocol::batch::batches;
use kampa_protocol::messages::fetch::PartitionData;
use kampa_protocol::{PartitionId, ProducerId, Str, Uuid};

use crate::history::{History, Violation};
use crate::owners::Owners;
use crate::topology::Topology;
use crate::{Breach, Event, Failure, Tally};

/// Shared by everything in a seed. No borrow is held across a wait.
#[derive(Default)]
pub(crate) struct Ledger {
    seed: u64,
    pub(crate) topology: Topology,
    pub(crate) hazard: Hazard,
    /// The topics that must exist. One leaves as soon as its deletion is asked for.
    pub(crate) topics: RefCell<BTreeMap<&'static str, Uuid>>,
    /// The partitions of those topics, but for the keyed ones.
    pub(crate) logs: RefCell<BTreeMap<PartitionId, Log>>,
    pub(crate) history: RefCell<History>,
    pub(crate) owners: RefCell<Owners>,
    /// The latest that any client has heard of.
    pub(crate) leader_epochs: RefCell<BTreeMap<PartitionId, i32>>,
    pub(crate) deleted: RefCell<BTreeSet<Uuid>>,
    /// The partitions whose bytes have changed under a running broker, which may have verified them already.
    pub(crate) rotting: RefCell<BTreeSet<PartitionId>>,
    pub(crate) producer_ids: RefCell<BTreeSet<ProducerId>>,
    pub(crate) commits: RefCell<BTreeMap<&'static str, Progress>>,
    pub(crate) membership: RefCell<Option<Membership>>,
    work_has_ended: Cell<bool>,
    is_whole: Cell<bool>,
    /// How many power cuts there had been before the cluster was last found whole.
    recovered_from: Cell<Option<u64>>,
    cache_losses: Cell<u64>,
    tally: RefCell<Tally>,
    trace: RefCell<DefaultHasher>,
    first_failure: RefCell<Option<Failure>>,
}

/// What may destroy a replica in a seed. A record is promised only two, so no seed has both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Hazard {
    /// Drives are wiped, rolled back or damaged.
    #[default]
    Losses,
    /// Cancelling a reassignment drops the new replicas, even if they are among the few in sync.
    Cancellations,
}

/// One partition.
pub(crate) struct Log {
    pub(crate) topic: &'static str,
    pub(crate) write_caching: bool,
    /// Every record that was acknowledged or read, by offset.
    pub(crate) records: BTreeMap<i64, Stamp>,
    pub(crate) start: Progress,
}

/// Tells a record from every other, and opens its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) producer: u8,
    pub(crate) is_idempotent: bool,
    /// Grows with each record that the producer makes.
    pub(crate) serial: u32,
}

/// An offset that only grows. The broker may hold any value from the one to the other.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) acknowledged: i64,
    pub(crate) requested: i64,
}

/// A member's place in a generation that it has synced.
#[derive(Clone, Debug)]
pub(crate) struct Membership {
    pub(crate) member_id: Str,
    pub(crate) generation: i32,
}

impl Ledger {
    pub(crate) fn new(seed: u64, topology: Topology, hazard: Hazard) -> Self {
        Self { seed, topology, hazard, ..Self::default() }
    }

    /// Looks at a log or changes it, unless its topic has been deleted.
    pub(crate) fn with_log<T>(&self, id: PartitionId, act: impl FnOnce(&mut Log) -> T) -> Option<T> {
        self.logs.borrow_mut().get_mut(&id).map(act)
    }

    /// Notes that the broker has put a record at an offset, which is then that record's for good.
    pub(crate) fn place(&self, log: &mut Log, offset: i64, stamp: Stamp) {
        let before = log.records.insert(offset, stamp).unwrap_or(stamp);
        self.require(before == stamp, Breach::RecordLost, || {
            format!("offset {offset} of {} held {before:?}, and now holds {stamp:?}", log.topic)
        });
    }

    /// Whether a consumer that checks checksums would take these batches.
    pub(crate) fn accepts(&self, id: PartitionId, found: &PartitionData) -> bool {
        let bytes = found.records.clone().into_bytes().unwrap_or_default();
        let Some(error) = batches(&bytes).find_map(|batch| batch.and_then(|it| it.verify_checksum()).err()) else {
            return true;
        };
        self.require(self.rotting.borrow().contains(&id), Breach::RecordDamaged, || format!("{id:?}: {error}"));
        self.count(Event::RotRefused);
        false
    }

    /// Adds to the history, and fails the seed if that contradicts it.
    pub(crate) fn enter(&self, add: impl FnOnce(&mut History) -> Result<(), Violation>) {
        if let Err((breach, detail)) = add(&mut self.history.borrow_mut()) {
            self.require(false, breach, || detail);
        }
    }

    /// The partitions of a keyed topic, in order.
    pub(crate) fn partitions_of(&self, topic: &str) -> Vec<PartitionId> {
        self.history.borrow().logs.iter().filter(|(_, log)| log.topic == topic).map(|(&id, _)| id).collect()
    }

    /// Releases the brokers from what write caching does not promise, if the latest power cut was one too many.
    pub(crate) fn forget_cached_records(&self) {
        if self.cache_era().is_none() || !self.topology.is_cluster() {
            self.cache_losses.update(|losses| losses + 1);
            self.logs.borrow_mut().values_mut().filter(|log| log.write_caching).for_each(|log| log.records.clear());
        }
    }

    /// Changes whenever cached records may have been lost. A cluster bears one power cut at a time, and after more it
    /// has no era until it is whole again, since it has yet to choose which log survives.
    pub(crate) fn cache_era(&self) -> Option<u64> {
        let outstanding = self.tally.borrow()[Event::PowerCut] - self.recovered_from.get().unwrap_or(0);
        (outstanding <= 1 || !self.topology.is_cluster()).then(|| self.cache_losses.get())
    }

    pub(crate) fn note_recovery_from(&self, power_cuts: u64) {
        self.recovered_from.set(Some(power_cuts));
    }

    /// Whether the cluster has been found whole since it had this many power cuts.
    pub(crate) fn has_recovered_from(&self, power_cuts: u64) -> bool {
        self.recovered_from.get() >= Some(power_cuts)
    }

    pub(crate) fn is_working(&self) -> bool {
        !self.work_has_ended.get()
    }

    pub(crate) fn end_work(&self) {
        self.work_has_ended.set(true);
    }

    /// Whether every answer must reflect all earlier ones. In a troubled cluster, a broker may not have heard the news.
    pub(crate) fn answers_are_fresh(&self) -> bool {
        !self.topology.is_cluster() || self.is_whole.get()
    }

    pub(crate) fn expect_fresh_answers(&self) {
        self.is_whole.set(true);
    }

    pub(crate) fn count(&self, event: Event) {
        self.add(event, 1);
    }

    pub(crate) fn add(&self, event: Event, times: u64) {
        self.tally.borrow_mut().add(event, times);
    }

    pub(crate) fn tally(&self) -> Tally {
        self.tally.borrow().clone()
    }

    pub(crate) fn trace(&self, happening: impl Hash) {
        happening.hash(&mut *self.trace.borrow_mut());
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.trace.borrow().finish()
    }

    /// Fails the seed at the end of this tick, unless the promise `holds`.
    pub(crate) fn require(&self, holds: bool, breach: Breach, detail: impl FnOnce() -> String) {
        if !holds {
            self.first_failure.borrow_mut().get_or_insert_with(|| self.failure(breach, detail()));
        }
    }

    pub(crate) fn verdict(&self) -> Result<(), Failure> {
        self.first_failure.take().map_or(Ok(()), Err)
    }

    pub(crate) fn failure(&self, breach: Breach, detail: String) -> Failure {
        Failure { seed: self.seed, breach, detail }
    }
}

impl Log {
    pub(crate) fn new(topic: &'static str, write_caching: bool) -> Self {
        Self { topic, write_caching, records: BTreeMap::new(), start: Progress::default() }
    }

    /// The offset after the last record that is known of.
    pub(crate) fn end(&self) -> i64 {
        self.records.last_key_value().map_or(0, |(offset, _)| offset + 1)
    }

    /// The first offset at which an idempotent producer's record repeats, or comes after a later one.
    pub(crate) fn first_disorder(&self) -> Option<i64> {
        let mut latest = BTreeMap::new();
        let mut idempotent = self.records.iter().filter(|(_, stamp)| stamp.is_idempotent);
        let disorder = idempotent.find(|(_, stamp)| latest.insert(stamp.producer, stamp.serial) >= Some(stamp.serial));
        disorder.map(|(&offset, _)| offset)
    }
}

impl Stamp {
    /// A record's value: this stamp, and `padding` more bytes that are not the zeros of a lost sector.
    pub(crate) fn to_value(self, padding: usize) -> Vec<u8> {
        [&[self.producer, self.is_idempotent.into()], &self.serial.to_be_bytes()[..], &vec![0xa5; padding]].concat()
    }

    pub(crate) fn of_value(value: &[u8]) -> Self {
        let &[producer, is_idempotent, ref serial @ ..] = value.first_chunk::<6>().expect("every value has a stamp");
        Self { producer, is_idempotent: is_idempotent == 1, serial: u32::from_be_bytes(*serial) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_idempotent_producer_is_held_to_its_order() {
        let cases = [(true, [1, 2, 5], None), (true, [1, 2, 2], Some(2)), (true, [2, 1, 3], Some(1))];
        for (is_idempotent, serials, disorder) in cases.into_iter().chain([(false, [2, 2, 1], None)]) {
            let records = (0..).zip(serials.map(|serial| Stamp { producer: 0, is_idempotent, serial })).collect();
            assert_eq!(Log { records, ..Log::new("t", false) }.first_disorder(), disorder, "{serials:?}");
        }
    }
}
