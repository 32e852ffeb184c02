//! One broker's measurements.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Measurements by name, such as `chatty/syncing/rate`.
#[derive(Default)]
pub(crate) struct Figures(BTreeMap<String, f64>);

impl Figures {
    /// Reads lines of a name and a value, and puts `prefix` before each name.
    pub(crate) fn parse(prefix: &str, text: &str) -> Self {
        let figure = |line: &str| {
            let (name, value) = line.rsplit_once(char::is_whitespace)?;
            Some((format!("{prefix}{name}"), value.parse().ok()?))
        };
        Self(text.lines().map(|line| figure(line).unwrap_or_else(|| panic!("{line:?} is not a figure"))).collect())
    }

    pub(crate) fn load(path: &Path) -> Self {
        Self::parse("", &fs::read_to_string(path).unwrap_or_default())
    }

    pub(crate) fn save(&self, path: &Path) {
        let text: String = self.0.iter().map(|(name, value)| format!("{name}\t{value}\n")).collect();
        fs::write(path, text).expect("the target folder is writable");
    }

    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }

    /// Adds a figure that has just been measured, and shows it.
    pub(crate) fn record(&mut self, name: &str, value: f64) {
        eprintln!("  {name:<40}{value:>12.3}");
        self.0.insert(name.to_owned(), value);
    }

    pub(crate) fn record_all(&mut self, measured: Self) {
        measured.0.iter().for_each(|(name, &value)| self.record(name, value));
    }

    pub(crate) fn extend(&mut self, newer: Self) {
        self.0.extend(newer.0);
    }
}

pub(crate) fn median<const RUNS: usize>(mut runs: [f64; RUNS]) -> f64 {
    runs.sort_by(f64::total_cmp);
    runs[RUNS / 2]
}
