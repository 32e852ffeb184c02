use kampa_config::agree;

use crate::{NONE, layer, load};

#[test]
fn the_safer_value_holds_and_the_controller_fills_in() {
    let cases = [
        (["min.insync.replicas=3", "min.insync.replicas=2"], "", "min.insync.replicas=3", 1),
        (["min.insync.replicas=1", ""], "", "", 1),
        (["min.insync.replicas=2", ""], "", "min.insync.replicas=2", 1),
        (["log.write.caching=true", ""], "log.write.caching=true", "", 1),
        (["delete.topic.enable=true", ""], "", "", 0),
        (["num.partitions=3", "num.partitions=3"], "num.partitions=9", "num.partitions=3", 0),
        (["", ""], "num.partitions=9", "num.partitions=9", 0),
    ];
    for (files, controller, wanted, complaints) in cases {
        let [a, b] = files.map(layer);
        let (agreed, disagreements) = agree(&[(1, &a), (2, &b)], &layer(controller));
        assert_eq!((agreed, disagreements.len()), (layer(wanted), complaints), "{files:?}");
    }
}

#[test]
fn a_disagreement_names_each_brokers_value() {
    let (_, disagreements) = agree(&[(1, &layer("delete.topic.enable=false")), (2, NONE)], NONE);
    let wanted = "brokers differ on delete.topic.enable (false on 1, unset on 2), so false holds for all";
    assert!(disagreements[0].to_string().starts_with(wanted), "{}", disagreements[0]);
}

#[test]
fn agreed_values_replace_the_files_and_leave_the_rest() {
    let (settings, _) = load("num.partitions=5\ndelete.topic.enable=false\nbroker.rack=r").unwrap();
    assert_eq!(settings.shared(), layer("num.partitions=5 delete.topic.enable=false"));
    let broker = settings.agreeing_to(&layer("num.partitions=2")).resolve(NONE, NONE).broker;
    assert_eq!((broker.num_partitions, broker.delete_topic_enable, broker.rack.as_deref()), (2, true, Some("r")));
}
