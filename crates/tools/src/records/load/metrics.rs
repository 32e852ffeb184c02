//! The table of `--print-metrics`. It has those of Java's metrics that this client measures too, under their names.

use std::collections::BTreeMap;

use kampa_client::{Client, Samples};

use super::per_second;
use crate::{Result, say};

pub(super) struct Metrics {
    client_id: String,
    /// How long the run took. Rates are over all of it.
    millis: i64,
    values: BTreeMap<String, f64>,
}

impl Metrics {
    pub(super) fn new(client: &Client, millis: i64) -> Self {
        Self { client_id: client.config().client_id.to_string(), millis, values: BTreeMap::new() }
    }

    /// `name` is a group and a metric, as in `producer-metrics:record-retry-total`.
    pub(super) fn value(mut self, name: &str, value: f64) -> Self {
        self.values.insert(format!("{name}:{{client-id={}}}", self.client_id), value);
        self
    }

    /// Adds `NAME-total` and `NAME-rate`.
    pub(super) fn count(self, name: &str, total: f64) -> Self {
        let rate = per_second(total, self.millis);
        self.value(&format!("{name}-total"), total).value(&format!("{name}-rate"), rate)
    }

    /// Adds `NAME-avg` and `NAME-max`.
    pub(super) fn spread(self, name: &str, samples: Samples) -> Self {
        let max = if samples.count == 0 { f64::NAN } else { samples.max };
        self.value(&format!("{name}-avg"), samples.mean()).value(&format!("{name}-max"), max)
    }

    pub(super) fn say(self) -> Result {
        let width = self.values.keys().map(|name| name.chars().count()).max().unwrap_or_default();
        say!("\n{:width$}   Value", "Metric Name")?;
        self.values.iter().try_for_each(|(name, value)| say!("{name:width$} : {value:.3}"))
    }
}
