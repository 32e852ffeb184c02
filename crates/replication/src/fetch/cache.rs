//! The sessions that a broker remembers between fetches.
//!
//! A fetch takes its session out of the cache while it runs, so sessions need no lock of their own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kampa_host::{Charge, Host, Level, Share};
use parking_lot::Mutex;

use super::Session;

/// The epoch of a fetch that asks for a new session.
const INITIAL_EPOCH: i32 = 0;
/// The epoch of a fetch that wants no session.
const FINAL_EPOCH: i32 = -1;

/// A session that goes unused for this long is forgotten. Its consumer, if it still has one, starts another.
const IDLE_MAX: Duration = Duration::from_secs(120);

/// A session with more partitions than this is not remembered.
const PARTITIONS_MAX: usize = 200_000;

/// Slots beyond the configured ones, so that a crowd of consumers cannot reduce followers to full fetches.
const FOLLOWER_SLOTS: usize = 256;

/// Sessions by id.
pub struct SessionCache {
    slots: usize,
    memory: Arc<Share>,
    sessions: Mutex<BTreeMap<i32, Cached>>,
}

struct Cached {
    next_epoch: i32,
    charge: Charge,
    /// The session and when it was put back, unless a fetch has it.
    resting: Option<(Box<Session>, Instant)>,
}

/// Why a fetch cannot go on with its session. Either way its consumer starts again with a full fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SessionError {
    /// There is no session of this id.
    #[error("the fetch session is unknown")]
    NotFound,
    /// The fetch is not the one that comes next.
    #[error("the fetch is out of step with its session")]
    WrongEpoch,
}

/// One fetch's hold on a session. Unless it is [released](Self::release), the session ends with it.
pub struct Lease<'a> {
    /// The session.
    pub session: Box<Session>,
    claim: Claim<'a>,
}

struct Claim<'a> {
    cache: &'a SessionCache,
    id: Option<i32>,
    is_follower: bool,
}

impl SessionCache {
    /// A cache of at most `slots` sessions. Once they take `memory_bytes`, only followers' may grow.
    pub fn new(slots: usize, memory_bytes: usize) -> Self {
        Self { slots, memory: Share::new(memory_bytes), sessions: Mutex::default() }
    }

    /// The session for a fetch with this id and epoch.
    pub fn lease(&self, host: &dyn Host, id: i32, epoch: i32, is_follower: bool) -> Result<Lease<'_>, SessionError> {
        let lease = |session, id| Ok(Lease { session, claim: Claim { cache: self, id, is_follower } });
        if id == 0 && epoch == FINAL_EPOCH {
            return lease(Box::default(), None);
        }
        let mut sessions = self.sessions.lock();
        if epoch == INITIAL_EPOCH || epoch == FINAL_EPOCH {
            let ended = sessions.remove(&id);
            let slots = self.slots + if is_follower { FOLLOWER_SLOTS } else { 0 };
            let wanted = epoch == INITIAL_EPOCH && sessions.len() < slots;
            let new_id = wanted.then(|| reserve(&mut sessions, host, self.memory.charge()));
            drop((sessions, ended));
            return lease(Box::default(), new_id);
        }
        let cached = sessions.get_mut(&id).ok_or(SessionError::NotFound)?;
        let (session, _) = cached.resting.take_if(|_| cached.next_epoch == epoch).ok_or(SessionError::WrongEpoch)?;
        cached.next_epoch = epoch.checked_add(1).unwrap_or(1);
        lease(session, Some(id))
    }

    /// Forgets the sessions whose consumers seem to have gone.
    pub fn sweep(&self, now: Instant) {
        let is_idle = |cached: &Cached| cached.resting.as_ref().is_some_and(|(_, since)| now - *since >= IDLE_MAX);
        let idle: Vec<_> = self.sessions.lock().extract_if(.., |_, cached| is_idle(cached)).collect();
        drop(idle);
    }
}

/// Ids are random, so that no client stumbles on another's.
fn reserve(sessions: &mut BTreeMap<i32, Cached>, host: &dyn Host, charge: Charge) -> i32 {
    loop {
        let id = (host.random() as i32 & i32::MAX).max(1);
        if let Entry::Vacant(slot) = sessions.entry(id) {
            slot.insert(Cached { next_epoch: 1, charge, resting: None });
            return id;
        }
    }
}

impl Lease<'_> {
    /// Puts the session back, and returns the id that its consumer may go on with, or 0 for none.
    pub fn release(self, now: Instant) -> i32 {
        let Self { session, mut claim } = self;
        let keep = (1..=PARTITIONS_MAX).contains(&session.partition_count());
        let Some(id) = claim.id.filter(|_| keep) else { return 0 };
        let (cache, footprint) = (claim.cache, session.footprint());
        let mut sessions = cache.sessions.lock();
        let Some(cached) = sessions.get_mut(&id) else { return 0 };
        let has_grown = footprint > cached.charge.amount();
        cached.charge.set(footprint);
        if has_grown && !claim.is_follower && !cache.memory.is_below(Level::Full) {
            return 0;
        }
        (cached.resting, claim.id) = (Some((session, now)), None);
        id
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.cache.sessions.lock().remove(&id);
        }
    }
}
