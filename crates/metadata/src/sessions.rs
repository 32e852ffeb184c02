//! The failure detector: which brokers have been silent for too long.
//!
//! Silence counts only while the controller listens, so a long gap between two calls restarts every deadline. Call
//! [`Sessions::expired`] at least as often as brokers send heartbeats.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kampa_protocol::BrokerId;

const SUSPECT_AFTER: Duration = Duration::from_millis(200);
const EXPIRE_AFTER: Duration = Duration::from_millis(1200);
const OVERSLEPT_AFTER: Duration = Duration::from_millis(600);

/// When each broker was last heard.
#[derive(Debug, Default)]
pub struct Sessions {
    heard_at: BTreeMap<BrokerId, Instant>,
    called_at: Option<Instant>,
}

impl Sessions {
    /// Starts or renews a broker's session.
    pub fn heartbeat(&mut self, broker: BrokerId, now: Instant) {
        self.wake(now);
        self.heard_at.insert(broker, now);
    }

    /// The brokers that are worth dialling, to see whether their process is gone.
    pub fn suspects(&mut self, now: Instant) -> Vec<BrokerId> {
        self.silent_for(SUSPECT_AFTER, now)
    }

    /// The brokers to fence. Each is returned until it is heard again or forgotten.
    pub fn expired(&mut self, now: Instant) -> Vec<BrokerId> {
        self.silent_for(EXPIRE_AFTER, now)
    }

    /// Ends a broker's session.
    pub fn forget(&mut self, broker: BrokerId) {
        self.heard_at.remove(&broker);
    }

    /// Starts a session for each of `brokers` that has none.
    pub fn expect(&mut self, now: Instant, brokers: impl IntoIterator<Item = BrokerId>) {
        brokers.into_iter().for_each(|broker| _ = self.heard_at.entry(broker).or_insert(now));
    }

    /// Ends every session, for a controller that only now begins to listen.
    pub fn forget_all(&mut self, now: Instant) {
        *self = Self { heard_at: BTreeMap::new(), called_at: Some(now) };
    }

    fn silent_for(&mut self, limit: Duration, now: Instant) -> Vec<BrokerId> {
        self.wake(now);
        self.heard_at.iter().filter(|&(_, &heard_at)| now - heard_at >= limit).map(|(&broker, _)| broker).collect()
    }

    fn wake(&mut self, now: Instant) {
        if self.called_at.replace(now).is_some_and(|before| now - before > OVERSLEPT_AFTER) {
            self.heard_at.values_mut().for_each(|heard_at| *heard_at = now);
        }
    }
}
