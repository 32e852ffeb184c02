//! The crate as the broker uses it.

mod agreement;
mod alter;
mod describe;
mod groups;
mod listeners;
mod load;
mod node;
mod properties;
mod resolve;
mod zookeeper;

use kampa_config::{Config, LoadError, Overrides, Properties, Settings, Warning};

const NONE: &Overrides = &Overrides::new();

fn load(file: &str) -> Result<(Settings, Vec<Warning>), LoadError> {
    Settings::load(&Properties::parse(file, "f")?)
}

/// The layers are written as `key=value key=value`.
fn resolve(file: &str, cluster: &str, per_broker: &str) -> Config {
    let (settings, _) = load(file).unwrap_or_else(|error| panic!("{error}"));
    settings.resolve(&layer(cluster), &layer(per_broker))
}

fn layer(pairs: &str) -> Overrides {
    pairs.split_whitespace().filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into())).collect()
}

/// Each file must give exactly one error, which starts as shown.
fn assert_each_stops(cases: &[(&str, &str)]) {
    for (file, wanted) in cases {
        let error = load(file).expect_err(file).to_string();
        assert!(error.starts_with(wanted) && error.lines().count() == 1, "{file}\n{error}");
    }
}
