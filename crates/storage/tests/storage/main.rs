//! The crate as its users see it.

mod compaction;
mod crash;
mod damage;
mod embedding;
mod folders;
mod following;
mod logs;
mod rounds;
mod support;
mod threads;
mod transactions;
