//! Clients that take more than their share of one broker. Each crowd has a host of its own.

#![expect(clippy::disallowed_methods, reason = "turmoil drives tokio's clock")]

use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use tokio::io::AsyncWriteExt;
use tokio::task::{JoinSet, spawn_local};
use tokio::time::timeout;
use turmoil::net::TcpStream;

use super::route::Target;
use super::{Client, consumer};
use crate::Event;
use crate::ledger::Ledger;
use crate::topology::{PORT, name_of};

/// Asks for whole logs while the broker cannot send them. Whatever arrives in the end must be right.
pub(crate) async fn stall(ledger: Rc<Ledger>, broker: i32, rng: Rng) -> turmoil::Result {
    let mut crowd = Client::new(ledger, rng);
    let consumers = Vec::from_iter((0..crowd.rng.u8(1..8)).map(|_| {
        let mut client = crowd.fork(Target::Broker(broker)).patient();
        spawn_local(async move {
            let id = client.choose_log(|_| true)?;
            let start = client.ledger.with_log(id, |log| log.start.requested)?;
            consumer::fetch(&mut client, id, start, 0).await?;
            client.ledger.count(Event::StalledFetchAnswered);
            Some(())
        })
    }));
    for consumer in consumers {
        consumer.await?;
    }
    Ok(())
}

/// Holds connections on which it says nothing, or only the beginning of a large request.
pub(crate) async fn flood(broker: i32, duration: Duration, mut rng: Rng) -> turmoil::Result {
    let mut connections = JoinSet::new();
    for _ in 0..rng.u8(20..100) {
        let claimed = 1_u32 << rng.u8(12..24);
        let beginning = [&claimed.to_be_bytes()[..], &[0; 2_000]].concat();
        let said = if rng.bool() { 0 } else { rng.usize(..beginning.len()) };
        connections.spawn_local(timeout(duration, async move {
            let mut stream = TcpStream::connect((name_of(broker), PORT)).await.ok()?;
            stream.write_all(&beginning[..said]).await.ok()?;
            std::future::pending::<Option<()>>().await
        }));
    }
    connections.join_all().await;
    Ok(())
}
