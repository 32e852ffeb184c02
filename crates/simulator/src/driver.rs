//! Moves a simulation on tick by tick: mends what is due, and restarts the nodes that had a reason to stop.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use kampa_storage::SimDisk;
use turmoil::Sim;

use crate::conditions::Ailment;
use crate::drives::Drives;
use crate::faults::{LastLoss, Wound};
use crate::ledger::Ledger;
use crate::machine::{Machine, Process};
use crate::observer::Observer;
use crate::referee::Referee;
use crate::{Breach, Event, Failure};

/// How long anything may take, in simulated time, before it counts as never.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// How long a node may stay ailing, or one of a cluster down. The next fault often comes sooner.
pub(crate) const TROUBLE_MAX: Duration = Duration::from_secs(5);

/// In milliseconds. A node cannot tell a clock that is wrong at its start from a long stop, so a larger error ends with
/// the process.
pub(crate) const CLOCK_ERROR_AT_START_MAX: i64 = 3_000_000;

/// How often the nodes are asked for the drives that they have given up.
const INSPECTION_MILLIS: u128 = 100;

/// Machines are known by their place in `machines`, which is one less than their node's id.
pub(crate) struct Driver {
    pub(crate) sim: Sim<'static>,
    pub(crate) machines: Vec<Machine>,
    pub(crate) rng: Rng,
    pub(crate) ledger: Rc<Ledger>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) referee: Referee,
    pub(crate) latency_max: Duration,
    pub(crate) last_loss: LastLoss,
    pub(crate) wounds: Vec<Wound>,
    /// What is to be put right, when, and on which machine.
    mends: Vec<(Duration, usize, Mend)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mend {
    Start,
    /// Ends a process that has lost a drive, so that the next can use it again.
    Replace,
    Cure(Ailment),
    SpeedUpLinkTo(usize),
    FreeDrive(usize),
}

impl Driver {
    pub(crate) fn new(
        sim: Sim<'static>,
        machines: Vec<Machine>,
        ledger: Rc<Ledger>,
        observer: Arc<Observer>,
        latency_max: Duration,
        rng: Rng,
    ) -> Self {
        let (referee, last_loss, wounds, mends) = Default::default();
        Self { sim, machines, rng, ledger, observer, referee, latency_max, last_loss, wounds, mends }
    }

    pub(crate) fn process(&self, machine: usize) -> Rc<Process> {
        self.machines[machine].process()
    }

    pub(crate) fn announce(&self, fault: Event, victim: usize) {
        tracing::info!("{fault:?} of {} at {:?}", self.machines[victim].name, self.sim.elapsed());
        self.ledger.count(fault);
    }

    pub(crate) fn some_time(&mut self, max: Duration) -> Duration {
        Duration::from_millis(self.rng.u64(..max.as_millis() as u64))
    }

    pub(crate) fn mend_after(&mut self, delay: Duration, machine: usize, mend: Mend) {
        self.mends.push((self.sim.elapsed() + delay, machine, mend));
    }

    pub(crate) fn awaits(&self, machine: usize, mend: Mend) -> bool {
        self.mends.iter().any(|&(_, whose, what)| (whose, what) == (machine, mend))
    }

    /// Whether every node is running, and has nothing wrong with it.
    pub(crate) fn is_calm(&self) -> bool {
        self.mends.is_empty() && self.machines.iter().all(|machine| machine.process().is_serving())
    }

    pub(crate) fn afflict(&mut self, machine: usize, ailment: Ailment, duration: Duration) {
        tracing::info!("{} is {ailment:?} for {duration:?}", self.machines[machine].name);
        self.machines[machine].conditions.add(ailment);
        self.mend_after(duration, machine, Mend::Cure(ailment));
    }

    pub(crate) fn set_latency_max(&self, one: usize, other: usize, latency: Duration) {
        self.sim.set_link_max_message_latency(&*self.machines[one].name, &*self.machines[other].name, latency);
    }

    pub(crate) fn cut_power(&mut self, victim: usize) {
        self.announce(Event::PowerCut, victim);
        self.ledger.forget_cached_records();
        self.restart(victim, |drives| drives.map(SimDisk::reboot));
    }

    /// Cuts the power instead if a sync has failed, since Kampa asks for a reboot then.
    pub(crate) fn kill(&mut self, victim: usize) {
        if self.process(victim).drives.iter().any(SimDisk::has_failed_sync) {
            return self.cut_power(victim);
        }
        self.announce(Event::Kill, victim);
        self.restart(victim, |drives| drives.map(SimDisk::restart));
    }

    pub(crate) fn end_abruptly(&mut self, victim: usize) {
        if self.rng.bool() { self.cut_power(victim) } else { self.kill(victim) }
    }

    /// Ends a process. The next starts at once, or in a cluster perhaps after the others have moved on.
    pub(crate) fn restart(&mut self, victim: usize, end: impl FnOnce(&Drives) -> Drives) {
        self.machines[victim].crash(&mut self.sim, end);
        for (due, _, mend) in self.mends.iter_mut().filter(|(_, machine, _)| *machine == victim) {
            if matches!(mend, Mend::Cure(Ailment::ClockAhead(error)) if error.abs() > CLOCK_ERROR_AT_START_MAX) {
                *due = Duration::ZERO;
            }
        }
        let stays_down = self.ledger.topology.is_cluster() && self.rng.bool();
        let delay = if stays_down { self.some_time(TROUBLE_MAX) } else { Duration::ZERO };
        self.start_after(delay, victim);
    }

    pub(crate) fn start_after(&mut self, delay: Duration, victim: usize) {
        self.mends.retain(|&(_, machine, mend)| machine != victim || !matches!(mend, Mend::Start | Mend::Replace));
        self.mend_after(delay, victim, Mend::Start);
    }

    pub(crate) fn run_for(&mut self, duration: Duration) -> Result<(), Failure> {
        self.run_until(duration, |_| false).map(drop)
    }

    /// Says whether `done` came to hold within `limit`. Until it does, only a drive gives a node a reason to exit.
    pub(crate) fn run_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<bool, Failure> {
        let deadline = self.sim.elapsed() + limit;
        while !done(self) {
            self.supervise()?;
            if self.sim.elapsed() >= deadline {
                return Ok(false);
            }
            self.step()?;
        }
        Ok(true)
    }

    /// Runs with no new fault until every client has finished.
    pub(crate) fn finish_clients(&mut self) -> Result<(), Failure> {
        let deadline = self.sim.elapsed() + PATIENCE;
        while !self.step()? {
            self.supervise()?;
            if self.sim.elapsed() > deadline {
                return Err(self.unavailable("a client never finished"));
            }
        }
        Ok(())
    }

    pub(crate) fn unavailable(&self, detail: impl ToString) -> Failure {
        self.ledger.failure(Breach::Unavailable, detail.to_string())
    }

    /// Moves time on by a tick, and says whether every client has finished.
    fn step(&mut self) -> Result<bool, Failure> {
        self.mend_what_is_due();
        let finished = self.sim.step().map_err(|error| self.unavailable(error))?;
        if self.ledger.topology.is_cluster() {
            self.referee.check(&self.machines, &self.ledger);
        }
        self.ledger.verdict().map(|()| finished)
    }

    fn mend_what_is_due(&mut self) {
        let now = self.sim.elapsed();
        while let Some(due) = self.mends.iter().position(|&(due, ..)| due <= now) {
            match self.mends.remove(due) {
                (_, machine, Mend::Start) => self.sim.bounce(&*self.machines[machine].name),
                (_, machine, Mend::Replace) => self.end_abruptly(machine),
                (_, machine, Mend::Cure(ailment)) => self.machines[machine].conditions.remove(ailment),
                (_, machine, Mend::SpeedUpLinkTo(other)) => self.set_latency_max(machine, other, self.latency_max),
                (_, machine, Mend::FreeDrive(drive)) => self.free_drive(machine, drive),
            }
        }
    }

    /// A node may give up only a faulty drive, and exit only if it has one.
    fn supervise(&mut self) -> Result<(), Failure> {
        let inspects = self.sim.elapsed().as_millis().is_multiple_of(INSPECTION_MILLIS);
        for machine in 0..self.machines.len() {
            let (process, name) = (self.process(machine), &self.machines[machine].name);
            let failed = if inspects { process.failed_drives() } else { Vec::new() };
            if let Some((drive, error)) = failed.iter().find(|&&(drive, _)| !process.is_faulty[drive].get()) {
                return Err(self.unavailable(format!("{name} gave up its healthy drive {drive}: {error}")));
            }
            match process.exit.take() {
                None if !failed.is_empty() && !self.awaits(machine, Mend::Replace) => {
                    let delay = self.some_time(TROUBLE_MAX);
                    self.mend_after(delay, machine, Mend::Replace);
                }
                None => {}
                Some(Err(error)) if process.has_faulty_drive() => {
                    tracing::info!("{name} has stopped: {error}");
                    self.ledger.count(Event::StoppedByDrive);
                    self.end_abruptly(machine);
                    if !self.machines[machine].overfilled.is_empty() {
                        self.start_after(TROUBLE_MAX / 5, machine);
                    }
                }
                Some(Err(error)) => return Err(self.unavailable(format!("{name} failed on healthy drives: {error}"))),
                Some(Ok(())) => return Err(self.unavailable(format!("{name} exited unasked"))),
            }
        }
        Ok(())
    }
}
