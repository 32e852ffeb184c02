//! A follower's durable ends. There is no response: whatever fails here fails the follower's fetch as well.

use kampa_replication::FollowerId;
use kampa_replication::ack::AckRequest;

use crate::node::Node;
use crate::view::TopicRef;

pub(crate) fn handle(node: &Node, request: &AckRequest) {
    let (view, now) = (node.view(), node.host.now());
    let from = FollowerId { broker: request.replica_id, broker_epoch: request.broker_epoch };
    for acked in &request.partitions {
        if let Ok(partition) = view.topic(TopicRef::Id(acked.topic_id)).and_then(|topic| topic.partition(acked.index)) {
            partition.on_ack(from, acked, now);
        }
    }
}
