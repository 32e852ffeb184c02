//! The clients. Each retries through faults, and checks every answer against the ledger.

mod admin;
mod client;
mod consumer;
mod group;
mod health;
mod mover;
mod producer;
mod route;

use std::rc::Rc;

use fastrand::Rng;

use self::client::Client;
use crate::ledger::Ledger;

/// Uses the broker in every way at once, until the ledger says that work has ended.
pub(crate) async fn work(ledger: Rc<Ledger>, mut rng: Rng) -> turmoil::Result {
    let mut client = || Client::new(ledger.clone(), rng.fork());
    let tasks = [
        tokio::task::spawn_local(admin::work(client().patient())),
        tokio::task::spawn_local(producer::work(client(), 0, true)),
        // This one is still waiting when a deposed leader hears the news.
        tokio::task::spawn_local(producer::work(client().patient(), 1, true)),
        tokio::task::spawn_local(producer::work(client(), 2, false)),
        tokio::task::spawn_local(consumer::work(client())),
        tokio::task::spawn_local(group::work_alone(client().patient())),
        tokio::task::spawn_local(group::work_as_member(client().patient())),
        tokio::task::spawn_local(mover::work(client())),
        tokio::task::spawn_local(health::work(client())),
    ];
    for task in tasks {
        task.await?;
    }
    Ok(())
}

/// Checks everything in the ledger.
pub(crate) async fn audit(ledger: Rc<Ledger>, rng: Rng) -> turmoil::Result {
    let mut client = Client::new(ledger, rng);
    if client.ledger.topology.is_cluster() {
        health::await_whole(&mut client).await;
    }
    admin::audit(&mut client).await;
    consumer::audit(&mut client).await;
    group::audit(&mut client).await;
    producer::new_id(&mut client).await;
    Ok(())
}
