//! Faults that take from a node what it had synced. Nothing is promised if two nodes suffer them together.

use std::sync::Arc;

use kampa_protocol::{BrokerId, Timestamp};
use kampa_storage::{LogDir, Options, SimDisk};

use crate::driver::{Driver, TROUBLE_MAX};
use crate::drives::Drives;
use crate::ledger::Hazard;
use crate::{Event, Failure};

/// What recoveries that are cut short may add to a copy's progress before it gets to register.
const PROGRESS_MARGIN: u64 = 8;

/// The counts that show the last victim to have caught up, as a replica and as a voter.
#[derive(Default)]
pub(crate) struct LastLoss {
    power_cuts: u64,
    promotions: u64,
}

impl Driver {
    pub(super) fn may_lose(&self) -> bool {
        self.ledger.hazard == Hazard::Losses
            && self.ledger.has_recovered_from(self.last_loss.power_cuts)
            && self.observer.tally()[Event::VoterPromoted] >= self.last_loss.promotions
    }

    pub(super) fn lose(&mut self, victim: usize) -> Result<(), Failure> {
        let restorable = (0..self.machines.len()).find(|&machine| self.may_roll_back(machine));
        match restorable {
            Some(machine) if self.rng.bool() => self.roll_back(machine),
            _ => return self.wipe(victim),
        }
        Ok(())
    }

    /// Copies a node's drives, whether it is running, has crashed or has been stopped, unless there is a copy already.
    pub(super) fn back_up(&mut self, machine: usize) {
        if self.ledger.topology.is_cluster() && self.machines[machine].backup.is_none() {
            tracing::info!("{} is copied", self.machines[machine].name);
            self.machines[machine].backup = Some(self.process(machine).drives.map(SimDisk::copy));
        }
    }

    fn wipe(&mut self, victim: usize) -> Result<(), Failure> {
        let only = (self.process(victim).drives.len() > 1 && self.rng.u8(..3) > 0).then(|| self.rng.usize(..2));
        self.announce(if only.is_some() { Event::DriveWipe } else { Event::Wipe }, victim);
        let (mut rng, loses_vote) = (self.rng.fork(), self.votes(victim) && only != Some(1));
        self.replace_drives(victim, loses_vote, |old| old.wiped(|drive| only.is_none_or(|it| it == drive), &mut rng));
        if loses_vote && self.rng.u8(..3) == 0 { self.interrupt_promotion() } else { Ok(()) }
    }

    /// A copy is promised to be noticed once the controller has recorded later progress.
    fn may_roll_back(&self, machine: usize) -> bool {
        let broker = self.referee.image().broker(BrokerId(machine as i32 + 1));
        let Some((backup, broker)) = self.machines[machine].backup.as_ref().zip(broker) else { return false };
        !self.votes(machine) && progress_of(backup) + PROGRESS_MARGIN < broker.registration.progress
    }

    fn roll_back(&mut self, victim: usize) {
        self.announce(Event::Rollback, victim);
        let backup = self.machines[victim].backup.take().expect("it has been copied");
        self.replace_drives(victim, false, |_| backup);
    }

    fn replace_drives(&mut self, victim: usize, loses_vote: bool, replace: impl FnOnce(&Drives) -> Drives) {
        self.cut_power(victim);
        self.restart(victim, replace);
        self.machines[victim].backup = None;
        self.last_loss = LastLoss {
            power_cuts: self.ledger.tally()[Event::PowerCut],
            promotions: self.observer.tally()[Event::VoterPromoted] + u64::from(loses_vote),
        };
    }

    fn votes(&self, machine: usize) -> bool {
        self.ledger.topology.controllers().contains(&(machine as i32 + 1))
    }

    /// Aims a blackout at the few round trips in which the quorum has both its old voters and its new.
    fn interrupt_promotion(&mut self) -> Result<(), Failure> {
        let begun = self.observer.tally()[Event::PromotionBegun];
        if self.run_until(TROUBLE_MAX, |driver| driver.observer.tally()[Event::PromotionBegun] > begun)? {
            let delay = self.latency_max * self.rng.u32(..3);
            self.run_for(delay)?;
            self.black_out();
        }
        Ok(())
    }
}

/// What a broker would register if it started on these drives.
fn progress_of(drives: &Drives) -> u64 {
    let trial = Arc::new(drives.map(SimDisk::copy));
    let open = |path| LogDir::open(trial.clone(), path, Options::default(), Timestamp(0));
    drives.log_dirs().iter().map(|path| open(path).map_or(0, |dir| dir.progress())).sum()
}
