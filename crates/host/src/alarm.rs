//! Deadlines that are set far more often than they pass.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use crate::Host;

/// One of a [`Host`]'s timers.
pub trait Timer: Send {
    /// Ready once the deadline has passed.
    fn poll_fired(&mut self, cx: &mut Context<'_>) -> Poll<()>;
}

/// One timer that serves a task's deadlines, one after another.
///
/// Almost every request has a deadline and almost none reaches it. So a timer that fires too early is left running, and
/// is replaced only when it has fired or an earlier deadline turns up.
pub struct Alarm {
    host: Arc<dyn Host>,
    armed: Option<(Instant, Box<dyn Timer>)>,
}

impl Alarm {
    /// An alarm that is not set.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, armed: None }
    }

    /// Ready once `deadline` has passed.
    pub fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        loop {
            self.armed.take_if(|(fires_at, _)| *fires_at > deadline);
            let (fires_at, timer) = self.armed.get_or_insert_with(|| (deadline, self.host.timer(deadline)));
            ready!(timer.poll_fired(cx));
            let reached = *fires_at == deadline;
            self.armed = None;
            if reached {
                return Poll::Ready(());
            }
        }
    }

    /// Waits until `deadline`.
    pub async fn until(&mut self, deadline: Instant) {
        std::future::poll_fn(|cx| self.poll_until(cx, deadline)).await;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;
    use crate::OsHost;

    #[tokio::test]
    async fn rings_at_the_deadline_last_given_whether_earlier_or_later() {
        let host: Arc<dyn Host> = Arc::new(OsHost::new().unwrap());
        for (first_millis, last_millis) in [(20, 60), (3_600_000, 20)] {
            let (mut alarm, start) = (Alarm::new(host.clone()), host.now());
            alarm.until(start + Duration::from_millis(first_millis)).now_or_never();
            let deadline = start + Duration::from_millis(last_millis);
            alarm.until(deadline).await;
            assert!(host.now() >= deadline);
        }
    }
}
