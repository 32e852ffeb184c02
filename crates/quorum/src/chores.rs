//! What the active controller does without being asked.

use std::time::Duration;

use kampa_metadata::Draft;
use kampa_protocol::Uuid;

use crate::link::Whereabouts;
use crate::quorum::random_id;
use crate::voter::Voter;

const TICK: Duration = Duration::from_millis(50);

/// How long after a change the controller looks for leaderships to give back and internal topics to grow.
const TEND_DELAY: Duration = Duration::from_secs(2);

/// How often the progress of the brokers' disks is committed. A copy of them that is younger than this may go unnoticed.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

impl Voter {
    /// Does the active controller's chores, whenever this voter is that.
    pub(crate) async fn preside(&self, has_peers: bool, proposed_id: Option<Uuid>) {
        let mut whereabouts = self.directions.whereabouts.subscribe();
        while whereabouts.wait_for(|now| *now == Whereabouts::Here).await.is_ok() {
            let id = proposed_id.unwrap_or_else(|| random_id(&*self.host));
            if self.change(move |draft| draft.form_cluster(id)).await.is_err() {
                self.host.sleep(TICK).await;
            } else if has_peers {
                tracing::info!("this node is the active controller");
                self.do_chores().await;
                tracing::info!("this node is no longer the active controller");
            } else {
                return;
            }
        }
    }

    async fn do_chores(&self) {
        self.restart_sessions();
        self.mend_membership().await;
        let (mut tended, mut tend_at) = (None, self.host.now() + TEND_DELAY);
        let mut note_at = self.host.now() + PROGRESS_INTERVAL;
        while self.is_active() {
            self.host.sleep(TICK).await;
            self.fence_the_dead().await;
            if self.host.now() >= note_at && self.change(self.liveness.progress()).await.is_ok() {
                self.mend_membership().await;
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
}
