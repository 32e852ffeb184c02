//! What the controller makes of a broker that starts.

use kampa_metadata::{RegisterError, Registration};
use kampa_protocol::{BrokerId, Uuid};

use crate::{CACHING, Cluster, empty, overrides, registration};

const LEADS: &str = "2@4 [2] [3]";
const WAITS: &str = "-1@3 [] [3]";

impl Cluster {
    /// The partition once every replica has stopped, and broker 2, which was eligible, has started again.
    fn after_restart(&mut self, registration: Registration, holds_it: bool) -> String {
        self.fence(&[1, 2, 3]);
        self.0.register_broker(BrokerId(2), registration, |_| holds_it).unwrap();
        self.show()
    }

    fn start_with(&mut self, id: i32, file: &[(&str, &str)]) {
        let registration = Registration { settings: overrides(file), ..registration(0, true) };
        self.0.register_broker(BrokerId(id), registration, |_| true).unwrap();
    }
}

#[test]
fn a_replica_without_its_folder_is_not_eligible() {
    for (holds_it, expected) in [(true, LEADS), (false, WAITS)] {
        assert_eq!(Cluster::new(&[1, 2, 3], &[]).after_restart(registration(0, true), holds_it), expected);
    }
}

#[test]
fn a_restored_disk_is_not_eligible_though_it_was_stopped_cleanly() {
    for (progress, expected) in [(50, LEADS), (49, WAITS)] {
        let mut cluster = Cluster::new(&[1, 2, 3], &[]);
        cluster.0.note_progress(BrokerId(2), cluster.epoch(BrokerId(2)), 50, 0);
        assert_eq!(cluster.after_restart(Registration { progress, ..registration(0, true) }, true), expected);
    }
}

#[test]
fn caching_that_was_switched_off_counts_until_the_broker_has_synced() {
    for (applied, expected) in [(0, WAITS), (1, LEADS)] {
        let mut cluster = Cluster::new(&[1, 2, 3], &[CACHING]);
        cluster.0.set_topic_configs(&cluster.0.topic("t").unwrap(), overrides(&[])).unwrap();
        cluster.0.note_progress(BrokerId(2), cluster.epoch(BrokerId(2)), 0, applied);
        assert_eq!(cluster.after_restart(registration(0, false), true), expected);
    }
}

#[test]
fn a_repeated_registration_is_no_restart() {
    let mut cluster = Cluster::new(&[1], &[]);
    let mut register = || {
        let registration = Registration { incarnation: Uuid(5), ..registration(0, true) };
        (cluster.0.register_broker(BrokerId(1), registration, |_| true), cluster.show())
    };
    assert_eq!(register(), register());
}

#[test]
fn the_safer_setting_holds_until_the_running_brokers_agree() {
    let unclean = [("unclean.leader.election.enable", "true")];
    let mut cluster = Cluster::new(&[1], &[]);
    (1..=3).for_each(|id| cluster.start_with(id, &unclean));
    assert_eq!(cluster.0.image().agreed_configs(), Some(&overrides(&[])));
    assert_eq!(cluster.0.disagreements().len(), 1);

    cluster.fence(&[4]);
    cluster.0.tend();
    assert_eq!(cluster.0.image().agreed_configs(), Some(&overrides(&unclean)));
    assert_eq!(cluster.0.disagreements(), []);
}

#[test]
fn a_higher_minimum_isr_in_one_file_clears_the_eligible_replicas() {
    let mut cluster = Cluster::new(&[1, 2, 3], &[]);
    cluster.fence(&[3, 2]);
    cluster.start_with(4, &[("min.insync.replicas", "3")]);
    assert_eq!(cluster.show(), "1@0 [1] []");
}

#[test]
fn generated_ids_are_above_the_reserved_ones_and_never_repeat() {
    let mut draft = Cluster::new(&[1], &[]).0;
    assert_eq!([2, 2, 1000, 2].map(|max| draft.generate_broker_id(max).unwrap().0), [5, 6, 1001, 1002]);
    assert_eq!(draft.generate_broker_id(i32::MAX), Err(RegisterError::NoIdLeft));
}

#[test]
fn the_first_broker_fixes_the_chroot() {
    let mut draft = empty();
    assert_eq!(["/kafka", "/kafka", "/"].map(|path| draft.admit_chroot(path.into()).is_ok()), [true, true, false]);
}
