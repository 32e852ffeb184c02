//! A folder that is laid out like a download of Kafka.

mod completions;
mod init;

use std::path::{Path, PathBuf};

pub(crate) use completions::Completions;
pub(crate) use init::Init;

use crate::{Result, misuse};

/// Set by an installation's `kafka-run-class.sh`, and so for whatever its scripts start.
pub(crate) const HOME_VARIABLE: &str = "KAMPA_HOME";

/// Stands for the installation in a properties file, and in a script.
pub(crate) const HOME_PLACEHOLDER: &str = "${KAMPA_HOME}";

/// The installation whose script started this process.
pub(crate) fn home() -> Option<PathBuf> {
    std::env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty()).map(PathBuf::from)
}

/// How a properties file spells `path`.
pub(crate) fn spell(path: &Path) -> Result<String> {
    // log.dirs is a list, with no way to escape its separator.
    let text = path.to_str().filter(|text| !text.contains([',', '\n', '\r'])).ok_or_else(|| {
        misuse!("a properties file cannot name {path:?}; choose a path in UTF-8 with no comma or line break")
    })?;
    Ok(text.replace('\\', r"\\"))
}
