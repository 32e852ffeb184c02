//! What ails a machine for a while: being paused, cut off from others, kept waiting by a disk, or wrong about the time.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use tokio::task;

/// One thing that is wrong with a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ailment {
    /// None of its tasks run, as under SIGSTOP.
    Paused,
    /// What this peer sends arrives only afterwards, as TCP has it. The other direction works.
    DeafTo(IpAddr),
    /// This peer has stopped reading, so what is sent to it soon has to wait.
    UnreadBy(IpAddr),
    SlowDisk,
    /// The drive of this number does not answer.
    Hung(usize),
    /// Its wall clock is ahead by so many milliseconds.
    ClockAhead(i64),
}

/// A machine's ailments, which outlast its processes.
#[derive(Clone, Default)]
pub(crate) struct Conditions(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// One that was added twice must be removed twice.
    ailments: Vec<Ailment>,
    waiting: Vec<Waker>,
    /// The tasks that have been seen to use a drive while it hangs.
    stuck: Vec<(task::Id, usize)>,
}

impl Conditions {
    pub(crate) fn add(&self, ailment: Ailment) {
        self.state().ailments.push(ailment);
    }

    pub(crate) fn remove(&self, ailment: Ailment) {
        let mut state = self.state();
        let place = state.ailments.iter().position(|&it| it == ailment).expect("the ailment was added");
        state.ailments.remove(place);
        state.stuck.retain(|&(_, drive)| Ailment::Hung(drive) != ailment);
        state.waiting.drain(..).for_each(Waker::wake);
    }

    pub(crate) fn has(&self, ailment: Ailment) -> bool {
        self.state().ailments.contains(&ailment)
    }

    pub(crate) fn clock_error(&self) -> i64 {
        self.state().ailments.iter().map(|it| if let Ailment::ClockAhead(millis) = it { *millis } else { 0 }).sum()
    }

    /// Runs a task's blocking job, given a way to learn how many `calls` a drive has had.
    ///
    /// A job cannot be stopped halfway, nor asked which drive it is for. So a hung drive lets each task's first job
    /// through, and holds up all of that task's later ones.
    pub(crate) async fn run_job(&self, owner: task::Id, job: impl FnOnce(), calls: impl Fn(usize) -> u64) {
        let stuck_on = self.state().stuck.iter().find(|&&(task, _)| task == owner).map(|&(_, drive)| drive);
        if let Some(drive) = stuck_on {
            std::future::poll_fn(|cx| self.poll_free_of(cx, Ailment::Hung(drive))).await;
        }
        let hung = |it: &Ailment| if let Ailment::Hung(drive) = *it { Some((drive, calls(drive))) } else { None };
        let before = Vec::from_iter(self.state().ailments.iter().filter_map(hung));
        job();
        for (drive, _) in before.into_iter().filter(|&(drive, before)| calls(drive) > before) {
            self.state().stuck.push((owner, drive));
        }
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
