//! Creating, growing, listing and deleting topics.

use kampa_harness::requests;
use kampa_protocol::messages::create_partitions::*;
use kampa_protocol::messages::create_topics::*;
use kampa_protocol::messages::delete_topics::*;
use kampa_protocol::messages::describe_topic_partitions::*;
use kampa_protocol::messages::metadata::*;
use kampa_protocol::{ErrorCode, Uuid};

use crate::fixture::*;

fn topic_count(broker: &mut Broker, version: i16, topics: Option<Vec<MetadataRequestTopic>>) -> usize {
    broker.call(version, &MetadataRequest { topics, ..default() }).topics.len()
}

#[test]
fn an_empty_list_means_every_topic_only_in_version_zero() {
    let mut broker = Broker::with_topic(1, &[]);
    for (version, topics, expected) in [(0, Some(vec![]), 1), (1, Some(vec![]), 0), (1, None, 1)] {
        assert_eq!(topic_count(&mut broker, version, topics), expected, "v{version}");
    }
}

#[test]
fn a_topic_is_found_by_its_id() {
    let mut broker = Broker::with_topic(1, &[]);
    let known = broker.describe(TOPIC).topic_id;
    for (topic_id, expected) in
        [(known, (ErrorCode::NONE, Some(TOPIC))), (Uuid(77), (ErrorCode::UNKNOWN_TOPIC_ID, None))]
    {
        let topics = Some(vec![MetadataRequestTopic { topic_id, name: None, ..default() }]);
        let request = MetadataRequest { topics, include_topic_authorized_operations: true, ..default() };
        let found = broker.call(12, &request).topics.remove(0);
        assert_eq!((found.error_code, found.name.as_deref()), expected);
    }
}

#[test]
fn first_use_creates_a_topic_if_both_sides_allow_it() {
    for enabled in [true, false] {
        let mut broker = Broker::start(&format!("num.partitions=3\nauto.create.topics.enable={enabled}"));
        assert_eq!(broker.describe(TOPIC).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        let partitions = broker.call(12, &metadata_of(TOPIC, true)).topics[0].partitions.len();
        assert_eq!(
            (partitions, broker.offer(TOPIC, 2, &batch(&["a"])).is_ok()),
            (if enabled { 3 } else { 0 }, enabled)
        );
    }
}

#[test]
fn a_name_cannot_leave_the_data_folder() {
    let mut broker = Broker::start("");
    for name in ["", ".", "..", "../out", "a/b", "a\\b", "a\0b", "主题", &"x".repeat(250)] {
        let created = broker.call(7, &requests::create_topic(name, 1, &[])).topics[0].error_code;
        let used = broker.call(12, &metadata_of(name, true)).topics[0].error_code;
        assert_eq!([created, used], [ErrorCode::INVALID_TOPIC_EXCEPTION; 2], "{name:?}");
    }
    assert_eq!(topic_count(&mut broker, 12, None), 0);
    assert!(!broker.server.folder().join("out-0").exists());

    let longest = "x".repeat(249);
    broker.create(&longest, 1, &[]);
    assert_eq!(broker.offer(&longest, 0, &batch(&["a"])), Ok(0));
    assert_eq!(broker.delete(&longest), ErrorCode::NONE);
}

#[test]
fn a_refused_or_rehearsed_topic_is_not_created() {
    let mut broker = Broker::start("");
    broker.create("a.b", 1, &[]);
    let sized = |num_partitions, replication_factor| CreatableTopic {
        name: TOPIC.into(),
        num_partitions,
        replication_factor,
        ..default()
    };
    let placed = |partition_index, brokers: &[i32]| CreatableTopic {
        assignments: vec![CreatableReplicaAssignment { partition_index, broker_ids: brokers.into(), ..default() }],
        ..sized(-1, -1)
    };
    let set = |name: &str, value: Option<&str>| CreatableTopic {
        configs: vec![CreatableTopicConfig { name: name.into(), value: value.map(Into::into), ..default() }],
        ..sized(1, 1)
    };
    let named = |name: &str| CreatableTopic { name: name.into(), ..sized(1, 1) };
    let cases = [
        (vec![sized(-1, -1)], ErrorCode::NONE),
        (vec![placed(0, &[1])], ErrorCode::NONE),
        (vec![named("a.b")], ErrorCode::TOPIC_ALREADY_EXISTS),
        (vec![named("a_b")], ErrorCode::INVALID_TOPIC_EXCEPTION),
        (vec![named("__cluster_metadata")], ErrorCode::INVALID_REQUEST),
        (vec![sized(1, 1), sized(2, 1)], ErrorCode::INVALID_REQUEST),
        (vec![sized(0, 1)], ErrorCode::INVALID_PARTITIONS),
        (vec![sized(-2, 1)], ErrorCode::INVALID_PARTITIONS),
        (vec![sized(i32::MAX, 1)], ErrorCode::POLICY_VIOLATION),
        (vec![sized(1, 0)], ErrorCode::INVALID_REPLICATION_FACTOR),
        (vec![sized(1, 2)], ErrorCode::INVALID_REPLICATION_FACTOR),
        (vec![CreatableTopic { num_partitions: 1, ..placed(0, &[1]) }], ErrorCode::INVALID_REQUEST),
        (vec![placed(1, &[1])], ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (vec![placed(0, &[])], ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (vec![placed(0, &[2])], ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (vec![placed(0, &[1, 1])], ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (vec![set("retention.ms", None)], ErrorCode::INVALID_CONFIG),
        (vec![set("retention.ms", Some("soon"))], ErrorCode::INVALID_CONFIG),
        (vec![set("colour", Some("red"))], ErrorCode::INVALID_CONFIG),
    ];
    for (topics, expected) in cases {
        let request = CreateTopicsRequest { topics, validate_only: expected == ErrorCode::NONE, ..default() };
        assert_eq!(broker.call(7, &request).topics[0].error_code, expected, "{request:?}");
    }
    assert_eq!(topic_count(&mut broker, 12, None), 1);
}

#[test]
fn a_topic_grows_and_its_new_partitions_work_at_once() {
    let mut broker = Broker::with_topic(2, &[]);
    let to = |name: &str, count| CreatePartitionsTopic { name: name.into(), count, assignments: None, ..default() };
    let on = |count, id| CreatePartitionsTopic {
        assignments: Some(vec![CreatePartitionsAssignment { broker_ids: vec![id], ..default() }]),
        ..to(TOPIC, count)
    };
    let steps = [
        (vec![to(TOPIC, 9)], true, ErrorCode::NONE),
        (vec![to(TOPIC, 2)], false, ErrorCode::INVALID_PARTITIONS),
        (vec![to(TOPIC, -1)], false, ErrorCode::INVALID_PARTITIONS),
        (vec![to("missing", 3)], false, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (vec![to(TOPIC, 3), to(TOPIC, 4)], false, ErrorCode::INVALID_REQUEST),
        (vec![on(4, 1)], false, ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (vec![on(3, 2)], false, ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (vec![on(3, 1)], false, ErrorCode::NONE),
        (vec![to(TOPIC, 4)], false, ErrorCode::NONE),
    ];
    for (topics, validate_only, expected) in steps {
        let request = CreatePartitionsRequest { topics, validate_only, timeout_ms: 30_000, ..default() };
        assert_eq!(broker.call(3, &request).results[0].error_code, expected, "{request:?}");
    }
    assert_eq!(broker.offer(TOPIC, 3, &batch(&["a"])), Ok(0));
    assert_eq!(broker.describe(TOPIC).partitions.len(), 4);
}

#[test]
fn partitions_are_described_a_page_at_a_time() {
    let mut broker = Broker::with_topic(3, &[]);
    broker.create("later", 1, &[]);
    let mut request = DescribeTopicPartitionsRequest { response_partition_limit: 2, ..default() };
    for expected in [["events-0", "events-1"], ["events-2", "later-0"]] {
        let page = broker.call(0, &request);
        let names = page.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| format!("{}-{}", topic.name.as_ref().unwrap(), it.partition_index))
        });
        assert_eq!(names.collect::<Vec<_>>(), expected);
        request.cursor = page.next_cursor;
    }
    assert_eq!(request.cursor, None);
}

#[test]
fn deletion_has_one_result_for_each_topic() {
    let mut broker = Broker::with_topic(1, &[]);
    let id = broker.describe(TOPIC).topic_id;
    let topic = |name: Option<&str>, topic_id| DeleteTopicState { name: name.map(Into::into), topic_id, ..default() };
    let cases = [
        (vec![topic(Some("missing"), Uuid::ZERO)], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (vec![topic(None, Uuid(77))], ErrorCode::UNKNOWN_TOPIC_ID),
        (vec![topic(None, Uuid::ZERO)], ErrorCode::INVALID_REQUEST),
        (vec![topic(Some(TOPIC), id)], ErrorCode::INVALID_REQUEST),
        (vec![topic(Some(TOPIC), Uuid::ZERO); 2], ErrorCode::INVALID_REQUEST),
        (vec![topic(None, id)], ErrorCode::NONE),
    ];
    for (topics, expected) in cases {
        let request = DeleteTopicsRequest { topics, timeout_ms: 30_000, ..default() };
        let codes: Vec<_> = broker.call(6, &request).responses.iter().map(|result| result.error_code).collect();
        assert_eq!(codes, [expected], "{request:?}");
    }
    assert_eq!(topic_count(&mut broker, 12, None), 0);
}

#[test]
fn a_topic_inherits_nothing_from_its_deleted_namesake() {
    let mut broker = Broker::with_topic(1, &[]);
    broker.find_coordinator();
    broker.append(&batch(&["old", "older"]));
    assert_eq!([broker.commit(TOPIC, 2), broker.delete(TOPIC)], [ErrorCode::NONE; 2]);
    broker.create(TOPIC, 1, &[]);
    assert_eq!((broker.append(&batch(&["new"])), broker.committed().committed_offset), (0, -1));
    broker.restart(Stop::Kill);
    assert_eq!(values(&broker.read(TOPIC, 0, 0)), ["new"]);
    assert_eq!(broker.committed().committed_offset, -1);
}

#[test]
fn deletion_can_be_switched_off() {
    let mut broker = Broker::start("delete.topic.enable=false");
    broker.create(TOPIC, 1, &[]);
    assert_eq!(broker.delete(TOPIC), ErrorCode::TOPIC_DELETION_DISABLED);
    assert_eq!(broker.append(&batch(&["a"])), 0);
}

#[test]
fn a_file_in_the_way_takes_only_its_own_partition_offline() {
    let mut broker = Broker::start("");
    std::fs::write(broker.server.data_dir().join("notes-0"), "keep me").unwrap();
    broker.create("notes", 2, &[]);
    broker.create("kampa-journal", 2, &[]);
    for _ in 0..2 {
        assert_eq!(broker.offer("notes", 0, &batch(&["a"])), Err(ErrorCode::KAFKA_STORAGE_ERROR));
        for (topic, partition) in [("notes", 1), ("kampa-journal", 0), ("kampa-journal", 1)] {
            broker.offer(topic, partition, &batch(&["a"])).unwrap();
        }
        broker.restart(Stop::Kill);
    }
    assert_eq!(std::fs::read(broker.server.data_dir().join("notes-0")).unwrap(), b"keep me");
}
