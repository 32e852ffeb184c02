//! Listeners and connections.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite};

use crate::BoxFuture;

/// The most that one call copies from a file to a connection that cannot send files by itself.
const COPY_BYTES_MAX: usize = 64 << 10;

/// How a listener and its connections are set up.
#[derive(Clone, Copy, Debug)]
pub struct ListenOptions {
    /// How many connections may wait to be accepted.
    pub backlog: u32,
    /// The size of a connection's send buffer, where the kernel is not left to tune it.
    pub send_buffer_bytes: Option<u32>,
    /// The size of a connection's receive buffer, where the kernel is not left to tune it.
    pub receive_buffer_bytes: Option<u32>,
}

/// A bound port.
pub trait Listener: Send {
    /// The address that is bound, with the port that was chosen if 0 was asked for.
    fn local_addr(&self) -> SocketAddr;

    /// The next connection.
    fn accept(&mut self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>>;
}

/// A file that a [`Connection`] can send from.
pub trait FileSource: Sync {
    /// The operating system's file, if there is one behind this.
    fn as_std(&self) -> Option<&std::fs::File>;

    /// Fills `buffer` from `position`.
    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
}

/// A byte stream to one peer.
pub trait Connection: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    /// The address that the peer reached.
    fn local_addr(&self) -> SocketAddr;

    /// The peer's address.
    fn peer_addr(&self) -> SocketAddr;

    /// Writes bytes that more will follow at once, so they need no packet of their own.
    fn poll_write_more(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        Pin::new(self).poll_write_vectored(cx, slices)
    }

    /// Sends up to `len` bytes of `file` from `position`, and says how many. Zero means that the file has ended.
    fn poll_send_file(
        &mut self,
        cx: &mut Context<'_>,
        file: &dyn FileSource,
        position: u64,
        len: usize,
    ) -> Poll<io::Result<usize>> {
        poll_copy_file(self, cx, file, position, len)
    }
}

pub(crate) fn poll_copy_file(
    stream: &mut (impl AsyncWrite + Unpin + ?Sized),
    cx: &mut Context<'_>,
    file: &dyn FileSource,
    position: u64,
    len: usize,
) -> Poll<io::Result<usize>> {
    let mut buffer = vec![0; len.min(COPY_BYTES_MAX)];
    file.read_exact_at(&mut buffer, position)?;
    Pin::new(stream).poll_write(cx, &buffer)
}
