//! A partition that this broker holds, as its leader, as a follower, or as neither.
//!
//! - The role is checked under the same lock as every append, so a log is never written for a role that has ended.
//! - Consumers see nothing above the high watermark. It falls only when an unclean election cuts the log below it.

mod following;
mod leading;
mod moving;
mod transactions;
mod waiters;

use std::sync::Arc;

use kampa_protocol::{LeaderEpoch, Offset};
use kampa_storage::disk::Room;
use kampa_storage::{Log, LogDir};
use parking_lot::Mutex;

use self::leading::Leading;
pub use self::leading::{Acks, Bounds, CommitPoint};
pub(crate) use self::moving::Copying;
use self::moving::{Latest, Moving};
pub use self::transactions::{Ending, Permit};
pub(crate) use self::waiters::Audience;
use self::waiters::Waiters;
use crate::PartitionError;
use crate::live_dir::Rounds;
use crate::throttle::Throttle;
use crate::watcher::Watcher;

/// A log, and all who wait on it.
pub struct Partition {
    log: Latest<Log>,
    rounds: Latest<Arc<Rounds>>,
    moving: Moving,
    state: Mutex<State>,
    /// Held throughout a compaction or a repair, which share the names of their drafts.
    pub(crate) rewriting: tokio::sync::Mutex<()>,
}

struct State {
    role: Role,
    high_watermark: Offset,
    /// What a follower's leader has told it in this epoch.
    cleaned_everywhere: Offset,
    /// How far a follower whose log is doubted has read its leader's in this epoch.
    replaceable_below: Option<Offset>,
    waiters: Waiters,
    throttle: Option<Arc<Throttle>>,
}

enum Role {
    Neither,
    Leader(Box<Leading>),
    Follower(LeaderEpoch),
}

/// A watcher's interest in a partition, which ends when this is dropped.
pub(crate) struct Subscription {
    pub(crate) partition: Arc<Partition>,
    audience: Audience,
    key: usize,
}

impl Partition {
    pub(crate) fn new(log: Log, rounds: Arc<Rounds>) -> Self {
        let offsets = log.offsets();
        let high_watermark = log.high_watermark().unwrap_or_default().min(offsets.durable_end).max(offsets.start);
        log.set_high_watermark(high_watermark);
        let (cleaned_everywhere, replaceable_below, waiters, throttle) = Default::default();
        let state =
            State { role: Role::Neither, high_watermark, cleaned_everywhere, replaceable_below, waiters, throttle };
        let (log, rounds) = (Latest::new(log), Latest::new(rounds));
        Self { log, rounds, moving: Moving::default(), state: Mutex::new(state), rewriting: Default::default() }
    }

    /// The log, for reads that [`bounds`](Self::bounds) has allowed.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Waits until the partition's directory has memory for a producer's batch, and checks that its disk is not full.
    ///
    /// Coordinators, markers and followers may go on for a while after that, on the disk's reserve.
    pub async fn room(&self) -> Result<(), PartitionError> {
        self.rounds.room().await;
        self.resumed().await;
        self.rounds.fitness.admit(self.log.id(), Room::Ample)
    }

    /// Like [`room`](Self::room), for what a leader has accepted already.
    pub(crate) async fn room_to_follow(&self) -> Result<(), PartitionError> {
        self.rounds.room().await;
        self.rounds.fitness.admit(self.log.id(), Room::Short)
    }

    pub(crate) fn dir(&self) -> &LogDir {
        &self.rounds.dir
    }

    /// What holds back a replica of this partition while that is behind the high watermark.
    pub(crate) fn throttle(&self) -> Option<Arc<Throttle>> {
        self.state.lock().throttle.clone()
    }

    pub(crate) fn set_throttle(&self, throttle: Option<Arc<Throttle>>) {
        self.state.lock().throttle = throttle;
    }

    /// Stops leading or following, and fails whoever waits.
    pub(crate) fn resign(&self) {
        self.state.lock().change_role(Role::Neither);
    }

    pub(crate) fn on_durable(self: &Arc<Self>) {
        let state = &mut *self.state.lock();
        match &mut state.role {
            Role::Leader(leading) => {
                // Not the round's own figure, which a truncation may have overtaken since.
                let durable_end = self.log.offsets().durable_end;
                leading.rules.on_durable(durable_end);
                self.carry_out(state);
                state.waiters.for_durable_end.wake_through(durable_end);
            }
            Role::Follower(_) => state.waiters.replicas.signal(),
            Role::Neither => {}
        }
    }

    pub(crate) fn on_start_moved(self: &Arc<Self>) {
        self.with_rules(|rules| rules.on_start_moved(self.log.offsets().start));
        self.state.lock().waiters.signal_watchers();
    }

    /// How far every replica is known to have compacted, or `None` while this broker neither leads nor follows.
    pub(crate) fn cleaned_everywhere(&self) -> Option<Offset> {
        let state = self.state.lock();
        match &state.role {
            Role::Leader(leading) => Some(leading.rules.cleaned_everywhere(self.log.cleaned_end())),
            Role::Follower(_) => Some(state.cleaned_everywhere),
            Role::Neither => None,
        }
    }

    /// Passes it on that some replica has compacted: to the followers, or as a follower to the leader.
    pub(crate) fn on_cleaned(&self) {
        self.state.lock().waiters.replicas.signal();
    }

    pub(crate) fn subscribe(self: Arc<Self>, audience: Audience, watcher: Arc<Watcher>, slot: usize) -> Subscription {
        let key = self.state.lock().waiters.watchers(audience).add(watcher, slot);
        Subscription { partition: self, audience, key }
    }

    fn set_high_watermark(&self, state: &mut State, high_watermark: Offset) {
        state.high_watermark = high_watermark;
        self.log.set_high_watermark(high_watermark);
    }
}

impl State {
    fn change_role(&mut self, role: Role) {
        (self.role, self.cleaned_everywhere, self.replaceable_below) = (role, Offset(0), None);
        self.waiters.wake_all();
    }
}

fn check_epoch(believed: Option<LeaderEpoch>, current: LeaderEpoch) -> Result<(), PartitionError> {
    match believed {
        Some(found) if found < current => Err(PartitionError::FencedEpoch { found, current }),
        Some(found) if found > current => Err(PartitionError::FutureEpoch { found, current }),
        _ => Ok(()),
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.partition.state.lock().waiters.watchers(self.audience).remove(self.key);
    }
}
