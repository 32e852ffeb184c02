//! Compaction amid appends, transactions, reads and cuts, stopped at a random call to the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::panic;
use std::sync::Arc;

use fastrand::Rng;
use kampa_protocol::batch::{BatchBuilder, Compression, Marker, Outcome, RecordBatch, Scratch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use kampa_storage::disk::Fault;
use kampa_storage::{
    AbortedTransaction, Compaction, CompactionConfig, CompactionOptions, Fetch, Log, LogConfig, LogDir, Options, Round,
    SimDisk, Step, Truncation,
};
use parking_lot::Mutex;

use crate::busy::BusyDisk;
use crate::support::*;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;
/// What a consumer gets: each record's key and value, by its offset.
type Delivered = BTreeMap<Offset, (Vec<u8>, Option<Vec<u8>>)>;

const LIVES: usize = 5;
const CONFIG: CompactionConfig =
    CompactionConfig { min_dirty_ppm: 0, min_lag_ms: 0, max_lag_ms: Some(0), delete_retention_ms: 20 };

#[test]
fn no_key_is_lost_or_revived() {
    // In seed 1440, a power cut takes a new log's entry from under the folder that a recovery has made for it.
    // In 3301, one follows a clean stop, and could bring an abandoned draft back.
    for seed in seeds(0..200).chain([1440, 3301]) {
        assert!(panic::catch_unwind(|| run(seed, None)).is_ok(), "seed {seed} fails");
    }
}

#[test]
fn the_model_notices_a_draft_that_is_not_synced() {
    assert!((0..100).any(|seed| panic::catch_unwind(|| run(seed, Some(".cleaned"))).is_err()));
}

#[derive(Default)]
struct World {
    random: Rng,
    now: Timestamp,
    open: Option<(LogDir, Log)>,
    round: Option<Round>,
    /// Every batch, as it was appended.
    appended: Vec<RecordBatch>,
    durable_end: Offset,
    high_watermark: Offset,
    /// The most that any pass has been told of the other replicas.
    everywhere: Offset,
}

fn run(seed: u64, broken_sync: Option<&str>) {
    let (mut disk, mut random) = (SimDisk::new(seed), Rng::with_seed(seed));
    broken_sync.inspect(|suffix| disk.ignore_syncs_of(suffix));
    let world = Arc::new(Mutex::new(World { random: random.fork(), ..World::default() }));
    for life in 1..=LIVES {
        let fault = (life < LIVES).then(|| {
            let within = [60, 600, 2000][random.usize(..3)];
            let calls = random.u64(..within);
            disk.fail_after(calls, if random.u8(..5) == 0 { Fault::Io } else { Fault::Halt });
            disk.calls() + calls
        });
        let traffic = |world: &mut World| while world.random.u8(..8) == 0 && world.traffic().is_ok() {};
        let busy = BusyDisk { disk: disk.clone(), world: Arc::downgrade(&world), traffic };
        if let Err(error) = live(&world, busy, &mut random, life == LIVES) {
            assert!(fault.is_some_and(|at| disk.calls() > at), "failed with no fault: {error}");
        }
        let mut world = world.lock();
        (world.open, world.round) = (None, None);
        disk = if random.u8(..3) == 0 { disk.restart() } else { disk.reboot() };
    }
    assert!(!names(&disk, &path("t-0")).iter().any(|name| name.ends_with(".cleaned")));
}

/// One process, from its recovery to its end. The world is unlocked during housekeeping, so that traffic goes on.
fn live(world: &Mutex<World>, disk: BusyDisk<World>, random: &mut Rng, is_last: bool) -> Fallible {
    let options =
        Options { large_run_bytes: random.usize(100..1000), open_files: random.usize(1..9), ..Options::default() };
    let dir = LogDir::open(Arc::new(disk), ROOT, options, NOW)?;
    let config = LogConfig { segment_bytes: random.u32(300..3000), index_interval_bytes: 100, ..LogConfig::default() };
    let log = dir.create_logs([spec("t", ID, config)])?.remove(0);
    world.lock().recover(&dir, &log)?;

    let mut pass = None::<Compaction>;
    for _ in 0..150 {
        let (now, high_watermark) = {
            let mut world = world.lock();
            world.now.0 += 1;
            (world.now, world.high_watermark)
        };
        match (random.u8(..60), &mut pass) {
            (0, _) => _ = dir.delete_records([(ID, Offset(random.i64(0..=high_watermark.0 / 3)))])?,
            (1, _) => world.lock().cut()?,
            (2, _) => dir.maintain(now)?,
            (3..6, _) => world.lock().check()?,
            (6..25, _) => world.lock().traffic()?,
            (_, Some(running)) => {
                if running.step(now)? != Step::Unfinished {
                    pass = None;
                }
            }
            (_, None) => {
                let cleaned_everywhere = Offset(random.i64(0..=log.cleaned_end().0));
                let everywhere = cleaned_everywhere.max(world.lock().everywhere);
                world.lock().everywhere = everywhere;
                let (memory_bytes, secret) = ([0, 10_000][random.usize(..2)], random.u128(..));
                pass = dir.begin_compaction(
                    &log,
                    CompactionOptions { config: CONFIG, cleaned_everywhere, memory_bytes, secret },
                    now,
                )?;
            }
        }
    }
    if is_last {
        let mut world = world.lock();
        pass.iter_mut().for_each(Compaction::abandon);
        world.finish(&dir, &log)?;
    }
    Ok(())
}

impl World {
    fn recover(&mut self, dir: &LogDir, log: &Log) -> Fallible {
        let end = log.offsets().end;
        assert!(end >= self.durable_end, "durable records are lost");
        self.appended.retain(|batch| batch.header.base_offset < end);
        log.set_high_watermark(self.high_watermark);
        self.open = Some((dir.clone(), log.clone()));
        self.check()
    }

    fn traffic(&mut self) -> Fallible {
        let Some((dir, log)) = self.open.clone() else { return Ok(()) };
        match self.random.u8(..10) {
            0..5 => {
                let batch = self.random_batch(&log);
                self.append(&log, batch)?;
            }
            5..9 => match self.round.take() {
                Some(round) => {
                    dir.complete_round(round.perform(), &mut Vec::new())?;
                    let durable_end = log.offsets().durable_end;
                    (self.durable_end, self.high_watermark) = (durable_end, self.high_watermark.max(self.durable_end));
                    log.set_high_watermark(self.high_watermark);
                }
                None => self.round = dir.take_round(),
            },
            _ => self.check()?,
        }
        Ok(())
    }

    fn append(&mut self, log: &Log, mut batch: RecordBatch) -> Fallible {
        let epoch = log.latest_epoch().map_or(0, |latest| latest.epoch.0) + i32::from(self.random.u8(..30) == 0);
        let appended = log.append(batch.clone(), LeaderEpoch(epoch), self.now)?;
        batch.header.base_offset = appended.base_offset;
        self.appended.push(batch);
        Ok(())
    }

    fn random_batch(&mut self, log: &Log) -> RecordBatch {
        let random = &mut self.random;
        let id = ProducerId(random.i64(1..3));
        let latest = log.producer(id).map(|state| state.latest);
        let (epoch, sequence) = latest.map_or((0, 0), |latest| (latest.epoch, latest.last_sequence + 1));
        let mut batch = BatchBuilder::new().compression([Compression::None, Compression::Snappy][random.usize(..2)]);
        if latest.is_some_and(|latest| latest.transaction_start.is_some()) && random.bool() {
            let marker = Marker { outcome: Outcome::from_wire(random.bool()), coordinator_epoch: 0 };
            return marker.to_batch(id, epoch + random.i16(0..2), self.now);
        } else if random.u8(..3) == 0 {
            batch = batch.producer(id, epoch, sequence).transactional();
        }
        for _ in 0..random.usize(1..5) {
            let value = random.u64(..).to_be_bytes();
            batch.push(self.now, Some(&[random.u8(..30)]), Some(&value[..]).filter(|_| random.u8(..4) > 0), &[]);
        }
        batch.finish()
    }

    /// Drops what is not committed, as a follower may.
    fn cut(&mut self) -> Fallible {
        let Some((dir, _)) = &self.open else { return Ok(()) };
        self.durable_end = self.high_watermark;
        dir.truncate([(ID, Truncation::To(self.high_watermark))])?;
        self.appended.retain(|batch| batch.header.base_offset < self.high_watermark);
        Ok(())
    }

    /// Compares what a consumer with `read_committed` gets with what was appended.
    fn check(&mut self) -> Fallible {
        let Some((_, log)) = &self.open else { return Ok(()) };
        let offsets = log.offsets();
        let range = offsets.start..offsets.first_undecided.unwrap_or(offsets.end).max(offsets.start);
        let (mut batches, mut from) = (Vec::<RecordBatch>::new(), range.start);
        while from < offsets.end {
            batches.extend(read(log, Fetch { max_bytes: self.random.usize(..2000), ..fetch(from.0) })?);
            from = batches.last().unwrap().header.next_offset();
        }
        let deliver = |batches: &[RecordBatch], aborted: &[AbortedTransaction]| {
            let mut delivered = deliver(batches, aborted);
            delivered.retain(|offset, _| range.contains(offset));
            delivered
        };
        let (found, all) = (deliver(&batches, &log.aborted(range.clone())?), deliver(&self.appended, &self.aborted()));
        assert!(found.iter().all(|(offset, record)| all.get(offset) == Some(record)), "a record was never committed");
        let (state, expected) = (state_of(&found), state_of(&all));
        if let Some(key) = state.keys().chain(expected.keys()).find(|&key| state.get(key) != expected.get(key)) {
            let [found, all] =
                [&found, &all].map(|it| Vec::from_iter(it.iter().filter(|(_, record)| record.0 == *key)));
            panic!("a key has {found:?} of {all:?}");
        }

        let latest = BTreeMap::from_iter(all.iter().map(|(&offset, (key, _))| (key, offset)));
        let markers =
            self.appended.iter().filter(|batch| batch.header.is_control()).map(|batch| batch.header.base_offset);
        for offset in latest.into_values().chain(markers).filter(|&offset| offset >= self.everywhere.max(range.start)) {
            let is_marker =
                || batches.iter().any(|batch| batch.header.is_control() && batch.header.base_offset == offset);
            assert!(found.contains_key(&offset) || is_marker(), "a replica may still need offset {offset}");
        }
        let clean: Vec<_> = found.range(..log.cleaned_end()).map(|(_, (key, _))| key).collect();
        assert_eq!(BTreeSet::from_iter(&clean).len(), clean.len(), "a key is there twice below the cleaned end");
        Ok(())
    }

    fn aborted(&self) -> Vec<AbortedTransaction> {
        let (mut open, mut aborted) = (BTreeMap::new(), Vec::new());
        for batch in self.appended.iter().filter(|batch| batch.header.is_transactional()) {
            let (producer, offset) = (batch.header.producer().unwrap(), batch.header.base_offset);
            let first_offset = *open.entry(producer).or_insert(offset);
            if let Some(marker) = batch.as_batch().marker() {
                open.remove(&producer);
                let transaction =
                    AbortedTransaction { producer, first_offset, last_offset: offset, last_stable_offset: offset };
                aborted.extend((marker.outcome == Outcome::Abort).then_some(transaction));
            }
        }
        aborted
    }

    /// Given time, nothing is left but the live keys, and a new follower learns of every producer from that.
    fn finish(&mut self, dir: &LogDir, log: &Log) -> Fallible {
        self.round.take().map(|round| dir.complete_round(round.perform(), &mut Vec::new())).transpose()?;
        for latest in log.producers().into_iter().map(|state| state.latest) {
            let marker = Marker { outcome: Outcome::Commit, coordinator_epoch: 0 };
            self.append(log, marker.to_batch(latest.producer, latest.epoch + 1, self.now))?;
        }
        dir.commit(self.now)?;
        log.set_high_watermark(log.offsets().end);
        self.everywhere = Offset(i64::MAX);
        let options =
            CompactionOptions { config: CONFIG, cleaned_everywhere: self.everywhere, memory_bytes: 10_000, secret: 0 };
        for now in (1..4).map(|n| Timestamp(self.now.0 + 100 * n)) {
            if let Some(mut pass) = dir.begin_compaction(log, options, now)? {
                while pass.step(now)? == Step::Unfinished {}
            }
        }
        self.check()?;
        let batches = read_all(log)?;
        assert!(deliver(&batches, &[]).range(log.offsets().start..).all(|(_, (_, value))| value.is_some()));

        let follower = Fixture::new(LogConfig::default());
        follower.log.append_replicated(wire(&batches).into(), LeaderEpoch(i32::MAX), NOW)?;
        let epochs = |log: &Log| Vec::from_iter(log.producers().iter().map(|it| (it.latest.producer, it.latest.epoch)));
        assert_eq!((epochs(&follower.log), follower.log.offsets().first_undecided), (epochs(log), None));
        Ok(dir.close()?)
    }
}

/// As Kafka's consumer does it: a producer's transactional batches are skipped from an abort's start to its marker.
fn deliver(batches: &[RecordBatch], aborted: &[AbortedTransaction]) -> Delivered {
    let (mut ahead, mut skipping, mut delivered) = (aborted.to_vec(), BTreeSet::new(), Delivered::new());
    for batch in batches.iter().map(RecordBatch::as_batch) {
        batch.verify_checksum().unwrap();
        let header = batch.header;
        skipping.extend(ahead.extract_if(.., |it| it.first_offset <= header.last_offset()).map(|it| it.producer.0));
        if batch.marker().is_some_and(|marker| marker.outcome == Outcome::Abort) {
            skipping.remove(&header.producer_id);
        }
        if !(header.is_control() || (header.is_transactional() && skipping.contains(&header.producer_id))) {
            for record in batch.records(&mut Scratch::new()).unwrap().map(Result::unwrap) {
                delivered.insert(record.offset, (record.key.unwrap().to_vec(), record.value.map(<[u8]>::to_vec)));
            }
        }
    }
    delivered
}

fn state_of(delivered: &Delivered) -> BTreeMap<&[u8], &[u8]> {
    let latest = BTreeMap::from_iter(delivered.values().map(|(key, value)| (&key[..], value.as_deref())));
    latest.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
