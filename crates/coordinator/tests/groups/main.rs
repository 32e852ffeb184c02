//! Drives a real shard as clients and operators would, moving time by hand.

mod admin;
mod churn;
mod consumer;
mod offsets;
mod rebalance;
mod records;
mod retention;
mod rig;
mod static_members;
