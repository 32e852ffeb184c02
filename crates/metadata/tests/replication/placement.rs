use kampa_metadata::{Draft, Layout, NewTopic, OFFSETS_TOPIC, PartitionState, Registration};
use kampa_protocol::{BrokerId, Uuid};

use crate::{empty, ids, numbers, overrides};

fn join(draft: &mut Draft, id: i32, rack: Option<&str>) {
    let registration = Registration { rack: rack.map(Into::into), ..Default::default() };
    draft.register_broker(BrokerId(id), registration, |_| true).expect("the id is free");
}

fn create(draft: &mut Draft, name: &str, partitions: i32, replicas: i16) -> Vec<PartitionState> {
    let layout = Layout::Spread { partitions, replicas };
    let topic = NewTopic { name: name.into(), id: Uuid(name.len() as u128), layout, configs: overrides(&[]) };
    draft.create_topic(topic).expect("there are enough brokers").partitions.clone()
}

#[test]
fn every_pair_of_leader_and_follower_occurs_equally_often() {
    let mut draft = empty();
    (1..=4).for_each(|id| join(&mut draft, id, None));
    let mut pairs = Vec::from_iter(create(&mut draft, "t", 12, 2).into_iter().map(|state| state.replicas));
    pairs.sort();
    pairs.dedup();
    assert_eq!(pairs.len(), 12);
}

#[test]
fn each_topic_is_spread_evenly_whichever_broker_leads_its_first_partition() {
    let mut draft = empty();
    (1..=3).for_each(|id| join(&mut draft, id, None));
    for name in ["a", "bb", "ccc", "dddd"] {
        let mut replicas = Vec::from_iter(create(&mut draft, name, 3, 2).into_iter().flat_map(|state| state.replicas));
        replicas.sort();
        assert_eq!(replicas, ids(&[1, 1, 2, 2, 3, 3]), "{name}");
    }
}

#[test]
fn a_partitions_replicas_are_in_different_racks() {
    let mut draft = empty();
    (0..6).for_each(|id| join(&mut draft, id, Some(["a", "b", "c"][id as usize / 2])));
    for state in create(&mut draft, "t", 30, 3) {
        let mut racks = Vec::from_iter(state.replicas.iter().map(|id| id.0 / 2));
        racks.sort();
        assert_eq!(racks, [0, 1, 2]);
    }
}

#[test]
fn a_fenced_broker_holds_replicas_but_starts_outside_the_isr() {
    let mut draft = empty();
    (1..=2).for_each(|id| join(&mut draft, id, None));
    draft.fence_broker(BrokerId(1));
    for state in create(&mut draft, "t", 2, 2) {
        assert_eq!((state.replicas, state.isr, state.leader), (ids(&[2, 1]), ids(&[2]), Some(BrokerId(2))));
    }
}

#[test]
fn internal_topics_grow_to_three_replicas_as_brokers_join() {
    let mut draft = empty();
    join(&mut draft, 1, None);
    create(&mut draft, OFFSETS_TOPIC, 1, 1);
    for (id, adding) in [(2, &[2][..]), (3, &[2, 3]), (4, &[2, 3])] {
        join(&mut draft, id, None);
        draft.tend();
        assert_eq!(numbers(&draft.topic(OFFSETS_TOPIC).unwrap().partitions[0].adding), adding);
    }
}
