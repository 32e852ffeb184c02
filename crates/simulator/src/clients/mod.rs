//! The clients. Each retries through faults, and checks every answer against the ledger.

mod admin;
mod client;
mod consumer;
mod copier;
mod group;
mod health;
mod hogs;
mod keyed;
mod member;
mod mover;
mod producer;
mod reader;
mod route;
mod transactor;
mod writer;

use std::rc::Rc;

use fastrand::Rng;
use kampa_protocol::Timestamp;
use tokio::task::spawn_local;

use self::client::Client;
pub(crate) use self::consumer::sample;
pub(crate) use self::hogs::{flood, stall};
pub(crate) use self::member::SESSION_TIMEOUT_MS;
use crate::ledger::Ledger;

/// Which clients a seed has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Workload {
    Full,
    /// Leaves out transactions, the compacted topic and the group that churns.
    Plain,
}

/// Uses the broker in every way at once, until the ledger says that work has ended.
pub(crate) async fn work(ledger: Rc<Ledger>, workload: Workload, mut rng: Rng) -> turmoil::Result {
    let protocols = member::some_protocols(&mut rng);
    let mut client = || Client::new(ledger.clone(), rng.fork());
    let mut tasks = vec![
        spawn_local(admin::work(client().patient(), workload)),
        spawn_local(producer::work(client(), 0, true)),
        // This one is still waiting when a deposed leader hears the news.
        spawn_local(producer::work(client().patient(), 1, true)),
        spawn_local(producer::work(client(), 2, false)),
        spawn_local(consumer::work(client())),
        spawn_local(group::work_alone(client().patient())),
        spawn_local(group::work_as_member(client().patient())),
        spawn_local(mover::work(client())),
        spawn_local(mover::work_within_brokers(client())),
        spawn_local(health::work(client())),
    ];
    if workload == Workload::Full {
        tasks.extend([
            spawn_local(writer::transact(client(), "alone", 12, 3_000)),
            spawn_local(writer::transact(client(), "disputed", 20, 500)),
            spawn_local(writer::transact(client(), "disputed", 2, 8_000)),
            spawn_local(writer::update(client())),
            spawn_local(reader::work(client())),
        ]);
        tasks.extend(["first", "second", "third"].map(|name| spawn_local(copier::work(client(), name, protocols))));
    }
    for task in tasks {
        task.await?;
    }
    Ok(())
}

/// Checks everything in the ledger.
pub(crate) async fn audit(ledger: Rc<Ledger>, workload: Workload, rng: Rng) -> turmoil::Result {
    let mut client = Client::new(ledger, rng);
    if client.ledger.topology.is_cluster() {
        health::await_whole(&mut client).await;
    }
    admin::audit(&mut client).await;
    consumer::audit(&mut client).await;
    group::audit(&mut client).await;
    if workload == Workload::Full {
        reader::audit(&mut client).await;
        copier::audit(&mut client).await;
    }
    producer::new_id(&mut client).await;
    Ok(())
}

fn wall_time() -> Timestamp {
    Timestamp(turmoil::since_epoch().expect("a simulation is running").as_millis() as i64)
}
