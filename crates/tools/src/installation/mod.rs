//! A folder that is laid out like a download of Kafka.

mod completions;
mod init;

use std::path::PathBuf;

pub(crate) use completions::Completions;
pub(crate) use init::Init;

/// Set by an installation's `kafka-run-class.sh`, and so for whatever its scripts start.
pub(crate) const HOME_VARIABLE: &str = "KAMPA_HOME";

/// The installation whose script started this process.
pub(crate) fn home() -> Option<PathBuf> {
    std::env::var_os(HOME_VARIABLE).map(PathBuf::from)
}
