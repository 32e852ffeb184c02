//! Reading, long polls and fetch sessions.

use kampa_harness::requests;
use kampa_protocol::messages::fetch::*;
use kampa_protocol::{ErrorCode, Uuid};

use crate::fixture::*;

/// Outlasts the client's patience, so that only a wake-up can answer it.
fn endless(request: FetchRequest) -> FetchRequest {
    FetchRequest { max_wait_ms: i32::MAX, ..request }
}

/// Sends a long poll, and returns the step that reads its answer.
fn park(broker: &mut Broker, request: FetchRequest) -> impl FnOnce() -> FetchResponse + use<> {
    let mut client = broker.server.client();
    assert!(client.lists_a_broker());
    let id = client.send(12, &endless(request)).unwrap();
    // The round trip gives the broker its turn to read the poll.
    assert!(broker.client.lists_a_broker());
    move || client.receive::<FetchRequest>(12, id).unwrap()
}

fn in_session(session_id: i32, session_epoch: i32, positions: &[(i32, i64)]) -> FetchRequest {
    let mut request = FetchRequest { session_id, session_epoch, ..requests::fetch(TOPIC, positions) };
    request.topics.retain(|topic| !topic.partitions.is_empty());
    request
}

/// Each record, as `PARTITION:VALUE`.
fn delivered(response: &FetchResponse) -> Vec<String> {
    assert_eq!(response.error_code, ErrorCode::NONE);
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions
        .flat_map(|data| values(data).into_iter().map(|value| format!("{}:{value}", data.partition_index)))
        .collect()
}

#[test]
fn a_fetch_returns_whole_batches_and_the_bounds_of_the_log() {
    let mut broker = Broker::with_topic(1, &[]);
    broker.append(&batch(&["a", "b", "c"]));
    broker.append(&batch(&["d"]));
    assert_eq!(broker.delete_records(TOPIC, 1), Ok(1));
    for (offset, expected) in [(2, &["a", "b", "c", "d"][..]), (3, &["d"]), (4, &[])] {
        let data = broker.read(TOPIC, 0, offset);
        assert_eq!(values(&data), expected);
        assert_eq!((data.log_start_offset, data.last_stable_offset, data.high_watermark), (1, 4, 4));
    }
}

#[test]
fn only_the_first_batch_may_exceed_the_limits() {
    let mut broker = Broker::with_topic(2, &[]);
    for (partition, value) in [(0, "a"), (0, "b"), (1, "c")] {
        broker.offer(TOPIC, partition, &batch(&[value])).unwrap();
    }
    for (max_bytes, partition_max_bytes) in [(1, 1 << 20), (1 << 20, 1), (0, 0)] {
        let mut request = FetchRequest { max_bytes, ..requests::fetch(TOPIC, &[(0, 0), (1, 0)]) };
        request.topics[0].partitions.iter_mut().for_each(|wanted| wanted.partition_max_bytes = partition_max_bytes);
        assert_eq!(delivered(&broker.call(12, &request)), ["0:a"], "{max_bytes} {partition_max_bytes}");
    }
}

#[test]
fn an_error_is_answered_without_waiting() {
    let mut broker = Broker::with_topic(1, &[]);
    let cases = [
        (12, TOPIC, 0, 1, -1, ErrorCode::OFFSET_OUT_OF_RANGE),
        (12, TOPIC, 0, -1, -1, ErrorCode::OFFSET_OUT_OF_RANGE),
        (12, TOPIC, 0, 0, 1, ErrorCode::UNKNOWN_LEADER_EPOCH),
        (12, TOPIC, 1, 0, -1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (12, "missing", 0, 0, -1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (13, "", 0, 0, -1, ErrorCode::UNKNOWN_TOPIC_ID),
        (3, TOPIC, 0, 0, -1, ErrorCode::UNSUPPORTED_VERSION),
    ];
    for (version, topic, partition, offset, epoch, expected) in cases {
        let mut request = endless(requests::fetch(topic, &[(partition, offset)]));
        (request.topics[0].topic_id, request.topics[0].partitions[0].current_leader_epoch) = (Uuid(77), epoch);
        assert_eq!(broker.fetch(version, &request).error_code, expected, "v{version} {topic}-{partition}@{offset}");
    }
}

#[test]
fn a_long_poll_ends_with_enough_bytes_or_its_time_or_its_topic() {
    let mut broker = Broker::with_topic(2, &[]);
    let both = requests::fetch(TOPIC, &[(0, 0), (1, 0)]);
    let two_batches = 2 * batch(&["a"]).header.size() as i32;
    let (any, two) =
        (park(&mut broker, both.clone()), park(&mut broker, FetchRequest { min_bytes: two_batches, ..both.clone() }));
    broker.append(&batch(&["a"]));
    assert_eq!(delivered(&any()), ["0:a"]);
    let brief = FetchRequest { min_bytes: two_batches, max_wait_ms: 5, ..both };
    assert_eq!(delivered(&broker.call(12, &brief)), ["0:a"]);
    broker.offer(TOPIC, 1, &batch(&["b"])).unwrap();
    assert_eq!(delivered(&two()), ["0:a", "1:b"]);

    let orphan = park(&mut broker, requests::fetch(TOPIC, &[(0, 1)]));
    assert_eq!(broker.delete(TOPIC), ErrorCode::NONE);
    let code = orphan().responses[0].partitions[0].error_code;
    assert!(matches!(code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::NOT_LEADER_OR_FOLLOWER), "{code}");
}

#[test]
fn a_session_reports_only_news_from_the_partitions_that_it_still_has() {
    let mut broker = Broker::with_topic(2, &[]);
    let opened = broker.call(12, &in_session(0, 0, &[(0, 0), (1, 0)]));
    let id = opened.session_id;
    assert_eq!(opened.responses[0].partitions.len(), 2);
    assert_eq!(broker.call(12, &in_session(id, 1, &[])).responses, []);

    let poll = park(&mut broker, in_session(id, 2, &[]));
    broker.offer(TOPIC, 1, &batch(&["a"])).unwrap();
    assert_eq!(delivered(&poll()), ["1:a"]);

    broker.append(&batch(&["b"]));
    let forgotten_topics_data = vec![ForgottenTopic { topic: TOPIC.into(), partitions: vec![1], ..default() }];
    assert_eq!(delivered(&broker.call(12, &FetchRequest { forgotten_topics_data, ..in_session(id, 3, &[]) })), ["0:b"]);
}

#[test]
fn a_session_serves_its_partitions_in_turn() {
    let mut broker = Broker::with_topic(3, &[]);
    let id = broker.call(12, &in_session(0, 0, &[(0, 0), (1, 0), (2, 0)])).session_id;
    for partition in 0..3 {
        broker.offer(TOPIC, partition, &batch(&["a"])).unwrap();
    }
    let turn = |epoch| delivered(&broker.call(12, &FetchRequest { max_bytes: 1, ..in_session(id, epoch, &[]) }));
    assert_eq!((1..=4).flat_map(turn).collect::<Vec<_>>(), ["0:a", "1:a", "2:a", "0:a"]);
}

#[test]
fn a_session_takes_only_its_next_epoch() {
    let mut broker = Broker::with_topic(1, &[]);
    let id = broker.call(12, &in_session(0, 0, &[(0, 0)])).session_id;
    let steps = [
        (id, 2, ErrorCode::INVALID_FETCH_SESSION_EPOCH),
        (id ^ 1, 1, ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
        (id, 1, ErrorCode::NONE),
        (id, 1, ErrorCode::INVALID_FETCH_SESSION_EPOCH),
        (id, -1, ErrorCode::NONE),
        (id, 2, ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
    ];
    for (step, (id, epoch, expected)) in steps.into_iter().enumerate() {
        assert_eq!(broker.call(12, &in_session(id, epoch, &[])).error_code, expected, "step {step}");
    }
}

#[test]
fn a_session_cannot_switch_from_names_to_ids() {
    let mut broker = Broker::with_topic(1, &[]);
    let id = broker.call(12, &in_session(0, 0, &[(0, 0)])).session_id;
    assert_eq!(broker.call(13, &in_session(id, 1, &[])).error_code, ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
}

/// Some clients that can read zstd never went past version 4.
#[test]
fn every_version_reads_a_topic_that_is_stored_in_zstd() {
    let mut broker = Broker::with_topic(1, &[("compression.type", "zstd")]);
    broker.append(&batch(&["a"]));
    let mut request = requests::fetch(TOPIC, &[(0, 0)]);
    request.topics[0].topic_id = broker.describe(TOPIC).topic_id;
    for version in 4..=18 {
        assert_eq!(values(&broker.fetch(version, &request)), ["a"], "v{version}");
    }
}
