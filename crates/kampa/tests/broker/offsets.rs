//! Finding offsets by time and by leader epoch.

use kampa_harness::requests;
use kampa_protocol::ErrorCode;
use kampa_protocol::batch::{BatchBuilder, Compression, TimestampType};
use kampa_protocol::messages::list_offsets::ListOffsetsPartition;
use kampa_protocol::messages::offset_for_leader_epoch::*;

use crate::fixture::*;

const MAX_TIMESTAMP: i64 = -3;

#[test]
fn a_time_finds_the_exact_record() {
    let mut broker = Broker::with_topic(1, &[]);
    assert_eq!([0, MAX_TIMESTAMP, EARLIEST, LATEST].map(|time| broker.list_offset(TOPIC, time).offset), [-1, -1, 0, 0]);
    broker.append(&timed_batch(BatchBuilder::new(), &[10, 30, 20]));
    broker.append(&timed_batch(BatchBuilder::new().compression(Compression::Zstd), &[40, 60, 50]));
    let cases = [
        (0, 0, 10),
        (11, 1, 30),
        (31, 3, 40),
        (60, 4, 60),
        (61, -1, -1),
        (MAX_TIMESTAMP, 4, 60),
        (EARLIEST, 0, -1),
        (LATEST, 6, -1),
        (-4, 0, -1),
        (-5, -1, -1),
        (-6, -1, -1),
    ];
    for (time, offset, timestamp) in cases {
        let found = broker.list_offset(TOPIC, time);
        assert_eq!((found.error_code, found.offset, found.timestamp), (ErrorCode::NONE, offset, timestamp), "{time}");
    }
}

#[test]
fn append_time_replaces_the_producers_in_the_batch_and_the_index() {
    let mut broker = Broker::with_topic(1, &[("message.timestamp.type", "LogAppendTime")]);
    let appended_at = broker.produce(12, &requests::produce(TOPIC, 0, &batch(&["a"]))).log_append_time_ms;
    let stored = broker.first_batch(TOPIC).header;
    assert_eq!((stored.timestamp_type(), stored.max_timestamp.0), (TimestampType::LogAppendTime, appended_at));
    let found = broker.list_offset(TOPIC, stored.base_timestamp.0.min(appended_at - 1) + 1);
    assert_eq!((found.offset, found.timestamp), (0, appended_at));
}

#[test]
fn a_bad_lookup_gets_its_error() {
    let mut broker = Broker::with_topic(1, &[]);
    let at = |timestamp| ListOffsetsPartition { timestamp, ..default() };
    let cases = [
        (11, "missing", vec![at(LATEST)], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (11, TOPIC, vec![at(LATEST), at(EARLIEST)], ErrorCode::INVALID_REQUEST),
        (11, TOPIC, vec![ListOffsetsPartition { current_leader_epoch: 1, ..at(0) }], ErrorCode::UNKNOWN_LEADER_EPOCH),
        (11, TOPIC, vec![at(-99)], ErrorCode::UNSUPPORTED_VERSION),
        (6, TOPIC, vec![at(MAX_TIMESTAMP)], ErrorCode::UNSUPPORTED_VERSION),
    ];
    for (version, topic, wanted, expected) in cases {
        assert_eq!(broker.list_offsets(version, topic, wanted.clone()).error_code, expected, "{wanted:?}");
    }
}

fn end_of(broker: &mut Broker, leader_epoch: i32, current_leader_epoch: i32) -> Result<(i32, i64), ErrorCode> {
    let partitions = vec![OffsetForLeaderPartition { leader_epoch, current_leader_epoch, ..default() }];
    let topics = vec![OffsetForLeaderTopic { topic: TOPIC.into(), partitions, ..default() }];
    let end = &broker.call(4, &OffsetForLeaderEpochRequest { topics, ..default() }).topics[0].partitions[0];
    end.error_code.into_result().map(|()| (end.leader_epoch, end.end_offset))
}

#[test]
fn each_start_leads_in_a_new_epoch_and_remembers_where_the_others_ended() {
    let mut broker = Broker::with_topic(1, &[]);
    assert_eq!([-1, 0, 1].map(|epoch| end_of(&mut broker, epoch, 0)), [Ok((-1, -1)), Ok((0, 0)), Ok((-1, -1))]);
    let mut epochs = vec![0];
    for stop in [Stop::Clean, Stop::Kill] {
        broker.append(&batch(&["a"]));
        broker.restart(stop);
        epochs.push(broker.describe(TOPIC).partitions[0].leader_epoch);
    }
    assert!(epochs.is_sorted_by(|earlier, later| earlier < later), "{epochs:?}");
    for (&epoch, end) in epochs.iter().zip([1, 2, 2]) {
        assert_eq!(end_of(&mut broker, epoch, epochs[2]), Ok((epoch, end)));
    }
    assert_eq!(end_of(&mut broker, 0, epochs[1]), Err(ErrorCode::FENCED_LEADER_EPOCH));
    let mut fetch = requests::fetch(TOPIC, &[(0, 0)]);
    fetch.topics[0].partitions[0].current_leader_epoch = epochs[1];
    let latest = vec![ListOffsetsPartition { timestamp: LATEST, current_leader_epoch: epochs[1], ..default() }];
    let codes = [broker.fetch(12, &fetch).error_code, broker.list_offsets(11, TOPIC, latest).error_code];
    assert_eq!(codes, [ErrorCode::FENCED_LEADER_EPOCH; 2]);
    assert_eq!(broker.delete_records(TOPIC, 2), Ok(2));
    assert_eq!(end_of(&mut broker, 0, -1), Ok((0, 2)), "an epoch from before the log ends where the log starts");
}
