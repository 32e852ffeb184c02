//! How a node shares out its memory and its file descriptors.
//!
//! - Each use has a share of its own, so none waits for another, and the shares add up to no more than the whole.
//! - What clients can hold is counted. When it runs short they wait, and those that have stalled are closed.
//! - Other nodes never wait for what clients hold.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kampa_config::BrokerConfig;
use kampa_host::{Host, Share};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::Options;

/// The least that `memory.budget.bytes` may be.
const MEMORY_MIN: usize = 32 << 20;

/// What an idle connection takes.
const CONNECTION_BYTES: usize = 6 << 10;

/// What a connection may keep of its buffers between requests, unless there is a [crowd](Budget::is_crowded).
pub(crate) const RETAINED_BYTES_MAX: usize = 256 << 10;

/// A shortage that returns within this long is the same one, and is not logged again.
const EPISODE_GAP: Duration = Duration::from_secs(60);

pub(crate) struct Budget {
    pub(crate) memory: Memory,
    pub(crate) descriptors: Descriptors,
    /// Bytes of requests that are arriving, or wait to be appended.
    pub(crate) requests: Arc<Share>,
    /// Lets one request at a time arrive outside that share, so that half-read ones cannot all wait for each other.
    pub(crate) overdraft: Arc<Semaphore>,
    /// Bytes of replies that wait to be sent, and the segments that they hold open.
    pub(crate) replies: Arc<Share>,
    pub(crate) reply_files: Arc<Share>,
    /// Connections from clients, and from other nodes.
    pub(crate) clients: Arc<Share>,
    pub(crate) nodes: Arc<Share>,
    /// Turns to pass a request on to the controller, each of which takes a connection.
    pub(crate) forwards: Semaphore,
    /// When each [`Shortage`] last showed.
    shortages: Mutex<[Option<Instant>; 4]>,
}

/// The shares of `memory.budget.bytes`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub(crate) total: usize,
    /// This is also the largest request, and so the largest overdraft.
    pub(crate) requests: usize,
    pub(crate) idle_buffers: usize,
    pub(crate) decompression: usize,
    pub(crate) replies: usize,
    pub(crate) fetch_sessions: usize,
    pub(crate) replica_fetches: usize,
    pub(crate) tails: usize,
    pub(crate) cleaner: usize,
    connections: usize,
    retained_buffers: usize,
}

/// The shares of the limit on open files.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptors {
    pub(crate) file_cache: usize,
    /// For each listener's connections that have no place yet.
    pub(crate) waiting: usize,
    reply_files: usize,
    forwards: usize,
    nodes: usize,
    clients: usize,
}

/// What has run short.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shortage {
    Requests,
    Replies,
    /// Of places for clients, with the value of `max.connections`.
    Connections(usize),
    /// The system has refused a descriptor that the plan counted on.
    Descriptors,
}

impl Budget {
    pub(crate) fn new(host: &dyn Host, config: &BrokerConfig, options: &Options) -> Self {
        // The other half is for the page cache and sockets, and for what grows with the cluster's topics and groups.
        let by_default = || (host.memory_bytes() / 2 / options.nodes).max(MEMORY_MIN);
        let memory = Memory::new(config.memory_budget.unwrap_or_else(by_default));
        let (dirs, listeners) = (config.log_dirs.len(), config.listeners.len());
        let descriptors =
            Descriptors::new(options.descriptors / options.nodes, options.storage.open_files, dirs, listeners);
        Self {
            requests: Share::new(memory.requests),
            overdraft: Arc::new(Semaphore::new(1)),
            replies: Share::new(memory.replies),
            reply_files: Share::new(descriptors.reply_files),
            clients: Share::new(descriptors.clients.min(memory.connections / CONNECTION_BYTES)),
            nodes: Share::new(descriptors.nodes),
            forwards: Semaphore::new(descriptors.forwards),
            shortages: Mutex::default(),
            memory,
            descriptors,
        }
    }

    /// Whether there are too many clients for each to keep large buffers.
    pub(crate) fn is_crowded(&self) -> bool {
        self.clients.used() > self.memory.retained_buffers / RETAINED_BYTES_MAX
    }

    /// Logs a shortage, if it is a new one.
    pub(crate) fn note(&self, shortage: Shortage, now: Instant) {
        let (kind, message) = match shortage {
            Shortage::Requests => (
                0,
                "requests have filled their share of memory, so large ones wait and clients that stall in the middle \
                 of one are closed; if that lasts, raise memory.budget.bytes",
            ),
            Shortage::Replies => (
                1,
                "replies that wait for their clients are short of memory, files or disk, so clients that have stopped \
                 reading are closed; if that lasts, raise memory.budget.bytes and `ulimit -n`",
            ),
            Shortage::Connections(allowed) if allowed <= self.clients.size() => {
                (2, "clients have all the connections allowed, so new ones wait or are closed; raise max.connections")
            }
            Shortage::Connections(_) if self.clients.size() < self.descriptors.clients => (
                2,
                "clients have all the connections that there is memory for, so new ones wait or are closed; \
                 raise memory.budget.bytes",
            ),
            Shortage::Connections(_) => (
                2,
                "clients have all the connections that there are file descriptors for, so new ones wait or are \
                 closed; raise `ulimit -n`",
            ),
            Shortage::Descriptors => (
                3,
                "the system has no descriptor or memory for another connection, so new ones wait; \
                 raise `ulimit -n` or fs.file-max",
            ),
        };
        if self.shortages.lock()[kind].replace(now).is_none_or(|last| now - last > EPISODE_GAP) {
            tracing::warn!("{message} ({} clients are connected)", self.clients.used());
        }
    }
}

impl Memory {
    fn new(total: usize) -> Self {
        let part = total / 32;
        Self {
            total,
            requests: 4 * part,
            idle_buffers: part,
            decompression: 4 * part,
            replies: 2 * part,
            fetch_sessions: part,
            replica_fetches: part,
            tails: 3 * part,
            cleaner: 3 * part,
            connections: 8 * part,
            retained_buffers: part,
        }
    }
}

impl Descriptors {
    fn new(limit: usize, file_cache_max: usize, dirs: usize, listeners: usize) -> Self {
        // For journals, locks and the metadata log, for connections to other nodes, and for files opened in passing.
        let own = 48 + 8 * dirs + limit / 64;
        let rest = limit.saturating_sub(own).max(64);
        let (file_cache, reply_files) = (file_cache_max.min(rest / 16 * 5), rest / 8);
        let (nodes, waiting) = ((rest / 64).clamp(32, 4096), (rest / 128).clamp(8, 256));
        let forwards = (rest / 256).clamp(4, 256);
        let clients = rest.saturating_sub(file_cache + reply_files + nodes + waiting * listeners + forwards).max(8);
        Self { file_cache, waiting, reply_files, forwards, nodes, clients }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_of_memory_and_one_overdraft_make_up_the_budget() {
        let it = Memory::new(MEMORY_MIN);
        let receiving = 2 * it.requests + it.idle_buffers + it.decompression + it.connections + it.retained_buffers;
        assert_eq!(receiving + it.replies + it.fetch_sessions + it.replica_fetches + it.tails + it.cleaner, it.total);
    }

    #[test]
    fn the_shares_of_descriptors_leave_some_for_the_node_itself() {
        for limit in [200, 256, 1024, 20_000, 1 << 20, usize::MAX] {
            let it = Descriptors::new(limit, 1 << 16, 2, 2);
            let shared = it.file_cache + 2 * it.waiting + it.reply_files + it.forwards + it.nodes + it.clients;
            assert!(limit - shared >= 64, "{it:?} of {limit}");
        }
    }
}
