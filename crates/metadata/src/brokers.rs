//! The controller's decisions about brokers.
//!
//! - Each start of a broker has a higher epoch than any before it.
//! - A broker that restarts or stops being active leaves every ISR in the same draft.

use kampa_protocol::BrokerId;

use crate::draft::Draft;
use crate::election::Cause;
use crate::image::{Broker, BrokerStatus, Registration};
use crate::record::Record;

/// Why a broker cannot join.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegisterError {
    /// Another process, with other log directories, has this id.
    #[error("a running broker with other log directories already has the id {0}; stop it, or choose another node.id")]
    Duplicate(BrokerId),
}

/// Why a broker is not forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum RetireError {
    #[error("No broker is registered with the id {0}; list the brokers, fenced ones included, to see those that are.")]
    Unknown(BrokerId),
    #[error("Broker {0} is running; stop it, then unregister it.")]
    Running(BrokerId),
}

impl Draft {
    /// Notes that a broker has started, and returns its epoch. It leads nothing in the leader epoch that it led before,
    /// since it may have lost records that it had not synced.
    pub fn register_broker(&mut self, id: BrokerId, registration: Registration) -> Result<u64, RegisterError> {
        // The log's position outlives a registration that has been removed.
        let mut epoch = self.image().version();
        let mut lost_a_disk = false;
        if let Some(earlier) = self.image().broker(id) {
            let had = &earlier.registration.directories;
            let kept = had.iter().filter(|old| registration.directories.iter().any(|new| new.id == old.id)).count();
            if kept == 0 && !earlier.is_fenced() {
                return Err(RegisterError::Duplicate(id));
            }
            epoch = epoch.max(earlier.epoch + 1);
            lost_a_disk = kept < had.len();
        }
        let was_clean = registration.was_clean;
        self.record(Record::Broker(Broker { id, epoch, status: BrokerStatus::Active, registration }));
        self.change_held_by(
            id,
            |caching| {
                if lost_a_disk || (caching && !was_clean) { Cause::Lost(id) } else { Cause::Left(id) }
            },
        );
        Ok(epoch)
    }

    /// Gives a broker up for dead.
    pub fn fence_broker(&mut self, id: BrokerId) {
        if self.set_status(id, BrokerStatus::Fenced, |broker| !broker.is_fenced()) {
            self.change_held_by(id, |_| Cause::Left(id));
        }
    }

    /// Takes back a fenced broker that has been running all along.
    pub fn unfence_broker(&mut self, id: BrokerId) {
        if self.set_status(id, BrokerStatus::Active, Broker::is_fenced) {
            self.change_held_by(id, |_| Cause::Review);
        }
    }

    /// Moves leadership and ISR membership away from a broker that is about to stop.
    pub fn shut_down_broker(&mut self, id: BrokerId) {
        if self.set_status(id, BrokerStatus::ShuttingDown, Broker::is_active) {
            self.change_held_by(id, |_| Cause::Left(id));
        }
    }

    /// Forgets a broker. Its replicas stay assigned, but nothing is left to show that a successor has their data.
    pub fn unregister_broker(&mut self, id: BrokerId) {
        if self.image().broker(id).is_some() {
            self.record(Record::RemoveBroker { id });
            self.change_held_by(id, |_| Cause::Lost(id));
        }
    }

    /// Forgets a broker at an operator's request, unless it is active: a mistyped id must not cost a replica.
    pub fn retire_broker(&mut self, id: BrokerId) -> Result<(), RetireError> {
        if self.image().broker(id).ok_or(RetireError::Unknown(id))?.is_active() {
            return Err(RetireError::Running(id));
        }
        self.unregister_broker(id);
        Ok(())
    }

    fn set_status(&mut self, id: BrokerId, status: BrokerStatus, applies: impl Fn(&Broker) -> bool) -> bool {
        let Some(broker) = self.image().broker(id).filter(|broker| applies(broker)) else { return false };
        self.record(Record::Broker(Broker { status, ..Broker::clone(broker) }));
        true
    }

    /// `cause` is told whether the partition acknowledges writes from the page cache.
    fn change_held_by(&mut self, broker: BrokerId, cause: impl Fn(bool) -> Cause<'static>) {
        for topic in self.image().clone().topics() {
            for (index, state) in topic.indexed_partitions().filter(|(_, state)| state.replicas.contains(&broker)) {
                let caching = self.rules(topic, state).caching;
                self.change(topic, index, cause(caching));
            }
        }
    }
}
