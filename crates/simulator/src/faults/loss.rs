//! Faults that take from a node what it had synced. Nothing is promised if two nodes suffer them together.

use std::sync::Arc;
use std::time::Duration;

use kampa_protocol::{BrokerId, Timestamp};
use kampa_storage::{LogDir, Options, SimDisk};

use crate::driver::{Driver, PATIENCE, TROUBLE_MAX};
use crate::drives::Drives;
use crate::ledger::Hazard;
use crate::{Event, Failure};

/// What recoveries that are cut short may add to a copy's progress before it gets to register.
const PROGRESS_MARGIN: u64 = 8;

/// What shows the last victim to have caught up: as a replica, as a voter, and with the metadata.
#[derive(Default)]
pub(crate) struct LastLoss {
    victim: usize,
    power_cuts: u64,
    promotions: u64,
    version: u64,
}

impl Driver {
    pub(super) fn may_lose(&mut self) -> bool {
        self.ledger.hazard == Hazard::Losses
            && self.ledger.has_recovered_from(self.last_loss.power_cuts)
            && self.has_every_vote()
            && self.has_caught_up()
            && self.has_healed()
    }

    pub(super) fn lose(&mut self, victim: usize) -> Result<(), Failure> {
        let restorable = (victim..self.machines.len()).chain(0..victim).find(|&machine| self.may_roll_back(machine));
        match restorable {
            Some(machine) if self.rng.u8(..4) == 0 => self.roll_back(machine),
            _ if self.rng.u8(..4) == 0 => self.wipe(victim),
            _ => self.damage(victim),
        }
    }

    /// Holds off further losses until the cluster has got over this one.
    pub(super) fn note_loss(&mut self, victim: usize, loses_vote: bool) {
        // A controller whose image is of a former voter stops, and asks to be started again.
        self.machines[victim].backup.take_if(|_| loses_vote);
        self.last_loss = LastLoss {
            victim,
            power_cuts: self.ledger.tally()[Event::PowerCut],
            promotions: self.observer.tally()[Event::VoterPromoted] + u64::from(loses_vote),
            version: self.referee.image().version(),
        };
    }

    /// Brings about what a voter cannot tell from its own files, which is safe only while all the others run.
    pub(super) fn deceive_voter(&mut self, victim: usize, deceive: impl FnOnce(&mut Self)) -> Result<(), Failure> {
        if self.run_until(TROUBLE_MAX, Self::is_calm)? {
            deceive(self);
            self.start_after(Duration::ZERO, victim);
            if !self.run_until(PATIENCE, Self::has_caught_up)? {
                return Err(self.unavailable(format!("{} never caught up", self.machines[victim].name)));
            }
        }
        Ok(())
    }

    fn has_every_vote(&self) -> bool {
        self.observer.tally()[Event::VoterPromoted] >= self.last_loss.promotions
    }

    fn has_caught_up(&self) -> bool {
        let process = self.process(self.last_loss.victim);
        process.inspector.get().and_then(|it| it.image_after(self.last_loss.version.saturating_sub(1))).is_some()
    }

    /// Copies a node's drives, whether it is running, has crashed or has been stopped, unless there is a copy already.
    pub(super) fn back_up(&mut self, machine: usize) {
        if self.ledger.topology.is_cluster()
            && self.has_every_vote()
            && self.wounds.is_empty()
            && self.machines[machine].backup.is_none()
        {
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

    /// A broker's copy is promised to be noticed once the controller has recorded later progress.
    fn may_roll_back(&self, machine: usize) -> bool {
        let Some(backup) = &self.machines[machine].backup else { return false };
        let node = machine as i32 + 1;
        let recorded = self.referee.image().broker(BrokerId(node)).map_or(0, |it| it.registration.progress);
        !self.ledger.topology.brokers().contains(&node) || progress_of(backup) + PROGRESS_MARGIN < recorded
    }

    fn roll_back(&mut self, victim: usize) -> Result<(), Failure> {
        let roll_back = |driver: &mut Self| {
            driver.announce(Event::Rollback, victim);
            driver.ledger.add(Event::VoterRollback, driver.votes(victim).into());
            let backup = driver.machines[victim].backup.take().expect("it has been copied");
            driver.replace_drives(victim, false, |_| backup);
        };
        if self.votes(victim) {
            return self.deceive_voter(victim, roll_back);
        }
        roll_back(self);
        Ok(())
    }

    fn replace_drives(&mut self, victim: usize, loses_vote: bool, replace: impl FnOnce(&Drives) -> Drives) {
        self.cut_power(victim);
        self.restart(victim, replace);
        self.machines[victim].backup = None;
        self.note_loss(victim, loses_vote);
    }

    pub(super) fn votes(&self, machine: usize) -> bool {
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
