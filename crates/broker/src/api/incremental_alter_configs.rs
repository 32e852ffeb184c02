use kampa_config::{Operation, Overrides, Resource};
use kampa_protocol::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterConfigsResourceResponse, AlterableConfig, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
};

use super::resources::{Alteration, alter_each};
use super::{Call, Refusal};

pub(super) async fn handle(
    call: &Call<'_>,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let alteration = |AlterConfigsResource { resource_type, resource_name, configs, .. }| Alteration {
        resource_type,
        name: resource_name,
        entries: configs,
    };
    let alterations = request.resources.into_iter().map(alteration).collect();
    let outcomes = alter_each(call, alterations, request.validate_only, edit).await;
    let responses = outcomes.into_iter().map(|((resource_type, resource_name), outcome)| {
        let (error_code, error_message) = Refusal::fields(&outcome);
        AlterConfigsResourceResponse { error_code, error_message, resource_type, resource_name, ..Default::default() }
    });
    IncrementalAlterConfigsResponse { responses: responses.collect(), ..Default::default() }
}

fn edit(resource: Resource, current: &Overrides, entries: &[AlterableConfig]) -> Result<Overrides, Refusal> {
    let operations = entries.iter().map(|AlterableConfig { name, config_operation, value, .. }| {
        let unknown = || Refusal::invalid_request(format!("There is no operation {config_operation} for {name:?}."));
        Ok((name.as_str(), Operation::from_code(*config_operation).ok_or_else(unknown)?, value.as_deref()))
    });
    Ok(kampa_config::alter(resource, current, operations.collect::<Result<Vec<_>, Refusal>>()?)?)
}
