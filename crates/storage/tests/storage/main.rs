//! The crate as its users see it.

mod busy;
mod compaction;
mod compaction_crash;
mod crash;
mod damage;
mod embedding;
mod folders;
mod following;
mod logs;
mod repair;
mod rounds;
mod support;
mod threads;
mod transactions;
mod transfers;
