//! Hands out producer ids from blocks that the quorum has committed, so that none is given twice, even after a crash.

use std::ops::Range;

use kampa_protocol::ProducerId;
use kampa_quorum::{Quorum, Unavailable};
use tokio::sync::Mutex;

#[derive(Default)]
pub(crate) struct ProducerIds(Mutex<Range<ProducerId>>);

impl ProducerIds {
    pub(crate) async fn next(&self, quorum: &Quorum) -> Result<ProducerId, Unavailable> {
        let mut block = self.0.lock().await;
        if block.is_empty() {
            *block = quorum.change(|draft| draft.allocate_producer_ids()).await?.outcome;
        }
        let id = block.start;
        block.start = ProducerId(id.0 + 1);
        Ok(id)
    }
}
