//! Changes to a dynamic layer. A request takes effect whole or not at all, and values are stored normalized.

use std::collections::BTreeSet;

use crate::layers::Overrides;
use crate::problem::Problem;
use crate::setting::Setting;
use crate::value::{ConfigType, items};
use crate::{foreign, table};

/// Whose layer is being changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// A topic's.
    Topic,
    /// One broker's, or the cluster's defaults. The same keys are allowed in both.
    Broker,
    /// A group's. See also [`GroupDefaults::conflict`](crate::GroupDefaults::conflict).
    Group,
}

/// One step of an IncrementalAlterConfigs request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Gives the key a value.
    Set,
    /// Lets the layers below decide again.
    Delete,
    /// Adds to a list the items that it lacks.
    Append,
    /// Takes items out of a list.
    Subtract,
}

impl Operation {
    /// The operation that has this number in a request.
    pub fn from_code(code: i8) -> Option<Self> {
        [Self::Set, Self::Delete, Self::Append, Self::Subtract].get(usize::try_from(code).ok()?).copied()
    }
}

/// A refused change, under the error code that Kafka gives it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AlterError {
    /// `INVALID_CONFIG`.
    #[error(transparent)]
    InvalidConfig(Problem),
    /// `INVALID_REQUEST`.
    #[error(transparent)]
    InvalidRequest(Problem),
}

/// The layer that results from applying an IncrementalAlterConfigs request to `current`.
pub fn alter<'a>(
    resource: Resource,
    current: &Overrides,
    operations: impl IntoIterator<Item = (&'a str, Operation, Option<&'a str>)>,
) -> Result<Overrides, AlterError> {
    let refuse = |problem| resource.refusal(problem);
    let mut altered = current.clone();
    let mut seen = BTreeSet::new();
    for (key, operation, value) in operations {
        if !seen.insert(key) {
            return Err(AlterError::InvalidRequest(Problem::Duplicate { key: key.to_owned() }));
        }
        // Any key can be deleted, even one that only another build knows.
        if operation == Operation::Delete {
            altered.remove(key);
            continue;
        }
        let value = value.ok_or_else(|| AlterError::InvalidRequest(Problem::Null { key: key.to_owned() }))?;
        let setting = resource.alterable(key).map_err(refuse)?;
        let value = match operation {
            Operation::Append | Operation::Subtract => edit_list(&setting, current, operation, value)?,
            Operation::Set | Operation::Delete => value.to_owned(),
        };
        altered.insert(key.to_owned(), setting.normalize(&value).map_err(refuse)?);
    }
    match resource.conflict(&altered) {
        Some(problem) => Err(refuse(problem)),
        None => Ok(altered),
    }
}

/// The layer that a legacy AlterConfigs request asks for: these keys, and no others.
pub fn replace<'a>(
    resource: Resource,
    entries: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
) -> Result<Overrides, AlterError> {
    alter(resource, &Overrides::new(), entries.into_iter().map(|(key, value)| (key, Operation::Set, value)))
}

/// Checks the overrides of a new topic, and returns them as they should be stored.
pub fn validate_topic(overrides: &Overrides) -> Result<Overrides, AlterError> {
    replace(Resource::Topic, overrides.iter().map(|(key, value)| (key.as_str(), Some(value.as_str()))))
}

impl Resource {
    fn alterable(self, key: &str) -> Result<Setting, Problem> {
        match self {
            Self::Topic => table::topic_key(key).ok_or_else(|| unknown_on_topic(key)),
            Self::Group => {
                let found = table::group_settings().find(|setting| setting.name == key).copied();
                found.ok_or_else(|| Problem::unknown(key, table::group_settings().map(|setting| setting.name)))
            }
            Self::Broker => match table::broker_key(key) {
                Some(setting) if setting.is_dynamic() => Ok(setting),
                None if foreign::verdict(key).is_none() => Err(foreign::unknown(key)),
                _ => Err(Problem::ReadOnly { key: key.to_owned() }),
            },
        }
    }

    fn conflict(self, layer: &Overrides) -> Option<Problem> {
        match self {
            Self::Topic => crossed_compaction_lags(layer),
            Self::Broker => zero_retention(layer),
            Self::Group => None,
        }
    }

    /// Kafka answers the same mistake with one code for a topic and another for a broker.
    fn refusal(self, problem: Problem) -> AlterError {
        match self {
            Self::Topic | Self::Group => AlterError::InvalidConfig(problem),
            Self::Broker => AlterError::InvalidRequest(problem),
        }
    }
}

fn unknown_on_topic(key: &str) -> Problem {
    match table::topic_settings().find(|setting| setting.broker_keys().any(|other| other.name == key)) {
        Some(setting) => Problem::Unknown { key: key.to_owned(), nearest: Some(setting.name) },
        None => Problem::unknown(key, table::topic_settings().map(|setting| setting.name)),
    }
}

/// As in Kafka, a list that is not in the layer starts from the table's default, not from the layers below.
fn edit_list(setting: &Setting, layer: &Overrides, operation: Operation, operand: &str) -> Result<String, AlterError> {
    if setting.kind.config_type() != ConfigType::List {
        return Err(AlterError::InvalidConfig(Problem::NotAList { key: setting.name }));
    }
    let before = layer.get(setting.name).map(String::as_str).or(setting.default).unwrap_or_default();
    let list: Vec<_> = if operation == Operation::Subtract {
        let unwanted: BTreeSet<_> = items(operand).map(str::to_ascii_lowercase).collect();
        items(before).filter(|item| !unwanted.contains(&item.to_ascii_lowercase())).collect()
    } else {
        let mut seen = BTreeSet::new();
        items(before).chain(items(operand)).filter(|&item| seen.insert(item)).collect()
    };
    Ok(list.join(","))
}

fn crossed_compaction_lags(topic: &Overrides) -> Option<Problem> {
    let [key, max_key] = ["min.compaction.lag.ms", "max.compaction.lag.ms"];
    let millis = |key| topic.get(key)?.parse::<i64>().ok();
    (millis(key)? > millis(max_key)?)
        .then(|| Problem::Unworkable { key, reason: format!("it is above {max_key}; lower it") })
}

/// People write 0 for "no limit". One topic may have that retention, but as a default it would empty them all.
pub(crate) fn zero_retention(broker: &Overrides) -> Option<Problem> {
    let mut keys = table::topic_key("retention.ms")?.broker_keys();
    let (key, value) = keys.find_map(|key| Some((key.name, broker.get(key.name)?)))?;
    let allowed = "at least 1, or -1 to keep records for ever".to_owned();
    (value == "0").then(|| Problem::BadValue { key, value: value.clone(), allowed })
}
