//! Gives openraft the node's [`Host`] for its tasks and its election timeouts, so that a simulation decides both.

use std::sync::Arc;
use std::time::Duration;

use kampa_host::Host;
use openraft::impls::TokioRuntime;
use openraft::{AsyncRuntime, OptionalSend};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tokio::sync::oneshot;

tokio::task_local! {
    /// openraft calls its runtime with no receiver, so the host travels with the task.
    static HOST: Arc<dyn Host>;
}

/// Tokio's clock and channels. Outside [`on_host`], its tasks and randomness are tokio's too.
#[derive(Debug)]
pub(crate) struct HostRuntime(TokioRuntime);

/// Has whatever openraft starts during `future` run on `host`.
pub(crate) fn on_host<F: Future>(host: Arc<dyn Host>, future: F) -> impl Future<Output = F::Output> {
    HOST.scope(host, future)
}

impl AsyncRuntime for HostRuntime {
    type JoinError = oneshot::error::RecvError;
    type JoinHandle<T: OptionalSend + 'static> = oneshot::Receiver<T>;
    type Sleep = <TokioRuntime as AsyncRuntime>::Sleep;
    type Instant = <TokioRuntime as AsyncRuntime>::Instant;
    type TimeoutError = <TokioRuntime as AsyncRuntime>::TimeoutError;
    type Timeout<R, T: Future<Output = R> + OptionalSend> = <TokioRuntime as AsyncRuntime>::Timeout<R, T>;
    type ThreadLocalRng = SmallRng;
    type Mpsc = <TokioRuntime as AsyncRuntime>::Mpsc;
    type Watch = <TokioRuntime as AsyncRuntime>::Watch;
    type Oneshot = <TokioRuntime as AsyncRuntime>::Oneshot;
    type Mutex<T: OptionalSend + 'static> = <TokioRuntime as AsyncRuntime>::Mutex<T>;

    fn spawn<T>(future: T) -> Self::JoinHandle<T::Output>
    where
        T: Future<Output: OptionalSend + 'static> + OptionalSend + 'static,
    {
        let (done, handle) = oneshot::channel();
        let task = async { drop(done.send(future.await)) };
        match HOST.try_get() {
            Ok(host) => host.spawn_control(Box::pin(on_host(host.clone(), task))),
            Err(_) => drop(TokioRuntime::spawn(task)),
        }
        handle
    }

    /// Nothing cancels these tasks, so one that gives no result has panicked.
    fn is_panic(_: &Self::JoinError) -> bool {
        true
    }

    fn thread_rng() -> SmallRng {
        HOST.try_with(|host| SmallRng::seed_from_u64(host.random() as u64))
            .unwrap_or_else(|_| SmallRng::from_rng(&mut TokioRuntime::thread_rng()))
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        TokioRuntime::sleep(duration)
    }

    fn sleep_until(deadline: Self::Instant) -> Self::Sleep {
        TokioRuntime::sleep_until(deadline)
    }

    fn timeout<R, F: Future<Output = R> + OptionalSend>(duration: Duration, future: F) -> Self::Timeout<R, F> {
        TokioRuntime::timeout(duration, future)
    }

    fn timeout_at<R, F: Future<Output = R> + OptionalSend>(deadline: Self::Instant, future: F) -> Self::Timeout<R, F> {
        TokioRuntime::timeout_at(deadline, future)
    }

    fn new(threads: usize) -> Self {
        Self(TokioRuntime::new(threads))
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, future: F) -> T {
        self.0.block_on(future)
    }
}
