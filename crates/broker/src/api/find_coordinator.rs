use kampa_coordinator::partition_for;
use kampa_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use kampa_protocol::messages::find_coordinator::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};
use kampa_protocol::{ErrorCode, Str};

use super::cluster::Address;
use super::{Call, Refusal};
use crate::auto_create;
use crate::view::View;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub(super) async fn handle(call: &Call<'_>, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
    let topic = match request.key_type {
        GROUP => Ok(OFFSETS_TOPIC),
        TRANSACTION => Ok(TRANSACTIONS_TOPIC),
        _ => Err(Refusal::invalid_request("Kampa coordinates only consumer groups and transactions.")),
    };
    if let Ok(topic) = topic {
        // If this fails, the answer below says that there is no coordinator.
        auto_create::internal(call.node, topic).await;
    }
    let unavailable = || Refusal::new(ErrorCode::COORDINATOR_NOT_AVAILABLE, "The coordinator is not available.");
    let view = call.node.view();
    let answer = |key: Str| {
        let found = topic.clone().and_then(|topic| locate(call, &view, topic, &key).ok_or_else(unavailable));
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

fn locate(call: &Call<'_>, view: &View, topic: &str, key: &str) -> Option<Address> {
    let partitions = &view.image.topic(topic)?.partitions;
    let leader = partitions[partition_for(key, partitions.len() as i32) as usize].leader?;
    call.address_of(view.image.broker(leader)?)
}
