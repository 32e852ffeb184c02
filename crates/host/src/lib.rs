//! The network, clock, randomness and tasks that a Kampa node runs on.
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! A node takes its [`Host`] from its caller and reaches the outside world through nothing else, the disk aside. The
//! binary passes an [`OsHost`]; the simulator passes one that replays from a seed.
//!
//! ```
//! use std::time::Duration;
//! use kampa_host::{Host, OsHost};
//!
//! # #[tokio::main]
//! # async fn main() -> std::io::Result<()> {
//! let host: &dyn Host = &OsHost::new()?;
//! let deadline = host.now() + Duration::from_secs(60);
//! let sum = host.timeout_at(deadline, host.blocking(|| 2 + 2)).await;
//! assert_eq!(sum, Some(4));
//! # Ok(())
//! # }
//! ```

mod alarm;
mod calendar;
mod net;
mod os;
mod share;
mod task_group;

use std::io;
use std::time::{Duration, Instant};

pub use alarm::{Alarm, Timer};
pub use calendar::{Calendar, Date};
pub use futures_util::future::BoxFuture;
pub use net::{Connection, FileSource, ListenOptions, Listener};
pub use os::OsHost;
pub use share::{Charge, Level, Share};
pub use task_group::TaskGroup;

/// What a node needs of the machine that it runs on, apart from its disk.
pub trait Host: Send + Sync + 'static {
    /// The monotonic clock, for every deadline.
    fn now(&self) -> Instant;

    /// The wall clock, for timestamps that are stored or shown. It may jump, so expiry asks a [`Calendar`].
    fn unix_millis(&self) -> i64;

    /// The memory that the process may use: the machine's, or its container's limit if that is less.
    fn memory_bytes(&self) -> usize {
        usize::MAX
    }

    /// Bits that no client can predict.
    fn random(&self) -> u128;

    /// A timer that fires at `deadline`.
    fn timer(&self, deadline: Instant) -> Box<dyn Timer>;

    /// Runs a task beside those that serve clients.
    fn spawn(&self, task: BoxFuture<'static, ()>);

    /// Runs a task, and whatever it spawns, apart from those that serve clients, so that their load cannot delay it.
    fn spawn_control(&self, task: BoxFuture<'static, ()>);

    /// Runs a job that may wait for the disk, or compute at length, where it holds up no task.
    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>);

    /// Accepts connections at a name or address. An empty `host` means every interface.
    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>>;

    /// Connects to a name or address. The connection belongs with the kind of task that awaits this.
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Connection>>>;
}

impl dyn Host {
    /// The result of `job`, run through [`Host::spawn_blocking`]. Dropping the future does not stop the job.
    pub fn blocking<T, F>(&self, job: F) -> impl Future<Output = T> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.spawn_blocking(Box::new(move || drop(sender.send(job()))));
        async { receiver.await.expect("a blocking job runs to its end unless it panics") }
    }

    /// Waits until `deadline`.
    pub async fn sleep_until(&self, deadline: Instant) {
        let mut timer = self.timer(deadline);
        std::future::poll_fn(|cx| timer.poll_fired(cx)).await;
    }

    /// Waits for `duration`.
    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now() + duration).await;
    }

    /// The output of `future`, or `None` if `deadline` comes first. A future that is ready at once costs no timer.
    pub async fn timeout_at<F: Future>(&self, deadline: Instant, future: F) -> Option<F::Output> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = self.sleep_until(deadline) => None,
        }
    }
}
