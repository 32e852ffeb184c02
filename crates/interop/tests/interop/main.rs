//! Kampa with Kafka's real clients, tools and files.

mod admin_tools;
mod clients;
mod cluster_tools;
mod codec;
mod compaction;
mod console_tools;
mod consumer_protocol;
mod files;
mod rebalances;
mod shell;
mod transactions;
mod zookeeper;

/// One test for each `name: arguments;`, in a module named for the scenario that they all run.
macro_rules! cases {
    ($scenario:ident { $($name:ident: $($argument:expr),+;)+ }) => {
        mod $scenario {
            use super::*;
            $(#[test] fn $name() { $scenario($($argument),+) })+
        }
    };
}
use cases;
