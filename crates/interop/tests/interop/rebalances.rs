//! Two real consumers share a topic.

use std::collections::BTreeSet;

use kampa_interop::Change::{Assigned, Revoked};
use kampa_interop::{Broker, Driver, Member, Release};

const JAVA: Driver = Driver::Java(Release::V4_4);
const JAVA_RANGE: &str = "partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor";
const JAVA_COOPERATIVE: &str =
    "partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor";
const LIBRDKAFKA_RANGE: &str = "partition.assignment.strategy=range";
const LIBRDKAFKA_COOPERATIVE: &str = "partition.assignment.strategy=cooperative-sticky";

crate::cases!(eager_members_give_up_everything {
    java: JAVA, JAVA_RANGE;
    librdkafka: Driver::Librdkafka, LIBRDKAFKA_RANGE;
});

crate::cases!(cooperative_members_give_up_only_what_moves {
    java: JAVA, JAVA_COOPERATIVE;
    librdkafka: Driver::Librdkafka, LIBRDKAFKA_COOPERATIVE;
});

crate::cases!(a_static_member_restarts_without_a_rebalance {
    java: JAVA, JAVA_RANGE;
    librdkafka: Driver::Librdkafka, LIBRDKAFKA_RANGE;
});

const TOPIC: &str = "shared";
const GROUP: &str = "pair";

fn eager_members_give_up_everything(driver: Driver, assignor: &str) {
    let Pair { broker, mut first, second, kept, .. } = Pair::form(driver, &[assignor], &[assignor]);
    assert_eq!(broker.group(GROUP).protocol_data, "range");
    second.close();
    let all = first.wait_for_share(4);
    let expected = [Assigned(all.clone()), Revoked(all.clone()), Assigned(kept.clone()), Revoked(kept), Assigned(all)];
    assert_eq!(first.history(), expected);
}

fn cooperative_members_give_up_only_what_moves(driver: Driver, assignor: &str) {
    let Pair { broker, mut first, second, moved, .. } = Pair::form(driver, &[assignor], &[assignor]);
    assert_eq!(broker.group(GROUP).protocol_data, "cooperative-sticky");
    second.close();
    let all = first.wait_for_share(4);
    assert_eq!(first.history(), [Assigned(all), Revoked(moved.clone()), Assigned(moved)]);
}

fn a_static_member_restarts_without_a_rebalance(driver: Driver, assignor: &str) {
    // However slow the restart, the session outlasts it.
    let settings = |instance| [assignor, instance, "session.timeout.ms=300000"];
    let [steady, restarting] = ["group.instance.id=steady", "group.instance.id=restarting"].map(settings);
    let Pair { broker, first, second, moved, .. } = Pair::form(driver, &steady, &restarting);
    let member_id = || {
        let members = broker.group(GROUP).members;
        assert_eq!(members.len(), 2);
        members
            .into_iter()
            .find(|member| member.group_instance_id.as_deref() == Some("restarting"))
            .map(|m| m.member_id)
    };
    let (history, old_id) = (first.history(), member_id().expect("the instance is a member"));

    second.close();
    let mut second = Member::join(driver, &broker, TOPIC, GROUP, &restarting);
    assert_eq!(second.wait_for_share(2), moved);
    // An eager member reports its revocation before it rejoins, so before any rebalance could have ended.
    assert_eq!(first.history(), history);
    assert!(member_id().is_some_and(|id| id != old_id), "the new process has replaced the old one");
}

/// A stable group of two, in which the second member has taken over half of the first one's four partitions.
struct Pair {
    broker: Broker,
    first: Member,
    second: Member,
    kept: BTreeSet<i32>,
    moved: BTreeSet<i32>,
}

impl Pair {
    fn form(driver: Driver, first_settings: &[&str], second_settings: &[&str]) -> Self {
        let broker = Broker::start();
        broker.create_topic(TOPIC, 4, &[]);
        let mut first = Member::join(driver, &broker, TOPIC, GROUP, first_settings);
        let all = first.wait_for_share(4);
        let mut second = Member::join(driver, &broker, TOPIC, GROUP, second_settings);
        let (moved, kept) = (second.wait_for_share(2), first.wait_for_share(2));
        assert_eq!(&kept | &moved, all);
        let group = broker.group(GROUP);
        assert_eq!((group.group_state.as_str(), group.members.len()), ("Stable", 2));
        Self { broker, first, second, kept, moved }
    }
}
