//! `kafka-configs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;
use kampa_client::Client;
use kampa_client::admin::{Changes, Resource, Setting, Synonym};
use kampa_host::Host;
use kampa_protocol::{BrokerId, ErrorCode, Str};
use serde_json::{Map, Value, json};

use super::{AdminOptions, exceptions, joined, on_standard_output, say_json};
use crate::{Call, Era, Error, Result, Tool, failure, files, misuse, say};

/// Show or change the settings of topics, brokers and groups, with no restart.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("kind").required(true))]
#[command(group = ArgGroup::new("change").multiple(true).conflicts_with("describe"))]
pub(crate) struct Configs {
    /// Show the settings that have been given to it
    #[arg(long, group = "action")]
    describe: bool,
    /// Change them
    #[arg(long, group = "action", requires = "change")]
    alter: bool,
    /// What has the settings
    #[arg(long, value_name = "TYPE", group = "kind")]
    entity_type: Option<Kind>,
    /// The topic's name, or the broker's or group's id [default: all]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["topic", "broker", "broker_defaults", "group"])]
    entity_name: Option<Str>,
    /// The defaults of all brokers
    #[arg(long, conflicts_with_all = ["entity_name", "topic", "broker", "group"])]
    entity_default: bool,
    /// Short for --entity-type topics --entity-name NAME
    #[arg(long, value_name = "NAME", group = "kind")]
    topic: Option<Str>,
    /// Short for --entity-type brokers --entity-name ID
    #[arg(long, value_name = "ID", group = "kind")]
    broker: Option<Str>,
    /// Short for --entity-type brokers --entity-default
    #[arg(long, group = "kind")]
    broker_defaults: bool,
    /// Short for --entity-type groups --entity-name ID
    #[arg(long, value_name = "ID", group = "kind")]
    group: Option<Str>,
    /// Values to set, as in retention.ms=60000,cleanup.policy=[compact,delete]
    #[arg(long, value_name = "LIST", group = "change")]
    add_config: Vec<String>,
    /// A properties file of values to set
    #[arg(long, value_name = "FILE", group = "change", conflicts_with = "add_config")]
    add_config_file: Option<PathBuf>,
    /// Keys to remove, with commas between them
    #[arg(long, value_name = "LIST", group = "change", value_delimiter = ',')]
    delete_config: Vec<String>,
    /// Describe every setting, the defaults too
    #[arg(long, conflicts_with = "alter")]
    all: bool,
    /// Describe as JSON
    #[arg(long, conflicts_with = "alter")]
    json: bool,
    #[command(flatten)]
    cluster: AdminOptions,
    // Nothing asks for confirmation.
    #[arg(long, hide = true)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    Topics,
    Brokers,
    Groups,
}

impl Tool for Configs {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let client = self.cluster.connect(call, host).await?;
        let outcome = if self.alter { self.alter(&client).await } else { self.describe(&client).await };
        if self.is_old() { on_standard_output("Error while executing config command ", outcome) } else { outcome }
    }
}

impl Configs {
    fn is_old(&self) -> bool {
        self.cluster.era() == Era::ZooKeeper
    }

    fn kind(&self) -> Kind {
        let implied = self.topic.as_ref().map(|_| Kind::Topics).or(self.group.as_ref().map(|_| Kind::Groups));
        self.entity_type.or(implied).unwrap_or(Kind::Brokers)
    }

    /// `None` stands for all of a kind.
    fn resource(&self) -> Result<Option<Resource>> {
        let name = [&self.entity_name, &self.topic, &self.broker, &self.group].into_iter().flatten().next();
        match (self.kind(), name, self.entity_default || self.broker_defaults) {
            (Kind::Brokers, _, true) => Ok(Some(Resource::BrokerDefaults)),
            (_, _, true) => {
                Err(misuse!("topics and groups take their defaults from brokers; use --entity-type brokers"))
            }
            (_, None, false) => Ok(None),
            (Kind::Topics, Some(name), false) => Ok(Some(Resource::Topic(name.clone()))),
            (Kind::Groups, Some(id), false) => Ok(Some(Resource::Group(id.clone()))),
            (Kind::Brokers, Some(id), false) => match id.parse() {
                Ok(id) => Ok(Some(Resource::Broker(BrokerId(id)))),
                Err(_) => Err(misuse!("{id:?} is no broker's id; give a number")),
            },
        }
    }

    async fn alter(&self, client: &Client) -> Result {
        let resource = self.resource()?.ok_or_else(|| misuse!("--alter needs --entity-name or --entity-default"))?;
        let changes = self.changes()?;
        client.alter_configs(&resource, &changes).await.map_err(|error| match (&resource, error.code()) {
            (Resource::Topic(name), Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)) if self.is_old() => {
                failure!("Topic \"{name}\" does not exist.")
            }
            _ => Error::Failed(exceptions::with_class(&error)),
        })?;
        match resource {
            _ if self.is_old() => say!("Completed Updating config for entity: {}.", old_name(&resource)),
            Resource::BrokerDefaults => say!("Completed updating default config for brokers in the cluster."),
            _ => say!("Completed updating config for {resource}."),
        }
    }

    fn changes(&self) -> Result<Changes> {
        let set = |(key, value): (&str, &str)| (key.trim().into(), Some(value.trim().trim_matches(['[', ']']).into()));
        let mut changes = Changes::new();
        if let Some(file) = &self.add_config_file {
            changes.extend(files::read_properties(file)?.iter().map(set));
        }
        for item in self.add_config.iter().flat_map(|list| outside_brackets(list)) {
            changes.extend([set(item.split_once('=').ok_or_else(|| {
                misuse!("{item:?} is not KEY=VALUE; put a value that has commas in brackets, as in KEY=[a,b]")
            })?)]);
        }
        changes.extend(self.delete_config.iter().map(|key| (key.trim().into(), None)));
        Ok(changes)
    }

    async fn describe(&self, client: &Client) -> Result {
        let named = self.resource()?;
        let resources = match &named {
            Some(Resource::Broker(id)) if !client.brokers().await?.contains_key(id) => Vec::new(),
            Some(Resource::Group(id)) if !known_groups(client).await?.contains(id) => Vec::new(),
            Some(resource) => vec![resource.clone()],
            None if self.kind() == Kind::Groups => {
                known_groups(client).await?.into_iter().map(Resource::Group).collect()
            }
            None if self.kind() == Kind::Topics => {
                client.describe_cluster(None).await?.topics.into_keys().map(Resource::Topic).collect()
            }
            None => {
                client.brokers().await?.into_keys().map(Resource::Broker).chain([Resource::BrokerDefaults]).collect()
            }
        };
        let mut described = client.describe_configs(&resources, true).await?;
        if let Some(resource) = named.as_ref().filter(|_| described.is_empty()) {
            let (kind, name) = kind_and_name(resource);
            let cause = failure!("The {kind} '{name}' doesn't exist and doesn't have dynamic config.");
            return if self.is_old() || self.json { Err(cause) } else { on_standard_output("", Err(cause)) };
        }
        for (resource, settings) in &mut described {
            settings.retain(|_, setting| self.all || setting.source == resource.own_source());
        }
        if self.json {
            return say_json(Value::from_iter(described.iter().map(to_json)));
        }
        // ZooKeeper's tree had a node only for a broker that had been given settings.
        described.retain(|_, settings| {
            !self.is_old() || self.kind() != Kind::Brokers || named.is_some() || !settings.is_empty()
        });
        described.iter().try_for_each(|(resource, settings)| self.say(resource, settings))
    }

    fn say(&self, resource: &Resource, settings: &BTreeMap<Str, Setting>) -> Result {
        let pair = |key: &Str, value: &Option<Str>| format!("{key}={}", value.as_deref().unwrap_or("null"));
        if self.is_old() {
            let pairs = joined(settings.iter().map(|(key, setting)| pair(key, &setting.value)), ",");
            return say!("Configs for {} are {pairs}", old_name(resource));
        }
        match resource {
            Resource::BrokerDefaults => say!("Default configs for brokers in the cluster are:")?,
            _ => say!("{} configs for {resource} are:", if self.all { "All" } else { "Dynamic" })?,
        }
        settings.iter().try_for_each(|(key, Setting { value, is_sensitive, synonyms, .. })| {
            let synonyms =
                synonyms.iter().map(|Synonym { source, name, value }| format!("{source}:{}", pair(name, value)));
            say!("  {} sensitive={is_sensitive} synonyms={{{}}}", pair(key, value), joined(synonyms, ", "))
        })
    }
}

/// Those that exist, and those that only have settings.
async fn known_groups(client: &Client) -> Result<BTreeSet<Str>> {
    Ok(client.list_groups().await?.into_keys().chain(client.configured_groups().await?).collect())
}

fn kind_and_name(resource: &Resource) -> (&'static str, String) {
    match resource {
        Resource::Topic(name) => ("topic", name.to_string()),
        Resource::Broker(id) => ("broker", id.to_string()),
        Resource::BrokerDefaults => ("broker", "<default>".into()),
        Resource::Group(id) => ("group", id.to_string()),
    }
}

fn old_name(resource: &Resource) -> String {
    let (kind, name) = kind_and_name(resource);
    format!("{} '{name}'", if kind == "broker" { "brokers" } else { kind })
}

fn to_json((resource, settings): (&Resource, &BTreeMap<Str, Setting>)) -> Value {
    let entry =
        |(key, it): (&Str, &Setting)| (key.to_string(), json!({"value": it.value, "source": it.source.to_string()}));
    let (kind, name) = kind_and_name(resource);
    json!({"type": kind, "name": name, "configs": Map::from_iter(settings.iter().map(entry))})
}

/// Splits at the commas that are not in `[...]`.
fn outside_brackets(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let is_separator = move |letter| {
        is_inside = (is_inside || letter == '[') && letter != ']';
        letter == ',' && !is_inside
    };
    list.split(is_separator).filter(|item| !item.trim().is_empty())
}
