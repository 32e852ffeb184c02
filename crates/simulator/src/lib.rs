//! Runs the real broker from a seed, through crashes and power cuts.
//!
//! The broker gets turmoil's network and clock, and a disk that loses whatever was not synced. Clients use it over the
//! wire and keep a ledger of what they were told, which no later answer may contradict.
//!
//! ```
//! use kampa_simulator::{Event, Scenario};
//!
//! let report = Scenario::new(7).run()?;
//! assert!(report.tally[Event::RecordAcknowledged] >= 1_000);
//! # Ok::<(), kampa_simulator::Failure>(())
//! ```

mod clients;
mod failure;
mod faults;
mod host;
mod ledger;
mod machine;
mod scenario;
mod tally;

pub use failure::{Breach, Failure};
pub use scenario::{Report, Scenario, run_seeds};
pub use tally::{Event, Tally};
