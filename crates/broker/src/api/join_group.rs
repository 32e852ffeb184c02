use kampa_coordinator::Caller;
use kampa_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: JoinGroupRequest) -> JoinGroupResponse {
    let caller = Caller {
        api_version: call.version(),
        client_id: call.header.client_id.clone().unwrap_or_default(),
        // Java prints an address this way, and tools show what they are given.
        client_host: format!("/{}", call.peer.remote.ip()).into(),
    };
    let member_id = request.member_id.clone();
    let joined = async { call.node.groups.coordinator(&request.group_id)?.join(&caller, request).await };
    joined.await.unwrap_or_else(|error| JoinGroupResponse { error_code: error.code(), member_id, ..Default::default() })
}
