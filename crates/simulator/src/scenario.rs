//! One seed from beginning to end, and many side by side.

use std::num::NonZero;
use std::ops::Range;
use std::panic::catch_unwind;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;

use crate::clients::Workload;
use crate::driver::Driver;
use crate::drives::Drives;
use crate::ledger::{Hazard, Ledger};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::topology::Topology;
use crate::{Breach, Event, Failure, Tally, clients};

// Faults go on until a seed has had all three of these.
const DURATION_MIN: Duration = Duration::from_secs(30);
const FAULTS_MIN: u64 = 5;
const RECORDS_MIN: u64 = 1_000;

/// A seed that is still short of its records by now is making no progress.
const DURATION_MAX: Duration = Duration::from_secs(600);

/// How often messages are delivered. Within a tick, timers still fire by the millisecond.
const TICK: Duration = Duration::from_millis(20);

/// Several round trips must fit into the interval between Raft's heartbeats.
const CLUSTER_TICK: Duration = Duration::from_millis(5);

/// A cluster, its clients and its faults, all decided by a seed.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    seed: u64,
    topology: Topology,
    workload: Workload,
    prints_log: bool,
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
    /// The scenario of a seed, for a lone node.
    pub fn new(seed: u64) -> Self {
        Self { seed, topology: Topology::Lone, workload: Workload::Full, prints_log: false, unsynced_suffix: None }
    }

    /// The scenario of a seed, for three brokers. The seed also decides where their controllers are.
    pub fn cluster(seed: u64) -> Self {
        Self { topology: Topology::cluster(seed), ..Self::new(seed) }
    }

    /// Leaves out transactions, the compacted topic and the group that churns, which take most of a seed's time.
    #[must_use]
    pub fn plain(self) -> Self {
        Self { workload: Workload::Plain, ..self }
    }

    /// Prints every fault, and what the nodes log.
    #[must_use]
    pub fn printing_log(self) -> Self {
        Self { prints_log: true, ..self }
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
        let (observer, _observing) = Observer::install(self.prints_log);
        let (mut driver, ledger) = self.set_up(observer.clone());
        driver.sim.client("workload", clients::work(ledger.clone(), self.workload, driver.rng.fork()));
        while !is_enough(driver.sim.elapsed(), &ledger.tally()) {
            if driver.sim.elapsed() > DURATION_MAX {
                return Err(ledger.failure(Breach::Unavailable, "producers make no progress".to_owned()));
            }
            driver.suffer_a_fault()?;
        }
        ledger.end_work();
        driver.finish_clients()?;

        driver.black_out();
        ledger.rotting.borrow_mut().clear();
        driver.sim.client("auditor", clients::audit(ledger.clone(), self.workload, driver.rng.fork()));
        driver.finish_clients()?;

        driver.expect_wounds_to_heal()?;

        ledger.add(Event::Second, driver.sim.elapsed().as_secs());
        for machine in &driver.machines {
            let drives = &machine.process().drives;
            ledger.add(Event::SegmentRolled, drives.rolled_logs());
            ledger.add(Event::MetadataSnapshot, drives.has_metadata_snapshot().into());
            drives.iter().for_each(|drive| ledger.trace(drive.calls()));
        }
        let mut tally = ledger.tally();
        tally += &observer.tally();
        Ok(Report { tally, fingerprint: ledger.fingerprint() })
    }

    fn set_up(self, observer: Arc<Observer>) -> (Driver, Rc<Ledger>) {
        let mut rng = Rng::with_seed(self.seed);
        let tick = if self.topology.is_cluster() { CLUSTER_TICK } else { TICK };
        let mut sim = turmoil::Builder::new()
            .rng_seed(rng.u64(..))
            .epoch(UNIX_EPOCH + Duration::from_secs(1_800_000_000))
            .simulation_duration(Duration::MAX)
            .tick_duration(tick)
            .max_message_latency(2 * tick)
            // Connections pile up at a node that is paused, and turmoil panics when its backlog is full.
            .tcp_capacity(1 << 16)
            .build();
        let hazard = if rng.u8(..4) > 0 { Hazard::Losses } else { Hazard::Cancellations };
        let ledger = Rc::new(Ledger::new(self.seed, self.topology, hazard));
        let machines = Vec::from_iter(self.topology.nodes().map(|node| {
            let count = if self.topology.brokers().contains(&node) { rng.usize(1..=2) } else { 1 };
            let drives = Drives::new(count, &mut rng);
            if let Some(suffix) = self.unsynced_suffix {
                drives.iter().for_each(|drive| drive.ignore_syncs_of(suffix));
            }
            Machine::install(&mut sim, node, drives, ledger.clone(), rng.fork())
        }));
        (Driver::new(sim, machines, ledger.clone(), observer, 2 * tick, rng), ledger)
    }
}

fn is_enough(elapsed: Duration, tally: &Tally) -> bool {
    elapsed >= DURATION_MIN && tally.faults() >= FAULTS_MIN && tally[Event::RecordAcknowledged] >= RECORDS_MIN
}

/// Runs seeds on every core, and returns the sum of those that passed and the failures of the rest.
pub fn run_seeds(seeds: Range<u64>, scenario: impl Fn(u64) -> Scenario + Sync) -> (Tally, Vec<Failure>) {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    thread::scope(|scope| {
        let run_share = |first| {
            let share = seeds.clone().skip(first).step_by(threads);
            scope.spawn(|| Vec::from_iter(share.map(|seed| scenario(seed).run())))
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
