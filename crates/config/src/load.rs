//! Turns properties into the static layer, or into everything that is wrong with them.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::foreign::{self, Verdict};
use crate::group::GroupDefaults;
use crate::layers::{Config, Overrides};
use crate::node::{self, Node};
use crate::problem::{Diagnostic, LoadError, Problem, Warning};
use crate::properties::Properties;
use crate::setting::Setting;
use crate::table::{self, BrokerConfig};
use crate::zookeeper::{self, Coordinator};
use crate::{agreement, alter};

/// Nobody has chosen to open a broker without a file to the network.
const HOST_WITHOUT_A_FILE: &str = "127.0.0.1";

/// What the properties file and the command line say, checked. It is fixed for the life of the process.
#[derive(Clone, Debug)]
pub struct Settings {
    layer: StaticLayer,
    node: Node,
    config: OnceLock<Arc<Config>>,
}

impl Settings {
    fn new(layer: StaticLayer, node: Node) -> Self {
        Self { layer, node, config: OnceLock::new() }
    }

    /// Checks every key, and reports all errors at once. Pass `Properties::default()`, with any overrides, for no file.
    pub fn load(properties: &Properties) -> Result<(Self, Vec<Warning>), LoadError> {
        let mut loader = Loader::default();
        for (key, value) in properties.iter() {
            match table::broker_key(key) {
                Some(setting) => loader.take(&setting, value),
                None => loader.judge(key, value.trim(), properties),
            }
        }
        loader.unify_ids();
        loader.check_dirs();
        loader.spell_out_listeners(properties.has_file());
        if !loader.layer.text(zookeeper::CONNECT).is_empty() {
            loader.layer.0.entry(node::ROLES.to_owned()).or_insert_with(|| "broker".to_owned());
        }

        let Loader { layer, mut errors, warnings } = loader;
        // The node's roles and listeners are checked against the other values, so those are read without them first.
        let broker = Config::new(Overrides::new(), Overrides::new(), layer.0.clone(), Node::default()).broker;
        let id_is_sound = !errors.iter().any(|error| matches!(error.key(), Some("node.id" | "broker.id")));
        let node = Node::read(&layer, id_is_sound.then_some(broker.node_id), &mut errors);
        errors.extend(conflicts(&layer, &broker));
        errors.extend(alter::zero_retention(&layer.0));

        LoadError::unless_empty(locate(errors, properties))?;
        Ok((Self::new(layer, node), locate(warnings, properties)))
    }

    /// Like [`load`](Self::load), for a file that [is ZooKeeper's](Properties::is_zookeepers), and so describes a node
    /// that is only a controller. `read` is asked for the text of its `myid` file, if that is needed.
    pub fn load_zookeeper(
        properties: &Properties,
        read: impl FnOnce(&Path) -> io::Result<String>,
    ) -> Result<(Self, Vec<Warning>), LoadError> {
        let mut warnings = Vec::new();
        let Coordinator { id, data_dir, node } = Coordinator::read(properties, read, &mut warnings)
            .map_err(|errors| LoadError { errors: locate(errors, properties) })?;
        let dir = data_dir.to_string_lossy();
        let layer = [(node::ROLES, "controller"), ("log.dirs", &dir), ("metadata.log.dir", &dir)];
        let layer = StaticLayer(layer.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
        Ok((Self::new(layer, node).with_node_id(id), locate(warnings, properties)))
    }

    /// These settings, for a broker that has been given its id.
    pub fn with_node_id(mut self, id: i32) -> Self {
        self.layer.set_id(&id.to_string());
        Self::new(self.layer, self.node)
    }

    /// The file's values of the settings that the whole cluster must [agree](crate::agree) on.
    pub fn shared(&self) -> Overrides {
        self.layer.0.clone().into_iter().filter(|(key, _)| agreement::is_shared(key)).collect()
    }

    /// These settings, with the `agreed` values in place of the file's [shared](Self::shared) ones.
    pub fn agreeing_to(&self, agreed: &Overrides) -> Self {
        let own = self.layer.0.clone().into_iter().filter(|(key, _)| !agreement::is_shared(key));
        Self::new(StaticLayer(own.chain(agreed.clone()).collect()), self.node.clone())
    }

    /// The values before any dynamic layer, which are what a node starts with. They are worked out once.
    pub fn config(&self) -> &Arc<Config> {
        self.config.get_or_init(|| Arc::new(self.resolve(&Overrides::new(), &Overrides::new())))
    }

    /// Puts the cluster's dynamic defaults, and over them this broker's overrides, on top of the static layer.
    /// It cannot fail: a stored key or value that this build does not understand is passed over.
    pub fn resolve(&self, cluster_defaults: &Overrides, per_broker: &Overrides) -> Config {
        Config::new(per_broker.clone(), cluster_defaults.clone(), self.layer.0.clone(), self.node.clone())
    }
}

/// The keys of the table that were set, with normalized values. Other keys, and so all secrets, are not kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct StaticLayer(Overrides);

impl StaticLayer {
    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The value of `key`, or else its default, or else nothing.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.0.get(key).map(String::as_str).or_else(|| table::broker_key(key)?.default).unwrap_or_default()
    }

    fn set_id(&mut self, id: &str) {
        self.0.extend(["node.id", "broker.id"].map(|key| (key.to_owned(), id.to_owned())));
    }
}

#[derive(Default)]
struct Loader {
    layer: StaticLayer,
    errors: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl Loader {
    fn take(&mut self, setting: &Setting, value: &str) {
        match setting.normalize(value) {
            Ok(value) => _ = self.layer.0.insert(setting.name.to_owned(), value),
            Err(problem) => self.errors.push(problem),
        }
        if table::INERT_TOPIC.iter().any(|inert| inert.broker_name == Some(setting.name)) {
            self.warnings.push(Problem::Inert { key: setting.name });
        }
    }

    fn judge(&mut self, key: &str, value: &str, properties: &Properties) {
        let lower = key.to_lowercase();
        let key = key.to_owned();
        // Kafka would ignore `Log.Dirs` and put the data elsewhere.
        if table::broker_key(&lower).is_some() {
            return self.errors.push(Problem::WrongCase { key });
        }
        match foreign::verdict(&lower) {
            None => self.warnings.push(foreign::unknown(&key)),
            Some(Verdict::Harmless) if key != lower => self.warnings.push(Problem::WrongCase { key }),
            Some(Verdict::Harmless) => {}
            Some(Verdict::Lacking(feature)) => self.warnings.push(Problem::NoFeature { key, feature }),
            Some(_) if value.is_empty() => {}
            Some(Verdict::Unsafe { off, .. }) if value.eq_ignore_ascii_case(off) => {}
            Some(Verdict::Unsafe { feature, .. }) => self.errors.push(Problem::Unsafe { key, feature }),
            // Beside its successor, an old key meant nothing to Kafka either.
            Some(Verdict::Superseded(successor)) if properties.get(successor).is_some() => {
                self.warnings.push(Problem::Superseded { key, successor });
            }
            Some(Verdict::Superseded(successor)) => self.errors.push(Problem::Superseded { key, successor }),
        }
    }

    /// Gives `node.id` and `broker.id` the same value, whichever was set. A `broker.id` of -1 counts as unset.
    fn unify_ids(&mut self) {
        let values = &mut self.layer.0;
        let broker_id = values.remove("broker.id").filter(|id| id != "-1");
        let Some(node_id) = values.remove("node.id").or_else(|| broker_id.clone()) else { return };
        if let Some(broker_id) = broker_id.filter(|id| *id != node_id) {
            let reason = format!("it is {broker_id} while node.id is {node_id}; remove one of the two");
            self.errors.push(Problem::Unworkable { key: "broker.id", reason });
        }
        self.layer.set_id(&node_id);
    }

    /// Old guides add `log.dir` to a copy of a file that has `log.dirs`, and two brokers then want one folder.
    fn check_dirs(&mut self) {
        let (key, successor) = ("log.dir", "log.dirs");
        if self.layer.has(key) && self.layer.has(successor) && self.layer.text(key) != self.layer.text(successor) {
            let reason = format!("it has no effect beside {successor}; remove it, and name the folder there");
            self.warnings.push(Problem::Unworkable { key, reason });
        }
    }

    /// Writes the host and port keys of Kafka's early releases as listeners. As there, the newer keys win.
    fn spell_out_listeners(&mut self, has_file: bool) {
        let old = |key| self.layer.0.get(key).filter(|value| !value.is_empty()).cloned();
        let host = old("host.name").or_else(|| (!has_file).then(|| HOST_WITHOUT_A_FILE.to_owned()));
        let spelled = [
            ("listeners", ["host.name", "port"], host, old("port")),
            (
                "advertised.listeners",
                ["advertised.host.name", "advertised.port"],
                old("advertised.host.name"),
                old("advertised.port"),
            ),
        ];
        for (successor, keys, host, port) in spelled {
            if self.layer.has(successor) {
                let overruled = keys.into_iter().filter(|key| self.layer.has(key));
                self.warnings.extend(overruled.map(|key| Problem::Superseded { key: key.to_owned(), successor }));
            } else if host.is_some() || port.is_some() {
                // An advertised port of 0 stands for the one that is bound.
                let port = port.as_deref().unwrap_or(if successor == "listeners" { "9092" } else { "0" });
                self.layer.0.insert(successor.to_owned(), format!("PLAINTEXT://{}:{port}", host.unwrap_or_default()));
            }
        }
    }
}

/// Values that pass one by one, but not together.
fn conflicts(layer: &StaticLayer, broker: &BrokerConfig) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut report = |key, reason| problems.push(Problem::Unworkable { key, reason });

    let dirs_key = if layer.has("log.dirs") { "log.dirs" } else { "log.dir" };
    if broker.log_dirs.is_empty() {
        report(dirs_key, "it is empty; name a folder for the data".to_owned());
    }
    for (index, dir) in broker.log_dirs.iter().enumerate() {
        if broker.log_dirs[..index]
            .iter()
            .any(|earlier| std::path::absolute(earlier).ok() == std::path::absolute(dir).ok())
        {
            report(dirs_key, format!("{} appears twice; name each folder once", dir.display()));
        }
    }
    if broker.group_min_session_timeout > broker.group_max_session_timeout {
        let reason = "it is above group.max.session.timeout.ms, so no member could join; lower it".to_owned();
        report("group.min.session.timeout.ms", reason);
    }
    if broker.consumer_group_assignors.is_empty() {
        report("group.consumer.assignors", "it is empty; name uniform, range or both".to_owned());
    }
    let none = Overrides::new();
    problems.extend(GroupDefaults { cluster: &none, agreed: &layer.0 }.conflict(&none));
    problems
}

fn locate(problems: Vec<Problem>, properties: &Properties) -> Vec<Diagnostic> {
    let origin = |problem: &Problem| properties.origin(problem.key()?).cloned();
    let mut located: Vec<_> =
        problems.into_iter().map(|problem| Diagnostic { origin: origin(&problem), problem }).collect();
    located.sort_by(|a, b| a.origin.cmp(&b.origin));
    located
}
