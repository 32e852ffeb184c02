//! Random histories, beside a model of which replicas hold every committed record.

use std::collections::BTreeSet;

use fastrand::Rng;
use kampa_metadata::{ClusterImage, Record};
use kampa_protocol::BrokerId;

use crate::{CACHING, Cluster, PARTITION, ids, numbers, registration};

#[test]
fn only_an_unclean_election_loses_committed_records() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (caching, min_isr) = (rng.bool(), rng.usize(1..=3));
        let configs = [("min.insync.replicas", &*min_isr.to_string()), CACHING];
        let mut cluster = Cluster::new(&[1, 2, 3], &configs[..1 + usize::from(caching)]);
        let mut complete = BTreeSet::from_iter(ids(&[1, 2, 3]));
        for _ in 0..200 {
            let old = cluster.state().clone();
            step(&mut cluster, &mut rng, caching, &mut complete);
            let new = cluster.state();
            if new.unclean_epoch != old.unclean_epoch {
                assert_eq!(new.replicas.len(), 1, "nobody asked for an unclean election, seed {seed}");
                complete = BTreeSet::from_iter(new.leader);
            }
            assert!(new.isr.iter().chain(&new.elr).all(|id| complete.contains(id)), "seed {seed}: {new:?}");
            assert!(new.isr.iter().all(|&id| cluster.0.image().is_active(id)), "seed {seed}");
            assert!(new.leader == old.leader || new.leader_epoch > old.leader_epoch, "seed {seed}");
            assert_eq!(new.partition_epoch > old.partition_epoch, *new != old, "seed {seed}");
            if new.isr.len() >= min_isr.min(new.settled_replica_count()) {
                complete = new.isr.iter().copied().collect();
            }
        }
        let image = cluster.0.image().clone();
        let mut rebuilt = ClusterImage::default();
        rebuilt.replay(0, &Record::decode_all(Record::encode_all(&cluster.0.into_records())).unwrap());
        assert_eq!(rebuilt.partition(PARTITION), image.partition(PARTITION), "seed {seed}");
        assert!(rebuilt.brokers().eq(image.brokers()), "seed {seed}");
    }
}

fn step(cluster: &mut Cluster, rng: &mut Rng, caching: bool, complete: &mut BTreeSet<BrokerId>) {
    let broker = BrokerId(rng.i32(1..=4));
    match rng.u8(..14) {
        0 => cluster.0.fence_broker(broker),
        1 => cluster.0.shut_down_broker(broker),
        2 => cluster.0.unfence_broker(broker),
        3 => cluster.0.tend(),
        4 => _ = cluster.0.reassign("t", 0, None),
        5 => {
            let mut target = ids(&[1, 2, 3, 4]);
            rng.shuffle(&mut target);
            target.truncate(rng.usize(1..=4));
            cluster.0.reassign("t", 0, Some(target)).expect("the brokers are registered");
        }
        6..=8 => {
            let was_clean = rng.bool();
            cluster.0.register_broker(broker, registration(0, was_clean), |_| true).expect("the disk is the same");
            if caching && !was_clean {
                complete.remove(&broker);
            }
        }
        _ => {
            let mut isr = numbers(&cluster.state().isr);
            match isr.iter().position(|&id| id == broker.0) {
                Some(place) => _ = isr.remove(place),
                None => isr.push(broker.0),
            }
            if cluster.set_isr(&isr).is_ok() {
                complete.extend(ids(&isr));
            }
        }
    }
}
