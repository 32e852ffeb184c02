use kampa_protocol::messages::delete_groups::{DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse};

use super::refusal::WireError;
use super::{Call, keep_first};

pub(super) async fn handle(call: &Call<'_>, mut request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    keep_first(&mut request.groups_names, Clone::clone);
    let mut results = Vec::with_capacity(request.groups_names.len());
    for group_id in request.groups_names {
        let deleted = call.in_group(&group_id, |shard, _, effects| shard.delete_group(&group_id, effects)).await;
        results.push(deleted.unwrap_or_else(|error| DeletableGroupResult {
            group_id,
            error_code: error.code(),
            ..Default::default()
        }));
    }
    DeleteGroupsResponse { results, ..Default::default() }
}
