use kampa_protocol::messages::list_config_resources::{
    ConfigResource, ListConfigResourcesRequest, ListConfigResourcesResponse,
};
use kampa_protocol::{ErrorCode, Str};

use super::Call;
use super::resources::{ALWAYS_EMPTY, BROKER, GROUP, TOPIC};

pub(super) async fn handle(call: &Call<'_>, request: ListConfigResourcesRequest) -> ListConfigResourcesResponse {
    let types = &request.resource_types;
    if !types.iter().all(|kind| [TOPIC, BROKER, GROUP].contains(kind) || ALWAYS_EMPTY.contains(kind)) {
        return ListConfigResourcesResponse { error_code: ErrorCode::UNSUPPORTED_VERSION, ..Default::default() };
    }
    let view = call.node.view();
    let brokers = view.broker_ids().map(|id| (BROKER, Str::from(id.to_string())));
    let topics = view.image.topics().map(|topic| (TOPIC, topic.name.clone()));
    let groups = view.image.configured_groups().map(|group| (GROUP, group.clone()));
    // Version 0 asks for client metrics alone.
    let wanted = groups
        .chain(brokers)
        .chain(topics)
        .filter(|(kind, _)| call.version() > 0 && (types.is_empty() || types.contains(kind)));
    let resource =
        |(resource_type, resource_name)| ConfigResource { resource_name, resource_type, ..Default::default() };
    ListConfigResourcesResponse { config_resources: wanted.map(resource).collect(), ..Default::default() }
}
