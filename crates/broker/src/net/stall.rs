//! Notices a client that has stopped in the middle of a request or a reply.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use kampa_host::{Alarm, Host};

use super::connection::Closed;

const LOOK_INTERVAL: Duration = Duration::from_secs(2);

/// What a client must move between two looks, to keep something that has run short.
const PROGRESS_MIN: usize = 64 << 10;

/// Clients give a request up after half of this, and a reply may be holding a deleted segment on the disk.
const STANDSTILL_MAX: Duration = Duration::from_secs(60);

/// Watches one request or one reply, from when it first has to wait for its client.
pub(super) struct Watch {
    looks_at: Instant,
    gives_up_at: Instant,
    patience: Duration,
    moved: usize,
}

impl Watch {
    /// `moved` counts bytes, from anywhere.
    pub(super) fn new(now: Instant, idle_max: Duration, moved: usize) -> Self {
        let patience = idle_max.min(STANDSTILL_MAX);
        Self { looks_at: now + LOOK_INTERVAL.min(patience), gives_up_at: now + patience, patience, moved }
    }

    /// Ready once the connection should be closed. `is_short` says whether it holds what others need.
    pub(super) fn poll_stalled(
        &mut self,
        cx: &mut Context<'_>,
        (host, alarm): (&dyn Host, &mut Alarm),
        moved: usize,
        is_short: impl Fn() -> bool,
    ) -> Poll<Closed> {
        loop {
            ready!(alarm.poll_until(cx, self.looks_at));
            if let Some(cause) = self.look(host.now(), moved, is_short()) {
                return Poll::Ready(cause);
            }
        }
    }

    fn look(&mut self, now: Instant, moved: usize, is_short: bool) -> Option<Closed> {
        let progress = moved.wrapping_sub(std::mem::replace(&mut self.moved, moved));
        if progress > 0 {
            self.gives_up_at = now + self.patience;
        }
        self.looks_at = self.gives_up_at.min(now + LOOK_INTERVAL);
        if is_short && progress < PROGRESS_MIN {
            Some(Closed::Shed)
        } else {
            (now >= self.gives_up_at).then_some(Closed::Stalled)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[expect(clippy::disallowed_methods, reason = "any instant will do")]
    fn a_slow_client_is_closed_only_in_a_shortage_and_a_still_one_in_the_end() {
        let cases = [
            ("still", 0, false, 600, Some(60)),
            ("still, with a low connections.max.idle.ms", 0, false, 5, Some(5)),
            ("slow", 1, false, 600, None),
            ("slow in a shortage", PROGRESS_MIN - 1, true, 600, Some(2)),
            ("quick in a shortage", PROGRESS_MIN, true, 600, None),
        ];
        for (case, pace, is_short, idle_max, closed_after) in cases {
            let start = Instant::now();
            let mut watch = Watch::new(start, Duration::from_secs(idle_max), 0);
            let closed = (1..1000).find_map(|looks| {
                let now = watch.looks_at;
                watch.look(now, looks * pace, is_short).map(|_| (now - start).as_secs())
            });
            assert_eq!(closed, closed_after, "{case}");
        }
    }
}
