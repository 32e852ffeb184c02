use kampa_coordinator::partition_for;
use kampa_metadata::OFFSETS_TOPIC;
use kampa_protocol::messages::find_coordinator::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};
use kampa_protocol::{ErrorCode, Str};

use super::cluster::Address;
use super::{Call, Refusal};
use crate::auto_create;
use crate::view::View;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub(super) async fn handle(call: &Call<'_>, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
    if request.key_type == GROUP && call.node.view().image.topic(OFFSETS_TOPIC).is_none() {
        // If this fails, the answer below says that there is no coordinator.
        auto_create::create(call.node, vec![OFFSETS_TOPIC.into()]).await;
    } else if request.key_type == TRANSACTION {
        // librdkafka shows its user nothing but a timeout.
        tracing::warn!("refused a client at {}: {}", call.peer.remote, Refusal::no_transactions().message);
    }
    let view = call.node.view();
    let answer = |key: Str| {
        let found = locate(call, &view, request.key_type, &key);
        let (error_code, error_message) = Refusal::fields(&found);
        let (node_id, host, port) = found.map_or((-1, Str::default(), -1), |found| (found.id, found.host, found.port));
        Coordinator { key, node_id, host, port, error_code, error_message, ..Default::default() }
    };
    if call.version() >= 4 {
        let coordinators = request.coordinator_keys.into_iter().map(answer).collect();
        return FindCoordinatorResponse { coordinators, ..Default::default() };
    }
    let Coordinator { node_id, host, port, error_code, error_message, .. } = answer(request.key);
    FindCoordinatorResponse { error_code, error_message, node_id, host, port, ..Default::default() }
}

fn locate(call: &Call<'_>, view: &View, key_type: i8, key: &str) -> Result<Address, Refusal> {
    let leader_of_group = || {
        let partitions = &view.image.topic(OFFSETS_TOPIC)?.partitions;
        let leader = partitions[partition_for(key, partitions.len() as i32) as usize].leader?;
        call.address_of(view.image.broker(leader)?)
    };
    match key_type {
        GROUP => leader_of_group()
            .ok_or_else(|| Refusal::new(ErrorCode::COORDINATOR_NOT_AVAILABLE, "The coordinator is not available.")),
        TRANSACTION => Err(Refusal::no_transactions()),
        _ => Err(Refusal::invalid_request("This build of Kampa coordinates only consumer groups.")),
    }
}
