//! Building and running programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// How long anything may take before it counts as never.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// The root of the checkout.
pub fn workspace_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/")
}

/// Where builds and downloads are kept.
pub fn target_dir() -> PathBuf {
    workspace_dir().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// A way to build the binary.
#[derive(Clone, Copy, Debug)]
pub enum Profile {
    /// With debug assertions, for tests.
    Dev,
    /// As users get it.
    Release,
}

/// Builds the `kampa` binary, and says where it is.
pub fn build_kampa(profile: Profile) -> PathBuf {
    let (name, folder) = match profile {
        Profile::Dev => ("dev", "debug"),
        Profile::Release => ("release", "release"),
    };
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo describes the running package in these, and build scripts that watch them would all run again.
    for (variable, _) in std::env::vars_os() {
        if variable.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(variable);
        }
    }
    output_of(cargo.args(["build", "--package", "kampa", "--profile", name]).current_dir(workspace_dir()));
    target_dir().join(folder).join("kampa")
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} ended with {}:\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// The first thing that `attempt` yields, trying every millisecond.
#[track_caller]
pub fn soon<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}
