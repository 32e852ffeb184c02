use kampa_metadata::Feature;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatResponse {
    if call.node.view().image.feature_level(Feature::GROUP_VERSION) == 0 {
        let error_message = Some("The feature group.version is 0; raise it, or set group.protocol=classic.".into());
        return ConsumerGroupHeartbeatResponse {
            error_code: ErrorCode::UNSUPPORTED_VERSION,
            error_message,
            ..Default::default()
        };
    }
    let caller = call.caller();
    call.in_group(&request.group_id, |shard, now, effects| shard.consumer_heartbeat(now, &caller, &request, effects))
        .await
        .unwrap_or_else(|error| ConsumerGroupHeartbeatResponse { error_code: error.code(), ..Default::default() })
}
