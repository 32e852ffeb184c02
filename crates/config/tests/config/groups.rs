use kampa_config::GroupDefaults;

use crate::{assert_each_stops, layer};

#[test]
fn a_group_takes_its_own_value_within_bounds_and_otherwise_the_clusters() {
    let cluster = &layer("group.consumer.assignment.interval.ms=7");
    let agreed = &layer("group.consumer.assignment.interval.ms=8 group.consumer.max.session.timeout.ms=50000");
    let settings = GroupDefaults { cluster, agreed }.resolve(&layer("consumer.session.timeout.ms=55000"));
    let times = [settings.session_timeout, settings.heartbeat_interval, settings.assignment_interval];
    assert_eq!(times.map(|time| time.as_millis()), [50_000, 5000, 7]);
}

#[test]
fn defaults_that_could_not_work_stop_the_start() {
    assert_each_stops(&[
        (
            "group.consumer.heartbeat.interval.ms=100",
            "f:1: group.consumer.heartbeat.interval.ms cannot be \"100\"; it must be from 5000 (group.consumer.min.",
        ),
        (
            "group.consumer.heartbeat.interval.ms=45000\ngroup.consumer.max.heartbeat.interval.ms=45000",
            "f:1: group.consumer.heartbeat.interval.ms: it is not below group.consumer.session.timeout.ms",
        ),
        ("group.consumer.assignors=", "f:1: group.consumer.assignors: it is empty"),
        ("group.consumer.assignors=com.example.Mine", "f:1: group.consumer.assignors cannot be"),
    ]);
}
