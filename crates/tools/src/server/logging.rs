//! A server's log.

use std::sync::Arc;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::layer;
use tracing_subscriber::prelude::*;

use super::log_file::LogFile;
use crate::{Result, failure};

const VARIABLE: &str = "KAMPA_LOG";

/// Where the log goes.
pub(super) struct Destinations {
    pub(super) standard_error: bool,
    pub(super) file: Option<LogFile>,
}

/// Logs at `level`, unless `KAMPA_LOG` gives another, such as `debug` or `warn,kampa_coordinator=info`.
pub(super) fn init(level: LevelFilter, destinations: Destinations) -> Result {
    let wanted = std::env::var(VARIABLE).ok().filter(|wanted| !wanted.is_empty()).unwrap_or(level.to_string());
    let targets: Targets =
        wanted.parse().ok().filter(|targets: &Targets| targets.default_level().is_some()).ok_or_else(|| {
            failure!(
                "{VARIABLE} is {wanted:?}; give a level (error, warn, info, debug or trace), then any `,TARGET=LEVEL`"
            )
        })?;
    // Raft narrates every step, and the quorum reports its faults in plainer words.
    let quiet_raft = Targets::new().with_target("openraft", LevelFilter::OFF).with_targets(targets.iter());
    let filter = quiet_raft.with_default(targets.default_level().unwrap_or(level));
    let lines = || layer().with_target(false).log_internal_errors(false);
    let console = destinations.standard_error.then(|| lines().with_writer(std::io::stderr).boxed());
    let file = destinations.file.map(|file| lines().with_writer(Arc::new(file)).boxed());
    tracing_subscriber::registry().with(Vec::from_iter(console.into_iter().chain(file))).with(filter).init();
    Ok(())
}
