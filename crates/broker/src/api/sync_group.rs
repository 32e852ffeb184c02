use kampa_coordinator::CoordinatorError;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: SyncGroupRequest) -> SyncGroupResponse {
    let synced = async { call.node.groups.coordinator(&request.group_id)?.sync(request).await };
    synced.await.unwrap_or_else(|error| {
        // The rebalance did not survive the reload, and clients do not expect to hear of loading here.
        let error_code =
            if error == CoordinatorError::Loading { ErrorCode::REBALANCE_IN_PROGRESS } else { error.code() };
        SyncGroupResponse { error_code, ..Default::default() }
    })
}
