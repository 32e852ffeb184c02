//! Every deadline of a shard, in one queue.
//!
//! Whoever owns a [`Timer`] cancels it before dropping it, so whatever fires is still wanted.

use std::collections::BTreeMap;
use std::time::Instant;

use kampa_protocol::Str;

/// What has run out.
#[derive(Debug)]
pub(crate) enum Timeout {
    /// The session of the member with this id, which may still be pending.
    Session(Str),
    /// The time for all members to join, or to sync.
    Phase,
    /// The time for this member of a group of the consumer protocol to do as it was asked.
    Reconciliation(Str),
}

/// A deadline, and a serial number that keeps equal ones in the order in which they were set.
type Slot = (Instant, u64);

/// Its owner's hold on at most one place in the queue.
#[derive(Debug, Default)]
pub(crate) struct Timer(Option<Slot>);

impl Timer {
    /// Whether it has been set, and not cancelled since.
    pub(crate) fn is_set(&self) -> bool {
        self.0.is_some()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Timers {
    queue: BTreeMap<Slot, (Str, Timeout)>,
    serial: u64,
}

impl Timers {
    /// Replaces whatever `timer` was set to.
    pub(crate) fn set(&mut self, timer: &mut Timer, deadline: Instant, group_id: &Str, timeout: Timeout) {
        self.cancel(timer);
        self.serial += 1;
        let slot = *timer.0.insert((deadline, self.serial));
        self.queue.insert(slot, (group_id.clone(), timeout));
    }

    pub(crate) fn cancel(&mut self, timer: &mut Timer) {
        if let Some(slot) = timer.0.take() {
            self.queue.remove(&slot);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.queue.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    /// The earliest timeout that is due, with its group's id.
    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<(Str, Timeout)> {
        self.queue.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
