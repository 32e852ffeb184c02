use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: JoinGroupRequest) -> JoinGroupResponse {
    let caller = call.caller();
    let member_id = request.member_id.clone();
    let joined = async { call.node.groups.coordinator(&request.group_id)?.join(&caller, request).await };
    joined.await.unwrap_or_else(|error| JoinGroupResponse { error_code: error.code(), member_id, ..Default::default() })
}
