//! What the controller does for a running broker that has trouble with one of its replicas.

use kampa_protocol::{BrokerId, PartitionId};

use crate::draft::Draft;
use crate::election::Cause;

/// What is wrong with a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Its disk is full. It can still be read.
    NoRoom,
    /// It cannot be used at all.
    Offline,
    /// It has been offline, and can be used again.
    Over,
    /// Some of its records are being repaired.
    Damaged,
}

impl Trouble {
    /// Each of them, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::NoRoom, Self::Offline, Self::Over, Self::Damaged];
}

impl Draft {
    /// Takes a troubled replica out of the ISR. One that can still be read goes only if the rest can then commit.
    pub fn note_trouble(&mut self, broker: BrokerId, broker_epoch: u64, partition: PartitionId, trouble: Trouble) {
        let is_current = self.image().broker(broker).is_some_and(|known| known.epoch == broker_epoch);
        let Some((topic, state)) = self.image().partition(partition).filter(|_| is_current) else { return };
        let others = state.isr.iter().filter(|&&id| id != broker).count();
        let cause = match trouble {
            Trouble::NoRoom if others >= self.rules(topic, state).min_isr => Cause::Left(broker),
            Trouble::NoRoom => return,
            Trouble::Offline => Cause::Offline(broker),
            Trouble::Damaged if others >= self.rules(topic, state).min_isr => Cause::Offline(broker),
            Trouble::Damaged | Trouble::Over => Cause::Online(broker),
        };
        self.change(partition, cause);
    }
}
