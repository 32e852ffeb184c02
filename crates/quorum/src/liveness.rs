//! The active controller's watch over the brokers.
//!
//! A broker is fenced as soon as it has missed a heartbeat and its port refuses a connection, since then its process
//! has gone. One that is merely silent gets longer.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

use futures_util::future::join_all;
use kampa_metadata::{Broker, Draft, Registration, Sessions};
use kampa_protocol::BrokerId;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::voter::Voter;

const DIAL_PATIENCE: Duration = Duration::from_millis(50);

/// How long a change waits for a broker to carry it out. One that takes longer is as good as fenced.
const SETTLE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Liveness {
    sessions: Mutex<Sessions>,
    reports: watch::Sender<BTreeMap<BrokerId, Report>>,
}

/// What a broker's last heartbeat said.
#[derive(Clone, Copy, Default)]
pub(crate) struct Report {
    pub(crate) epoch: u64,
    /// The version of the last image that it has carried out.
    pub(crate) applied: u64,
    pub(crate) progress: u64,
}

impl Liveness {
    /// A decision that keeps what the brokers have said of their disks so far.
    pub(crate) fn progress(&self) -> impl FnOnce(&mut Draft) + Send + use<> {
        let reports = self.reports.borrow().clone();
        |draft| {
            for (id, Report { epoch, applied, progress }) in reports {
                draft.note_progress(id, epoch, progress, applied);
            }
        }
    }
}

impl Voter {
    pub(crate) fn heard_from(&self, broker: BrokerId, report: Report) {
        self.liveness.sessions.lock().heartbeat(broker, self.host.now());
        let has_applied_more = |all: &mut BTreeMap<_, Report>| {
            all.insert(broker, report).is_none_or(|before| before.applied != report.applied)
        };
        self.liveness.reports.send_if_modified(has_applied_more);
    }

    /// The version of the last image that a broker is known to have carried out.
    pub(crate) fn applied_by(&self, broker: BrokerId) -> Option<u64> {
        self.liveness.reports.borrow().get(&broker).map(|report| report.applied)
    }

    /// Waits until every other broker that is not fenced has carried out the image of this version.
    pub(crate) async fn settled(&self, version: u64) {
        let (mut applied, mut images) = (self.liveness.reports.subscribe(), self.images.clone());
        let settled = async {
            loop {
                let is_behind = |broker: &&std::sync::Arc<Broker>| {
                    !broker.is_fenced() && broker.id != self.id().node && self.applied_by(broker.id) < Some(version)
                };
                if images.borrow_and_update().brokers().find(is_behind).is_none() || !self.is_active() {
                    return;
                }
                tokio::select! {
                    biased;
                    Ok(()) = applied.changed() => {}
                    Ok(()) = images.changed() => {}
                    else => return,
                }
            }
        };
        self.host.timeout_at(self.host.now() + SETTLE_PATIENCE, settled).await;
    }

    /// The next look for the dead gives every broker that is not fenced a fresh session.
    pub(crate) fn restart_sessions(&self) {
        self.liveness.sessions.lock().forget_all(self.host.now());
    }

    pub(crate) async fn fence_the_dead(&self) {
        let (now, image) = (self.host.now(), self.images.borrow().clone());
        let (expired, suspects) = {
            let mut sessions = self.liveness.sessions.lock();
            sessions.expect(now, image.brokers().filter(|broker| !broker.is_fenced()).map(|broker| broker.id));
            (sessions.expired(now), sessions.suspects(now))
        };
        let suspects: Vec<_> = suspects.into_iter().filter_map(|id| image.broker(id)).collect();
        let refusals = join_all(suspects.iter().map(|broker| self.refuses_connections(&broker.registration))).await;
        for (broker, refuses) in suspects.into_iter().zip(refusals) {
            let (id, epoch) = (broker.id, broker.epoch);
            if !refuses && !expired.contains(&id) {
                continue;
            }
            let heard = self.liveness.progress();
            let fence = move |draft: &mut Draft| {
                heard(draft);
                // It may have started again meanwhile.
                let is_same = draft.image().broker(id).is_some_and(|now| now.epoch == epoch);
                if is_same {
                    draft.fence_broker(id);
                }
                is_same
            };
            if broker.is_active() {
                tracing::warn!("lost broker {id}: {}", if refuses { "its process has gone" } else { "it is silent" });
            }
            if self.change(fence).await.is_ok_and(|fenced| fenced.outcome) {
                self.liveness.sessions.lock().forget(id);
            }
        }
    }

    /// A broker lists its inter-broker listener first.
    pub(crate) async fn refuses_connections(&self, broker: &Registration) -> bool {
        let Some(endpoint) = broker.endpoints.first().filter(|_| !broker.is_out_of_reach) else { return false };
        let dial = self.host.connect(endpoint.host.as_deref().unwrap_or("localhost"), endpoint.port);
        let dialled = self.host.timeout_at(self.host.now() + DIAL_PATIENCE, dial).await;
        matches!(dialled, Some(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
    }
}
