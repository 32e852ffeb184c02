//! One row of the table, and the vocabulary in which rows are written.

use std::iter;

use crate::problem::Problem;
use crate::value::{ConfigType, Kind, Value};

/// Where a setting can be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// In the properties file only.
    ReadOnly,
    /// Also while running: for the whole cluster, or for one broker.
    ClusterWide,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub scope: Scope,
    /// Milliseconds in one unit of the value, where that is a time. Otherwise 1.
    pub scale: i64,
    /// The key that sets this on a broker: its own name for a broker's setting, the default's for a topic's.
    pub broker_name: Option<&'static str>,
    /// Broker keys to read while `broker_name` is unset, the strongest first.
    pub fallbacks: &'static [Setting],
    /// Empty for a setting that is accepted but has no effect.
    pub doc: &'static str,
}

pub(crate) const fn setting(name: &'static str, kind: Kind) -> Setting {
    Setting {
        name,
        kind,
        default: None,
        scope: Scope::ReadOnly,
        scale: 1,
        broker_name: Some(name),
        fallbacks: &[],
        doc: "",
    }
}

pub(crate) const fn short_from(min: i64) -> Kind {
    Kind::Number { width: ConfigType::Short, min, max: i16::MAX as i64 }
}

pub(crate) const fn int_between(min: i64, max: i64) -> Kind {
    Kind::Number { width: ConfigType::Int, min, max }
}

pub(crate) const fn int_from(min: i64) -> Kind {
    int_between(min, i32::MAX as i64)
}

pub(crate) const fn long_from(min: i64) -> Kind {
    Kind::Number { width: ConfigType::Long, min, max: i64::MAX }
}

impl Setting {
    pub(crate) const fn default(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub(crate) const fn cluster_wide(self) -> Self {
        Self { scope: Scope::ClusterWide, ..self }
    }

    pub(crate) const fn in_minutes(self) -> Self {
        Self { scale: 60_000, ..self }
    }

    pub(crate) const fn in_hours(self) -> Self {
        Self { scale: 3_600_000, ..self }
    }

    /// Names the broker key from which topics take their default. All such keys are dynamic.
    pub(crate) const fn on_broker(self, name: &'static str) -> Self {
        Self { broker_name: Some(name), ..self.cluster_wide() }
    }

    pub(crate) const fn topic_only(self) -> Self {
        Self { broker_name: None, ..self }
    }

    /// As in Kafka, the default then belongs to the last of `fallbacks`.
    pub(crate) const fn or_else(self, fallbacks: &'static [Setting]) -> Self {
        Self { fallbacks, ..self }
    }

    pub(crate) const fn doc(self, doc: &'static str) -> Self {
        Self { doc: doc.trim_ascii(), ..self }
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        self.scope != Scope::ReadOnly
    }

    pub(crate) fn is_inert(&self) -> bool {
        self.doc.is_empty()
    }

    /// The keys that set this on a broker, the strongest first, each as a setting in its own right.
    pub(crate) fn broker_keys(&self) -> impl Iterator<Item = Setting> + Clone + use<> {
        let Self { doc, fallbacks, .. } = *self;
        let first = self.broker_name.map(|name| Self { name, ..*self });
        let fallback = move |at: usize| Self { doc, fallbacks: &fallbacks[at + 1..], ..fallbacks[at] };
        iter::chain(first, (0..fallbacks.len()).map(fallback))
    }

    /// The value of `text`, with times in milliseconds.
    pub(crate) fn read(&self, text: &str) -> Option<Value> {
        Some(match self.kind.parse(text)? {
            // -1 means "unlimited" in every unit.
            Value::Number(count) if count > 0 => Value::Number(count.saturating_mul(self.scale)),
            value => value,
        })
    }

    /// `text` in the form in which it is stored and described.
    pub(crate) fn normalize(&self, text: &str) -> Result<String, Problem> {
        let bad = || Problem::BadValue { key: self.name, value: text.trim().to_owned(), allowed: self.kind.allowed() };
        self.kind.parse(text).map(|value| value.to_string()).ok_or_else(bad)
    }
}
