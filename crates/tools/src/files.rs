//! The files that people write for the tools, in whatever editor.

use std::path::Path;

use kampa_config::Properties;

use crate::installation::{self, HOME_PLACEHOLDER, HOME_VARIABLE};
use crate::{Result, failure};

/// A file's text, without a byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| failure!("cannot read {path:?}: {error}; check the path"))?;
    let text = String::from_utf8(bytes).map_err(|_| failure!("cannot read {path:?} as text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A file's properties, with the installation's folder in place of [`HOME_PLACEHOLDER`].
pub(crate) fn read_properties(path: &Path) -> Result<Properties> {
    let (text, name) = (read_text(path)?, path.to_string_lossy());
    let properties = Properties::parse(&text, &name)?;
    if !properties.iter().any(|(_, value)| value.contains(HOME_PLACEHOLDER)) {
        return Ok(properties);
    }
    let home = installation::home().ok_or_else(|| {
        failure!("{path:?} uses {HOME_PLACEHOLDER}, which is not set; run a script in bin/, or set {HOME_VARIABLE}")
    })?;
    Ok(Properties::parse(&text.replace(HOME_PLACEHOLDER, &installation::spell(&home)?), &name)?)
}

/// A client's settings: those of its file, if it has one, and over them each `KEY=VALUE` of the command line.
pub(crate) fn client_properties(file: Option<&Path>, assignments: &[String]) -> Result<Properties> {
    let mut properties = file.map(read_properties).transpose()?.unwrap_or_default();
    assignments.iter().try_for_each(|assignment| properties.set_override(assignment))?;
    Ok(properties)
}
