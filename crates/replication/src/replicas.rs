//! This broker's part in replication.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use kampa_host::{Host, TaskGroup};
use kampa_protocol::BrokerId;

use crate::Controller;

/// The replicas on this broker.
pub struct Replicas {
    epoch: AtomicU64,
    tasks: TaskGroup,
}

impl Replicas {
    /// A broker that neither leads nor follows yet.
    pub fn new(host: Arc<dyn Host>, _id: BrokerId, _lag_max: Duration, _controller: Arc<dyn Controller>) -> Self {
        Self { epoch: AtomicU64::new(0), tasks: TaskGroup::new(host) }
    }

    /// Sets the epoch that this broker was given when it registered.
    pub fn set_epoch(&self, epoch: u64) {
        self.epoch.store(epoch, Ordering::Release);
    }

    /// Stops fetching and proposing.
    pub async fn stop(&self) {
        self.tasks.stop().await;
    }
}
