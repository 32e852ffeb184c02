//! A node's machine: its disk, its settings, and the process that runs on them.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use kampa_broker::{Broker, BrokerError, Inspector, Options};
use kampa_storage::Disk;
use kampa_storage::disk::{Access, SimDisk};
use tokio::sync::Notify;
use tracing::Instrument;
use turmoil::Sim;

use crate::Event;
use crate::clients::SESSION_TIMEOUT_MS;
use crate::conditions::Conditions;
use crate::host::SimHost;
use crate::ledger::Ledger;
use crate::topology::name_of;

pub(crate) struct Machine {
    pub(crate) name: String,
    pub(crate) conditions: Conditions,
    log_dirs: &'static [&'static str],
    process: Rc<RefCell<Rc<Process>>>,
    has_served: bool,
}

/// One run of the broker.
pub(crate) struct Process {
    pub(crate) disk: SimDisk,
    pub(crate) stop: Notify,
    /// Is there once the broker has started.
    pub(crate) inspector: OnceCell<Inspector>,
    pub(crate) exit: RefCell<Option<Result<(), BrokerError>>>,
}

impl Machine {
    /// Adds a machine with settings of its own to the simulation, and starts its broker.
    pub(crate) fn install(sim: &mut Sim<'_>, node: i32, disk: SimDisk, ledger: Rc<Ledger>, mut rng: Rng) -> Self {
        let log_dirs = &["/data/a", "/data/b"][..rng.usize(1..=2)];
        let (settings, options) = (ledger.topology.settings_of(node, log_dirs, &tuning(&mut rng)), options(&mut rng));
        let process = Rc::new(RefCell::new(Process::new(disk)));
        let (current, rng) = (process.clone(), RefCell::new(rng));
        let (name, conditions) = (name_of(node), Conditions::default());
        let shared = conditions.clone();
        sim.host(&*name, move || {
            let (process, ledger) = (current.borrow().clone(), ledger.clone());
            let host = Arc::new(SimHost::new(rng.borrow_mut().fork(), shared.clone()));
            let started = Broker::start(host, Arc::new(process.disk.clone()), settings.clone(), options.clone());
            let run = async move {
                let exit = async { process.serve(started.await?, &ledger).await }.await;
                process.exit.replace(Some(exit));
                // Connections that the broker left open close only with the crash that follows.
                std::future::pending().await
            };
            shared.clone().run(run).instrument(tracing::info_span!("node", id = node))
        });
        Self { name, conditions, log_dirs, process, has_served: false }
    }

    pub(crate) fn process(&self) -> Rc<Process> {
        self.process.borrow().clone()
    }

    /// Whether any broker before the present one finished starting.
    pub(crate) fn has_served(&self) -> bool {
        self.has_served
    }

    /// Ends the process, and readies another, for the next bounce, on the disk that `end` leaves.
    pub(crate) fn crash(&mut self, sim: &mut Sim<'_>, end: impl FnOnce(&SimDisk) -> SimDisk) {
        let old = self.process();
        self.has_served |= old.is_serving();
        // The disk goes first, so that nothing can be written as the tasks are dropped.
        self.process.replace(Process::new(end(&old.disk)));
        sim.crash(&*self.name);
    }

    pub(crate) fn has_metadata_snapshot(&self) -> bool {
        self.process().disk.open(&Path::new(self.log_dirs[0]).join("kampa-metadata/snapshot"), Access::Read).is_ok()
    }

    /// How many logs have more than one segment.
    pub(crate) fn rolled_logs(&self) -> u64 {
        let disk = &self.process().disk;
        let list = |path: &Path| disk.list(path).unwrap_or_default();
        let has_rolled = |log: &Path| list(log).iter().filter(|file| file.name.ends_with(".log")).count() > 1;
        let in_dir = |dir: &Path| list(dir).iter().filter(|log| has_rolled(&dir.join(&log.name))).count() as u64;
        self.log_dirs.iter().map(Path::new).map(in_dir).sum()
    }
}

impl Process {
    fn new(disk: SimDisk) -> Rc<Self> {
        Rc::new(Self { disk, stop: Notify::new(), inspector: OnceCell::new(), exit: RefCell::new(None) })
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.inspector.get().is_some()
    }

    async fn serve(&self, broker: Broker, ledger: &Ledger) -> Result<(), BrokerError> {
        self.inspector.get_or_init(|| broker.inspector());
        for report in broker.recoveries() {
            ledger.add(Event::CleanOpen, report.was_clean.into());
            ledger.add(Event::JournalReplayed, (report.replayed_bytes > 0).into());
            ledger.add(Event::TornTailCut, (report.cut_bytes > 0).into());
        }
        broker.run_until(self.stop.notified()).await
    }
}

fn tuning(rng: &mut Rng) -> Vec<String> {
    let mut lines = vec![
        format!("replica.lag.time.max.ms={}", rng.u32(1_000..6_000)),
        format!("offsets.topic.num.partitions={}", rng.u8(1..=2)),
        // The least that a size may be is more than a seed writes, so segments roll by age.
        format!("log.roll.ms={}", rng.u32(1_000..20_000)),
        format!("transaction.state.log.num.partitions={}", rng.u8(1..=2)),
        format!("group.consumer.assignment.interval.ms={}", rng.u32(0..2) * 500),
        format!("group.consumer.session.timeout.ms={SESSION_TIMEOUT_MS}"),
        format!("log.cleaner.backoff.ms={}", rng.u32(100..500)),
        format!("log.cleaner.delete.retention.ms={}", rng.u32(..500)),
    ];
    let fixed = [
        "group.initial.rebalance.delay.ms=0",
        "group.min.session.timeout.ms=1000",
        "group.consumer.min.session.timeout.ms=1000",
        "group.consumer.heartbeat.interval.ms=500",
        "group.consumer.min.heartbeat.interval.ms=500",
        "log.cleaner.min.cleanable.ratio=0.05",
    ];
    lines.extend(fixed.map(str::to_owned));
    lines
}

/// Limits so small that a few hundred kilobytes reach them all.
fn options(rng: &mut Rng) -> Options {
    let storage = kampa_storage::Options {
        memory_bytes: 1 << rng.u8(14..20),
        open_files: 1 << rng.u8(2..7),
        large_run_bytes: 1 << rng.u8(11..16),
        journal_bytes: 1 << rng.u8(15..18),
        checkpoint_bytes: 1 << rng.u8(15..20),
        checkpoint_interval_ms: rng.u64(500..10_000),
        ..Default::default()
    };
    Options { storage, reserve_bytes: 0, ..Options::default() }
}
