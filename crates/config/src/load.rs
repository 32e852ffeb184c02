//! Turns properties into the static layer, or into everything that is wrong with them.

use crate::alter;
use crate::foreign::{self, Verdict};
use crate::layers::{Config, Overrides};
use crate::node::{self, Node};
use crate::problem::{Diagnostic, LoadError, Problem, Warning};
use crate::properties::Properties;
use crate::setting::Setting;
use crate::table::{self, BrokerConfig};

/// Nobody has chosen to open a broker without a file to the network.
const LISTENERS_WITHOUT_A_FILE: &str = "PLAINTEXT://127.0.0.1:9092";

/// What the properties file and the command line say, checked. It is fixed for the life of the process.
#[derive(Clone, Debug)]
pub struct Settings {
    layer: StaticLayer,
    node: Node,
}

impl Settings {
    /// Checks every key, and reports all errors at once. Pass `Properties::default()`, with any overrides, for no file.
    pub fn load(properties: &Properties) -> Result<(Self, Vec<Warning>), LoadError> {
        let mut loader = Loader::default();
        if !properties.has_file() {
            loader.layer.0.insert("listeners".to_owned(), LISTENERS_WITHOUT_A_FILE.to_owned());
        }
        for (key, value) in properties.iter() {
            match table::broker_key(key) {
                Some(setting) => loader.take(&setting, value),
                None => loader.judge(key, value.trim(), properties),
            }
        }
        loader.unify_ids();

        let Loader { layer, mut errors, warnings } = loader;
        let mut settings = Self { layer, node: Node::default() };
        let broker = settings.resolve(&Overrides::new(), &Overrides::new()).broker;
        let id_is_sound = !errors.iter().any(|error| matches!(error.key(), Some("node.id" | "broker.id")));
        settings.node = Node::read(&settings.layer, id_is_sound.then_some(broker.node_id), &mut errors);
        errors.extend(conflicts(&settings.layer, &broker));
        errors.extend(alter::zero_retention(&settings.layer.0));

        LoadError::unless_empty(locate(errors, properties))?;
        Ok((settings, locate(warnings, properties)))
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
            Some(Verdict::ZooKeeper) => self.errors.push(node::zookeeper()),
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
        values.extend(["node.id", "broker.id"].map(|key| (key.to_owned(), node_id.clone())));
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
    problems
}

fn locate(problems: Vec<Problem>, properties: &Properties) -> Vec<Diagnostic> {
    let origin = |problem: &Problem| properties.origin(problem.key()?).cloned();
    let mut located: Vec<_> =
        problems.into_iter().map(|problem| Diagnostic { origin: origin(&problem), problem }).collect();
    located.sort_by(|a, b| a.origin.cmp(&b.origin));
    located
}
