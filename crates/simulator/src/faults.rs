//! Drives the simulation, and decides how each run of the broker ends.

use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use kampa_storage::disk::{Fault, SimDisk};
use turmoil::Sim;

use crate::ledger::Ledger;
use crate::machine::Machine;
use crate::{Breach, Event, Failure};

/// How long anything may take, in simulated time, before it counts as never.
const PATIENCE: Duration = Duration::from_secs(60);

/// How long a fault waits for its call to the disk, and how long a broker may outlive an I/O error.
const FUSE: Duration = Duration::from_secs(1);

pub(crate) struct Driver {
    pub(crate) sim: Sim<'static>,
    pub(crate) machine: Machine,
    pub(crate) ledger: Rc<Ledger>,
    pub(crate) rng: Rng,
}

impl Driver {
    /// Lets the broker run into a fault, and starts the next one.
    pub(crate) fn suffer_a_fault(&mut self) -> Result<(), Failure> {
        // A seed has many recoveries but only one first start, so that gets better odds.
        let while_starting = self.rng.u8(..10) < if self.machine.has_served() { 3 } else { 6 };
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

    pub(crate) fn cut_power(&mut self) {
        self.ledger.count(Event::PowerCut);
        self.ledger.forget_cached_records();
        self.machine.restart(&mut self.sim, SimDisk::reboot);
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
        self.ledger.count(Event::Kill);
        self.machine.restart(&mut self.sim, SimDisk::restart);
    }

    fn fail_one_call(&mut self, calls: u64) -> Result<(), Failure> {
        if self.strike(calls, Fault::Io)? {
            self.ledger.count(Event::IoError);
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
        let process = self.machine.process();
        process.stop.notify_one();
        self.await_exit(PATIENCE)?;
        match process.exit.take() {
            Some(Ok(())) => self.ledger.count(Event::CleanStop),
            Some(Err(error)) => return Err(self.unavailable(format!("a clean stop failed: {error}"))),
            None => return Err(self.unavailable("the broker did not stop when asked to")),
        }
        // Even a topic with write caching must now survive the loss of the page cache.
        self.machine.restart(&mut self.sim, SimDisk::reboot);
        Ok(())
    }

    /// Runs until `fault` has struck the call after `calls` more, and says whether there were that many in time.
    fn strike(&mut self, calls: u64, fault: Fault) -> Result<bool, Failure> {
        let process = self.machine.process();
        let fatal_call = process.disk.calls() + calls;
        process.disk.fail_after(calls, fault);
        let struck = self.run_until(FUSE, |_| process.disk.calls() > fatal_call)?;
        if struck && !process.is_serving.get() {
            self.ledger.count(if self.machine.has_served() {
                Event::FaultInRecovery
            } else {
                Event::FaultInFirstStart
            });
        }
        Ok(struck)
    }

    fn await_start(&mut self) -> Result<(), Failure> {
        let started = self.run_until(PATIENCE, |machine| machine.process().is_serving.get())?;
        if started { Ok(()) } else { Err(self.unavailable("the broker never finished starting")) }
    }

    fn await_exit(&mut self, limit: Duration) -> Result<bool, Failure> {
        self.run_until(limit, |machine| machine.process().exit.borrow().is_some())
    }

    /// Says whether `done` came to hold within `limit`. Until it does, the broker has no reason to exit.
    fn run_until(&mut self, limit: Duration, done: impl Fn(&Machine) -> bool) -> Result<bool, Failure> {
        let deadline = self.sim.elapsed() + limit;
        while !done(&self.machine) {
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
        let finished = self.sim.step().map_err(|error| self.unavailable(error))?;
        self.ledger.verdict().map(|()| finished)
    }

    fn expect_no_exit(&self) -> Result<(), Failure> {
        match &*self.machine.process().exit.borrow() {
            None => Ok(()),
            Some(Ok(())) => Err(self.unavailable("the broker exited unasked")),
            Some(Err(error)) => Err(self.unavailable(format!("the broker failed on a healthy disk: {error}"))),
        }
    }

    fn unavailable(&self, detail: impl ToString) -> Failure {
        self.ledger.failure(Breach::Unavailable, detail.to_string())
    }
}
