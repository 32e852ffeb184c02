//! Moves of replicas between this broker's log directories (KIP-113): which are wanted, and how far they have come.
//!
//! - Each directory takes in one replica at a time, so trouble with one destination holds up no other.
//! - A wanted move has a folder in its destination, by which the next start knows to begin it again.

mod mover;

use std::collections::BTreeMap;
use std::sync::Arc;

use kampa_host::Host;
use kampa_protocol::{Offset, PartitionId, Str};
use kampa_storage::Log;
use tokio::sync::{Mutex, MutexGuard, RwLock, watch};

use self::mover::Mover;
use crate::throttle::Throttle;
use crate::{LiveDir, Partition, PartitionError, Replicas};

/// How many replicas that have not arrived may have a directory chosen for them.
const PREFERENCES_MAX: usize = 100_000;

/// The moves between a broker's directories, which it names by their places in the list that it was made with.
pub struct Moves {
    host: Arc<dyn Host>,
    dirs: Vec<Arc<LiveDir>>,
    /// Signals a change of destinations, but not of progress.
    wanted: watch::Sender<BTreeMap<PartitionId, Move>>,
    preferences: Mutex<BTreeMap<(Str, i32), usize>>,
    throttle: Throttle,
    /// Read-locked by each blocking job, since that outlives its task.
    working: Arc<RwLock<()>>,
}

#[derive(Clone, Copy)]
struct Move {
    to: usize,
    copied_bytes: u64,
    copied_end: Offset,
}

/// A copy that is to take over from a replica in another directory.
#[derive(Debug)]
pub struct FutureReplica {
    /// The log that it copies.
    pub of: Log,
    /// Its bytes so far.
    pub size: u64,
    /// About how many offsets it lacks.
    pub lag: i64,
}

/// The right to decide where replicas are. None changes directories while this is held.
pub struct Placement<'a> {
    moves: &'a Moves,
    preferences: MutexGuard<'a, BTreeMap<(Str, i32), usize>>,
}

impl Moves {
    /// Nothing moves to a directory until it is [served](Self::serve).
    pub fn new(host: Arc<dyn Host>, dirs: Vec<Arc<LiveDir>>) -> Self {
        let (wanted, preferences, throttle, working) = Default::default();
        Self { host, dirs, wanted, preferences, throttle, working }
    }

    /// Sets the bytes a second that all moves together may copy.
    pub fn set_throttle(&self, bytes_per_second: Option<u64>) {
        self.throttle.set_rate(bytes_per_second, self.host.now());
    }

    /// Waits until no replica is between two directories, and keeps it so.
    pub async fn placement(&self) -> Placement<'_> {
        Placement { moves: self, preferences: self.preferences.lock().await }
    }

    /// The replicas that are on their way to a directory.
    pub fn bound_for(&self, dir: usize) -> Vec<FutureReplica> {
        let future = |(&id, it): (&PartitionId, &Move)| {
            let of = self.find(id).filter(|&(from, _)| it.to == dir && from != dir)?.1.log().clone();
            let offsets = of.offsets();
            let lag = (offsets.end - it.copied_end.max(offsets.start)).max(0);
            Some(FutureReplica { of, size: it.copied_bytes, lag })
        };
        self.wanted.borrow().iter().filter_map(future).collect()
    }

    /// Carries out the moves to one directory, beginning with those that the last run left unfinished. Never returns.
    pub async fn serve(&self, dir: usize, replicas: &Replicas) {
        Mover::new(self, dir, replicas).run().await;
    }

    /// Waits for the disk work that [`serve`](Self::serve) had under way when it was dropped, unless a disk has hung.
    pub async fn stopped(&self) {
        if !self.dirs.iter().any(|dir| dir.has_hung()) {
            drop(self.working.write().await);
        }
    }

    fn find(&self, id: PartitionId) -> Option<(usize, Arc<Partition>)> {
        self.dirs.iter().enumerate().find_map(|(place, dir)| Some((place, dir.partition(id)?)))
    }

    fn destination(&self, id: PartitionId) -> Option<usize> {
        self.wanted.borrow().get(&id).map(|it| it.to)
    }

    fn set_destination(&self, id: PartitionId, to: Option<usize>) {
        self.wanted.send_if_modified(|wanted| match to {
            Some(to) if wanted.get(&id).is_some_and(|it| it.to == to) => false,
            Some(to) => {
                wanted.insert(id, Move { to, copied_bytes: 0, copied_end: Offset(0) });
                true
            }
            None => wanted.remove(&id).is_some(),
        });
    }
}

impl Placement<'_> {
    /// Has a replica move to a directory, in place of any earlier move. If it is there already, it stays.
    pub fn move_to(&mut self, id: PartitionId, to: usize) -> Result<(), PartitionError> {
        let (from, _) = self.moves.find(id).ok_or(PartitionError::NotLeader)?;
        if !self.moves.dirs[from].is_usable() {
            return Err(PartitionError::Offline);
        }
        self.moves.set_destination(id, (from != to).then_some(to));
        Ok(())
    }

    /// Chooses the directory for a replica that this broker may be given later.
    pub fn prefer(&mut self, topic: &str, index: i32, dir: usize) {
        // A copy, since the request's own would keep the whole request in memory.
        self.preferences.insert((topic.to_owned().into(), index), dir);
        if self.preferences.len() > PREFERENCES_MAX {
            self.preferences.pop_first();
        }
    }

    /// The directory that has been chosen for a replica which is about to be created.
    pub fn take_preference(&mut self, topic: &Str, index: i32) -> Option<usize> {
        self.preferences.remove(&(topic.clone(), index))
    }
}
