use kampa_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatResponse {
    let caller = call.caller();
    call.in_group(&request.group_id, |shard, now, effects| shard.consumer_heartbeat(now, &caller, &request, effects))
        .await
        .unwrap_or_else(|error| ConsumerGroupHeartbeatResponse { error_code: error.code(), ..Default::default() })
}
