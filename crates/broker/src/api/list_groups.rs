use kampa_coordinator::CoordinatorError;
use kampa_protocol::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: ListGroupsRequest) -> ListGroupsResponse {
    let mut groups = Vec::new();
    for coordinator in call.node.groups.coordinators() {
        match coordinator.call(|shard, _, _| shard.list(&request)).await {
            Ok(listed) => groups.extend(listed),
            // Its new coordinator lists those groups.
            Err(CoordinatorError::NotCoordinator) => {}
            Err(error) => return ListGroupsResponse { error_code: error.code(), ..Default::default() },
        }
    }
    ListGroupsResponse { groups, ..Default::default() }
}
