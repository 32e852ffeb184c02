//! Writers of keyed records: in transactions over several partitions, and outside them.

use fastrand::Rng;
use kampa_protocol::ErrorCode;
use kampa_protocol::batch::Outcome;

use super::admin::{self, ORDERS, TABLE};
use super::keyed::{self, Session};
use super::route::Target;
use super::transactor::Transactor;
use super::{Client, producer};
use crate::Event;
use crate::history::Entry;

/// Runs one instance of a transactional id after another. Two of these for one id make zombies of each other.
pub(super) async fn transact(mut client: Client, id: &'static str, lifetime_max: u8, absence_max_ms: u64) {
    admin::await_keyed_topics(&mut client).await;
    while client.ledger.is_working() {
        let mut transactor = Transactor::new(client.fork(Target::Any), id);
        for remaining in (0..client.rng.u8(1..=lifetime_max)).rev() {
            if client.ledger.is_working() {
                let crashes = remaining == 0 && client.rng.bool();
                transact_once(&mut transactor, crashes).await;
                client.pause(600).await;
            }
        }
        client.pause(absence_max_ms).await;
    }
}

async fn transact_once(transactor: &mut Transactor, crashes: bool) {
    let ledger = transactor.client.ledger.clone();
    let (orders, table) = (ledger.partitions_of(ORDERS), ledger.partitions_of(TABLE)[0]);
    let Some(mut transaction) = transactor.begin().await else { return };
    for batch in 0..transaction.client().rng.u8(1..=4) {
        let rng = &mut transaction.client().rng;
        // The first goes where nothing is compacted, so that a reader can always learn the outcome.
        let log = if batch > 0 && rng.bool() { table } else { orders[rng.usize(..orders.len())] };
        let keys = some_keys(rng);
        if rng.u8(..10) == 0 {
            return transaction.abort_while_writing(log, keys).await;
        }
        let dawdles = rng.u8(..12) == 0;
        transaction.write(log, keys).await;
        if dawdles {
            transaction.client().pause(1_500).await;
        }
    }
    if crashes {
        return ledger.count(Event::TransactionAbandoned);
    }
    let wished = Outcome::from_wire(transaction.client().rng.u8(..4) > 0);
    transaction.end(wished).await;
}

/// Sets and deletes keys as an idempotent producer, which learns the offset of every record.
pub(super) async fn update(mut client: Client) {
    admin::await_keyed_topics(&mut client).await;
    let (ledger, mut session) = (client.ledger.clone(), Session::new(producer::new_id(&mut client).await, 0));
    let table = ledger.partitions_of(TABLE)[0];
    client.aim(Target::LeaderOf(table));
    while ledger.is_working() {
        let transaction = ledger.history.borrow_mut().begin_committed();
        let entry = |((key, is_tombstone), serial)| Entry { transaction, serial, key, is_tombstone };
        let entries = Vec::from_iter(some_keys(&mut client.rng).into_iter().zip(0..).map(entry));
        let request = session.produce(&ledger, None, table, &entries);
        let settle = |response| (keyed::settle(&ledger, table, &entries, &response) == ErrorCode::NONE).then_some(());
        client.insist(13, &request, settle).await;
        client.pause(600).await;
    }
}

/// Each key is in use for a few seconds, so that no later write covers up what has become of it.
fn some_keys(rng: &mut Rng) -> Vec<(i64, bool)> {
    let oldest = turmoil::elapsed().as_millis() as i64 / 250;
    Vec::from_iter((0..rng.u8(1..=5)).map(|_| {
        let age = rng.i64(0..12);
        (oldest + 12 - age, rng.i64(0..12) < age)
    }))
}
