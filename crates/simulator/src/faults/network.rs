//! Faults that come between the nodes, or at them from clients.

use std::time::Duration;

use crate::conditions::Ailment;
use crate::driver::{Driver, Mend, TROUBLE_MAX};
use crate::{Event, Failure, clients};

impl Driver {
    pub(super) fn disturb(&mut self, victim: usize) -> Result<(), Failure> {
        let (count, duration) = (self.machines.len(), self.some_time(TROUBLE_MAX));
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
                self.mend_after(duration, victim, Mend::SpeedUpLinkTo(other));
                (Event::SlowLink, Vec::new())
            }
            _ => {
                self.black_out();
                return Ok(());
            }
        };
        self.announce(event, victim);
        ailments.into_iter().for_each(|(machine, ailment)| self.afflict(machine, ailment, duration));
        Ok(())
    }

    pub(super) fn stall_consumers(&mut self, victim: usize) {
        self.announce(Event::StalledConsumers, victim);
        let (host, duration) = (self.new_host(), self.some_time(TROUBLE_MAX));
        self.sim.client(&*host, clients::stall(self.ledger.clone(), victim as i32 + 1, self.rng.fork()));
        self.afflict(victim, Ailment::UnreadBy(self.sim.lookup(host)), duration);
    }

    pub(super) fn flood(&mut self, victim: usize) {
        self.announce(Event::Flood, victim);
        let (host, duration) = (self.new_host(), self.some_time(TROUBLE_MAX));
        self.sim.client(host, clients::flood(victim as i32 + 1, duration, self.rng.fork()));
    }

    /// A name for the host of one fault's clients.
    pub(super) fn new_host(&mut self) -> String {
        format!("client{}", self.rng.u64(..))
    }
}
