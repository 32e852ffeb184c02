//! Real clients commit and abort records and offsets, and fence one another.

use kampa_interop::{Broker, Driver, Release};

crate::cases!(only_what_is_committed_counts {
    java_4_4: Driver::Java(Release::V4_4);
    java_2_1: Driver::Java(Release::V2_1);
    librdkafka: Driver::Librdkafka;
});

fn only_what_is_committed_counts(driver: Driver) {
    let broker = Broker::start();
    broker.create_topic("t", 1, &[]);
    let steps = "old init, old begin, old send a, old send b, old offset moved 1, old commit,
        old begin, old send aborted, old offset moved 2, old offset unmoved 1, old abort,
        old begin, old send torn, old offset moved 3, new init, old commit,
        new begin, new send c, new commit,
        moved read c, unmoved read c";
    assert_eq!(driver.transact(&broker, "t", steps), "old\tfenced\nmoved\tb,c\nunmoved\ta,b,c\n");
}
