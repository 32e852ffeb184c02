//! What can be wrong with a setting, in the words that the user reads.
//!
//! Only values of settings in the table are ever quoted. None of those is a secret, so no message can leak one.

use std::fmt;

use crate::nearest;
use crate::properties::Origin;

/// Something wrong with a key or its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message is its description")]
pub enum Problem {
    #[error(r"\u must be followed by four hex digits; write \\ for a backslash, or use / in a path")]
    BadEscape,
    #[error("{key:?} has no value; write KEY=VALUE")]
    NoAssignment { key: String },
    #[error("unknown setting {}{}", clip(.key).escape_debug(), did_you_mean(*.nearest))]
    Unknown { key: String, nearest: Option<&'static str> },
    #[error("{key} is not a setting, since letter case matters in keys; write {}", .key.to_lowercase())]
    WrongCase { key: String },
    #[error("{key} cannot be {:?}; it must be {allowed}", clip(.value))]
    BadValue { key: &'static str, value: String, allowed: String },
    /// The value is well-formed, but cannot work, or cannot work together with another.
    #[error("{key}: {reason}")]
    Unworkable { key: &'static str, reason: String },
    /// Like `Unworkable`, for a key that is not in the table.
    #[error("{}: {reason}", clip(.key).escape_debug())]
    BadLine { key: String, reason: String },
    #[error("{key} has no effect: this build has no {feature}")]
    NoFeature { key: String, feature: &'static str },
    #[error("{key} is accepted, but has no effect yet")]
    Inert { key: &'static str },
    #[error("{key} asks for {feature}, which this build lacks; remove the setting to run without")]
    Unsafe { key: String, feature: &'static str },
    #[error("{key} is an old setting that has no effect here; remove it and use {successor}")]
    Superseded { key: String, successor: &'static str },
    #[error("{} cannot be changed while the broker runs", clip(.key))]
    ReadOnly { key: String },
    #[error("{} appears twice in the request; name each setting once", clip(.key))]
    Duplicate { key: String },
    #[error("{} has a null value; give it a value, or delete it", clip(.key))]
    Null { key: String },
    #[error("{key} is not a list, so nothing can be appended or subtracted; set it instead")]
    NotAList { key: &'static str },
}

/// A client chooses the length of its keys and values, but a message must fit in a response.
fn clip(text: &str) -> &str {
    const QUOTED_BYTES_MAX: usize = 200;
    &text[..text.floor_char_boundary(QUOTED_BYTES_MAX)]
}

fn did_you_mean(nearest: Option<&str>) -> String {
    nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}

impl Problem {
    /// Suggests for `key` the [`nearest`] of `names`.
    pub(crate) fn unknown(key: &str, names: impl Iterator<Item = &'static str>) -> Self {
        Self::Unknown { key: key.to_owned(), nearest: nearest(clip(key), names).map(|found| found.name) }
    }

    /// The key to look at in order to cure the problem.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::BadEscape => None,
            Self::BadValue { key, .. }
            | Self::Unworkable { key, .. }
            | Self::Inert { key }
            | Self::NotAList { key } => Some(key),
            Self::NoAssignment { key }
            | Self::Unknown { key, .. }
            | Self::BadLine { key, .. }
            | Self::WrongCase { key }
            | Self::NoFeature { key, .. }
            | Self::Unsafe { key, .. }
            | Self::Superseded { key, .. }
            | Self::ReadOnly { key }
            | Self::Duplicate { key }
            | Self::Null { key } => Some(key),
        }
    }
}

/// A problem, and the place where it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// `None` if the trouble is a key that was left unset.
    pub origin: Option<Origin>,
    /// What is wrong there.
    pub problem: Problem,
}

/// A [`Diagnostic`] that does not stop the start.
pub type Warning = Diagnostic;

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.problem),
            None => self.problem.fmt(f),
        }
    }
}

/// Everything that stops the start. It prints as one line for each error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .errors.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
pub struct LoadError {
    /// At least one, in the order of the file.
    pub errors: Vec<Diagnostic>,
}

impl LoadError {
    pub(crate) fn unless_empty(errors: Vec<Diagnostic>) -> Result<(), Self> {
        if errors.is_empty() { Ok(()) } else { Err(Self { errors }) }
    }
}
