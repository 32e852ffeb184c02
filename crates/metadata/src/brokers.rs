//! The controller's decisions about brokers.
//!
//! - Each start of a broker has a higher epoch than any before it.
//! - A broker that stops being active leaves every ISR in the same draft.
//! - A replica keeps its standing through a restart only if nothing suggests that it has lost records.

use kampa_protocol::{BrokerId, PartitionId, Str, Uuid};

use crate::draft::Draft;
use crate::election::Cause;
use crate::image::{Broker, BrokerStatus, Directory, Registration};
use crate::record::Record;

/// Why a broker cannot join.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegisterError {
    /// Another process has this id.
    #[error("a running broker already has the id {0}; stop it, or give this one its own node.id and empty log.dirs")]
    Duplicate(BrokerId),
    /// Another broker's followers would come here, or this one's would go there.
    #[error("broker {0} advertises the same address; give this one its own advertised.listeners")]
    SameAddress(BrokerId),
    /// One quorum is one cluster.
    #[error(
        "its zookeeper.connect ends in {found}, and this cluster's in {expected}; a second cluster needs its own controllers"
    )]
    #[expect(missing_docs, reason = "the message says what they mean")]
    OtherChroot { found: Str, expected: Str },
    /// Leading in an epoch for a second time would let replicas differ unnoticed.
    #[error(
        "its log of {topic}-{index} is from a later leader epoch than the metadata knows, so that is from an older \
         backup; restore the controllers' latest folders, or stop them and run `kampa recover-quorum` on one"
    )]
    #[expect(missing_docs, reason = "the message says what they mean")]
    AheadOfMetadata { topic: Str, index: i32 },
    /// Every id above the reserved ones is taken.
    #[error("no id is left above reserved.broker.max.id; lower that, or set broker.id")]
    NoIdLeft,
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

impl Broker {
    /// Whether `new` may come from this very broker, restarted. A copy of its folders has the same ids, but is
    /// somewhere else, or behind.
    pub fn may_be(&self, new: &Registration) -> bool {
        let Registration { directories, progress, endpoints, .. } = &self.registration;
        directories.iter().any(|old| new.has(old)) && new.progress >= *progress && new.endpoints == *endpoints
    }
}

impl Registration {
    fn has(&self, directory: &Directory) -> bool {
        self.directories.iter().any(|own| own.id == directory.id)
    }

    fn has_copy_of(&self, directory: &Directory) -> bool {
        let differ = |marks: [u64; 2]| marks[0] != marks[1] && !marks.contains(&0);
        self.directories.iter().any(|own| own.id == directory.id && differ([own.birthmark, directory.birthmark]))
    }
}

impl Draft {
    /// Lets a broker with `zookeeper.connect` in, unless an earlier one has fixed another chroot.
    pub fn admit_chroot(&mut self, path: Str) -> Result<(), RegisterError> {
        match self.image().chroot() {
            None => self.record(Record::Chroot { path }),
            Some(fixed) if *fixed == path => {}
            Some(fixed) => return Err(RegisterError::OtherChroot { found: path, expected: fixed.clone() }),
        }
        Ok(())
    }

    /// An id above `reserved_max` that no broker has, or will be given.
    pub fn generate_broker_id(&mut self, reserved_max: i32) -> Result<BrokerId, RegisterError> {
        let mut candidates =
            (self.image().next_broker_id().0.max(reserved_max.saturating_add(1))..i32::MAX).map(BrokerId);
        let id = candidates.find(|&id| self.image().broker(id).is_none()).ok_or(RegisterError::NoIdLeft)?;
        self.record(Record::BrokerIds { next: BrokerId(id.0 + 1) });
        Ok(id)
    }

    /// Notes that a broker has started with the partitions that it `holds`, and returns its epoch. It leads nothing in
    /// the leader epoch that it led before, since it may have lost records that it had not synced.
    pub fn register_broker(
        &mut self,
        id: BrokerId,
        registration: Registration,
        holds: impl Fn(PartitionId) -> bool,
    ) -> Result<u64, RegisterError> {
        // The log's position outlives a registration that has been removed.
        let mut epoch = self.image().version();
        let (mut lost_a_disk, mut is_restored, mut had_cached) = (false, false, false);
        if let Some(earlier) = self.image().broker(id) {
            let Registration { directories: had, incarnation, progress, .. } = &earlier.registration;
            if *incarnation == registration.incarnation && *incarnation != Uuid::ZERO {
                return Ok(earlier.epoch);
            }
            if !earlier.may_be(&registration) && !earlier.is_fenced() {
                return Err(RegisterError::Duplicate(id));
            }
            lost_a_disk = !had.iter().all(|old| registration.has(old));
            is_restored = (registration.progress < *progress && !lost_a_disk)
                || had.iter().any(|old| registration.has_copy_of(old));
            epoch = epoch.max(earlier.epoch + 1);
            had_cached = earlier.cached_until.is_some();
        }
        let address = registration.endpoints.first();
        let is_there = |other: &Broker| address.is_some() && other.registration.endpoints.first() == address;
        if let Some(other) = self.image().brokers().find(|it| it.id != id && !it.is_fenced() && is_there(it)) {
            return Err(RegisterError::SameAddress(other.id));
        }
        let was_clean = registration.was_clean;
        let status = BrokerStatus::Active;
        self.record(Record::Broker(Broker { id, epoch, status, registration, cached_until: None }));
        self.change_held_by(id, |partition, caching| {
            let lost_its_cache = (caching || had_cached) && !was_clean;
            match holds(partition) {
                true if is_restored => Cause::Restored(id),
                true if !lost_a_disk && !lost_its_cache => Cause::Restarted(id),
                _ => Cause::Lost(id),
            }
        });
        self.agree();
        Ok(epoch)
    }

    /// Keeps what a heartbeat of this run of a broker has said: how far its disks have come, and the version of the
    /// last image that it has carried out.
    pub fn note_progress(&mut self, id: BrokerId, epoch: u64, progress: u64, applied: u64) {
        let Some(old) = self.image().broker(id).filter(|broker| broker.epoch == epoch) else { return };
        let mut new = Broker::clone(old);
        new.registration.progress = progress.max(old.registration.progress);
        new.cached_until = old.cached_until.filter(|&version| applied <= version);
        if new != **old {
            self.record(Record::Broker(new));
        }
    }

    /// Gives a broker up for dead.
    pub fn fence_broker(&mut self, id: BrokerId) {
        if self.set_status(id, BrokerStatus::Fenced, |broker| !broker.is_fenced()) {
            self.change_held_by(id, |_, _| Cause::Left(id));
        }
    }

    /// Takes back a fenced broker that has been running all along.
    pub fn unfence_broker(&mut self, id: BrokerId) {
        if self.set_status(id, BrokerStatus::Active, Broker::is_fenced) {
            self.change_held_by(id, |_, _| Cause::Review);
        }
    }

    /// Moves leadership and ISR membership away from a broker that is about to stop.
    pub fn shut_down_broker(&mut self, id: BrokerId) {
        if self.set_status(id, BrokerStatus::ShuttingDown, Broker::is_active) {
            self.change_held_by(id, |_, _| Cause::Left(id));
        }
    }

    /// Forgets a broker. Its replicas stay assigned, but nothing is left to show that a successor has their data.
    pub fn unregister_broker(&mut self, id: BrokerId) {
        if self.image().broker(id).is_some() {
            self.record(Record::RemoveBroker { id });
            self.change_held_by(id, |_, _| Cause::Lost(id));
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
    fn change_held_by(&mut self, broker: BrokerId, cause: impl Fn(PartitionId, bool) -> Cause<'static>) {
        for topic in self.image().clone().topics() {
            for (index, state) in topic.indexed_partitions().filter(|(_, state)| state.replicas.contains(&broker)) {
                let caching = self.rules(topic, state).caching;
                self.change(topic.partition_id(index), cause(topic.partition_id(index), caching));
            }
        }
    }
}
