//! Describing settings, and changing them while the broker runs.

use kampa_harness::requests;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::alter_configs as legacy;
use kampa_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use kampa_protocol::messages::describe_configs::*;
use kampa_protocol::messages::incremental_alter_configs::*;

use crate::fixture::*;

/// A resource's type and name.
type Resource<'a> = (i8, &'a str);

const THE_TOPIC: Resource = (2, TOPIC);
const THE_BROKER: Resource = (4, "1");
const THE_GROUP: Resource = (32, GROUP);
const ALL_BROKERS: Resource = (4, "");

const FROM_TOPIC: i8 = 1;
const FROM_BROKER: i8 = 2;
const FROM_ALL_BROKERS: i8 = 3;
const FROM_FILE: i8 = 4;
const FROM_DEFAULT: i8 = 5;
const FROM_GROUP: i8 = 8;

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;

fn describe(broker: &mut Broker, (resource_type, name): Resource, key: Option<&str>) -> DescribeConfigsResult {
    let configuration_keys = key.map(|key| vec![key.into()]);
    let resource =
        DescribeConfigsResource { resource_type, resource_name: name.into(), configuration_keys, ..default() };
    broker.call(4, &DescribeConfigsRequest { resources: vec![resource], ..default() }).results.remove(0)
}

#[track_caller]
fn assert_setting(broker: &mut Broker, resource: Resource, key: &str, value: &str, source: i8) {
    let entry = describe(broker, resource, Some(key)).configs.remove(0);
    assert_eq!((entry.value.as_deref(), entry.config_source), (Some(value), source), "{key}");
}

fn alter(broker: &mut Broker, resource: Resource, config_operation: i8, key: &str, value: Option<&str>) -> ErrorCode {
    let configs =
        vec![AlterableConfig { name: key.into(), config_operation, value: value.map(Into::into), ..default() }];
    let resource =
        AlterConfigsResource { resource_type: resource.0, resource_name: resource.1.into(), configs, ..default() };
    broker.call(1, &IncrementalAlterConfigsRequest { resources: vec![resource], ..default() }).responses[0].error_code
}

#[test]
fn settings_are_listed_with_their_sources_and_creation_returns_the_same() {
    let mut broker = Broker::start("num.partitions=3");
    let created = broker.call(7, &requests::create_topic(TOPIC, 1, &[("segment.ms", "60000")])).topics.remove(0);
    let created = created.configs.unwrap().into_iter().map(|it| (it.name, it.value, it.config_source));
    let described =
        describe(&mut broker, THE_TOPIC, None).configs.into_iter().map(|it| (it.name, it.value, it.config_source));
    assert_eq!(created.collect::<Vec<_>>(), described.collect::<Vec<_>>());
    assert_setting(&mut broker, THE_TOPIC, "segment.ms", "60000", FROM_TOPIC);
    assert_setting(&mut broker, THE_TOPIC, "cleanup.policy", "delete", FROM_DEFAULT);
    assert_setting(&mut broker, THE_BROKER, "num.partitions", "3", FROM_FILE);
}

#[test]
fn a_change_takes_effect_at_once_and_survives_a_kill() {
    let mut broker = Broker::with_topic(1, &[]);
    let steps = [
        (ALL_BROKERS, SET, "message.max.bytes", "100", FROM_ALL_BROKERS),
        (THE_BROKER, SET, "message.max.bytes", "9000", FROM_BROKER),
        (THE_TOPIC, SET, "max.message.bytes", "200", FROM_TOPIC),
        (THE_TOPIC, DELETE, "max.message.bytes", "9000", FROM_BROKER),
    ];
    for (resource, operation, key, limit, source) in steps {
        assert_eq!(alter(&mut broker, resource, operation, key, Some(limit)), ErrorCode::NONE);
        let fits = |broker: &mut Broker| broker.offer(TOPIC, 0, &batch(&["x".repeat(1_000)])).is_ok();
        let at_once = fits(&mut broker);
        broker.restart(Stop::Kill);
        assert_eq!([at_once, fits(&mut broker)], [limit == "9000"; 2], "{resource:?}");
        assert_setting(&mut broker, THE_TOPIC, "max.message.bytes", limit, source);
    }
}

#[test]
fn a_bad_change_gets_its_error() {
    let mut broker = Broker::with_topic(1, &[]);
    let cases = [
        (THE_TOPIC, SET, "segment.ms", Some("soon"), ErrorCode::INVALID_CONFIG),
        (THE_TOPIC, SET, "colour", Some("red"), ErrorCode::INVALID_CONFIG),
        (THE_TOPIC, APPEND, "segment.ms", Some("1"), ErrorCode::INVALID_CONFIG),
        (THE_TOPIC, SET, "segment.ms", None, ErrorCode::INVALID_REQUEST),
        (THE_BROKER, SET, "node.id", Some("2"), ErrorCode::INVALID_REQUEST),
        ((2, "missing"), SET, "segment.ms", Some("1"), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        ((4, "one"), SET, "message.max.bytes", Some("1"), ErrorCode::INVALID_REQUEST),
        ((99, "x"), SET, "segment.ms", Some("1"), ErrorCode::INVALID_REQUEST),
    ];
    for (resource, operation, key, value, expected) in cases {
        assert_eq!(alter(&mut broker, resource, operation, key, value), expected, "{resource:?} {key}={value:?}");
    }
    assert_setting(&mut broker, THE_TOPIC, "segment.ms", "604800000", FROM_DEFAULT);
}

#[test]
fn only_what_exists_is_described() {
    let mut broker = Broker::start("");
    let cases = [
        ((2, "missing"), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        ((2, "a/b"), ErrorCode::INVALID_TOPIC_EXCEPTION),
        ((4, "2"), ErrorCode::INVALID_REQUEST),
        ((32, GROUP), ErrorCode::NONE),
        ((99, "x"), ErrorCode::INVALID_REQUEST),
    ];
    for (resource, expected) in cases {
        assert_eq!(describe(&mut broker, resource, None).error_code, expected, "{resource:?}");
    }
}

#[test]
fn the_older_api_resets_whatever_it_leaves_out() {
    let mut broker = Broker::with_topic(1, &[("segment.ms", "60000")]);
    let configs = vec![legacy::AlterableConfig { name: "retention.ms".into(), value: Some("5".into()), ..default() }];
    let resource =
        legacy::AlterConfigsResource { resource_type: THE_TOPIC.0, resource_name: TOPIC.into(), configs, ..default() };
    for (validate_only, value, source) in [(true, "60000", FROM_TOPIC), (false, "604800000", FROM_DEFAULT)] {
        let request = legacy::AlterConfigsRequest { resources: vec![resource.clone()], validate_only, ..default() };
        assert_eq!(broker.call(2, &request).responses[0].error_code, ErrorCode::NONE);
        assert_setting(&mut broker, THE_TOPIC, "segment.ms", value, source);
    }
    assert_setting(&mut broker, THE_TOPIC, "retention.ms", "5", FROM_TOPIC);
}

#[test]
fn a_groups_own_setting_is_bounded_by_the_file_and_paces_its_members_across_a_crash() {
    const KEY: &str = "consumer.heartbeat.interval.ms";
    let mut broker = Broker::start("group.consumer.min.heartbeat.interval.ms=1000");
    broker.find_coordinator();
    let mut heartbeat = ConsumerGroupHeartbeatRequest {
        group_id: GROUP.into(),
        member_id: "m".into(),
        rebalance_timeout_ms: 1000,
        subscribed_topic_names: Some(vec![TOPIC.into()]),
        topic_partitions: Some(Vec::new()),
        ..default()
    };
    let joined = broker.call(1, &heartbeat);
    assert_eq!((joined.error_code, joined.heartbeat_interval_ms), (ErrorCode::NONE, 5000));
    heartbeat.member_epoch = joined.member_epoch;

    for (key, value) in [(KEY, "999"), (KEY, "15001"), ("colour", "red")] {
        assert_eq!(alter(&mut broker, THE_GROUP, SET, key, Some(value)), ErrorCode::INVALID_CONFIG, "{key}={value}");
    }
    assert_eq!(alter(&mut broker, THE_GROUP, SET, KEY, Some("1000")), ErrorCode::NONE);
    assert_eq!(broker.call(1, &heartbeat).heartbeat_interval_ms, 1000);
    broker.restart(Stop::Kill);
    broker.find_coordinator();
    let described = describe(&mut broker, THE_GROUP, Some(KEY)).configs.remove(0);
    assert_eq!((described.value.as_deref(), described.config_source), (Some("1000"), FROM_GROUP));
    let resumed = broker.call(1, &heartbeat);
    assert_eq!((resumed.member_epoch, resumed.heartbeat_interval_ms), (joined.member_epoch, 1000));
}
