//! The packages, and an installation that is moved.

use std::fs;
use std::process::Command;

use kampa_harness::{output_of, workspace_dir};

use crate::fixture::BINARY;
use crate::layering::published;

/// Those that docs/libraries.md offers to other programs, and the binary.
const PUBLIC: [&str; 6] = ["kampa", "kampa-broker", "kampa-client", "kampa-connect", "kampa-protocol", "kampa-storage"];

#[test]
fn every_published_crate_packages_with_its_metadata() {
    let (crates, target) = (published(), tempfile::tempdir().unwrap());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--no-verify", "--allow-dirty", "--locked", "--offline", "--target-dir"]).arg(target.path());
    cargo.args(crates.iter().flat_map(|package| ["--package", package["name"].as_str().unwrap()]));
    output_of(cargo.current_dir(workspace_dir()));

    for package in crates {
        let text = |key: &str| package[key].as_str().unwrap_or_else(|| panic!("{} has no {key}", package["name"]));
        let (name, version) = (text("name"), text("version"));
        for key in ["license", "readme", "rust_version"] {
            assert_ne!(text(key), "", "{name}'s {key}");
        }
        for key in ["keywords", "categories"] {
            assert!((1..=5).contains(&package[key].as_array().unwrap().len()), "{name} needs 1 to 5 {key}");
        }
        let is_internal = text("description").starts_with("Internal to Kampa");
        assert_ne!(is_internal, PUBLIC.contains(&name), "{name}'s description must say whether it is internal");

        let archive = target.path().join(format!("package/{name}-{version}.crate"));
        let unpack =
            |file| output_of(Command::new("tar").arg("-xzOf").arg(&archive).arg(format!("{name}-{version}/{file}")));
        assert!(unpack("LICENSE").contains("Apache License"), "{name}");
        assert!(unpack("README.md").starts_with("# "), "{name}");
    }
}

#[test]
fn a_portable_installation_keeps_its_data_wherever_it_is_moved() {
    let folder = tempfile::tempdir().unwrap();
    let (built, moved) = (folder.path().join("built"), folder.path().join(r"it's $a \new 家"));
    output_of(Command::new(BINARY).args(["init", "--portable"]).arg(&built));
    fs::rename(&built, &moved).unwrap();
    assert!(!fs::read_to_string(moved.join("bin/kafka-run-class.sh")).unwrap().contains(BINARY));

    let config = moved.join("config/server.properties");
    let mut format = Command::new(moved.join("bin/kafka-storage.sh"));
    format.args(["format", "--standalone", "--cluster-id", "MkU3OEVBNTcwNTJENDM2Qg", "--config"]).arg(&config);
    output_of(format.current_dir(folder.path()));
    assert!(moved.join("data/kafka-logs").is_dir() && !built.exists());

    let mut without_a_script = Command::new(moved.join("bin/kampa"));
    let refusal = without_a_script.arg("serve").arg(&config).env_remove("KAMPA_HOME").output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("run a script in bin/, or set KAMPA_HOME"));
}
