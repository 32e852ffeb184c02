//! Real consumers with `group.protocol=consumer`.

use kampa_interop::Change::{Assigned, Revoked};
use kampa_interop::{Broker, Driver, Member, Release};

const JAVA: Driver = Driver::Java(Release::V4_4);
const TOPIC: &str = "shared";
const GROUP: &str = "modern";

crate::cases!(members_hand_over_only_what_moves_and_a_static_one_keeps_its_share {
    java: JAVA;
    librdkafka: Driver::Librdkafka;
});

crate::cases!(a_classic_member_stays_while_its_group_changes_protocol_and_back {
    cooperative_java: JAVA, "org.apache.kafka.clients.consumer.CooperativeStickyAssignor", Driver::Librdkafka;
    eager_librdkafka: Driver::Librdkafka, "range", JAVA;
});

fn start() -> Broker {
    let broker =
        Broker::start_with("group.consumer.min.heartbeat.interval.ms=100\ngroup.consumer.heartbeat.interval.ms=100");
    broker.create_topic(TOPIC, 4, &[]);
    broker
}

fn join(driver: Driver, broker: &Broker, settings: &[&str]) -> Member {
    Member::join(driver, broker, TOPIC, GROUP, &[&[Member::CONSUMER_PROTOCOL], settings].concat())
}

fn members_hand_over_only_what_moves_and_a_static_one_keeps_its_share(driver: Driver) {
    let broker = start();
    let mut first = join(driver, &broker, &[]);
    let all = first.wait_for_share(4);
    let mut second = join(driver, &broker, &["group.instance.id=second"]);
    let moved = second.wait_for_share(2);

    second.close();
    let mut second = join(driver, &broker, &["group.instance.id=second"]);
    assert_eq!(second.wait_for_share(2), moved);
    assert_eq!(first.history(), [Assigned(all.clone()), Revoked(moved.clone())]);

    first.close();
    second.wait_for_share(4);
    assert_eq!(second.history(), [Assigned(moved.clone()), Assigned(&all - &moved)]);
}

fn a_classic_member_stays_while_its_group_changes_protocol_and_back(old: Driver, assignor: &str, new: Driver) {
    let broker = start();
    let mut old = Member::join(old, &broker, TOPIC, GROUP, &[&format!("partition.assignment.strategy={assignor}")]);
    let all = old.wait_for_share(4);
    let old_id = broker.group(GROUP).members.remove(0).member_id;

    let mut new = join(new, &broker, &[]);
    assert_eq!(&new.wait_for_share(2) | &old.wait_for_share(2), all);
    assert_eq!(broker.group(GROUP).members, [], "it is no classic group now");

    new.close();
    old.wait_for_share(4);
    assert_eq!(broker.group(GROUP).members.remove(0).member_id, old_id);
}

#[test]
fn an_expression_finds_a_topic_that_is_created_later() {
    let broker = start();
    let mut member = Member::join(Driver::Librdkafka, &broker, "^sh.*d", GROUP, &[Member::CONSUMER_PROTOCOL]);
    member.wait_for_share(4);
    broker.create_topic("shipped", 6, &[]);
    member.wait_for_share(6);
}
