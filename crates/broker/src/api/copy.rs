//! A good copy of some batches, for a replica that is repairing its own.

use kampa_replication::copy::{CopyRequest, CopyResponse};

use super::WireError;
use crate::node::Node;
use crate::view::TopicRef;

pub(super) async fn handle(node: &Node, request: CopyRequest) -> CopyResponse {
    let copy = async {
        let partition = node.view().topic(TopicRef::Id(request.topic_id))?.partition(request.index)?.clone();
        partition.copy(&*node.host, request).await
    };
    copy.await.unwrap_or_else(|error| CopyResponse { error_code: error.code(), ..Default::default() })
}
