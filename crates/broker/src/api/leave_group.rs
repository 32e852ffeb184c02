use kampa_protocol::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: LeaveGroupRequest) -> LeaveGroupResponse {
    let left =
        call.in_group(&request.group_id, |shard, now, effects| shard.leave(now, call.version(), &request, effects));
    left.await.unwrap_or_else(|error| LeaveGroupResponse { error_code: error.code(), ..Default::default() })
}
