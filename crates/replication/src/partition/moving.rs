//! A partition that moves to another of its broker's log directories.
//!
//! It stays the same partition, with its role and all who wait on it. Only its log and its directory are replaced, while
//! appends are paused.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use kampa_storage::Log;
use tokio::sync::Notify;

use super::Partition;
use crate::PartitionError;
use crate::live_dir::Rounds;

/// A value that is seldom replaced, and costs no lock or count to read. Its predecessors stay, for those who hold them.
pub(super) struct Latest<T> {
    value: T,
    successor: OnceLock<Box<Self>>,
}

#[derive(Default)]
pub(super) struct Moving {
    is_being_copied: AtomicBool,
    /// Set under the partition's lock, and so between two appends.
    is_paused: AtomicBool,
    resumed: Notify,
}

/// Holds off a partition's compaction, each step of which would make its copy start again, until it is dropped.
pub(crate) struct Copying(Arc<Partition>);

/// Holds off a partition's appends until it is dropped.
pub(crate) struct Pause(Arc<Partition>);

impl Partition {
    /// Waits for the end of the pause in which the partition changes directories, if that is now.
    pub async fn resumed(&self) {
        while self.check_unpaused().is_err() {
            let resumed = self.moving.resumed.notified();
            if self.check_unpaused().is_err() {
                resumed.await;
            }
        }
    }

    pub(super) fn check_unpaused(&self) -> Result<(), PartitionError> {
        if self.moving.is_paused.load(SeqCst) { Err(PartitionError::Moving) } else { Ok(()) }
    }

    pub(crate) fn is_being_copied(&self) -> bool {
        self.moving.is_being_copied.load(SeqCst)
    }

    /// `None` while a move that has been given another destination has yet to notice.
    pub(crate) fn begin_copy(self: &Arc<Self>) -> Option<Copying> {
        (!self.moving.is_being_copied.swap(true, SeqCst)).then(|| Copying(self.clone()))
    }

    /// Goes on with `log`, which holds exactly what the present one did.
    pub(crate) fn relocate(self: &Arc<Self>, log: Log, rounds: Arc<Rounds>) {
        let state = self.state.lock();
        log.set_high_watermark(state.high_watermark);
        if let Some(start) = self.rounds.withdraw_start(log.id()) {
            log.advance_start(start);
            rounds.request_start(log.id(), start);
        }
        self.log.replace(log);
        self.rounds.replace(rounds);
        state.waiters.signal_watchers();
        drop(state);
        self.on_durable();
    }
}

impl Copying {
    pub(crate) fn partition(&self) -> &Arc<Partition> {
        &self.0
    }

    pub(crate) fn pause(&self) -> Pause {
        let _state = self.0.state.lock();
        self.0.moving.is_paused.store(true, SeqCst);
        Pause(self.0.clone())
    }
}

impl Drop for Copying {
    fn drop(&mut self) {
        self.0.moving.is_being_copied.store(false, SeqCst);
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.moving.is_paused.store(false, SeqCst);
        self.0.moving.resumed.notify_waiters();
    }
}

impl<T> Latest<T> {
    pub(super) fn new(value: T) -> Self {
        Self { value, successor: OnceLock::new() }
    }

    /// The callers take turns.
    fn replace(&self, value: T) {
        self.last().successor.get_or_init(|| Box::new(Self::new(value)));
    }

    fn last(&self) -> &Self {
        let mut last = self;
        while let Some(successor) = last.successor.get() {
            last = successor;
        }
        last
    }
}

impl<T> Deref for Latest<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.last().value
    }
}
