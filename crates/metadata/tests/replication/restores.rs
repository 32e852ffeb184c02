//! Brokers and metadata that come back from the past.

use kampa_metadata::Record;
use kampa_protocol::{LeaderEpoch, Offset, Timestamp};

use super::*;

#[test]
fn a_copied_folder_costs_a_replica_its_standing_until_it_is_in_sync() {
    let mut cluster = Cluster::new(&[1, 2], &[]);
    // Builds that know no birthmark give zero.
    for (birthmark, restored) in [(5, &[][..]), (5, &[]), (0, &[]), (5, &[]), (6, &[2])] {
        let mut again = registration(0, true);
        again.directories[0].birthmark = birthmark;
        cluster.0.register_broker(BrokerId(2), again, |_| true).unwrap();
        assert_eq!(numbers(&cluster.state().restored), restored);
    }
    assert_eq!(cluster.show(), "1@0 [1] []");
    cluster.set_isr(&[1, 2]).unwrap();
    assert_eq!(cluster.state().restored, []);
}

#[test]
fn after_a_recovery_even_a_replica_that_was_out_of_sync_is_waited_for_and_may_lead() {
    let mut cluster = Cluster::new(&[1, 2], &[]);
    cluster.0.form_cluster(Uuid(3));
    cluster.set_isr(&[1]).unwrap();
    let later = Some(LeaderEpoch(7));
    assert!(cluster.0.check_log(PARTITION, later).is_err());

    // A clock that has gone back must not let an earlier recovery outrank a later one.
    [50, 10].into_iter().for_each(|now| cluster.0.recover(Timestamp(now)));
    let mut stored = ClusterImage::default();
    stored.replay(0, &Record::decode_all(Record::encode_all(&cluster.0.image().to_records())).unwrap());
    assert_eq!(stored.recovered_at(), Timestamp(51));
    assert_eq!(cluster.0.check_log(PARTITION, later), Ok(()));

    let logs = [(BrokerId(1), Some(LeaderEpoch(0)), Offset(9)), (BrokerId(2), later, Offset(5))];
    for (id, elected) in [(1, None), (2, Some(BrokerId(2)))] {
        cluster.start(id, 0, true);
        assert_eq!(cluster.0.elect_best(PARTITION, &logs), elected);
    }
}
