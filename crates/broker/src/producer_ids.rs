//! Hands out producer ids from blocks that the quorum has committed, so that none is given twice, even after a crash.

use std::ops::Range;

use kampa_protocol::{ApiKey, ProducerId, Request, messages};
use kampa_quorum::Unavailable;
use tokio::sync::Mutex;

use crate::node::Node;

messages! {
    /// Kampa's own, from a broker to the controller.
    pub(crate) struct AllocateBlock(versions 0..=0, flexible 0..) {}

    /// Empty if none could be committed.
    pub(crate) struct Block(versions 0..=0, flexible 0..) { first: i64, end: i64 }
}

impl Request for AllocateBlock {
    const KEY: ApiKey = ApiKey(1001);
    type Response = Block;
}

#[derive(Default)]
pub(crate) struct ProducerIds(Mutex<Range<ProducerId>>);

impl ProducerIds {
    pub(crate) async fn next(&self, node: &Node) -> Result<ProducerId, Unavailable> {
        let mut block = self.0.lock().await;
        if block.is_empty() {
            let Block { first, end, .. } = node.forward(0, &AllocateBlock::default()).await?;
            *block = Some(ProducerId(first)..ProducerId(end)).filter(|block| !block.is_empty()).ok_or(Unavailable)?;
        }
        let id = block.start;
        block.start = ProducerId(id.0 + 1);
        Ok(id)
    }
}

/// The controller's side.
pub(crate) async fn allocate(node: &Node) -> Block {
    let block = node.change(|draft| draft.allocate_producer_ids()).await.unwrap_or_default();
    Block { first: block.start.0, end: block.end.0, ..Default::default() }
}
