//! The one task that reviews ISRs when they are due, and takes the proposals to the controller together.

use std::collections::BTreeMap;
use std::iter;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use kampa_host::Host;
use kampa_protocol::PartitionId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Controller, IsrVerdict, Partition};

/// The most proposals in one request.
const REVIEWS_MAX: usize = 2000;

pub(crate) struct Reviews {
    host: Arc<dyn Host>,
    pub(crate) lag_max: Duration,
    /// Locked under a partition's lock, never the other way round.
    booked: Mutex<BTreeMap<(Instant, PartitionId), Weak<Partition>>>,
    first_changed: Notify,
}

impl Reviews {
    pub(crate) fn new(host: Arc<dyn Host>, lag_max: Duration) -> Self {
        Self { host, lag_max, booked: Mutex::default(), first_changed: Notify::new() }
    }

    pub(crate) fn now(&self) -> Instant {
        self.host.now()
    }

    pub(crate) fn book(&self, partition: &Arc<Partition>, instead_of: Option<Instant>, at: Instant) {
        let (id, mut booked) = (partition.log().id(), self.booked.lock());
        if let Some(replaced) = instead_of {
            booked.remove(&(replaced, id));
        }
        if booked.first_key_value().is_none_or(|(&(first, _), _)| at < first) {
            self.first_changed.notify_one();
        }
        booked.insert((at, id), Arc::downgrade(partition));
    }

    pub(crate) async fn run(self: Arc<Self>, controller: Arc<dyn Controller>) {
        loop {
            let now = self.until_due().await;
            let review = |(at, partition): (Instant, Arc<Partition>)| {
                partition.close_booking(at);
                partition.with_rules(|rules| rules.review(now))?.map(|proposal| (partition, proposal))
            };
            let (partitions, proposals): (Vec<_>, Vec<_>) = self.take_due(now).into_iter().filter_map(review).unzip();
            if proposals.is_empty() {
                continue;
            }
            let verdicts = controller.alter_isr(proposals.clone()).await;
            let (verdicts, now) = (verdicts.into_iter().chain(iter::repeat(IsrVerdict::Unknown)), self.now());
            for ((partition, proposal), verdict) in partitions.iter().zip(&proposals).zip(verdicts) {
                partition.with_rules(|rules| rules.on_verdict(proposal, verdict, now));
            }
        }
    }

    async fn until_due(&self) -> Instant {
        loop {
            let (now, first) = (self.now(), self.booked.lock().first_key_value().map(|(&(at, _), _)| at));
            match first {
                Some(at) if at <= now => return now,
                Some(at) => self.host.timeout_at(at, self.first_changed.notified()).await.unwrap_or_default(),
                None => self.first_changed.notified().await,
            }
        }
    }

    fn take_due(&self, now: Instant) -> Vec<(Instant, Arc<Partition>)> {
        let mut booked = self.booked.lock();
        let due = iter::from_fn(|| Some(booked.first_entry().filter(|first| first.key().0 <= now)?.remove_entry()));
        due.take(REVIEWS_MAX).filter_map(|((at, _), partition)| Some((at, partition.upgrade()?))).collect()
    }
}
