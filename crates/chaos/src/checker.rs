//! Holds a history to Kampa's promises. The rules for transactions and for owners are the simulator's.
//!
//! Every process appends its lines to one file, so their order is that of real time. A line is a process's name, which
//! opens with its library's, and then one of these:
//!
//! | Event | Means |
//! |---|---|
//! | `acked PARTITION OFFSET STAMP` | A record was acknowledged. The offset is `None` if librdkafka has inferred that |
//! | `committing`, `committed` or `aborted TRANSACTION` | A commit is about to be asked for; an answer has come |
//! | `read PARTITION OFFSET STAMP` | A consumer with `read_committed` was given a record |
//! | `corrupt PARTITION` | It found a wrong checksum |
//! | `assigned` or `revoked PARTITION` | A member has gained or lost a partition |
//! | `saving [PARTITION OFFSET]...`, `saved` | It is about to commit offsets; they have been taken |
//! | `replica PARTITION DIGEST` | A node's files hold this below the last high watermark |
//! | `fault KIND`, `healed`, `ended NAME` | What the run has done or seen |
//!
//! A stamp is `SOURCE/SERIAL`, where the source is an idempotent producer or, if it has a `#`, a transaction.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kampa_protocol::batch::Outcome;
use kampa_protocol::{PartitionId, ProducerId, Uuid};
use kampa_simulator::Breach;
use kampa_simulator::history::{Entry, History, KeyedLog, TransactionId, Violation};
use kampa_simulator::owners::{Contest, Owners};

use crate::clients::{LIBRARIES, PARTITIONS, TOPIC};

pub(crate) type Verdict<T = ()> = Result<T, Violation>;

pub(crate) struct Checker {
    /// How often each library has done each thing, and each fault has occurred.
    pub(crate) tally: BTreeMap<String, u64>,
    history: History,
    sources: BTreeMap<String, TransactionId>,
    consumers: BTreeMap<String, Consumer>,
    groups: BTreeMap<String, Group>,
    /// The offsets that some consumer has passed over, with its name. Only the end tells which had committed.
    gaps: BTreeMap<(i32, i64, i64), String>,
    /// The end of the acknowledged records of each partition that are known to be readable.
    ends: BTreeMap<i32, i64>,
    /// The stamps of the records that were acknowledged without an offset.
    unplaced: BTreeMap<String, Entry>,
    digests: BTreeMap<i32, u32>,
}

#[derive(Default)]
struct Consumer {
    number: u64,
    /// The offset after the last that it has read. A member has none until it has read since an assignment.
    positions: BTreeMap<i32, i64>,
    /// A member's partitions, each with what its group was known to have saved when it came.
    assigned: BTreeMap<i32, i64>,
    saving: Vec<(i32, i64)>,
    contest: Option<Contest>,
}

#[derive(Default)]
struct Group {
    owners: Owners,
    /// The highest offsets that have been sent, and those that have been taken.
    requested: BTreeMap<i32, i64>,
    saved: BTreeMap<i32, i64>,
}

fn id(index: i32) -> PartitionId {
    PartitionId { topic: Uuid::ZERO, index }
}

fn number<T: FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("the history has {word:?} for a number"))
}

fn offset_in(offsets: &BTreeMap<i32, i64>, partition: i32) -> i64 {
    offsets.get(&partition).copied().unwrap_or(0)
}

fn raise(offsets: &mut BTreeMap<i32, i64>, (partition, offset): (i32, i64)) {
    offsets.insert(partition, offset.max(offset_in(offsets, partition)));
}

fn require(holds: bool, breach: Breach, detail: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err((breach, detail())) }
}

impl Default for Checker {
    fn default() -> Self {
        let mut history = History::default();
        let log = || KeyedLog { topic: TOPIC, is_compacted: false, entries: BTreeMap::new() };
        history.logs.extend((0..PARTITIONS).map(|index| (id(index), log())));
        let (tally, sources, consumers, groups, gaps, ends, unplaced, digests) = Default::default();
        Self { tally, history, sources, consumers, groups, gaps, ends, unplaced, digests }
    }
}

impl Checker {
    pub(crate) fn take(&mut self, line: &str) -> Verdict {
        let words = Vec::from_iter(line.split_whitespace());
        let (name, event) = words.split_first().expect("a line has a name");
        let counted = if let ["fault", kind, ..] = event { ["fault", kind] } else { [library_of(name), event[0]] };
        *self.tally.entry(counted.join(" ")).or_default() += 1;
        self.apply(name, event).map_err(|(breach, detail)| (breach, format!("{detail}, at `{}`", line.trim())))
    }

    fn apply(&mut self, name: &str, event: &[&str]) -> Verdict {
        match *event {
            ["acked", _, "None", stamp] => {
                let entry = self.entry(stamp);
                self.unplaced.insert(stamp.to_owned(), entry);
                Ok(())
            }
            ["acked", partition, offset, stamp, ..] => {
                let (partition, offset, entry) = (number(partition), number(offset), self.entry(stamp));
                if !stamp.contains('#') {
                    raise(&mut self.ends, (partition, offset + 1));
                }
                self.history.place(id(partition), offset, entry)
            }
            ["committing", transaction] => {
                let transaction = self.source(transaction);
                // Clients keep their epochs to themselves, and a transactor starts only once the last has ended.
                self.history.ask_to_commit(transaction, ProducerId(0), 0);
                Ok(())
            }
            [outcome @ ("committed" | "aborted"), transaction] => {
                let transaction = self.source(transaction);
                self.history.tell(transaction, Outcome::from_wire(outcome == "committed"))
            }
            ["read", partition, offset, stamp] => {
                let (partition, offset, entry) = (number(partition), number(offset), self.entry(stamp));
                self.history.read(id(partition), offset, entry, Outcome::Commit)?;
                self.advance(name, partition, offset)
            }
            ["corrupt", ..] => Err((Breach::LogWrong, "a consumer was sent a damaged batch".into())),
            [change @ ("assigned" | "revoked"), partition] => {
                let ((member, group), partition) = (self.consumer(name), number(partition));
                member.positions.remove(&partition);
                match change {
                    "assigned" => member.assigned.insert(partition, offset_in(&group.saved, partition)),
                    _ => member.assigned.remove(&partition),
                };
                group.owners.claim(member.number, &member.assigned.keys().copied().collect());
                Ok(())
            }
            ["saving", ref offsets @ ..] => {
                let (member, group) = self.consumer(name);
                member.saving = offsets.chunks(2).map(|pair| (number(pair[0]), number(pair[1]))).collect();
                member.saving.iter().for_each(|&offset| raise(&mut group.requested, offset));
                member.contest = group.owners.contest(member.number);
                Ok(())
            }
            ["saved"] => {
                let (member, group) = self.consumer(name);
                member.saving.drain(..).for_each(|offset| raise(&mut group.saved, offset));
                let Some(contest) = member.contest.take() else { return Ok(()) };
                group.owners.win(&contest);
                contest.lost.map_or(Ok(()), |it| Err((Breach::TwoOwners, format!("partition {it} was another's"))))
            }
            ["ended", name, ..] => {
                let (member, group) = self.consumer(name);
                group.owners.claim(member.number, &BTreeSet::new());
                Ok(())
            }
            ["replica", partition, digest, ..] => {
                let first = *self.digests.entry(number(partition)).or_insert(number(digest));
                require(first == number::<u32>(digest), Breach::UnsafeReplica, || format!("another holds {first}"))
            }
            ["fault" | "healed", ..] => Ok(()),
            _ => panic!("the history has an unknown event: {event:?}"),
        }
    }

    /// A consumer goes only forward. A member starts where its group has got to.
    fn advance(&mut self, name: &str, partition: i32, offset: i64) -> Verdict {
        let (consumer, group) = self.consumer(name);
        let from = match (consumer.positions.insert(partition, offset + 1), consumer.assigned.get(&partition)) {
            (Some(next), _) => {
                require(offset >= next, Breach::LogWrong, || format!("it was at {next}")).map(|()| next)?
            }
            (None, Some(&saved)) => {
                require(offset >= saved, Breach::GroupStateLost, || format!("its group had saved {saved}"))?;
                offset_in(&group.requested, partition)
            }
            (None, None) => 0,
        };
        if from < offset {
            self.gaps.entry((partition, from, offset)).or_insert_with(|| name.to_owned());
        }
        Ok(())
    }

    /// Whether every library has done everything, without which a run would prove little.
    pub(crate) fn has_seen_all(&self) -> bool {
        let events = ["acked", "committed", "read", "saved"];
        LIBRARIES
            .iter()
            .all(|library| events.iter().all(|event| self.tally.contains_key(&format!("{library} {event}"))))
    }

    /// Whether a reader has passed the last acknowledged record of each partition, or a group has saved that.
    pub(crate) fn has_drained(&self, name: &str) -> bool {
        let of_reader = self.consumers.get(name).map(|reader| &reader.positions);
        let positions = of_reader.or(self.groups.get(name).map(|group| &group.saved));
        positions.is_some_and(|it| self.ends.iter().all(|(&partition, &end)| offset_in(it, partition) >= end))
    }

    /// What can be told only once the outcome of every transaction is known.
    pub(crate) fn finish(&self) -> Verdict {
        let mut placed = BTreeSet::new();
        for partition in 0..PARTITIONS {
            if let Some(offset) = self.history.first_disorder(id(partition)) {
                let detail = format!("offset {offset} of partition {partition} is a duplicate, or out of order");
                return Err((Breach::LogWrong, detail));
            }
            let committed = BTreeMap::from_iter(self.history.committed(id(partition)));
            for (&(_, start, end), name) in self.gaps.iter().filter(|(gap, _)| gap.0 == partition) {
                if let Some((offset, _)) = committed.range(start..end).next() {
                    return Err((
                        Breach::CommitLost,
                        format!("{name} missed offset {offset} of partition {partition}"),
                    ));
                }
            }
            placed.extend(committed.values().map(|entry| (entry.transaction, entry.serial)));
        }
        self.unplaced.iter().try_for_each(|(stamp, &Entry { transaction, serial, .. })| {
            let is_due = self.history.has_committed(transaction);
            require(!is_due || placed.contains(&(transaction, serial)), Breach::RecordLost, || {
                format!("{stamp} is gone")
            })
        })
    }

    fn source(&mut self, name: &str) -> TransactionId {
        let begin = if name.contains('#') { History::begin } else { History::begin_committed };
        *self.sources.entry(name.to_owned()).or_insert_with(|| begin(&mut self.history))
    }

    fn entry(&mut self, stamp: &str) -> Entry {
        let (source, serial) = stamp.split_once('/').unwrap_or_else(|| panic!("nobody has sent {stamp:?}"));
        Entry { transaction: self.source(source), serial: number(serial), key: 0, is_tombstone: false }
    }

    fn consumer(&mut self, name: &str) -> (&mut Consumer, &mut Group) {
        let number = self.consumers.len() as u64;
        let consumer = self.consumers.entry(name.to_owned()).or_insert(Consumer { number, ..Consumer::default() });
        (consumer, self.groups.entry(library_of(name).to_owned()).or_default())
    }
}

fn library_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(library, _)| library)
}
