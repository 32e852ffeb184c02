//! A look inside a running node, for checks that no request could make at the right instant.

use std::sync::{Arc, Weak};

use kampa_metadata::ClusterImage;
use kampa_protocol::PartitionId;
use kampa_replication::{LiveDir, Partition};

use crate::node::Node;
use crate::view::TopicRef;

/// Reads a node's state without keeping the node alive. It finds nothing once that has gone.
pub struct Inspector(pub(crate) Weak<Node>);

impl Inspector {
    /// The latest committed metadata that the node has heard, which it may not have carried out yet.
    pub fn image(&self) -> Option<ClusterImage> {
        Some(self.0.upgrade()?.quorum.images().borrow().clone())
    }

    /// The node's log directories.
    pub fn dirs(&self) -> Vec<Arc<LiveDir>> {
        self.0.upgrade().map(|node| node.dirs.to_vec()).unwrap_or_default()
    }

    /// The node's replica of a partition.
    pub fn replica(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.0.upgrade()?.view().topic(TopicRef::Id(id.topic)).ok()?.partition(id.index).ok().cloned()
    }
}
