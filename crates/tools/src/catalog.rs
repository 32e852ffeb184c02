//! The table of tools.

use crate::tool::Entry;
use crate::*;

/// In the order of `kampa --help`. A script runs its tool's first class.
pub(crate) const TOOLS: &[Entry] = &[
    // Servers and installations.
    Entry::of::<server::Serve>("serve"),
    // Records.
    // Administration.
];
