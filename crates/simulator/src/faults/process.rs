//! Faults that end a process.

use std::ops::Range;
use std::time::Duration;

use kampa_storage::disk::{Fault, SimDisk};

use crate::driver::{Driver, Mend, PATIENCE, TROUBLE_MAX};
use crate::{Event, Failure};

/// How long a fault waits for its call to a drive.
const FUSE: Duration = Duration::from_secs(1);

const LIFETIME_MAX: Duration = Duration::from_secs(6);

/// Long enough for the others to compact a tombstone, and for it to outlive `delete.retention.ms`.
const ABSENCE_MILLIS: Range<u64> = 5_000..9_000;

const ERRORS: [(Fault, Event); 5] = [
    (Fault::Io, Event::IoError),
    (Fault::Read, Event::ReadError),
    (Fault::Write, Event::WriteError),
    (Fault::Sync, Event::SyncError),
    (Fault::Halt, Event::DeadDrive),
];

impl Driver {
    pub(super) fn end_process(&mut self, victim: usize) -> Result<(), Failure> {
        // A seed has many recoveries but only one first start, so that gets better odds.
        let while_starting = self.rng.u8(..10) < if self.machines[victim].has_served() { 3 } else { 6 };
        if !while_starting {
            if !self.run_until(PATIENCE, |driver| driver.process(victim).is_serving())? {
                return Err(self.unavailable(format!("{} never finished starting", self.machines[victim].name)));
            }
            let lifetime = self.some_time(LIFETIME_MAX);
            self.run_for(lifetime)?;
        }
        let (calls_max, drives) = (if while_starting { 200 } else { 60 }, 0..self.process(victim).drives.len());
        match self.rng.u8(..12) {
            _ if self.process(victim).has_faulty_drive() => self.end_abruptly(victim),
            0..5 => {
                self.strike(victim, drives, calls_max, Fault::Halt)?;
                self.cut_power(victim);
            }
            5..7 => {
                self.strike(victim, drives, calls_max, Fault::Halt)?;
                self.kill(victim);
            }
            7..11 => self.fail_a_call(victim, calls_max)?,
            _ => self.stop_cleanly(victim)?,
        }
        Ok(())
    }

    /// Kills the victim, and leaves the others in peace to move on without it.
    pub(super) fn keep_away(&mut self, victim: usize) -> Result<(), Failure> {
        self.announce(Event::Absence, victim);
        self.kill(victim);
        let absence = Duration::from_millis(self.rng.u64(ABSENCE_MILLIS));
        self.start_after(absence, victim);
        self.run_for(absence)
    }

    /// Cuts the power to every machine at once.
    pub(crate) fn black_out(&mut self) {
        self.ledger.add(Event::Blackout, self.ledger.topology.is_cluster().into());
        (0..self.machines.len()).for_each(|victim| self.cut_power(victim));
    }

    pub(super) fn stop_cleanly(&mut self, victim: usize) -> Result<(), Failure> {
        let process = self.process(victim);
        process.stop.notify_one();
        self.run_until(PATIENCE, |_| process.exit.borrow().is_some())?;
        match process.exit.take() {
            Some(Ok(())) => self.announce(Event::CleanStop, victim),
            Some(Err(error)) => return Err(self.unavailable(format!("a clean stop failed: {error}"))),
            None => return Err(self.unavailable("the broker did not stop when asked to")),
        }
        // Even a topic with write caching must now survive the loss of the page cache.
        self.restart(victim, |drives| drives.map(SimDisk::reboot));
        self.back_up(victim);
        Ok(())
    }

    /// The node is left to make the best of the error for a while, during which other faults go on.
    fn fail_a_call(&mut self, victim: usize, calls_max: u64) -> Result<(), Failure> {
        let (process, (fault, event)) = (self.process(victim), ERRORS[self.rng.usize(..ERRORS.len())]);
        let drive = self.rng.usize(..process.drives.len());
        if self.strike(victim, drive..drive + 1, calls_max, fault)? {
            self.announce(event, victim);
            process.is_faulty[drive].set(true);
            let delay = self.some_time(TROUBLE_MAX);
            self.mend_after(delay, victim, Mend::Replace);
        } else {
            self.end_abruptly(victim);
        }
        Ok(())
    }

    /// Runs until `fault` has struck one of the next calls to one of the `drives`, and says whether it did so in time.
    fn strike(&mut self, victim: usize, drives: Range<usize>, calls_max: u64, fault: Fault) -> Result<bool, Failure> {
        let process = self.process(victim);
        process.drives[drives].iter().for_each(|drive| drive.fail_after(self.rng.u64(..calls_max), fault));
        let struck = self.run_until(FUSE, |_| process.drives.iter().any(SimDisk::has_struck))?;
        if struck && !process.is_serving() {
            let has_served = self.machines[victim].has_served();
            self.ledger.count(if has_served { Event::FaultInRecovery } else { Event::FaultInFirstStart });
        }
        Ok(struck)
    }
}
