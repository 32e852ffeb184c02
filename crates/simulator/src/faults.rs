//! Drives the simulation, and decides what goes wrong in it.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use kampa_storage::disk::{Fault, SimDisk};
use turmoil::Sim;

use crate::conditions::Ailment;
use crate::ledger::{Hazard, Ledger};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::referee::Referee;
use crate::{Breach, Event, Failure};

/// How long anything may take, in simulated time, before it counts as never.
const PATIENCE: Duration = Duration::from_secs(60);

/// How long a fault waits for its call to the disk, and how long a broker may outlive an I/O error.
const FUSE: Duration = Duration::from_secs(1);

/// How long a node of a cluster may stay down or ailing. The next fault often comes sooner.
const TROUBLE_MILLIS_MAX: u64 = 5_000;

/// Long enough for the others to compact a tombstone, and for it to outlive `delete.retention.ms`.
const ABSENCE_MILLIS: Range<u64> = 5_000..9_000;

pub(crate) struct Driver {
    pub(crate) sim: Sim<'static>,
    pub(crate) machines: Vec<Machine>,
    pub(crate) rng: Rng,
    ledger: Rc<Ledger>,
    observer: Arc<Observer>,
    referee: Referee,
    latency_max: Duration,
    last_wipe: Wipe,
    /// The machine that the present fault is for.
    victim: usize,
    /// What is to be put right, when, and on which machine.
    mends: Vec<(Duration, usize, Mend)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mend {
    Start,
    Cure(Ailment),
    SpeedUpLinkTo(usize),
}

/// The counts that show a wiped node to have caught up, as a replica and as a voter.
#[derive(Default)]
struct Wipe {
    power_cuts: u64,
    promotions: u64,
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
        let (referee, last_wipe) = Default::default();
        Self { sim, machines, rng, ledger, observer, referee, latency_max, last_wipe, victim: 0, mends: Vec::new() }
    }

    /// Lets some time pass, and brings about one fault.
    pub(crate) fn suffer_a_fault(&mut self) -> Result<(), Failure> {
        self.victim = self.rng.usize(..self.machines.len());
        if !self.ledger.topology.is_cluster() || self.rng.u8(..5) < 2 {
            return self.end_process();
        }
        let calm = Duration::from_millis(self.rng.u64(..4_000));
        self.run_until(calm, |_| false)?;
        if self.may_wipe() && self.rng.u8(..3) == 0 {
            self.wipe();
            return if self.rng.u8(..3) == 0 { self.interrupt_promotion() } else { Ok(()) };
        }
        if self.rng.u8(..12) == 0 {
            return self.keep_away();
        }
        self.disturb();
        Ok(())
    }

    /// Kills the victim, and leaves the others in peace to move on without it.
    fn keep_away(&mut self) -> Result<(), Failure> {
        self.announce(Event::Absence);
        self.kill();
        let absence = Duration::from_millis(self.rng.u64(ABSENCE_MILLIS));
        self.start_at(self.sim.elapsed() + absence);
        self.run_until(absence, |_| false).map(drop)
    }

    /// Cuts the power to every machine at once.
    pub(crate) fn black_out(&mut self) {
        self.ledger.add(Event::Blackout, self.ledger.topology.is_cluster().into());
        for victim in 0..self.machines.len() {
            self.victim = victim;
            self.cut_power();
        }
    }

    /// Nothing is promised if two disks are lost together.
    fn may_wipe(&self) -> bool {
        self.ledger.hazard == Hazard::Wipes
            && self.ledger.has_recovered_from(self.last_wipe.power_cuts)
            && self.observer.tally()[Event::VoterPromoted] >= self.last_wipe.promotions
    }

    /// Cuts the victim's power, and gives it an empty disk.
    fn wipe(&mut self) {
        self.announce(Event::Wipe);
        self.cut_power();
        let empty = SimDisk::new(self.rng.u64(..));
        self.restart(|_| empty);
        let votes = self.ledger.topology.controllers().contains(&(self.victim as i32 + 1));
        self.last_wipe = Wipe {
            power_cuts: self.ledger.tally()[Event::PowerCut],
            promotions: self.observer.tally()[Event::VoterPromoted] + u64::from(votes),
        };
    }

    /// Aims a blackout at the few round trips in which the quorum has both its old voters and its new.
    fn interrupt_promotion(&mut self) -> Result<(), Failure> {
        let observer = self.observer.clone();
        let begun = observer.tally()[Event::PromotionBegun];
        if self
            .run_until(Duration::from_millis(TROUBLE_MILLIS_MAX), |_| observer.tally()[Event::PromotionBegun] > begun)?
        {
            let delay = self.latency_max * self.rng.u32(..3);
            self.run_until(delay, |_| false)?;
            self.black_out();
        }
        Ok(())
    }

    fn disturb(&mut self) {
        let (victim, count, until) = (self.victim, self.machines.len(), self.end_of_trouble());
        let other = (victim + self.rng.usize(1..count)) % count;
        let deaf_to = |machine: usize| Ailment::DeafTo(self.sim.lookup(&*self.machines[machine].name));
        let others = (0..count).filter(|&machine| machine != victim);
        let (deaf, mute) = (others.clone().map(|it| (victim, deaf_to(it))), others.map(|it| (it, deaf_to(victim))));
        let (event, ailments) = match self.rng.u8(..12) {
            0..2 => (Event::Pause, vec![(victim, Ailment::Paused)]),
            2..4 => (Event::SlowDisk, vec![(victim, Ailment::SlowDisk)]),
            4..6 => (Event::Isolation, deaf.chain(mute).collect()),
            6 => (Event::OneWayPartition, deaf.collect()),
            7 => (Event::OneWayPartition, mute.collect()),
            8 => (Event::OneWayPartition, vec![(victim, deaf_to(other))]),
            9..11 => {
                let latency_max = Duration::from_millis(self.rng.u64(50..1_000));
                self.set_latency_max(victim, other, latency_max);
                self.mends.push((until, victim, Mend::SpeedUpLinkTo(other)));
                (Event::SlowLink, Vec::new())
            }
            _ => return self.black_out(),
        };
        self.announce(event);
        for (machine, ailment) in ailments {
            tracing::info!("{} is {ailment:?} until {until:?}", self.machines[machine].name);
            self.machines[machine].conditions.add(ailment);
            self.mends.push((until, machine, Mend::Cure(ailment)));
        }
    }

    fn mend_what_is_due(&mut self) {
        let now = self.sim.elapsed();
        for (_, machine, mend) in Vec::from_iter(self.mends.extract_if(.., |(due, ..)| *due <= now)) {
            match mend {
                Mend::Start => self.sim.bounce(&*self.machines[machine].name),
                Mend::Cure(ailment) => self.machines[machine].conditions.remove(ailment),
                Mend::SpeedUpLinkTo(other) => self.set_latency_max(machine, other, self.latency_max),
            }
        }
    }

    fn set_latency_max(&self, one: usize, other: usize, latency: Duration) {
        self.sim.set_link_max_message_latency(&*self.machines[one].name, &*self.machines[other].name, latency);
    }

    fn end_of_trouble(&mut self) -> Duration {
        self.sim.elapsed() + Duration::from_millis(self.rng.u64(..TROUBLE_MILLIS_MAX))
    }

    fn announce(&self, fault: Event) {
        tracing::info!("{fault:?} of {} at {:?}", self.machine().name, self.sim.elapsed());
        self.ledger.count(fault);
    }

    fn machine(&self) -> &Machine {
        &self.machines[self.victim]
    }

    /// Ends the victim's process. The next starts at once, or in a cluster perhaps after the others have moved on.
    fn restart(&mut self, end: impl FnOnce(&SimDisk) -> SimDisk) {
        self.machines[self.victim].crash(&mut self.sim, end);
        let stays_down = self.ledger.topology.is_cluster() && self.rng.bool();
        let start_at = if stays_down { self.end_of_trouble() } else { Duration::ZERO };
        self.start_at(start_at);
    }

    fn start_at(&mut self, time: Duration) {
        let victim = self.victim;
        self.mends.retain(|&(_, machine, mend)| (machine, mend) != (victim, Mend::Start));
        self.mends.push((time, victim, Mend::Start));
    }

    fn end_process(&mut self) -> Result<(), Failure> {
        // A seed has many recoveries but only one first start, so that gets better odds.
        let while_starting = self.rng.u8(..10) < if self.machine().has_served() { 3 } else { 6 };
        if !while_starting {
            self.await_start()?;
            let lifetime = Duration::from_millis(self.rng.u64(..8_000));
            self.run_until(lifetime, |_| false)?;
        }
        let calls = self.rng.u64(..if while_starting { 200 } else { 60 });
        match self.rng.u8(..10) {
            0..5 => {
                self.strike(calls, Fault::Halt)?;
                self.cut_power();
            }
            5..7 => {
                self.strike(calls, Fault::Halt)?;
                self.kill();
            }
            7..9 => self.fail_one_call(calls)?,
            _ => self.stop_cleanly()?,
        }
        Ok(())
    }

    fn cut_power(&mut self) {
        self.announce(Event::PowerCut);
        self.ledger.forget_cached_records();
        self.restart(SimDisk::reboot);
    }

    /// Runs with no fault until every client has finished.
    pub(crate) fn finish_clients(&mut self) -> Result<(), Failure> {
        let deadline = self.sim.elapsed() + PATIENCE;
        while !self.step()? {
            self.expect_no_exit()?;
            if self.sim.elapsed() > deadline {
                return Err(self.unavailable("a client never finished"));
            }
        }
        Ok(())
    }

    fn kill(&mut self) {
        self.announce(Event::Kill);
        self.restart(SimDisk::restart);
    }

    fn fail_one_call(&mut self, calls: u64) -> Result<(), Failure> {
        if self.strike(calls, Fault::Io)? {
            self.announce(Event::IoError);
            let stopped = self.await_exit(FUSE)?;
            self.ledger.add(Event::StoppedByIoError, stopped.into());
        }
        if self.rng.bool() {
            self.cut_power()
        } else {
            self.kill()
        }
        Ok(())
    }

    fn stop_cleanly(&mut self) -> Result<(), Failure> {
        let process = self.machine().process();
        process.stop.notify_one();
        self.await_exit(PATIENCE)?;
        match process.exit.take() {
            Some(Ok(())) => self.announce(Event::CleanStop),
            Some(Err(error)) => return Err(self.unavailable(format!("a clean stop failed: {error}"))),
            None => return Err(self.unavailable("the broker did not stop when asked to")),
        }
        // Even a topic with write caching must now survive the loss of the page cache.
        self.restart(SimDisk::reboot);
        Ok(())
    }

    /// Runs until `fault` has struck the call after `calls` more, and says whether there were that many in time.
    fn strike(&mut self, calls: u64, fault: Fault) -> Result<bool, Failure> {
        let process = self.machine().process();
        let fatal_call = process.disk.calls() + calls;
        process.disk.fail_after(calls, fault);
        let struck = self.run_until(FUSE, |_| process.disk.calls() > fatal_call)?;
        if struck && !process.is_serving() {
            self.ledger.count(if self.machine().has_served() {
                Event::FaultInRecovery
            } else {
                Event::FaultInFirstStart
            });
        }
        Ok(struck)
    }

    fn await_start(&mut self) -> Result<(), Failure> {
        let started = self.run_until(PATIENCE, |machine| machine.process().is_serving())?;
        if started { Ok(()) } else { Err(self.unavailable("the broker never finished starting")) }
    }

    fn await_exit(&mut self, limit: Duration) -> Result<bool, Failure> {
        self.run_until(limit, |machine| machine.process().exit.borrow().is_some())
    }

    /// Says whether `done` came to hold within `limit`. Until it does, the broker has no reason to exit.
    fn run_until(&mut self, limit: Duration, done: impl Fn(&Machine) -> bool) -> Result<bool, Failure> {
        let deadline = self.sim.elapsed() + limit;
        while !done(self.machine()) {
            self.expect_no_exit()?;
            if self.sim.elapsed() >= deadline {
                return Ok(false);
            }
            self.step()?;
        }
        Ok(true)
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

    fn expect_no_exit(&self) -> Result<(), Failure> {
        self.machines.iter().try_for_each(|machine| match (&machine.name, &*machine.process().exit.borrow()) {
            (_, None) => Ok(()),
            (name, Some(Ok(()))) => Err(self.unavailable(format!("{name} exited unasked"))),
            (name, Some(Err(error))) => Err(self.unavailable(format!("{name} failed on a healthy disk: {error}"))),
        })
    }

    fn unavailable(&self, detail: impl ToString) -> Failure {
        self.ledger.failure(Breach::Unavailable, detail.to_string())
    }
}
