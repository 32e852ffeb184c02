//! What one reply holds of the node's memory and open files, from when its records are read until it has been sent.
//!
//! As those run short, consumers first get one partition a fetch, and then wait. Followers never wait, and have whole
//! fetches from the quarter that consumers leave.

use kampa_host::{Charge, Level};
use kampa_storage::Chunk;

use crate::budget::{Budget, Shortage};
use crate::node::Node;

/// Smaller replies are counted only if they have to wait, which spares most fetches a write to a shared counter.
const COUNTED_STEP: usize = 4 << 10;

pub(crate) struct Hold {
    memory: Charge,
    files: Charge,
    record_bytes: usize,
    is_for_node: bool,
}

impl Hold {
    pub(super) fn new(budget: &Budget, is_for_node: bool) -> Self {
        Self { memory: budget.replies.charge(), files: budget.reply_files.charge(), record_bytes: 0, is_for_node }
    }

    /// Waits until a partition may be read.
    pub(crate) async fn begin(&mut self, node: &Node) {
        while !self.is_for_node && !self.is_below(Level::ThreeQuarters) {
            node.budget.note(Shortage::Replies, node.host.now());
            for charge in [&self.memory, &self.files] {
                charge.share().below(Level::ThreeQuarters).await;
            }
        }
        // One more than it has, for the read that is under way.
        self.files.set(1);
    }

    /// Counts one partition's records, and says whether another's may be read.
    pub(crate) fn add(&mut self, chunks: &[Chunk]) -> bool {
        for chunk in chunks {
            match chunk {
                Chunk::Memory(bytes) => self.record_bytes += bytes.len(),
                Chunk::File { .. } => self.files.set(self.files.amount() + 1),
            }
        }
        self.set_memory(self.record_bytes / COUNTED_STEP * COUNTED_STEP);
        [&self.memory, &self.files].into_iter().all(|charge| charge.amount() < most_of(charge))
            && self.is_below(if self.is_for_node { Level::Full } else { Level::Half })
    }

    /// Counts the rest of a reply that its client has not taken at once, and says whether there is room to keep it.
    pub(super) fn keep(&mut self, encoded_bytes: usize) -> bool {
        let has_room = self.is_for_node || self.memory.share().is_below(Level::Full);
        self.set_memory(self.record_bytes + encoded_bytes);
        has_room
    }

    /// Whether others need what it holds, be that only the room that a deleted segment takes on a full disk.
    pub(super) fn is_short(&self, node: &Node) -> bool {
        let is_cramped = || !self.files.share().is_below(Level::Half) || node.dirs.iter().any(|it| it.lacks_room());
        !self.is_for_node && (!self.memory.share().is_below(Level::Half) || (self.files.amount() > 1 && is_cramped()))
    }

    pub(super) fn release(&mut self) {
        self.record_bytes = 0;
        self.memory.set(0);
        self.files.set(0);
    }

    fn set_memory(&mut self, bytes: usize) {
        self.memory.set(bytes.min(most_of(&self.memory)));
    }

    fn is_below(&self, level: Level) -> bool {
        self.memory.share().is_below(level) && self.files.share().is_below(level)
    }
}

/// No one reply, however large, keeps others waiting.
fn most_of(charge: &Charge) -> usize {
    charge.share().size() / 4
}
