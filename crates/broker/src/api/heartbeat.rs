use kampa_coordinator::CoordinatorError;
use kampa_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: HeartbeatRequest) -> HeartbeatResponse {
    match call.in_group(&request.group_id, |shard, now, effects| shard.heartbeat(now, &request, effects)).await {
        Ok(response) => response,
        // Sessions start afresh once the group is loaded, so the member has nothing to do.
        Err(CoordinatorError::Loading) => HeartbeatResponse::default(),
        Err(error) => HeartbeatResponse { error_code: error.code(), ..Default::default() },
    }
}
