//! Releases of Apache Kafka.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{output_of, target_dir};

/// An installed release of Apache Kafka.
#[derive(Clone)]
pub struct Kafka {
    home: PathBuf,
}

impl Kafka {
    /// The release whose behaviour Kampa follows.
    pub const REFERENCE: &str = "4.4.0";

    /// Installs a release, unless that has been done.
    pub fn install(version: &str) -> Self {
        let home = target_dir().join("apache-kafka").join(version);
        output_of(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/install-kafka.sh")).arg(version).arg(&home));
        Self { home }
    }

    /// The folder that holds the release's jars, in `libs/`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// A command that runs one of the release's classes, or a Java source file.
    pub fn class(&self, name: &str) -> Command {
        let mut command = Command::new(self.home.join("run"));
        command.arg(name);
        command
    }
}
