//! Tasks that stop together.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{AbortHandle, abortable};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{BoxFuture, Host};

/// Tasks that can all be stopped at their next wait.
#[derive(Clone)]
pub struct TaskGroup {
    host: Arc<dyn Host>,
    spawn: fn(&dyn Host, BoxFuture<'static, ()>),
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    members: Mutex<Members>,
    emptied: Notify,
}

#[derive(Default)]
struct Members {
    running: BTreeMap<u64, AbortHandle>,
    spawned: u64,
    stopped: bool,
}

/// Leaves the group however its task ends.
struct Membership {
    shared: Arc<Shared>,
    number: u64,
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut members = self.shared.members.lock();
        members.running.remove(&self.number);
        if members.running.is_empty() {
            self.shared.emptied.notify_waiters();
        }
    }
}

impl TaskGroup {
    /// An empty group whose tasks run on `host`.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, spawn: |host, task| host.spawn(task), shared: Arc::default() }
    }

    /// An empty group of [control tasks](Host::spawn_control).
    pub fn for_control(host: Arc<dyn Host>) -> Self {
        Self { spawn: |host, task| host.spawn_control(task), ..Self::new(host) }
    }

    /// Runs `task`, unless the group has been stopped.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (task, handle) = abortable(task);
        let membership = {
            let mut members = self.shared.members.lock();
            if members.stopped {
                return;
            }
            members.spawned += 1;
            let number = members.spawned;
            members.running.insert(number, handle);
            Membership { shared: self.shared.clone(), number }
        };
        (self.spawn)(
            &*self.host,
            Box::pin(async move {
                let _ = task.await;
                drop(membership);
            }),
        );
    }

    /// How many tasks are running.
    pub fn running(&self) -> usize {
        self.shared.members.lock().running.len()
    }

    /// Stops every task, and returns once they have all been dropped.
    pub async fn stop(&self) {
        let emptied = self.shared.emptied.notified();
        {
            let mut members = self.shared.members.lock();
            members.stopped = true;
            if members.running.is_empty() {
                return;
            }
            members.running.values().for_each(AbortHandle::abort);
        }
        emptied.await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::OsHost;

    #[tokio::test]
    async fn stopping_drops_every_task_and_admits_no_more() {
        let group = TaskGroup::new(Arc::new(OsHost::new().unwrap()));
        let held = Arc::new(());
        let hold = |held: Arc<()>| async move {
            std::future::pending::<()>().await;
            drop(held);
        };
        group.spawn(hold(held.clone()));
        group.spawn(hold(held.clone()));
        assert_eq!(group.running(), 2);
        group.stop().await;
        group.spawn(hold(held.clone()));
        assert_eq!((group.running(), Arc::strong_count(&held)), (0, 1));
    }
}
