//! Kafka's command lines, and Kampa's own.
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! A tool is a struct of its options that implements `Tool`, and one entry in `catalog.rs`. From that entry come its
//! subcommand, its scripts in an installation's `bin/`, and the class names that `kafka-run-class` knows it by.
//!
//! Scripts parse what these tools print, so standard output is Kafka's. A tool's logic is written once, and its `Era`
//! chooses only the wording.

mod admin;
mod catalog;
mod cluster_options;
mod dispatch;
mod error;
mod files;
mod installation;
mod output;
mod records;
mod server;
mod tool;

use cluster_options::{ClusterOptions, Era};
pub use dispatch::run;
use error::{Error, Result, failure, misuse};
use output::{progress_bar, say, warn};
use tool::{BlockingTool, Call, Tool, stop_signal};
