//! The active controller's watch over the brokers.
//!
//! A broker is fenced as soon as it has missed a heartbeat and its port refuses a connection, since then its process
//! has gone. One that is merely silent gets longer.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

use futures_util::future::join_all;
use kampa_metadata::{Broker, Draft, Sessions};
use kampa_protocol::{BrokerId, Uuid};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::link::Whereabouts;
use crate::voter::Voter;

const TICK: Duration = Duration::from_millis(50);

/// How long after a change the controller looks for leaderships to give back and internal topics to grow.
const TEND_DELAY: Duration = Duration::from_secs(2);

/// How long a change waits for a broker to carry it out. One that takes longer is as good as fenced.
const SETTLE_PATIENCE: Duration = Duration::from_secs(10);

/// How often the progress of the brokers' disks is committed. A copy of them that is younger than this may go unnoticed.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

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

    /// Does the active controller's chores, whenever this voter is that.
    pub(crate) async fn preside(&self, has_peers: bool, proposed_id: Option<Uuid>) {
        let mut whereabouts = self.directions.whereabouts.subscribe();
        while whereabouts.wait_for(|now| *now == Whereabouts::Here).await.is_ok() {
            let id = proposed_id.unwrap_or_else(|| crate::quorum::random_id(&*self.host));
            if self.change(move |draft| draft.form_cluster(id)).await.is_err() {
                self.host.sleep(TICK).await;
            } else if has_peers {
                tracing::info!("this node is the active controller");
                self.watch_brokers().await;
            } else {
                return;
            }
        }
    }

    async fn watch_brokers(&self) {
        let image = self.images.borrow().clone();
        let live = image.brokers().filter(|broker| !broker.is_fenced()).map(|broker| broker.id);
        self.liveness.sessions.lock().restart_all(self.host.now(), live);
        let (mut tended, mut tend_at) = (None, self.host.now() + TEND_DELAY);
        let mut note_at = self.host.now() + PROGRESS_INTERVAL;
        while self.is_active() {
            self.host.sleep(TICK).await;
            self.fence_the_dead().await;
            if self.host.now() >= note_at && self.change(self.liveness.progress()).await.is_ok() {
                note_at = self.host.now() + PROGRESS_INTERVAL;
            }
            let version = Some(self.images.borrow().version());
            if version == tended {
                tend_at = self.host.now() + TEND_DELAY;
            } else if self.host.now() >= tend_at && self.change(Draft::tend).await.is_ok() {
                (tended, tend_at) = (version, self.host.now() + TEND_DELAY);
            }
        }
    }

    async fn fence_the_dead(&self) {
        let (now, image) = (self.host.now(), self.images.borrow().clone());
        let (expired, suspects) = {
            let mut sessions = self.liveness.sessions.lock();
            (sessions.expired(now), sessions.suspects(now))
        };
        let suspects: Vec<_> = suspects.into_iter().filter_map(|id| image.broker(id)).collect();
        let refusals = join_all(suspects.iter().map(|broker| self.refuses_connections(broker))).await;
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
            if !broker.is_fenced() {
                tracing::warn!("lost broker {id}: {}", if refuses { "its process has gone" } else { "it is silent" });
            }
            if self.change(fence).await.is_ok_and(|fenced| fenced.outcome) {
                self.liveness.sessions.lock().forget(id);
            }
        }
    }

    /// A broker lists its inter-broker listener first.
    async fn refuses_connections(&self, broker: &Broker) -> bool {
        let Some(endpoint) = broker.registration.endpoints.first() else { return false };
        let dial = self.host.connect(endpoint.host.as_deref().unwrap_or("localhost"), endpoint.port);
        let dialled = self.host.timeout_at(self.host.now() + TICK, dial).await;
        matches!(dialled, Some(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
    }
}
