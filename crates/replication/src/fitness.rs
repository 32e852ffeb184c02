//! Whether a log directory can take more: its disk may be full, or may have hung.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kampa_protocol::PartitionId;
use kampa_storage::disk::{Reserve, Room};
use parking_lot::Mutex;

use crate::PartitionError;

pub(crate) struct Fitness {
    reserve: Arc<Reserve>,
    has_hung: AtomicBool,
    /// The partitions that have been refused for lack of room, since that was last asked.
    cramped: Mutex<BTreeSet<PartitionId>>,
}

impl Fitness {
    pub(crate) fn new(reserve: Arc<Reserve>) -> Self {
        Self { reserve, has_hung: AtomicBool::new(false), cramped: Mutex::default() }
    }

    pub(crate) fn room(&self) -> Room {
        self.reserve.room()
    }

    pub(crate) fn reserve_size(&self) -> u64 {
        self.reserve.size()
    }

    pub(crate) fn has_hung(&self) -> bool {
        self.has_hung.load(Relaxed)
    }

    /// Returns whether this is news.
    pub(crate) fn set_hung(&self, has_hung: bool) -> bool {
        self.has_hung.swap(has_hung, Relaxed) != has_hung
    }

    /// Checks that a partition may append what `needs` this much of the reserve to be left.
    pub(crate) fn admit(&self, id: PartitionId, needs: Room) -> Result<(), PartitionError> {
        if self.has_hung() {
            return Err(PartitionError::Offline);
        }
        if self.room() < needs {
            self.cramped.lock().insert(id);
            return Err(PartitionError::NoRoom);
        }
        Ok(())
    }

    pub(crate) fn take_cramped(&self) -> BTreeSet<PartitionId> {
        std::mem::take(&mut self.cramped.lock())
    }
}
