//! Decides what goes wrong, and when.

mod damage;
mod drive;
mod loss;
mod network;
mod process;

use std::time::Duration;

pub(crate) use self::damage::Wound;
pub(crate) use self::loss::LastLoss;
use crate::conditions::Ailment;
use crate::driver::{CLOCK_ERROR_AT_START_MAX, Driver, TROUBLE_MAX};
use crate::{Event, Failure};

/// The longest pause before a fault that ends no process.
const CALM_MAX: Duration = Duration::from_secs(3);

impl Driver {
    /// Lets some time pass, and brings about one fault.
    pub(crate) fn suffer_a_fault(&mut self) -> Result<(), Failure> {
        let (victim, is_cluster) = (self.rng.usize(..self.machines.len()), self.ledger.topology.is_cluster());
        if self.rng.u8(..10) < if is_cluster { 3 } else { 6 } {
            return self.end_process(victim);
        }
        let calm = self.some_time(CALM_MAX);
        self.run_for(calm)?;
        if is_cluster {
            let copied = self.rng.usize(..self.machines.len());
            self.back_up(copied);
            if self.may_lose() && self.rng.u8(..4) > 0 {
                return self.lose(victim);
            }
            match self.rng.u8(..24) {
                0 => return self.keep_away(victim),
                1..15 => return self.disturb(victim),
                _ => {}
            }
        }
        let broker = victim % self.ledger.topology.brokers().count();
        match self.rng.u8(..12) {
            0..5 => self.fill_drive(victim),
            5..7 => return self.hang_drive(victim),
            7..10 => self.jump_clock(victim),
            10 => self.stall_consumers(broker),
            _ => self.flood(broker),
        }
        Ok(())
    }

    /// Sets the wall clock wrong, by anything from a moment to years, and later right again.
    fn jump_clock(&mut self, victim: usize) {
        self.announce(Event::ClockJump, victim);
        let may_be_far = self.process(victim).is_serving() && self.rng.bool();
        let reach = if may_be_far { 1 << self.rng.u8(22..38) } else { CLOCK_ERROR_AT_START_MAX >> self.rng.u8(..12) };
        let (error, duration) = (self.rng.i64(-reach..=reach), self.some_time(2 * TROUBLE_MAX));
        self.afflict(victim, Ailment::ClockAhead(error), duration);
    }
}
