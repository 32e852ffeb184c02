//! The settings that brokers and the controller both decide by, so that one value must hold for the whole cluster.
//!
//! Each broker registers with the values in its file. Where running brokers differ, the safer value holds.

use std::fmt;

use crate::layers::Overrides;
use crate::table;
use crate::value::Value;

/// Which of two values does less harm if it is the wrong one.
#[derive(Clone, Copy)]
enum Safer {
    /// The lower number, or `false`.
    Lower,
    Higher,
}

const SHARED: &[(&str, Safer)] = &[
    ("auto.leader.rebalance.enable", Safer::Lower),
    ("default.replication.factor", Safer::Higher),
    ("delete.topic.enable", Safer::Lower),
    ("group.consumer.assignment.interval.ms", Safer::Lower),
    ("group.consumer.heartbeat.interval.ms", Safer::Lower),
    ("group.consumer.max.assignment.interval.ms", Safer::Higher),
    ("group.consumer.max.heartbeat.interval.ms", Safer::Higher),
    ("group.consumer.max.session.timeout.ms", Safer::Higher),
    ("group.consumer.min.assignment.interval.ms", Safer::Lower),
    ("group.consumer.min.heartbeat.interval.ms", Safer::Lower),
    ("group.consumer.min.session.timeout.ms", Safer::Lower),
    ("group.consumer.session.timeout.ms", Safer::Higher),
    ("log.write.caching", Safer::Lower),
    ("min.insync.replicas", Safer::Higher),
    // Partitions can be added, but never taken away.
    ("num.partitions", Safer::Lower),
    ("offsets.topic.replication.factor", Safer::Higher),
    ("transaction.state.log.replication.factor", Safer::Higher),
    ("unclean.leader.election.enable", Safer::Lower),
];

/// A setting whose value is not the same on all running brokers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disagreement {
    key: &'static str,
    values: Vec<(i32, Option<String>)>,
    holds: Option<String>,
}

/// Whether this broker setting has one value for the whole cluster.
pub fn is_shared(key: &str) -> bool {
    SHARED.iter().any(|&(shared, _)| shared == key)
}

/// The values that hold, given each running broker's id and [shared](crate::Settings::shared) settings. The
/// `controller`'s count for the keys that no broker sets.
pub fn agree(brokers: &[(i32, &Overrides)], controller: &Overrides) -> (Overrides, Vec<Disagreement>) {
    let (mut agreed, mut disagreements) = (Overrides::new(), Vec::new());
    for &(key, safer) in SHARED {
        let values = || brokers.iter().map(|(_, settings)| settings.get(key));
        let holds = match values().flatten().next() {
            Some(_) => values().max_by_key(|&value| safety(key, safer, value)).flatten(),
            None => controller.get(key),
        };
        agreed.extend(holds.map(|value| (key.to_owned(), value.clone())));
        let ranks = || values().map(|value| safety(key, safer, value));
        if ranks().min() < ranks().max() {
            let values = brokers.iter().map(|&(id, settings)| (id, settings.get(key).cloned())).collect();
            disagreements.push(Disagreement { key, values, holds: holds.cloned() });
        }
    }
    (agreed, disagreements)
}

/// The higher, the safer.
fn safety(key: &str, safer: Safer, text: Option<&String>) -> i64 {
    let value = table::broker_key(key).and_then(|setting| setting.read(text.map(String::as_str).or(setting.default)?));
    let number = match value {
        // Unset, it is 2 for some topics and 1 for others, which is between the two.
        _ if text.is_none() && key == "min.insync.replicas" => 3,
        Some(Value::Number(number)) => 2 * number,
        Some(Value::Boolean(boolean)) => boolean.into(),
        _ => return i64::MIN,
    };
    match safer {
        Safer::Lower => -number,
        Safer::Higher => number,
    }
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, values, holds } = self;
        let each = |(id, value): &(i32, Option<String>)| format!("{} on {id}", value.as_deref().unwrap_or("unset"));
        let (values, holds) = (Vec::from_iter(values.iter().map(each)).join(", "), holds.as_deref());
        let holds = holds.unwrap_or("the default");
        write!(f, "brokers differ on {key} ({values}), so {holds} holds for all; give them the same value")
    }
}
