use kampa_config::{ConfigEntry, ConfigSource, Synonym};
use kampa_protocol::Str;
use kampa_protocol::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult, DescribeConfigsResponse,
    DescribeConfigsResult, DescribeConfigsSynonym,
};

use super::resources::{ALWAYS_EMPTY, TOPIC, Target};
use super::{Call, Refusal, keep_first};
use crate::view::View;

pub(super) async fn handle(call: &Call<'_>, mut request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    keep_first(&mut request.resources, |resource| (resource.resource_type, resource.resource_name.clone()));
    let view = call.node.view();
    let result = |resource: &DescribeConfigsResource| {
        let entries = entries(call, &view, resource);
        let (error_code, error_message) = Refusal::fields(&entries);
        let keys = resource.configuration_keys.as_deref().unwrap_or_default();
        let wanted =
            entries.into_iter().flatten().filter(|entry| keys.is_empty() || keys.iter().any(|key| key == entry.name));
        DescribeConfigsResult {
            error_code,
            error_message,
            resource_type: resource.resource_type,
            resource_name: resource.resource_name.clone(),
            configs: wanted.map(|entry| describe(&request, resource.resource_type, entry)).collect(),
            ..Default::default()
        }
    };
    DescribeConfigsResponse { results: request.resources.iter().map(result).collect(), ..Default::default() }
}

fn entries(call: &Call<'_>, view: &View, resource: &DescribeConfigsResource) -> Result<Vec<ConfigEntry>, Refusal> {
    if ALWAYS_EMPTY.contains(&resource.resource_type) {
        return Ok(Vec::new());
    }
    match Target::find(&view.image, resource.resource_type, &resource.resource_name)? {
        Target::Topic(topic) => Ok(view.config.describe_topic(&topic.configs, topic.replication_factor())),
        Target::Group => Ok(view.config.describe_group(view.image.group_configs(&resource.resource_name))),
        Target::Broker(None) => Ok(view.config.describe_broker_defaults()),
        Target::Broker(Some(id)) if id == call.node.id => Ok(view.config.describe_broker()),
        Target::Broker(Some(id)) => Err(Refusal::invalid_request(format!("Ask broker {id} itself for its settings."))),
    }
}

fn describe(request: &DescribeConfigsRequest, resource_type: i8, entry: ConfigEntry) -> DescribeConfigsResourceResult {
    let synonym = |Synonym { name, value, source }| DescribeConfigsSynonym {
        name: Str::new_static(name),
        value: Some(value.into()),
        source: source as i8,
        ..Default::default()
    };
    DescribeConfigsResourceResult {
        name: Str::new_static(entry.name),
        value: entry.value.map(Str::from),
        read_only: entry.read_only,
        // In version 0, whatever a topic has not set itself is a default.
        is_default: match resource_type {
            TOPIC => entry.source != ConfigSource::DynamicTopic,
            _ => entry.source == ConfigSource::Default,
        },
        config_source: entry.source as i8,
        is_sensitive: entry.sensitive,
        synonyms: entry.synonyms.into_iter().filter(|_| request.include_synonyms).map(synonym).collect(),
        config_type: entry.config_type as i8,
        documentation: request.include_documentation.then(|| Str::new_static(entry.documentation.trim())),
        ..Default::default()
    }
}
