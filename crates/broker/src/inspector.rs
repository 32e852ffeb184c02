//! A look inside a running node, for checks that no request could make at the right instant.

use std::sync::{Arc, Weak};

use kampa_metadata::ClusterImage;
use kampa_replication::{LiveDir, Partition};

use crate::node::Node;

/// Reads a node's state without keeping the node alive. It finds nothing once that has gone.
pub struct Inspector(pub(crate) Weak<Node>);

impl Inspector {
    /// The latest committed metadata that the node has heard, which it may not have carried out yet, if that is past `version`.
    pub fn image_after(&self, version: u64) -> Option<ClusterImage> {
        let images = self.0.upgrade()?.quorum.images();
        let image = images.borrow();
        (image.version() > version).then(|| image.clone())
    }

    /// The node's log directories.
    pub fn dirs(&self) -> Vec<Arc<LiveDir>> {
        self.0.upgrade().map(|node| node.dirs.to_vec()).unwrap_or_default()
    }

    /// Visits each replica that the node has taken up.
    pub fn for_each_replica(&self, mut visit: impl FnMut(&Partition)) {
        let Some(node) = self.0.upgrade() else { return };
        node.view().topics.values().flat_map(|topic| &topic.partitions).flatten().for_each(|replica| visit(replica));
    }
}
