//! One seed from beginning to end, and many side by side.

use std::num::NonZero;
use std::ops::Range;
use std::panic::catch_unwind;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use kampa_storage::disk::SimDisk;

use crate::faults::Driver;
use crate::ledger::Ledger;
use crate::machine::Machine;
use crate::{Breach, Event, Failure, Tally, clients};

// Faults go on until a seed has had all three of these.
const DURATION_MIN: Duration = Duration::from_secs(30);
const FAULTS_MIN: u64 = 5;
const RECORDS_MIN: u64 = 1_000;

/// A seed that is still short of its records by now is making no progress.
const DURATION_MAX: Duration = Duration::from_secs(600);

/// How often messages are delivered. Within a tick, timers still fire by the millisecond.
const TICK: Duration = Duration::from_millis(20);

/// A cluster, its clients and its faults, all decided by a seed.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    seed: u64,
    unsynced_suffix: Option<&'static str>,
}

/// What a seed that passed went through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// How often each thing happened.
    pub tally: Tally,
    /// A hash of every response and when it came, and of how many calls the disk had.
    pub fingerprint: u64,
}

impl Scenario {
    /// The scenario of a seed.
    pub fn new(seed: u64) -> Self {
        Self { seed, unsynced_suffix: None }
    }

    /// Has the disk ignore syncs of the files whose path ends in `suffix`, to prove that the checks would notice.
    #[must_use]
    pub fn ignoring_syncs_of(self, suffix: &'static str) -> Self {
        Self { unsynced_suffix: Some(suffix), ..self }
    }

    /// Runs it on this thread.
    pub fn run(self) -> Result<Report, Failure> {
        catch_unwind(|| self.play()).unwrap_or_else(|_| {
            Err(Failure { seed: self.seed, breach: Breach::Panic, detail: "see the message above".to_owned() })
        })
    }

    fn play(self) -> Result<Report, Failure> {
        let (mut driver, ledger) = self.set_up();
        driver.sim.client("workload", clients::work(ledger.clone(), driver.rng.fork()));
        while !is_enough(driver.sim.elapsed(), &ledger.tally()) {
            if driver.sim.elapsed() > DURATION_MAX {
                return Err(ledger.failure(Breach::Unavailable, "producers make no progress".to_owned()));
            }
            driver.suffer_a_fault()?;
        }
        ledger.end_work();
        driver.finish_clients()?;

        driver.cut_power();
        driver.sim.client("auditor", clients::audit(ledger.clone(), driver.rng.fork()));
        driver.finish_clients()?;

        ledger.add(Event::Second, driver.sim.elapsed().as_secs());
        ledger.add(Event::SegmentRolled, driver.machine.rolled_logs());
        ledger.add(Event::MetadataSnapshot, driver.machine.has_metadata_snapshot().into());
        ledger.trace(driver.machine.process().disk.calls());
        Ok(Report { tally: ledger.tally(), fingerprint: ledger.fingerprint() })
    }

    fn set_up(self) -> (Driver, Rc<Ledger>) {
        let mut rng = Rng::with_seed(self.seed);
        let mut sim = turmoil::Builder::new()
            .rng_seed(rng.u64(..))
            .epoch(UNIX_EPOCH + Duration::from_secs(1_800_000_000))
            .simulation_duration(Duration::MAX)
            .tick_duration(TICK)
            .max_message_latency(2 * TICK)
            .build();
        let (disk, ledger) = (SimDisk::new(rng.u64(..)), Rc::new(Ledger::new(self.seed)));
        if let Some(suffix) = self.unsynced_suffix {
            disk.ignore_syncs_of(suffix);
        }
        let machine = Machine::install(&mut sim, disk, ledger.clone(), rng.fork());
        (Driver { sim, machine, ledger: ledger.clone(), rng }, ledger)
    }
}

fn is_enough(elapsed: Duration, tally: &Tally) -> bool {
    elapsed >= DURATION_MIN && tally.faults() >= FAULTS_MIN && tally[Event::RecordAcknowledged] >= RECORDS_MIN
}

/// Runs seeds on every core, and returns the sum of those that passed and the failures of the rest.
pub fn run_seeds(seeds: Range<u64>) -> (Tally, Vec<Failure>) {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    thread::scope(|scope| {
        let run_share = |first| {
            let share = seeds.clone().skip(first).step_by(threads);
            scope.spawn(|| Vec::from_iter(share.map(|seed| Scenario::new(seed).run())))
        };
        let workers = Vec::from_iter((0..threads).map(run_share));
        for outcome in workers.into_iter().flat_map(|worker| worker.join().expect("a seed catches its panics")) {
            match outcome {
                Ok(report) => tally += &report.tally,
                Err(failure) => failures.push(failure),
            }
        }
    });
    failures.sort_by_key(|failure| failure.seed);
    (tally, failures)
}
