//! Dependencies between the crates point one way.

use std::process::Command;

use kampa_harness::{output_of, workspace_dir};
use serde_json::Value;

/// From the top down. A crate may depend only on those in the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["kampa"],
    &["kampa-tools"],
    &["kampa-connect", "kampa-console"],
    &["kampa-broker"],
    &["kampa-coordinator", "kampa-quorum"],
    &["kampa-metadata"],
    &["kampa-replication"],
    &["kampa-client"],
    &["kampa-storage"],
    &["kampa-host", "kampa-config", "kampa-security"],
    &["kampa-protocol"],
];

/// These are usable alone, by programs that have no async runtime.
const STANDALONE: [&str; 2] = ["kampa-storage", "kampa-protocol"];

fn depth(name: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&name)).unwrap_or_else(|| panic!("{name} is in no layer"))
}

/// What `cargo metadata` says of each crate that is published.
pub(crate) fn published() -> Vec<Value> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]).current_dir(workspace_dir());
    let metadata: Value = serde_json::from_str(&output_of(&mut cargo)).unwrap();
    metadata["packages"].as_array().unwrap().iter().filter(|package| package["publish"].is_null()).cloned().collect()
}

#[test]
fn a_crate_depends_only_on_the_layers_below_it() {
    for package in published() {
        let name = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev") {
            let (needed, is_ours) = (dependency["name"].as_str().unwrap(), dependency["path"].is_string());
            assert!(!is_ours || depth(needed) > depth(name), "{name} depends on {needed}, which is not below it");
            let brings_runtime = needed.starts_with("tokio") || (is_ours && !STANDALONE.contains(&needed));
            assert!(!(STANDALONE.contains(&name) && brings_runtime), "{name} must be usable without {needed}");
        }
    }
}
