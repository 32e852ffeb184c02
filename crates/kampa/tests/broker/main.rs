//! The real binary, as a client and an operator see it. Each test has a broker of its own.

mod features;
mod fetch;
mod fixture;
mod groups;
mod guarantees;
mod install;
mod layering;
mod offsets;
#[cfg(target_os = "linux")]
mod overload;
mod produce;
mod settings;
mod start;
mod storage;
mod topics;
mod transactions;
mod upgrades;
mod wire;
