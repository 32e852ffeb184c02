//! What ails a machine for a while: being paused, deaf to others, or slow to reach its disk.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

/// One thing that is wrong with a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ailment {
    /// None of its tasks run, as under SIGSTOP.
    Paused,
    /// What this peer sends arrives only afterwards, as TCP has it. The other direction works.
    DeafTo(IpAddr),
    SlowDisk,
}

/// A machine's ailments, which outlast its processes.
#[derive(Clone, Default)]
pub(crate) struct Conditions(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// One that was added twice must be removed twice.
    ailments: Vec<Ailment>,
    waiting: Vec<Waker>,
}

impl Conditions {
    pub(crate) fn add(&self, ailment: Ailment) {
        self.state().ailments.push(ailment);
    }

    pub(crate) fn remove(&self, ailment: Ailment) {
        let mut state = self.state();
        let place = state.ailments.iter().position(|&it| it == ailment).expect("the ailment was added");
        state.ailments.remove(place);
        state.waiting.drain(..).for_each(Waker::wake);
    }

    pub(crate) fn has(&self, ailment: Ailment) -> bool {
        self.state().ailments.contains(&ailment)
    }

    pub(crate) fn poll_free_of(&self, cx: &mut Context<'_>, ailment: Ailment) -> Poll<()> {
        if !self.has(ailment) {
            return Poll::Ready(());
        }
        self.state().waiting.push(cx.waker().clone());
        Poll::Pending
    }

    /// Runs `task`, except while the machine is paused.
    pub(crate) async fn run<F: Future>(self, task: F) -> F::Output {
        let mut task = std::pin::pin!(task);
        std::future::poll_fn(|cx| {
            std::task::ready!(self.poll_free_of(cx, Ailment::Paused));
            task.as_mut().poll(cx)
        })
        .await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
