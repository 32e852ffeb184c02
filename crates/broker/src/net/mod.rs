//! Listeners and connections.

mod acceptor;
mod buffers;
mod connection;
mod inbox;
mod outbox;

use std::net::SocketAddr;

pub(crate) use acceptor::Acceptor;
pub(crate) use buffers::BufferPool;
use kampa_protocol::Str;

/// Who is at the other end of a connection, and how they got here.
pub(crate) struct Peer {
    /// The name of the listener that accepted it.
    pub(crate) listener: Str,
    pub(crate) local: SocketAddr,
    pub(crate) remote: SocketAddr,
}
