//! What a leader lets idempotent and transactional producers do.

use std::task::{Context, Waker};

use kampa_protocol::ProducerId;
use kampa_protocol::batch::{BatchBuilder, Marker, Outcome, RecordBatch};
use kampa_replication::{Acks, Ending, PartitionError};
use kampa_storage::AppendError;

use crate::rig::{Broker, NOW, led_by, pair};

const PRODUCER: ProducerId = ProducerId(1);

fn record(mut batch: BatchBuilder) -> RecordBatch {
    batch.push(NOW, None, Some(b"value"), &[]);
    batch.finish()
}

fn in_transaction(epoch: i16, sequence: i32) -> RecordBatch {
    record(BatchBuilder::new().producer(PRODUCER, epoch, sequence).transactional())
}

fn abort(epoch: i16, bumps_epoch: bool) -> Ending {
    Ending { producer: PRODUCER, epoch, marker: Marker { outcome: Outcome::Abort, coordinator_epoch: 0 }, bumps_epoch }
}

async fn lone_leader() -> Broker {
    let [leader, _] = pair().await;
    leader.assign(led_by(0, 0, &[0])).await;
    leader
}

#[tokio::test]
async fn a_retry_waits_for_its_original_to_be_replicated_and_is_known_to_the_next_leader() {
    let ([a, b], batch) = (pair().await, record(BatchBuilder::new().producer(PRODUCER, 0, 0)));
    a.assign(led_by(0, 0, &[0, 1])).await;
    let [(_, first), (retry, again)] = [(); 2].map(|()| a.partition.append(batch.clone(), NOW).unwrap());
    assert!(retry.is_duplicate && again == first);
    a.in_time(std::future::poll_fn(|cx| a.partition.poll_acknowledged(cx, Acks::Leader, again))).await.unwrap();
    assert!(a.partition.poll_acknowledged(&mut Context::from_waker(Waker::noop()), Acks::All, again).is_pending());

    b.assign(led_by(0, 0, &[0, 1])).await;
    a.in_time(a.partition.committed(again)).await.unwrap();
    b.assign(led_by(1, 1, &[1])).await;
    assert_eq!(b.partition.append(batch, NOW).unwrap().0, retry);
}

#[tokio::test]
async fn a_confirmed_write_is_refused_if_a_marker_has_come_since_it_was_asked_about() {
    let leader = lone_leader().await;
    let partition = &leader.partition;
    let permit = partition.permit(PRODUCER, 0).unwrap();
    partition.append_marker(abort(0, false), NOW).unwrap();
    let late = partition.append_transactional(Acks::All, in_transaction(0, 0), permit, false, NOW);
    assert!(matches!(late, Err(PartitionError::TransactionOver)));
}

#[tokio::test]
async fn a_transaction_of_version_2_begins_at_sequence_zero_and_outlives_a_late_copy_of_the_last_marker() {
    let leader = lone_leader().await;
    let partition = &leader.partition;
    let write = |epoch, sequence| {
        let permit = partition.permit(PRODUCER, epoch)?;
        partition.append_transactional(Acks::All, in_transaction(epoch, sequence), permit, true, NOW)
    };
    let Err(PartitionError::Refused(refusal)) = write(0, 1) else { panic!("a second batch has overtaken the first") };
    assert!(matches!(*refusal, AppendError::OutOfOrderSequence { expected: 0, .. }));

    write(0, 0).unwrap();
    partition.append_marker(abort(1, true), NOW).unwrap();
    write(1, 0).unwrap();
    assert!(matches!(partition.append_marker(abort(1, true), NOW), Err(PartitionError::Refused(_))));
    assert!(partition.log().producer(PRODUCER).unwrap().latest.transaction_start.is_some());
}
