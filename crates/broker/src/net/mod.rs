//! Listeners and connections.

mod acceptor;
mod buffers;
mod connection;
mod entrance;
mod hold;
mod inbox;
mod outbox;
mod stall;

use std::net::SocketAddr;
use std::time::Instant;

pub(crate) use acceptor::Acceptor;
pub(crate) use buffers::BufferPool;
pub(crate) use entrance::Entrance;
pub(crate) use hold::Hold;
use kampa_protocol::Str;
use parking_lot::Mutex;

/// Who is at the other end of a connection, and how they got here.
pub(crate) struct Peer {
    /// The name of the listener that accepted it.
    pub(crate) listener: Str,
    /// Whether that is one of the controller's.
    pub(crate) is_at_controller: bool,
    /// Whether it opened with a request that only nodes send.
    pub(crate) is_node: bool,
    pub(crate) local: SocketAddr,
    pub(crate) remote: SocketAddr,
    /// When a batch of theirs was last refused.
    pub(crate) refused_at: Mutex<Option<Instant>>,
}

impl Peer {
    pub(crate) fn new(listener: Str, local: SocketAddr, remote: SocketAddr) -> Self {
        Self { listener, is_at_controller: false, is_node: false, local, remote, refused_at: Mutex::new(None) }
    }
}
