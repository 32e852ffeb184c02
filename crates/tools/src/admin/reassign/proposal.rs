//! `--generate`.

use std::collections::BTreeMap;

use kampa_client::admin::Cluster;
use kampa_protocol::{BrokerId, Str};

use super::plan::Plan;
use crate::{Result, failure};

/// Spreads every partition of `cluster` over `brokers`, which come with their racks.
///
/// Leaders take turns. Each further replica goes to the rack that has the fewest of that partition, and there to the
/// broker with the fewest replicas so far.
pub(super) fn spread(cluster: &Cluster, brokers: &BTreeMap<BrokerId, Option<Str>>) -> Result<Plan> {
    if brokers.values().any(Option::is_some) && brokers.values().any(Option::is_none) {
        return Err(failure!("only some of these brokers have a rack; set broker.rack, or add --disable-rack-aware"));
    }
    let ids = Vec::from_iter(brokers.keys().copied());
    let (mut load, mut plan) = (BTreeMap::<BrokerId, usize>::new(), BTreeMap::new());
    for (turn, (partition, state)) in cluster.partitions().enumerate() {
        let mut replicas = vec![ids[turn % ids.len()]];
        while replicas.len() < state.replicas.len() {
            let in_its_rack = |id: &BrokerId| replicas.iter().filter(|other| brokers[other] == brokers[id]).count();
            let others = ids.iter().cycle().skip(turn % ids.len()).take(ids.len()).filter(|id| !replicas.contains(id));
            let next = others.min_by_key(|id| (in_its_rack(id), load.get(id).copied())).copied().ok_or_else(|| {
                failure!("{partition} has {} replicas, so --broker-list needs as many brokers", state.replicas.len())
            })?;
            *load.entry(next).or_default() += 1;
            replicas.push(next);
        }
        plan.insert(partition, replicas);
    }
    Ok(Plan::new(plan))
}
