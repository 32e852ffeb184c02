//! Precedence: which of several layers and synonyms gives a setting its value.

use std::collections::BTreeMap;

use crate::node::Node;
use crate::setting::Setting;
use crate::table::{self, BrokerConfig, Throttles, TopicConfig};
use crate::value::Value;

/// One dynamic layer: the keys set on a topic, on a group, on a broker, or as the cluster's defaults.
pub type Overrides = BTreeMap<String, String>;

/// The layer that a value comes from, numbered as in a DescribeConfigs response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ConfigSource {
    /// The topic's overrides.
    DynamicTopic = 1,
    /// This broker's overrides.
    DynamicBroker = 2,
    /// The cluster's dynamic defaults.
    DynamicDefaultBroker = 3,
    /// The properties file or the command line.
    StaticBroker = 4,
    /// The table.
    Default = 5,
    /// The group's overrides.
    DynamicGroup = 8,
}

/// A broker's settings at one moment. Resolve a new one when its own layer or the cluster's changes.
#[derive(Clone, Debug)]
pub struct Config {
    /// The broker's own settings.
    pub broker: BrokerConfig,
    pub(crate) layers: Layers,
    /// What the broker's layers give to each topic setting, worked out once for all topics.
    topic_defaults: BTreeMap<&'static str, (Value, ConfigSource)>,
}

impl Config {
    pub(crate) fn new(per_broker: Overrides, cluster: Overrides, file: Overrides, node: Node) -> Self {
        let Node { roles, listeners, controllers, inter_broker_listener, zookeeper } = node;
        let layers = Layers { per_broker, cluster, file };
        Self {
            broker: BrokerConfig::read(
                |setting| layers.value(setting).0,
                roles.broker,
                roles.controller,
                listeners,
                controllers,
                inter_broker_listener,
                zookeeper,
            ),
            topic_defaults: table::topic_settings().map(|setting| (setting.name, layers.value(setting))).collect(),
            layers,
        }
    }

    /// The settings of a topic that has these overrides and this many replicas.
    pub fn topic(&self, overrides: &Overrides, replicas: usize) -> TopicConfig {
        TopicConfig::read(|setting| self.topic_value(setting, overrides, replicas).0)
    }

    /// The throttled replicas of a topic that has these overrides.
    pub fn throttles(&self, overrides: &Overrides) -> Throttles {
        Throttles::read(|setting| self.topic_value(setting, overrides, 0).0)
    }

    pub(crate) fn topic_value(
        &self,
        setting: &Setting,
        overrides: &Overrides,
        replicas: usize,
    ) -> (Value, ConfigSource) {
        if let Some(value) = overrides.get(setting.name).and_then(|text| setting.read(text)) {
            return (value, ConfigSource::DynamicTopic);
        }
        match &self.topic_defaults[setting.name] {
            // With Kafka's default of 1, a replicated topic can acknowledge a write that only one disk has.
            (_, ConfigSource::Default) if setting.name == "min.insync.replicas" && replicas >= 3 => {
                (Value::Number(2), ConfigSource::Default)
            }
            inherited => inherited.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layers {
    per_broker: Overrides,
    cluster: Overrides,
    file: Overrides,
}

/// One place where a broker key has a value.
pub(crate) struct Candidate<'a> {
    pub key: Setting,
    pub text: &'a str,
    pub source: ConfigSource,
}

impl Layers {
    /// Every usable value of any of the broker keys of `setting`, the one in force first.
    pub(crate) fn candidates<'a>(&'a self, setting: &Setting) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
        use ConfigSource::{Default, DynamicBroker, DynamicDefaultBroker, StaticBroker};

        let keys = setting.broker_keys();
        [DynamicBroker, DynamicDefaultBroker, StaticBroker, Default].into_iter().flat_map(move |source| {
            keys.clone().filter_map(move |key| Some(Candidate { text: self.text(&key, source)?, key, source }))
        })
    }

    fn text(&self, key: &Setting, source: ConfigSource) -> Option<&str> {
        let layer = match source {
            ConfigSource::Default => return key.default,
            ConfigSource::StaticBroker => &self.file,
            ConfigSource::DynamicDefaultBroker if key.is_dynamic() => &self.cluster,
            ConfigSource::DynamicBroker if key.is_dynamic() => &self.per_broker,
            _ => return None,
        };
        layer.get(key.name).map(String::as_str).filter(|text| key.read(text).is_some())
    }

    fn value(&self, setting: &Setting) -> (Value, ConfigSource) {
        self.candidates(setting)
            .find_map(|Candidate { key, text, source }| Some((key.read(text)?, source)))
            .unwrap_or((Value::Unset, ConfigSource::Default))
    }
}
