//! The broker's log, on standard error.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::{Result, failure};

const VARIABLE: &str = "KAMPA_LOG";

/// Logs at the level that `KAMPA_LOG` gives, such as `debug` or `warn,kampa_coordinator=info`.
pub(crate) fn init() -> Result {
    let wanted = std::env::var(VARIABLE).ok().filter(|wanted| !wanted.is_empty());
    let wanted = wanted.as_deref().unwrap_or("info");
    let targets: Targets =
        wanted.parse().ok().filter(|targets: &Targets| targets.default_level().is_some()).ok_or_else(|| {
            failure!(
                "{VARIABLE} is {wanted:?}; give a level (error, warn, info, debug or trace), then any `,TARGET=LEVEL`"
            )
        })?;
    // Raft narrates every step, and the quorum reports its faults in plainer words.
    let quiet_raft = Targets::new().with_target("openraft", LevelFilter::OFF).with_targets(targets.iter());
    let filter = quiet_raft.with_default(targets.default_level().unwrap_or(LevelFilter::INFO));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
    Ok(())
}
