//! The answers to DescribeConfigs. A setting that has no effect is listed only where someone has set it.

use crate::layers::{Candidate, Config, ConfigSource, Overrides};
use crate::setting::Setting;
use crate::table;
use crate::value::{ConfigType, Value};

/// One setting in a DescribeConfigs or CreateTopics response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigEntry {
    /// The key.
    pub name: &'static str,
    /// `None` if it is unset and has no default.
    pub value: Option<String>,
    /// The layer that decides it.
    pub source: ConfigSource,
    /// Whether changing it takes a restart.
    pub read_only: bool,
    /// Whether the value is withheld. No setting in this build holds a secret.
    pub sensitive: bool,
    /// Its type.
    pub config_type: ConfigType,
    /// One line about it. Send it only if the request asks.
    pub documentation: &'static str,
    /// Every value that bears on it, the one in force first. Send them only if the request asks.
    pub synonyms: Vec<Synonym>,
}

/// A value that one layer gives to a setting, perhaps under another name and in another unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    /// The key in that layer.
    pub name: &'static str,
    /// Its value there.
    pub value: String,
    /// The layer.
    pub source: ConfigSource,
}

impl From<Candidate<'_>> for Synonym {
    fn from(Candidate { key, text, source }: Candidate<'_>) -> Self {
        Self { name: key.name, value: text.to_owned(), source }
    }
}

impl Config {
    /// This broker's settings.
    pub fn describe_broker(&self) -> Vec<ConfigEntry> {
        self.broker_entries(|_| true).collect()
    }

    /// The cluster's dynamic defaults: the broker resource whose name is empty.
    pub fn describe_broker_defaults(&self) -> Vec<ConfigEntry> {
        let entries = self.broker_entries(|source| source == ConfigSource::DynamicDefaultBroker);
        entries.filter(|entry| entry.value.is_some()).collect()
    }

    /// The settings of a topic that has these overrides and this many replicas.
    pub fn describe_topic(&self, overrides: &Overrides, replicas: usize) -> Vec<ConfigEntry> {
        let describe = |setting: &Setting| {
            let (value, source) = self.topic_value(setting, overrides, replicas);
            let value = (value != Value::Unset).then(|| value.to_string())?;
            let mut synonyms = self.synonyms(setting, |_| true);
            match (source, synonyms.first_mut()) {
                (ConfigSource::DynamicTopic, _) => {
                    synonyms.insert(0, Synonym { name: setting.name, value: value.clone(), source });
                }
                // A default may depend on the topic's replicas.
                (ConfigSource::Default, Some(default)) if default.name == setting.name => {
                    default.value.clone_from(&value)
                }
                _ => {}
            }
            Some(ConfigEntry { read_only: false, ..entry(setting, Some(value), synonyms) })
        };
        table::topic_settings().filter_map(describe).collect()
    }

    /// The settings of a group that has these overrides.
    pub fn describe_group(&self, overrides: &Overrides) -> Vec<ConfigEntry> {
        let describe = |setting: &Setting| {
            let own = overrides.get(setting.name).cloned();
            let own = own.map(|value| Synonym { name: setting.name, value, source: ConfigSource::DynamicGroup });
            let inherited = setting.broker_name.and_then(table::broker_key).map(|key| self.synonyms(&key, |_| true));
            let synonyms = Vec::from_iter(own.into_iter().chain(inherited.into_iter().flatten()));
            let value = synonyms.first()?.value.clone();
            Some(ConfigEntry { read_only: false, ..entry(setting, Some(value), synonyms) })
        };
        table::group_settings().filter_map(describe).collect()
    }

    /// Kafka's list starts at the setting's own broker key. So a `retention.ms` that comes from `log.retention.hours`
    /// has no synonyms and counts as a default, and tools that compare sources rely on that.
    fn synonyms(&self, setting: &Setting, shows: impl Fn(ConfigSource) -> bool) -> Vec<Synonym> {
        let shown = self.layers.candidates(setting).filter(|candidate| shows(candidate.source));
        shown.skip_while(|candidate| Some(candidate.key.name) != setting.broker_name).map(Synonym::from).collect()
    }

    fn broker_entries(&self, shows: impl Fn(ConfigSource) -> bool) -> impl Iterator<Item = ConfigEntry> {
        table::broker_keys().filter_map(move |key| {
            let synonyms = self.synonyms(&key, &shows);
            let value = synonyms.first().map(|own| own.value.clone());
            (value.is_some() || !key.is_inert()).then(|| entry(&key, value, synonyms))
        })
    }
}

fn entry(setting: &Setting, value: Option<String>, synonyms: Vec<Synonym>) -> ConfigEntry {
    ConfigEntry {
        name: setting.name,
        value,
        source: synonyms.first().map_or(ConfigSource::Default, |synonym| synonym.source),
        read_only: !setting.is_dynamic(),
        sensitive: false,
        config_type: setting.kind.config_type(),
        documentation: if setting.is_inert() { "Accepted, but has no effect in this build." } else { setting.doc },
        synonyms,
    }
}
