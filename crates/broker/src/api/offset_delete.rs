use kampa_protocol::ErrorCode;
use kampa_protocol::messages::offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::Call;
use super::refusal::WireError;
use crate::view::TopicRef;

pub(super) async fn handle(call: &Call<'_>, request: OffsetDeleteRequest) -> OffsetDeleteResponse {
    let deleted = call.in_group(&request.group_id, |shard, _, effects| shard.delete_offsets(&request, effects)).await;
    let mut response =
        deleted.unwrap_or_else(|error| OffsetDeleteResponse { error_code: error.code(), ..Default::default() });
    // A partition that does not exist has no offset, so asking the coordinator about it did no harm.
    let view = call.node.view();
    for topic in &mut response.topics {
        let found = view.topic(TopicRef::Name(&topic.name)).ok();
        for partition in &mut topic.partitions {
            if !found.is_some_and(|found| found.has_partition(partition.partition_index)) {
                partition.error_code = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
            }
        }
    }
    response
}
