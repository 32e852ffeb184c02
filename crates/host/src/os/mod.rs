//! The real machine, through tokio.

#![expect(clippy::disallowed_methods, reason = "this is the Host that everything else must go through")]

mod tcp;

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Instant, SystemTime};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use self::tcp::Calls;
use crate::{BoxFuture, Connection, Host, ListenOptions, Listener, Timer};

/// The operating system's network, clock and threads.
pub struct OsHost {
    runtime: Handle,
    control: Handle,
    calls: Calls,
    /// Dropping this ends the control thread, if that is the host's own.
    _alive: Option<oneshot::Sender<()>>,
}

impl OsHost {
    /// A host whose tasks run on the caller's tokio runtime, and its control tasks on a thread of their own.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new() -> io::Result<Self> {
        let control_runtime = Builder::new_current_thread().enable_all().build()?;
        let control = control_runtime.handle().clone();
        let (alive, dropped) = oneshot::channel();
        std::thread::Builder::new().name("control".into()).spawn(move || control_runtime.block_on(dropped))?;
        Ok(Self { _alive: Some(alive), ..Self::on(Handle::current(), control) })
    }

    /// A host that starts no thread, and runs its tasks and its control tasks on the caller's runtimes.
    pub fn on(runtime: Handle, control: Handle) -> Self {
        Self { runtime, control, calls: Calls::default(), _alive: None }
    }

    /// Keeps to the system calls that every Unix has, so that tests on Linux can run what other systems do.
    pub fn with_plain_calls(self) -> Self {
        Self { calls: Calls::Plain, ..self }
    }
}

impl Host for OsHost {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn unix_millis(&self) -> i64 {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX)
    }

    fn memory_bytes(&self) -> usize {
        let Ok(mut system) = System::new() else { return usize::MAX };
        let own = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_memory();
        let no_details = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, no_details);
        let cgroup = system.process(own).and_then(|process| process.cgroup_limits());
        // Zero means that the system does not say.
        let known = cgroup.map(|it| it.total_memory).into_iter().chain([system.total_memory()]).filter(|&it| it > 0);
        known.min().and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
    }

    fn random(&self) -> u128 {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
        u128::from_ne_bytes(bytes)
    }

    fn timer(&self, deadline: Instant) -> Box<dyn Timer> {
        Box::new(Box::pin(tokio::time::sleep_until(deadline.into())))
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.runtime.spawn(task);
    }

    fn spawn_control(&self, task: BoxFuture<'static, ()>) {
        self.control.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.runtime.spawn_blocking(job);
    }

    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(tcp::listen(host, port, options, self.calls))
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Connection>>> {
        Box::pin(async move { tcp::tune(tokio::net::TcpStream::connect((host, port)).await?, self.calls) })
    }
}

impl Timer for Pin<Box<tokio::time::Sleep>> {
    fn poll_fired(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.as_mut().poll(cx)
    }
}
