//! TCP, with Linux's calls for sending files.

use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::net::poll_copy_file;
use crate::{BoxFuture, Connection, FileSource, ListenOptions, Listener};

/// The system calls that a connection writes with.
#[derive(Clone, Copy, Default)]
pub(super) enum Calls {
    /// Those of any Unix.
    #[cfg_attr(not(target_os = "linux"), default)]
    Plain,
    /// `sendfile` and `MSG_MORE` as well.
    #[cfg(target_os = "linux")]
    #[default]
    Linux,
}

pub(super) async fn listen(
    host: &str,
    port: u16,
    options: ListenOptions,
    calls: Calls,
) -> io::Result<Box<dyn Listener>> {
    let (socket, address) = if host.is_empty() { every_interface(port)? } else { one_interface(host, port).await? };
    // A restarted broker must not wait for its predecessor's connections to leave TIME_WAIT.
    socket.set_reuseaddr(true)?;
    if let Some(bytes) = options.send_buffer_bytes {
        socket.set_send_buffer_size(bytes)?;
    }
    if let Some(bytes) = options.receive_buffer_bytes {
        socket.set_recv_buffer_size(bytes)?;
    }
    socket.bind(address)?;
    let listener = socket.listen(options.backlog)?;
    Ok(Box::new(OsListener { address: listener.local_addr()?, listener, calls }))
}

/// One socket takes both families, as the JVM's does, unless the machine has no IPv6.
fn every_interface(port: u16) -> io::Result<(TcpSocket, SocketAddr)> {
    let Ok(socket) = TcpSocket::new_v6() else {
        return Ok((TcpSocket::new_v4()?, (Ipv4Addr::UNSPECIFIED, port).into()));
    };
    rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
    Ok((socket, (Ipv6Addr::UNSPECIFIED, port).into()))
}

/// A name with addresses of both families means the IPv4 one, as it does to the JVM.
async fn one_interface(host: &str, port: u16) -> io::Result<(TcpSocket, SocketAddr)> {
    let address = tokio::net::lookup_host((host, port)).await?.min_by_key(SocketAddr::is_ipv6);
    let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
    Ok((if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?, address))
}

struct OsListener {
    listener: TcpListener,
    address: SocketAddr,
    calls: Calls,
}

impl Listener for OsListener {
    fn local_addr(&self) -> SocketAddr {
        self.address
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        Box::pin(async move {
            loop {
                // A client that has already gone again is no fault of the listener's.
                if let Ok(connection) = tune(self.listener.accept().await?.0, self.calls) {
                    return Ok(connection);
                }
            }
        })
    }
}

pub(super) fn tune(stream: TcpStream, calls: Calls) -> io::Result<Box<dyn Connection>> {
    // A socket of both families shows IPv4 addresses in IPv6 dress, which clients cannot dial.
    let plain = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    stream.set_nodelay(true)?;
    rustix::net::sockopt::set_socket_keepalive(&stream, true)?;
    Ok(Box::new(OsConnection { local: plain(stream.local_addr()?), peer: plain(stream.peer_addr()?), stream, calls }))
}

struct OsConnection {
    stream: TcpStream,
    local: SocketAddr,
    peer: SocketAddr,
    calls: Calls,
}

#[cfg(target_os = "linux")]
impl OsConnection {
    /// Makes a call that writes to the socket, once there is room for it.
    fn poll_call(
        &self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(&TcpStream) -> rustix::io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            std::task::ready!(self.stream.poll_write_ready(cx))?;
            match self.stream.try_io(tokio::io::Interest::WRITABLE, || Ok(call(&self.stream)?)) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }
}

impl Connection for OsConnection {
    fn local_addr(&self) -> SocketAddr {
        self.local
    }

    fn peer_addr(&self) -> SocketAddr {
        self.peer
    }

    fn poll_write_more(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        match self.calls {
            #[cfg(target_os = "linux")]
            Calls::Linux => {
                use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg};
                let flags = SendFlags::MORE | SendFlags::NOSIGNAL;
                self.poll_call(cx, |stream| sendmsg(stream, slices, &mut SendAncillaryBuffer::default(), flags))
            }
            Calls::Plain => Pin::new(self).poll_write_vectored(cx, slices),
        }
    }

    fn poll_send_file(
        &mut self,
        cx: &mut Context<'_>,
        file: &dyn FileSource,
        position: u64,
        len: usize,
    ) -> Poll<io::Result<usize>> {
        match (self.calls, file.as_std()) {
            #[cfg(target_os = "linux")]
            (Calls::Linux, Some(file)) => {
                self.poll_call(cx, |stream| rustix::fs::sendfile(stream, file, Some(&mut { position }), len))
            }
            _ => poll_copy_file(self, cx, file, position, len),
        }
    }
}

impl AsyncRead for OsConnection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for OsConnection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
