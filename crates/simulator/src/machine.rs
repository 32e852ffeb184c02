//! A node's machine: its disk, its settings, and the process that runs on them.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use kampa_broker::{Broker, BrokerError, Inspector, Options};
use tokio::sync::Notify;
use tracing::Instrument;
use turmoil::Sim;

use crate::Event;
use crate::clients::SESSION_TIMEOUT_MS;
use crate::conditions::Conditions;
use crate::drives::{Drives, RESERVE_BYTES, is_full};
use crate::host::SimHost;
use crate::ledger::Ledger;
use crate::topology::name_of;

pub(crate) struct Machine {
    pub(crate) name: String,
    pub(crate) conditions: Conditions,
    /// An earlier copy of its drives.
    pub(crate) backup: Option<Drives>,
    /// The drives on which another program has taken a part of the reserve too.
    pub(crate) overfilled: Vec<usize>,
    process: Rc<RefCell<Rc<Process>>>,
    has_served: bool,
}

/// One run of the broker.
pub(crate) struct Process {
    pub(crate) drives: Drives,
    /// For each drive, whether it has given the broker a reason to give it up.
    pub(crate) is_faulty: [Cell<bool>; 2],
    pub(crate) stop: Notify,
    /// Is there once the broker has started.
    pub(crate) inspector: OnceCell<Inspector>,
    pub(crate) exit: RefCell<Option<Result<(), BrokerError>>>,
}

impl Machine {
    /// Adds a machine with settings of its own to the simulation, and starts its broker.
    pub(crate) fn install(sim: &mut Sim<'_>, node: i32, drives: Drives, ledger: Rc<Ledger>, mut rng: Rng) -> Self {
        let log_dirs = drives.log_dirs();
        let (settings, options) = (ledger.topology.settings_of(node, log_dirs, &tuning(&mut rng)), options(&mut rng));
        let process = Rc::new(RefCell::new(Process::new(drives)));
        let (current, rng) = (process.clone(), RefCell::new(rng));
        let (name, conditions) = (name_of(node), Conditions::default());
        let shared = conditions.clone();
        sim.host(&*name, move || {
            let (process, ledger) = (current.borrow().clone(), ledger.clone());
            let host = Arc::new(SimHost::new(rng.borrow_mut().fork(), shared.clone(), process.drives.clone()));
            let started = Broker::start(host, Arc::new(process.drives.clone()), settings.clone(), options.clone());
            let run = async move {
                let exit = async { process.serve(started.await?, &ledger).await }.await;
                process.exit.replace(Some(exit));
                // Connections that the broker left open close only with the crash that follows.
                std::future::pending().await
            };
            shared.clone().run(run).instrument(tracing::info_span!("node", id = node))
        });
        Self { name, conditions, backup: None, overfilled: Vec::new(), process, has_served: false }
    }

    pub(crate) fn process(&self) -> Rc<Process> {
        self.process.borrow().clone()
    }

    /// Whether any broker before the present one finished starting.
    pub(crate) fn has_served(&self) -> bool {
        self.has_served
    }

    /// Ends the process, and readies another, for the next bounce, on the drives that `end` leaves.
    pub(crate) fn crash(&mut self, sim: &mut Sim<'_>, end: impl FnOnce(&Drives) -> Drives) {
        let old = self.process();
        self.has_served |= old.is_serving();
        // The drives go first, so that nothing can be written as the tasks are dropped.
        self.process.replace(Process::new(end(&old.drives)));
        self.overfilled.iter().for_each(|&drive| self.process().is_faulty[drive].set(true));
        sim.crash(&*self.name);
    }
}

impl Process {
    fn new(drives: Drives) -> Rc<Self> {
        let (is_faulty, stop, inspector, exit) = Default::default();
        Rc::new(Self { drives, is_faulty, stop, inspector, exit })
    }

    pub(crate) fn has_faulty_drive(&self) -> bool {
        self.is_faulty.iter().any(Cell::get)
    }

    /// The drives whose log directories it has given up, and why.
    pub(crate) fn failed_drives(&self) -> Vec<(usize, String)> {
        let dirs = self.inspector.get().map(Inspector::dirs).unwrap_or_default();
        let failure = |path| match dirs.iter().find(|live| live.dir().path() == Path::new(path)) {
            Some(live) => live.dir().check_healthy().err().map(|error| error.to_string()),
            None => (!dirs.is_empty()).then(|| "it would not open".to_owned()),
        };
        (0..).zip(self.drives.log_dirs()).filter_map(|(drive, path)| Some((drive, failure(path)?))).collect()
    }

    /// Whether it knows of damage that it has yet to repair.
    pub(crate) fn has_damage(&self) -> bool {
        let dirs = self.inspector.get().map(Inspector::dirs).unwrap_or_default();
        dirs.iter().flat_map(|live| live.dir().logs()).any(|log| !log.damage().is_empty())
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.inspector.get().is_some()
    }

    async fn serve(&self, broker: Broker, ledger: &Ledger) -> Result<(), BrokerError> {
        self.inspector.get_or_init(|| broker.inspector());
        ledger.add(Event::StartOnFullDrive, self.drives.iter().any(is_full).into());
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
        format!("log.scrub.interval.ms={}", rng.u32(3_000..30_000)),
        format!("max.connections={}", if rng.bool() { 64 } else { 1_000 }),
        format!("log.cleaner.backoff.ms={}", rng.u32(100..500)),
        format!("log.cleaner.delete.retention.ms={}", rng.u32(..500)),
    ];
    let fixed = [
        "group.initial.rebalance.delay.ms=0",
        "group.min.session.timeout.ms=1000",
        "group.consumer.min.session.timeout.ms=1000",
        "group.consumer.heartbeat.interval.ms=500",
        "group.consumer.min.heartbeat.interval.ms=500",
        "memory.budget.bytes=33554432",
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
    Options { storage, reserve_bytes: RESERVE_BYTES, ..Options::default() }
}
