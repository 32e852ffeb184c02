//! The settings of topics, brokers and groups.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kampa_protocol::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult, DescribeConfigsSynonym,
};
use kampa_protocol::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use kampa_protocol::messages::list_config_resources::ListConfigResourcesRequest;
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::check;
use crate::{Client, ClientError, Target};

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const GROUP: i8 = 32;

const SET: i8 = 0;
const DELETE: i8 = 1;

/// Something that has settings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// A topic.
    Topic(Str),
    /// One broker.
    Broker(BrokerId),
    /// What every broker falls back on.
    BrokerDefaults,
    /// A group, which need not exist.
    Group(Str),
}

/// New values by key. `None` removes a key's value.
pub type Changes = BTreeMap<Str, Option<Str>>;

/// The layer that a value comes from. It displays as Kafka's tools name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(i8);

/// A setting's value in force.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The value, unless it is unset or secret.
    pub value: Option<Str>,
    /// Where it comes from.
    pub source: Source,
    /// Whether it is secret.
    pub is_sensitive: bool,
    /// The values of each layer that has one, the winner first, if they were asked for.
    pub synonyms: Vec<Synonym>,
}

/// One layer's value for a setting.
#[derive(Clone, Debug)]
pub struct Synonym {
    /// The layer.
    pub source: Source,
    /// The key that it has there.
    pub name: Str,
    /// The value.
    pub value: Option<Str>,
}

impl Source {
    /// No layer has a value, so the built-in one holds.
    pub const DEFAULT: Self = Self(5);
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            1 => "DYNAMIC_TOPIC_CONFIG",
            2 => "DYNAMIC_BROKER_CONFIG",
            3 => "DYNAMIC_DEFAULT_BROKER_CONFIG",
            4 => "STATIC_BROKER_CONFIG",
            5 => "DEFAULT_CONFIG",
            8 => "DYNAMIC_GROUP_CONFIG",
            _ => "UNKNOWN",
        })
    }
}

impl Resource {
    /// The layer that altering this resource writes to.
    pub fn own_source(&self) -> Source {
        Source(match self {
            Self::Topic(_) => 1,
            Self::Broker(_) => 2,
            Self::BrokerDefaults => 3,
            Self::Group(_) => 8,
        })
    }

    fn to_wire(&self) -> (i8, Str) {
        match self {
            Self::Topic(name) => (TOPIC, name.clone()),
            Self::Broker(id) => (BROKER, id.to_string().into()),
            Self::BrokerDefaults => (BROKER, Str::default()),
            Self::Group(id) => (GROUP, id.clone()),
        }
    }

    /// Only a broker itself knows its file.
    fn target(&self) -> Target {
        if let Self::Broker(id) = self { Target::Broker(*id) } else { Target::Any }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic {name}"),
            Self::Broker(id) => write!(f, "broker {id}"),
            Self::BrokerDefaults => f.write_str("all brokers"),
            Self::Group(id) => write!(f, "group {id}"),
        }
    }
}

impl Client {
    /// The settings of each resource, by key. A topic that does not exist is left out.
    pub async fn describe_configs(
        &self,
        resources: &[Resource],
        include_synonyms: bool,
    ) -> Result<BTreeMap<Resource, BTreeMap<Str, Setting>>, ClientError> {
        /// Bounds a response at a few megabytes.
        const RESOURCES_MAX: usize = 1000;
        let mut described = BTreeMap::new();
        for share in resources.chunk_by(|a, b| a.target() == b.target()).flat_map(|run| run.chunks(RESOURCES_MAX)) {
            let by_key = BTreeMap::from_iter(share.iter().map(|resource| (resource.to_wire(), resource)));
            let resources = by_key.keys().cloned().map(|(resource_type, resource_name)| DescribeConfigsResource {
                resource_type,
                resource_name,
                configuration_keys: None,
                ..Default::default()
            });
            let request =
                DescribeConfigsRequest { resources: resources.collect(), include_synonyms, ..Default::default() };
            for result in self.call(&share[0].target(), &request).await?.results {
                let Some(&resource) = by_key.get(&(result.resource_type, result.resource_name)) else { continue };
                if result.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
                    check(result.error_code, result.error_message, || format!("read the settings of {resource}"))?;
                    let settings = result.configs.into_iter().map(|found| setting(resource, found));
                    described.insert(resource.clone(), settings.collect());
                }
            }
        }
        Ok(described)
    }

    /// The groups that have settings of their own. Before Kafka 4.1 there is no way to ask, and none is listed.
    pub async fn configured_groups(&self) -> Result<BTreeSet<Str>, ClientError> {
        let request = ListConfigResourcesRequest { resource_types: vec![GROUP], ..Default::default() };
        let response = match self.call(&Target::Any, &request).await {
            Err(ClientError::Unsupported { .. }) => return Ok(BTreeSet::new()),
            response => response?,
        };
        check(response.error_code, None, || "list the groups that have settings".into())?;
        let groups = response.config_resources.into_iter().filter(|resource| resource.resource_type == GROUP);
        Ok(groups.map(|resource| resource.resource_name).collect())
    }

    /// Makes all of the changes to a resource, or none.
    pub async fn alter_configs(&self, resource: &Resource, changes: &Changes) -> Result<(), ClientError> {
        let config = |(name, value): (&Str, &Option<Str>)| AlterableConfig {
            name: name.clone(),
            config_operation: if value.is_some() { SET } else { DELETE },
            value: value.clone(),
            ..Default::default()
        };
        let ((resource_type, resource_name), configs) = (resource.to_wire(), changes.iter().map(config).collect());
        let resources = vec![AlterConfigsResource { resource_type, resource_name, configs, ..Default::default() }];
        // Kafka has a broker check its own settings. One that is down can still be given new ones through any other.
        let target = match resource {
            Resource::Broker(id) if self.brokers().await?.contains_key(id) => resource.target(),
            _ => Target::Any,
        };
        let response = self.call(&target, &IncrementalAlterConfigsRequest { resources, ..Default::default() }).await?;
        let mut results = response.responses.into_iter();
        results
            .try_for_each(|it| check(it.error_code, it.error_message, || format!("change the settings of {resource}")))
    }
}

fn setting(resource: &Resource, found: DescribeConfigsResourceResult) -> (Str, Setting) {
    let source = match found.config_source {
        // Version 0 says only whether the value is a default.
        -1 if found.is_default => Source::DEFAULT,
        -1 => resource.own_source(),
        source => Source(source),
    };
    let synonym = |DescribeConfigsSynonym { name, value, source, .. }| Synonym { source: Source(source), name, value };
    let synonyms = found.synonyms.into_iter().map(synonym).collect();
    (found.name, Setting { value: found.value, source, is_sensitive: found.is_sensitive, synonyms })
}
