//! The controller's decisions, taken one at a time, each on the image that the one before it left.
//!
//! - A decision is taken only after a majority has confirmed that this voter leads, so even a refusal is never stale.
//! - Its entry names the term that it was taken in, and counts for nothing if it is appended in another.

use std::time::Duration;

use kampa_config::Settings;
use kampa_metadata::{Draft, Record};
use openraft::ReadPolicy;
use tokio::sync::{mpsc, oneshot};

use crate::Unavailable;
use crate::raft_types::Change;
use crate::voter::Voter;

/// Changes that may wait their turn before those who propose more must wait too.
const WAITING_CHANGES_MAX: usize = 64;

/// A leader that has been cut off never hears how its change ended.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

/// What was decided, now that it is durable.
#[derive(Debug)]
pub struct Committed<T> {
    /// What the decision returned.
    pub outcome: T,
    /// Images of this [version](kampa_metadata::ClusterImage::version) or later hold the change.
    pub version: u64,
}

pub(crate) struct Decisions(mpsc::Sender<Proposal>);

pub(crate) struct Proposal {
    decide: Box<dyn FnOnce(&mut Draft) + Send>,
    committed: oneshot::Sender<u64>,
}

impl Decisions {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Proposal>) {
        let (proposals, queue) = mpsc::channel(WAITING_CHANGES_MAX);
        (Self(proposals), queue)
    }
}

impl Voter {
    /// Runs `decide` if this is the active controller, and commits whatever that put in the draft.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<Committed<T>, Unavailable> {
        let ((decided, outcome), (committed, version)) = (oneshot::channel(), oneshot::channel());
        let decide = Box::new(move |draft: &mut Draft| drop(decided.send(decide(draft))));
        let change = async {
            self.decisions.0.send(Proposal { decide, committed }).await.ok()?;
            Some(Committed { version: version.await.ok()?, outcome: outcome.await.ok()? })
        };
        self.host.timeout_at(self.host.now() + PATIENCE, change).await.flatten().ok_or(Unavailable)
    }

    pub(crate) async fn decide_in_turn(&self, mut queue: mpsc::Receiver<Proposal>, settings: Settings) {
        while let Some(Proposal { decide, committed }) = queue.recv().await {
            // Whoever has given up waiting does not expect the change to be made long afterwards.
            if !committed.is_closed() && self.commit(decide, &settings).await.is_some() {
                let _ = committed.send(self.images.borrow().version());
            }
        }
    }

    async fn commit(&self, decide: impl FnOnce(&mut Draft), settings: &Settings) -> Option<()> {
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.ok()?;
        let mut draft = Draft::new(&self.images.borrow(), settings);
        decide(&mut draft);
        let (summary, unclean, records) = (draft.summary(), draft.unclean_elections(), draft.into_records());
        if !records.is_empty() {
            let change =
                Change { records: Record::encode_all(&records), term: Some(confirmed.log_id().leader_id.term) };
            self.raft.client_write(change).await.ok().filter(|written| written.data)?;
            summary.iter().for_each(|line| tracing::info!("{line}"));
            if unclean > 0 {
                tracing::warn!("{unclean} partitions are now led by a replica that may lack acknowledged records");
            }
        }
        Some(())
    }
}
