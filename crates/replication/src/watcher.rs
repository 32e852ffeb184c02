//! How partitions tell a fetch which of them have news, so that it need not look at the rest.

use std::mem;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

/// The slots of one fetch session that have been signalled, each at most once, oldest first.
#[derive(Default)]
pub(crate) struct Watcher(Mutex<Signals>);

#[derive(Default)]
struct Signals {
    slots: Vec<usize>,
    is_signalled: Vec<bool>,
    waker: Option<Waker>,
}

impl Watcher {
    pub(crate) fn signal(&self, slot: usize) {
        let mut signals = self.0.lock();
        if slot >= signals.is_signalled.len() {
            signals.is_signalled.resize(slot + 1, false);
        }
        if !mem::replace(&mut signals.is_signalled[slot], true) {
            signals.slots.push(slot);
            if let Some(waker) = signals.waker.take() {
                waker.wake();
            }
        }
    }

    /// Moves the signalled slots to `out`.
    pub(crate) fn take(&self, out: &mut Vec<usize>) {
        let Signals { slots, is_signalled, waker } = &mut *self.0.lock();
        slots.iter().for_each(|&slot| is_signalled[slot] = false);
        out.append(slots);
        *waker = None;
    }

    /// Ready once there is something to [`take`](Self::take).
    pub(crate) fn poll_signalled(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut signals = self.0.lock();
        if signals.slots.is_empty() {
            signals.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(())
    }
}
