//! Runs real brokers and clusters from a seed, through crashes, power cuts and partitions.
//!
//! Each node gets turmoil's network and clock, and a disk that loses whatever was not synced. Clients use them over the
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
mod conditions;
mod driver;
mod drives;
mod failure;
mod faults;
#[doc(hidden)]
pub mod history;
mod host;
mod ledger;
mod machine;
mod observer;
#[doc(hidden)]
pub mod owners;
mod referee;
mod scenario;
mod tally;
mod topology;

pub use failure::{Breach, Failure};
pub use scenario::{Report, Scenario, run_seeds};
pub use tally::{Event, Tally};
