use kampa_config::{Overrides, Resource};
use kampa_protocol::messages::alter_configs::{
    AlterConfigsRequest, AlterConfigsResource, AlterConfigsResourceResponse, AlterConfigsResponse, AlterableConfig,
};

use super::resources::{Alteration, alter_each};
use super::{Call, Refusal};

pub(super) async fn handle(call: &Call<'_>, request: AlterConfigsRequest) -> AlterConfigsResponse {
    let alteration = |AlterConfigsResource { resource_type, resource_name, configs, .. }| Alteration {
        resource_type,
        name: resource_name,
        entries: configs,
    };
    let alterations = request.resources.into_iter().map(alteration).collect();
    let outcomes = alter_each(call, alterations, request.validate_only, replace).await;
    let responses = outcomes.into_iter().map(|((resource_type, resource_name), outcome)| {
        let (error_code, error_message) = Refusal::fields(&outcome);
        AlterConfigsResourceResponse { error_code, error_message, resource_type, resource_name, ..Default::default() }
    });
    AlterConfigsResponse { responses: responses.collect(), ..Default::default() }
}

/// Whatever the request leaves out goes back to its default.
fn replace(resource: Resource, _: &Overrides, entries: &[AlterableConfig]) -> Result<Overrides, Refusal> {
    Ok(kampa_config::replace(resource, entries.iter().map(|entry| (entry.name.as_str(), entry.value.as_deref())))?)
}
