//! A [`Host`] on turmoil's network and clock.

#![expect(clippy::disallowed_methods, reason = "this is the Host, and turmoil drives tokio's clock")]

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use fastrand::Rng;
use kampa_host::{BoxFuture, Connection, Host, ListenOptions, Listener, Timer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;
use tracing::Instrument;
use turmoil::net::{TcpListener, TcpStream};

use crate::conditions::{Ailment, Conditions};
use crate::drives::Drives;

/// What the sockets' buffers take for a peer that has stopped reading.
const WINDOW: usize = 2_000;

/// One process on the turmoil host that is running.
pub(crate) struct SimHost {
    rng: Mutex<Rng>,
    conditions: Conditions,
    drives: Drives,
}

impl SimHost {
    pub(crate) fn new(rng: Rng, conditions: Conditions, drives: Drives) -> Self {
        Self { rng: Mutex::new(rng), conditions, drives }
    }

    fn draw<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut self.rng.lock().expect("a draw never panics"))
    }
}

impl Host for SimHost {
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn unix_millis(&self) -> i64 {
        turmoil::since_epoch().expect("a simulation is running").as_millis() as i64 + self.conditions.clock_error()
    }

    fn random(&self) -> u128 {
        self.draw(|rng| rng.u128(..))
    }

    fn timer(&self, deadline: Instant) -> Box<dyn Timer> {
        Box::new(SimTimer(Box::pin(tokio::time::sleep_until(deadline.into()))))
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        // A crash drops local tasks in a fixed order. Other tasks go by ids that all threads draw from one counter, so
        // their connections would close in an order that the seed does not decide.
        tokio::task::spawn_local(self.conditions.clone().run(task).in_current_span());
    }

    fn spawn_control(&self, task: BoxFuture<'static, ()>) {
        self.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        // Now and then a job is slow enough for many others, and whole requests, to overtake it.
        let millis = self.draw(|rng| if rng.u8(..10) == 0 { rng.u64(..40) } else { rng.u64(..4) });
        let slowness = if self.conditions.has(Ailment::SlowDisk) { 50 } else { 1 };
        let (owner, conditions, drives) = (tokio::task::try_id(), self.conditions.clone(), self.drives.clone());
        self.spawn(Box::pin(async move {
            tokio::time::sleep(Duration::from_millis(millis * slowness)).await;
            conditions.run_job(owner.unwrap_or_else(tokio::task::id), job, |drive| drives[drive].calls()).await;
        }));
    }

    fn listen<'a>(&'a self, _: &'a str, port: u16, _: ListenOptions) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await?;
            Ok(Box::new(SimListener(listener, self.conditions.clone())) as _)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Connection>>> {
        Box::pin(async move {
            // Neither an acceptance nor a refusal would be heard.
            std::future::poll_fn(|cx| self.conditions.poll_free_of(cx, Ailment::DeafTo(turmoil::lookup(host)))).await;
            Ok(SimConnection::boxed(TcpStream::connect((host, port)).await?, &self.conditions))
        })
    }
}

struct SimTimer(Pin<Box<Sleep>>);

impl Timer for SimTimer {
    fn poll_fired(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

struct SimListener(TcpListener, Conditions);

impl Listener for SimListener {
    fn local_addr(&self) -> SocketAddr {
        self.0.local_addr().expect("turmoil knows every address")
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        Box::pin(async { Ok(SimConnection::boxed(self.0.accept().await?.0, &self.1)) })
    }
}

struct SimConnection {
    stream: TcpStream,
    conditions: Conditions,
    /// What is left of the [`WINDOW`].
    window: usize,
}

impl SimConnection {
    fn boxed(stream: TcpStream, conditions: &Conditions) -> Box<dyn Connection> {
        Box::new(Self { stream, conditions: conditions.clone(), window: WINDOW })
    }
}

impl Connection for SimConnection {
    fn local_addr(&self) -> SocketAddr {
        self.stream.local_addr().expect("turmoil knows every address")
    }

    fn peer_addr(&self) -> SocketAddr {
        self.stream.peer_addr().expect("turmoil knows every address")
    }
}

impl AsyncRead for SimConnection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(self.conditions.poll_free_of(cx, Ailment::DeafTo(self.peer_addr().ip())));
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for SimConnection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let unread = Ailment::UnreadBy(self.peer_addr().ip());
        if self.window > 0 && self.conditions.has(unread) {
            let fitting = &bytes[..bytes.len().min(self.window)];
            return Pin::new(&mut self.stream).poll_write(cx, fitting).map_ok(|sent| {
                self.window -= sent;
                sent
            });
        }
        ready!(self.conditions.poll_free_of(cx, unread));
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
