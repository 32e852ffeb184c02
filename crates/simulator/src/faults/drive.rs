//! Drives that fill up or hang, and come back with all that they held.

use std::ops::Range;
use std::time::Duration;

use crate::conditions::Ailment;
use crate::driver::{Driver, Mend, TROUBLE_MAX};
use crate::drives::{LOG_DIRS, RESERVE_BYTES};
use crate::{Event, Failure};

/// Longer than a broker waits for a drive.
const LONG_HANG_MILLIS: Range<u64> = 11_000..14_000;

impl Driver {
    /// A node must stay up on a full drive, unless it is robbed of its reserve too, or has yet to make it.
    pub(super) fn fill_drive(&mut self, victim: usize) {
        let process = self.process(victim);
        let drive = self.rng.usize(..process.drives.len());
        if self.awaits(victim, Mend::FreeDrive(drive)) {
            return;
        }
        self.announce(Event::FullDrive, victim);
        let is_greedy = self.rng.u8(..4) == 0;
        let left = if is_greedy { -self.rng.i64(0..RESERVE_BYTES as i64 * 9 / 8) } else { self.rng.i64(0..8_000) };
        if is_greedy || !process.drives.has_whole_reserve(drive) {
            self.machines[victim].overfilled.push(drive);
            process.is_faulty[drive].set(true);
        }
        tracing::info!("drive {drive} has {left} bytes left");
        process.drives.fill(drive, left);
        let duration = self.some_time(2 * TROUBLE_MAX);
        self.mend_after(duration, victim, Mend::FreeDrive(drive));
    }

    pub(crate) fn free_drive(&mut self, machine: usize, drive: usize) {
        tracing::info!("drive {drive} of {} is freed", self.machines[machine].name);
        self.process(machine).drives[drive].lift_capacity();
        self.machines[machine].overfilled.retain(|&it| it != drive);
    }

    /// Other faults wait for a long hang to end, since few processes would live to notice it.
    pub(super) fn hang_drive(&mut self, victim: usize) -> Result<(), Failure> {
        // Hangs in a row would outlast the timeouts that the clients ask for.
        if self.machines.iter().any(|machine| (0..LOG_DIRS.len()).any(|it| machine.conditions.has(Ailment::Hung(it)))) {
            return Ok(());
        }
        self.announce(Event::HungDrive, victim);
        let (drive, is_long) = (self.rng.usize(..self.process(victim).drives.len()), self.rng.bool());
        let duration =
            if is_long { Duration::from_millis(self.rng.u64(LONG_HANG_MILLIS)) } else { self.some_time(TROUBLE_MAX) };
        self.afflict(victim, Ailment::Hung(drive), duration);
        self.run_for(if is_long { duration + Duration::from_millis(500) } else { Duration::ZERO })
    }
}
