//! Random work, cut short at a random call to the disk, and compared with a plain model after every recovery.

use std::collections::BTreeMap;
use std::panic;
use std::sync::Arc;

use fastrand::Rng;
use kampa_protocol::batch::{BatchBuilder, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp, Uuid};
use kampa_storage::disk::Fault;
use kampa_storage::{
    Chunk, Disk, Fetch, Log, LogConfig, LogDir, Options, PartitionReader, PerformedRound, Round, SimDisk, Truncation,
};
use parking_lot::Mutex;

use crate::busy::BusyDisk;
use crate::support::{ROOT, fetch, read, read_all, seeds, spec, wire};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const LIVES: usize = 6;
const STEPS: usize = 90;
const PARTITIONS: i32 = 3;

#[test]
fn nothing_acknowledged_is_lost_and_nothing_deleted_returns() {
    for seed in seeds(0..1200) {
        assert!(panic::catch_unwind(|| run(seed, None)).is_ok(), "seed {seed} fails");
    }
}

#[test]
fn the_model_notices_a_sync_that_does_nothing() {
    for suffix in ["kampa-journal.0", ".log", "kampa-catalog.tmp", "kampa-catalog"] {
        assert!((0..100).any(|seed| panic::catch_unwind(|| run(seed, Some(suffix))).is_err()), "{suffix}");
    }
}

#[test]
fn a_seed_replays_identically() {
    assert_eq!(run(1, None), run(1, None));
}

/// Returns the number of calls to the disk.
fn run(seed: u64, broken_sync: Option<&str>) -> u64 {
    let (mut disk, mut random) = (SimDisk::new(seed), Rng::with_seed(seed));
    broken_sync.inspect(|suffix| disk.ignore_syncs_of(suffix));
    let options = Options {
        memory_bytes: random.usize(4_000..200_000),
        open_files: random.usize(1..12),
        large_run_bytes: [1_500, 60_000][random.usize(..2)],
        journal_bytes: random.u64(16_000..100_000),
        checkpoint_bytes: random.u64(5_000..200_000),
        checkpoint_interval_ms: random.u64(500..20_000),
        ..Options::default()
    };
    let world = Arc::new(Mutex::new(World { random: random.fork(), ..World::default() }));
    for life in 1..=LIVES {
        let fault = (life < LIVES && random.u8(..5) > 0).then(|| {
            let within = [40, 150, 800][random.usize(..3)];
            let calls = random.u64(..within);
            disk.fail_after(calls, if random.u8(..5) == 0 { Fault::Io } else { Fault::Halt });
            disk.calls() + calls
        });
        // A failure in the traffic fails the directory, and so shows up again.
        let traffic = |world: &mut World| while world.random.u8(..3) == 0 && world.traffic().is_ok() {};
        let busy = Arc::new(BusyDisk { disk: disk.clone(), world: Arc::downgrade(&world), traffic });
        if let Err(error) = live(&world, busy, &options, &mut random, life == LIVES) {
            assert!(fault.is_some_and(|at| disk.calls() > at), "failed with no fault: {error}");
        }
        let mut world = world.lock();
        (world.dir, world.flight, world.handed) = (None, Flight::None, None);
        if random.u8(..3) == 0 {
            disk = disk.restart();
        } else {
            disk = disk.reboot();
            world.logs.values_mut().for_each(|model| model.acknowledged = model.safe);
        }
    }
    disk.calls()
}

/// One process, from its recovery to its end.
fn live(
    world: &Mutex<World>,
    disk: Arc<BusyDisk<World>>,
    options: &Options,
    random: &mut Rng,
    is_last: bool,
) -> Outcome {
    let now = world.lock().now;
    let dir = LogDir::open(disk.clone(), ROOT, options.clone(), now)?;
    world.lock().check_recovery(&dir)?;
    for _ in 0..STEPS {
        let keeps_house = random.u8(..5) == 0;
        world.lock().stalled = keeps_house && random.u8(..3) == 0;
        if keeps_house { keep_house(world, &dir, random)? } else { world.lock().traffic()? }
    }
    if is_last || random.u8(..3) == 0 {
        world.lock().dir = None;
        dir.close()?;
        world.lock().check_files(&dir, disk)?;
    }
    Ok(())
}

/// One housekeeping call. The world is unlocked during it, so that traffic goes on between its calls to the disk.
fn keep_house(world: &Mutex<World>, dir: &LogDir, random: &mut Rng) -> Outcome {
    let index = random.i32(0..PARTITIONS);
    let (now, existing) = {
        let mut world = world.lock();
        world.now.0 += random.i64(0..600);
        (world.now, world.logs.iter().find(|(id, _)| id.index == index).map(|(&id, model)| (id, model.acknowledged)))
    };
    let change = |id, change: &dyn Fn(&mut Model)| change(world.lock().logs.get_mut(&id).unwrap());
    match (existing, random.u8(..15)) {
        (None, _) => {
            // Often the id that the name had before, as when a partition is moved away and back.
            let id = PartitionId { topic: Uuid(random.u128(1..3)), index };
            let config = random_config(random);
            world.lock().logs.insert(id, Model { config, in_doubt: true, ..Model::default() });
            dir.create_logs([spec("t", id, config)])?;
            change(id, &|model| model.in_doubt = false);
        }
        (Some((id, _)), 0) => {
            change(id, &|model| model.in_doubt = true);
            dir.delete_logs([id])?;
            world.lock().logs.remove(&id);
        }
        (Some((id, acknowledged)), 1) => {
            let offset = Offset(random.i64(0..=acknowledged.0));
            change(id, &|model| {
                model.start_max = model.start_max.max(offset);
                model.set_high_watermark(&dir.log(id).unwrap(), acknowledged);
            });
            let start = dir.delete_records([(id, offset)])?.remove(0)?;
            assert!(start >= offset);
            change(id, &|model| model.start_min = start);
        }
        (_, 2) => {
            for model in world.lock().logs.values_mut().filter(|model| model.config.retention_bytes.is_some()) {
                model.start_max = model.acknowledged;
            }
            for (id, start) in dir.apply_retention(now)? {
                change(id, &|model| model.start_min = start);
            }
        }
        (Some((id, _)), 3..6) => {
            let log = dir.log(id).unwrap();
            let truncation = world.lock().logs.get_mut(&id).unwrap().plan_cut(log.offsets().start, random);
            dir.truncate([(id, truncation)])?;
            change(id, &|model| {
                model.cut();
                model.check_cut(&log);
            });
        }
        _ => dir.maintain(now)?,
    }
    Ok(())
}

fn random_config(random: &mut Rng) -> LogConfig {
    LogConfig {
        segment_bytes: [3_000, 40_000, 1 << 20][random.usize(..3)],
        index_interval_bytes: random.u32(..1_000),
        retention_bytes: random.bool().then(|| random.u64(..8_000)),
        write_caching: random.u8(..3) == 0,
        flush_messages: (random.u8(..4) == 0).then(|| random.u64(1..10)),
        flush_ms: (random.u8(..4) == 0).then(|| random.u64(..1_000)),
        ..LogConfig::default()
    }
}

#[derive(Default)]
struct World {
    random: Rng,
    now: Timestamp,
    logs: BTreeMap<PartitionId, Model>,
    dir: Option<LogDir>,
    flight: Flight,
    /// The round stays at its step for the whole of a housekeeping call.
    stalled: bool,
    /// A range of a file that a reader has yet to send, and what it held.
    handed: Option<(Chunk, Vec<u8>)>,
}

#[derive(Default)]
enum Flight {
    #[default]
    None,
    Taken(Round),
    Performed(PerformedRound),
}

/// What a log must look like.
#[derive(Default)]
struct Model {
    config: LogConfig,
    /// Every batch since the log was created or restarted.
    batches: Vec<RecordBatch>,
    /// Where the last truncation left the log's end.
    cut_end: Offset,
    epoch: LeaderEpoch,
    /// The latest epoch that has given way to an earlier one, and returns if the batches of that are lost.
    displaced_epoch: LeaderEpoch,
    /// What the round in flight has taken: the epoch, and whether write caching was on.
    taken: Option<(LeaderEpoch, bool)>,
    /// These must survive the death of the process.
    acknowledged: Offset,
    /// These must survive a power cut.
    safe: Offset,
    safe_epoch: LeaderEpoch,
    start_min: Offset,
    start_max: Offset,
    /// It is being created or deleted, so it may or may not exist.
    in_doubt: bool,
    wanted_start: Offset,
    /// It is being truncated, which may or may not have happened.
    cutting: Option<Cut>,
}

/// A log's bounds after a truncation.
#[derive(Clone, Copy)]
struct Cut {
    start: Offset,
    end: Offset,
    restarts: bool,
}

impl Model {
    fn end(&self) -> Offset {
        self.batches.last().map_or(self.cut_end, |last| last.header.next_offset().max(self.cut_end))
    }

    fn last_batch_epoch(&self) -> LeaderEpoch {
        LeaderEpoch(self.batches.last().map_or(0, |last| last.header.leader_epoch))
    }

    fn set_high_watermark(&mut self, log: &Log, offset: Offset) {
        self.start_max = self.start_max.max(self.wanted_start.min(offset));
        log.set_high_watermark(offset);
    }

    /// Makes `epoch` the latest, and expects no later one than `safe` to survive.
    fn rewind_epoch(&mut self, epoch: LeaderEpoch, safe: LeaderEpoch) {
        (self.epoch, self.safe_epoch) = (epoch, self.safe_epoch.min(safe));
        self.taken = self.taken.map(|(taken, caching)| (taken.min(safe), caching));
    }

    fn plan_cut(&mut self, start: Offset, random: &mut Rng) -> Truncation {
        let end = self.end();
        let truncation = match random.u8(..8) {
            0 => Truncation::RestartAt(end + random.i64(1..9)),
            1 => Truncation::To(Offset(random.i64(0..=end.0))),
            2..4 => Truncation::To(end + random.i64(0..2)),
            _ => Truncation::To(Offset(random.i64(start.0.max(end.0 - 12)..=end.0))),
        };
        let (end, restarts) = match truncation {
            Truncation::To(offset) if offset >= end => (end, false),
            Truncation::To(offset) if offset >= start => {
                let (kept, cut) = self.batches.split_at(self.batches.len() - self.since(offset).len());
                let end = kept.last().map_or(start, |last| last.header.next_offset().max(start));
                let end = end.min(cut[0].header.base_offset);
                (end, end < start)
            }
            Truncation::To(offset) | Truncation::RestartAt(offset) => (offset, true),
        };
        self.cutting = Some(Cut { start: if restarts { end } else { start }, end, restarts });
        truncation
    }

    fn cut(&mut self) {
        let Cut { start, end, restarts } = self.cutting.take().unwrap();
        let loses_records = end != self.end();
        self.batches.retain(|batch| !restarts && batch.header.last_offset() < end);
        let epoch = if end > start { self.last_batch_epoch() } else { LeaderEpoch(0) };
        // A truncation that takes nothing writes nothing, and so does not vouch for the batches that displaced one.
        if loses_records || epoch != self.epoch {
            self.displaced_epoch = LeaderEpoch(0);
        }
        self.rewind_epoch(epoch, LeaderEpoch(0));
        if loses_records {
            self.cut_end = end;
            (self.acknowledged, self.safe, self.safe_epoch, self.taken) = (end, end, self.epoch, None);
            (self.start_min, self.start_max, self.wanted_start) = (start, start, Offset(0));
        }
    }

    fn check_cut(&self, log: &Log) {
        let offsets = log.offsets();
        assert_eq!((offsets.end, offsets.durable_end), (self.end(), self.acknowledged));
        assert_eq!(log.latest_epoch().map_or(LeaderEpoch(0), |latest| latest.epoch), self.epoch);
        assert!(log.high_watermark() <= Some(offsets.end));
    }

    fn since(&self, offset: Offset) -> &[RecordBatch] {
        &self.batches[self.batches.partition_point(|batch| batch.header.last_offset() < offset)..]
    }

    /// A producer's batches, newest first.
    fn sent_by(&self, producer: i64) -> impl Iterator<Item = &RecordBatch> {
        self.batches.iter().rev().filter(move |batch| batch.header.producer_id == producer)
    }
}

impl World {
    /// One step of what a broker does on its reactor and its committer.
    fn traffic(&mut self) -> Outcome {
        let Some(dir) = self.dir.clone() else { return Ok(()) };
        let random = &mut self.random;
        let model = random.choice(self.logs.iter_mut()).filter(|(_, model)| !model.in_doubt && model.cutting.is_none());
        let Some((log, model)) = model.map(|(&id, model)| (dir.log(id).unwrap(), model)).filter(|_| random.u8(..5) < 3)
        else {
            return if self.stalled { Ok(()) } else { self.step_round(&dir) };
        };
        match random.u8(..22) {
            0 => {
                model.config = LogConfig { retention_bytes: model.config.retention_bytes, ..random_config(random) };
                log.set_config(model.config);
            }
            1 => {
                model.epoch.0 += 1;
                log.begin_epoch(model.epoch)?;
            }
            20 => {
                let mark = Offset(random.i64(0..=model.acknowledged.0));
                let wanted = Offset(random.i64(0..=model.end().0));
                model.wanted_start = model.wanted_start.max(wanted);
                model.set_high_watermark(&log, mark);
                log.advance_start(wanted);
            }
            21 => {
                if let Some((chunk, held)) = &self.handed {
                    let mut holds = Vec::new();
                    assert!(chunk.copy_to(&mut holds).is_err() || holds == *held, "a reader's bytes have changed");
                }
                let (mut chunks, mut held) = (Vec::new(), Vec::new());
                log.read(fetch(log.offsets().start.0), &mut chunks)?;
                if let Some(chunk) = chunks.into_iter().find(|chunk| matches!(chunk, Chunk::File { .. })) {
                    chunk.copy_to(&mut held)?;
                    self.handed = Some((chunk, held));
                }
            }
            2..6 => {
                let from = Offset(random.i64(log.offsets().start.0..=model.end().0));
                let (below, max_bytes) = (from + random.i64(0..20), random.usize(..5_000));
                let found = read(&log, Fetch { from, below, max_bytes, at_least_one: true })?;
                let due = model.since(from);
                assert_eq!(found, due[..found.len()]);
                assert_eq!(found.is_empty(), due.first().is_none_or(|first| first.header.last_offset() >= below));
                assert!(found.iter().all(|batch| batch.header.last_offset() < below));
                assert!(found.len() == 1 || found.iter().map(|batch| batch.header.size()).sum::<usize>() <= max_bytes);
            }
            _ => {
                let producer = random.i64(-1..2);
                let mut builder = BatchBuilder::new();
                if producer >= 0 {
                    let sequence = model.sent_by(producer).next().map_or(0, |last| last.header.last_sequence() + 1);
                    builder = builder.producer(ProducerId(producer), 0, sequence);
                }
                let len = match random.u8(..30) {
                    0 if model.config.segment_bytes > 3_000 => 33_000,
                    0..6 => random.usize(1_000..2_500),
                    _ => random.usize(..200),
                };
                builder.push(self.now, None, Some(&vec![random.u8(..); len]), &[]);
                (0..random.u8(..3))
                    .for_each(|_| builder.push(self.now, None, Some(&random.u64(..).to_le_bytes()), &[]));
                let mut batch = builder.finish();
                let end = model.end();
                if random.bool() {
                    assert_eq!(log.append(batch.clone(), model.epoch, self.now)?.base_offset, end);
                    (batch.header.base_offset, batch.header.leader_epoch) = (end, model.epoch.0);
                } else {
                    let epoch = LeaderEpoch(random.i32(model.last_batch_epoch().min(model.epoch).0..=model.epoch.0));
                    let overlap =
                        if model.batches.is_empty() && log.size() == 0 { batch.header.last_offset_delta } else { 0 };
                    let shift = if random.u8(..3) == 0 { random.i32(-overlap..4) } else { 0 };
                    batch.header.base_offset = (end + shift.into()).max(Offset(0));
                    batch.header.leader_epoch = epoch.0;
                    let records = wire(std::slice::from_ref(&batch)).into();
                    assert_eq!(log.append_replicated(records, epoch, self.now)?, batch.header.next_offset());
                    model.displaced_epoch = model.displaced_epoch.max(model.epoch);
                    model.rewind_epoch(epoch, epoch);
                }
                model.batches.push(batch);
            }
        }
        model.safe = model.safe.max(log.offsets().synced_end);
        Ok(())
    }

    fn step_round(&mut self, dir: &LogDir) -> Outcome {
        match std::mem::take(&mut self.flight) {
            Flight::None => {
                if let Some(round) = dir.take_round() {
                    self.logs
                        .values_mut()
                        .for_each(|model| model.taken = Some((model.epoch, model.config.write_caching)));
                    self.flight = Flight::Taken(round);
                }
            }
            Flight::Taken(round) => self.flight = Flight::Performed(round.perform()),
            Flight::Performed(round) => {
                let mut advanced = Vec::new();
                dir.complete_round(round, &mut advanced)?;
                for (id, end) in advanced {
                    let model = self.logs.get_mut(&id).unwrap();
                    let (epoch, caching) = model.taken.unwrap();
                    model.acknowledged = end;
                    if !caching {
                        (model.safe, model.safe_epoch) = (end, epoch);
                    }
                }
            }
        }
        Ok(())
    }

    /// Compares a recovered directory with the model, then makes what it holds the new truth.
    fn check_recovery(&mut self, dir: &LogDir) -> Outcome {
        assert!(dir.logs().iter().all(|log| self.logs.contains_key(&log.id())), "a deleted log has returned");
        assert_eq!((&dir.recovery().missing, &dir.recovery().adopted), (&vec![], &vec![]));
        self.logs.retain(|&id, model| !model.in_doubt || dir.log(id).is_some());
        for (&id, model) in &mut self.logs {
            let log = dir.log(id).expect("a log is lost");
            let (offsets, epoch) = (log.offsets(), log.latest_epoch().map_or(LeaderEpoch(0), |latest| latest.epoch));
            // Where the ends do not tell, the old log and the truncated one differ only in an epoch without batches.
            if model.cutting.is_some_and(|cut| cut.end == offsets.end || cut.end == model.end()) {
                let old_epoch = model.epoch.max(model.displaced_epoch);
                model.cut();
                model.displaced_epoch = old_epoch;
            }
            (model.cutting, model.wanted_start) = (None, Offset(0));
            assert!(offsets.end >= model.acknowledged.max(model.safe), "acknowledged records are lost");
            assert!((model.start_min..=model.start_max).contains(&offsets.start), "the log start is wrong");
            assert!(
                (model.safe_epoch..=model.epoch.max(model.displaced_epoch)).contains(&epoch),
                "the leader epoch is wrong"
            );

            model.batches.retain(|batch| batch.header.last_offset() < offsets.end);
            model.displaced_epoch = epoch;
            assert_eq!(model.end(), offsets.end);
            (model.acknowledged, model.safe, model.start_min) = (offsets.end, offsets.end, offsets.start);
            (model.epoch, model.safe_epoch, model.taken, model.in_doubt) = (epoch, epoch, None, false);
            log.set_config(LogConfig::default());

            assert_eq!(read_all(&log)?, model.since(offsets.start));
            for header in model.since(offsets.start).iter().map(|batch| batch.header) {
                assert_eq!(log.epoch_at(header.last_offset()), Some(LeaderEpoch(header.leader_epoch)));
            }
            for batch in model.sent_by(0).take(5).chain(model.sent_by(1).take(5)) {
                let retry = log.append(batch.clone(), epoch, self.now)?;
                assert_eq!((retry.is_duplicate, retry.base_offset), (true, batch.header.base_offset));
            }
            log.set_config(model.config);
        }
        self.dir = Some(dir.clone());
        Ok(())
    }

    /// After a clean stop, Kafka's files alone hold everything, and their indexes are true.
    fn check_files(&mut self, dir: &LogDir, disk: Arc<dyn Disk>) -> Outcome {
        for (&id, model) in &mut self.logs {
            model.safe = model.end();
            let log = dir.log(id).unwrap();
            let reader = PartitionReader::open(disk.clone(), log.path())?;
            let start = log.offsets().start;
            assert_eq!(reader.batches(start).collect::<Result<Vec<_>, _>>()?, model.since(start));
            assert_eq!(reader.topic_id()?, Some(id.topic));
            assert_eq!(reader.epochs()?.last().copied(), log.latest_epoch());
            for &offset in reader.snapshots() {
                reader.producers(offset)?;
            }
        }
        Ok(())
    }
}
