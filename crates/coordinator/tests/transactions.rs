//! Drives a real shard of transactions, moving time by hand. After every step a replay of its records takes over.

use std::time::{Duration, Instant};

use kampa_client::TopicPartition;
use kampa_coordinator::transactions::{Decision, End, Producer, Refusal, TransactionConfig, TransactionShard};
use kampa_coordinator::{Effects, Now};
use kampa_protocol::batch::Outcome::{self, Abort, Commit};
use kampa_protocol::{ProducerId, Str, Timestamp};

const ID: &Str = &Str::new_static("ledger");
const TIMEOUT_MS: i32 = 60_000;

struct Rig {
    shard: TransactionShard,
    now: Now,
    spares: i64,
    /// What compaction would leave of the log.
    log: Effects,
}

impl Rig {
    #[expect(clippy::disallowed_methods, reason = "there is no other way to get a first `Instant`")]
    fn new() -> Self {
        let now = Now { instant: Instant::now(), unix: Timestamp(1_700_000_000_000) };
        Self { shard: TransactionShard::default(), now, spares: 0, log: Effects::default() }
    }

    fn step<T>(&mut self, step: impl FnOnce(&mut TransactionShard, Now, &mut Effects) -> T) -> T {
        let outcome = step(&mut self.shard, self.now, &mut self.log);
        self.log.records.drain(..self.log.records.len().saturating_sub(1));
        self.shard = TransactionShard::new(TransactionConfig::default());
        self.log.records.iter().for_each(|(key, value)| self.shard.replay(key, value.as_deref()).unwrap());
        self.shard.finish_loading(self.now);
        outcome
    }

    fn with_spare(
        &mut self,
        step: impl Fn(&mut TransactionShard, Now, Option<ProducerId>, &mut Effects) -> Result<Producer, Refusal>,
    ) -> Result<Producer, Refusal> {
        match self.step(|shard, now, effects| step(shard, now, None, effects)) {
            Err(Refusal::NeedsProducerId) => {
                self.spares += 1;
                let spare = Some(ProducerId(self.spares));
                self.step(|shard, now, effects| step(shard, now, spare, effects))
            }
            outcome => outcome,
        }
    }

    fn init(&mut self, current: Option<Producer>) -> Result<Producer, Refusal> {
        self.with_spare(|shard, now, spare, effects| shard.init_producer(now, ID, current, TIMEOUT_MS, spare, effects))
    }

    fn add(&mut self, producer: Producer) -> Result<(), Refusal> {
        self.step(|shard, now, effects| {
            shard.add_partitions(now, ID, producer, &[TopicPartition::new("t", 0)], effects)
        })
    }

    fn end(&mut self, producer: Producer, outcome: Outcome, bumps_epoch: bool) -> Result<Producer, Refusal> {
        let end = End { transactional_id: ID, producer, outcome, bumps_epoch };
        self.with_spare(|shard, now, spare, effects| shard.end(now, &end, spare, effects))
    }

    fn write_markers(&mut self) -> Decision {
        let [decision] = self.shard.take_decisions().try_into().unwrap();
        self.shard.note_marked(ID.clone());
        self.step(TransactionShard::complete_marked);
        decision
    }

    fn pass(&mut self, time: Duration) {
        self.now = Now { instant: self.now.instant + time, unix: Timestamp(self.now.unix.0 + time.as_millis() as i64) };
        self.step(|shard, now, effects| {
            shard.abort_overdue(now, effects);
            shard.expire_ids(now, effects);
        });
    }
}

fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch }
}

#[test]
fn an_end_may_be_repeated_but_not_reversed_and_never_ends_the_next_transaction() {
    let mut rig = Rig::new();
    let first = rig.init(None).unwrap();
    rig.add(first).unwrap();
    let second = rig.end(first, Commit, true).unwrap();
    assert_eq!((second, rig.add(second)), (producer(1, 1), Err(Refusal::Ending)));
    assert_eq!(rig.end(first, Commit, true), Ok(second));
    let decision = rig.write_markers();
    assert_eq!((decision.epoch, decision.outcome, decision.partitions.len()), (1, Commit, 1));
    assert_eq!([rig.end(first, Commit, true), rig.end(first, Abort, true)], [Ok(second), Err(Refusal::InvalidState)]);
    assert_eq!(rig.end(second, Commit, true), Err(Refusal::InvalidState));
    rig.add(second).unwrap();
    assert_eq!([rig.end(first, Commit, true), rig.init(Some(first))], [Err(Refusal::Fenced); 2]);
    assert_eq!(rig.shard.take_decisions(), []);
}

#[test]
fn a_producer_recovers_from_a_timeout_but_not_from_being_replaced() {
    for is_replaced in [false, true] {
        let mut rig = Rig::new();
        let old = rig.init(None).unwrap();
        rig.add(old).unwrap();
        rig.pass(Duration::from_millis(TIMEOUT_MS as u64 - 1));
        assert_eq!(rig.shard.take_decisions(), []);
        if is_replaced {
            assert_eq!(rig.init(None), Err(Refusal::Ending));
        } else {
            rig.pass(Duration::from_millis(1));
        }
        let decision = rig.write_markers();
        assert_eq!((decision.epoch, decision.outcome, decision.bumps_epoch), (1, Abort, true));
        assert_eq!([rig.add(old), rig.end(old, Commit, true).map(drop)], [Err(Refusal::Fenced); 2]);
        assert_eq!(rig.init(Some(old)), if is_replaced { Err(Refusal::Fenced) } else { Ok(producer(1, 1)) });
    }
}

#[test]
fn the_last_epoch_is_for_markers_and_is_followed_by_a_new_producer_id() {
    for times_out in [false, true] {
        let mut rig = Rig::new();
        let last = (0..i16::MAX).map(|_| rig.init(None).unwrap()).last().unwrap();
        assert_eq!(last, producer(1, i16::MAX - 1));
        rig.add(last).unwrap();
        if times_out {
            rig.pass(Duration::from_mins(1));
        }
        assert_eq!(rig.end(last, Abort, true), Err(Refusal::Ending));
        let decision = rig.write_markers();
        assert_eq!((decision.producer, decision.epoch), (last.id, i16::MAX));
        assert_eq!(rig.add(producer(1, i16::MAX)), Err(Refusal::Fenced));
        assert_eq!(
            [rig.end(last, Abort, true), rig.end(last, Abort, true), rig.init(Some(last))],
            [Ok(producer(2, 0)); 3]
        );
        assert_eq!([rig.add(last), rig.add(producer(2, 0))], [Err(Refusal::UnknownProducer), Ok(())]);
    }
}

#[test]
fn an_id_expires_only_between_transactions() {
    let (mut rig, week) = (Rig::new(), TransactionConfig::default().id_expiration);
    let first = rig.init(None).unwrap();
    rig.add(first).unwrap();
    rig.end(first, Commit, false).unwrap();
    rig.pass(week);
    rig.write_markers();
    rig.pass(week / 2);
    assert_eq!(rig.end(first, Commit, false), Ok(first));
    rig.pass(week / 2);
    assert_eq!((rig.add(first), rig.init(None)), (Err(Refusal::UnknownProducer), Ok(producer(2, 0))));
}
