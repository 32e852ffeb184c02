//! Which brokers hold a topic's new partitions.
//!
//! Only active brokers lead. The others hold a replica only where the active ones are too few.

use std::collections::BTreeMap;

use kampa_protocol::BrokerId;

use crate::image::ClusterImage;

/// How new partitions get their replicas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The controller chooses.
    Spread {
        /// How many partitions.
        partitions: i32,
        /// How many replicas of each.
        replicas: i16,
    },
    /// The user has listed the replicas of each partition.
    Manual(Vec<Vec<BrokerId>>),
}

/// A layout that the cluster cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum PlacementError {
    #[error("Number of partitions was set to an invalid non-positive value.")]
    NoPartitions,
    #[error("Replication factor must be larger than 0, or -1 to use the default value.")]
    NoReplicas,
    #[error(
        "Unable to replicate the partition {replicas} time(s): The target replication factor of {replicas} cannot be \
         reached because only {brokers} broker(s) are registered."
    )]
    TooFewBrokers { replicas: usize, brokers: usize },
    #[error("The manual partition assignment includes an empty replica list.")]
    EmptyAssignment,
    #[error("The manual partition assignment includes broker {0}, but no such broker is registered.")]
    UnknownBroker(BrokerId),
    #[error("The manual partition assignment includes the broker {0} more than once.")]
    RepeatedBroker(BrokerId),
    #[error("The manual partition assignment gives a partition {found} replica(s), where the others have {expected}.")]
    UnevenAssignment { found: usize, expected: usize },
    #[error("All brokers are currently fenced or shutting down; start one.")]
    NoActiveBroker,
    #[error("All brokers in the manual partition assignment are fenced or shutting down; include one that runs.")]
    InactiveAssignment,
    #[error("Only replicas that are being added are in sync; wait until one of the original replicas has caught up.")]
    OnlyNewReplicasInSync,
}

impl Layout {
    pub(crate) fn partition_count(&self) -> usize {
        match self {
            Self::Spread { partitions, .. } => usize::try_from(*partitions).unwrap_or(0),
            Self::Manual(assignments) => assignments.len(),
        }
    }

    /// The replicas of each partition. Leaders go round the brokers from the one at `turn`, and a manual layout must
    /// keep to the replication factor that the topic already has, if any.
    pub(crate) fn place(
        self,
        image: &ClusterImage,
        turn: usize,
        replication_factor: Option<usize>,
    ) -> Result<Vec<Vec<BrokerId>>, PlacementError> {
        let partitions = self.partition_count();
        match self {
            Self::Spread { replicas: ..=0, .. } => Err(PlacementError::NoReplicas),
            _ if partitions == 0 => Err(PlacementError::NoPartitions),
            Self::Spread { replicas, .. } => spread(image, turn, partitions, replicas as usize),
            Self::Manual(assignments) => {
                let expected = replication_factor.unwrap_or(assignments[0].len());
                assignments.iter().try_for_each(|replicas| check_assignment(image, replicas, expected))?;
                let can_lead = |replicas: &Vec<_>| replicas.iter().any(|&id| image.is_active(id));
                if assignments.iter().all(can_lead) { Ok(assignments) } else { Err(PlacementError::InactiveAssignment) }
            }
        }
    }
}

fn spread(
    image: &ClusterImage,
    turn: usize,
    partitions: usize,
    replicas: usize,
) -> Result<Vec<Vec<BrokerId>>, PlacementError> {
    let brokers = image.brokers().len();
    if replicas > brokers {
        return Err(PlacementError::TooFewBrokers { replicas, brokers });
    }
    let ring = Ring::new(image);
    let active = ring.active.len();
    if active == 0 {
        return Err(PlacementError::NoActiveBroker);
    }
    let absent: Vec<_> = image.brokers().filter(|broker| !broker.is_active()).map(|broker| broker.id).collect();
    let place = |index: usize| {
        // Each round starts the followers one step further on, so that a leader's load falls on all the others. Rounds
        // count from the first partition, since only a whole round with one step is even.
        let (turn, step) = (turn + index, turn / active + index / active);
        let mut chosen = ring.extend(vec![ring.active[turn % active]], replicas, step);
        chosen.extend((turn..).take(replicas - chosen.len()).map(|place| absent[place % absent.len()]));
        chosen
    };
    Ok((0..partitions).map(place).collect())
}

/// The active brokers, in an order that alternates between racks.
pub(crate) struct Ring<'a> {
    image: &'a ClusterImage,
    active: Vec<BrokerId>,
}

impl<'a> Ring<'a> {
    pub(crate) fn new(image: &'a ClusterImage) -> Self {
        let mut seen = BTreeMap::<_, usize>::new();
        let mut ranked = Vec::new();
        for broker in image.brokers().filter(|broker| broker.is_active()) {
            let rack = &broker.registration.rack;
            ranked.push((*seen.entry(rack).and_modify(|rank| *rank += 1).or_default(), rack, broker.id));
        }
        ranked.sort();
        Self { image, active: ranked.into_iter().map(|(.., id)| id).collect() }
    }

    /// Adds active brokers to `replicas` until there are `goal`, each from the rack that has the fewest so far. Among
    /// equals, the search starts `shift` places after the first replica.
    pub(crate) fn extend(&self, mut replicas: Vec<BrokerId>, goal: usize, shift: usize) -> Vec<BrokerId> {
        let mut free = self.active.clone();
        free.rotate_left(self.active.iter().position(|&id| id == replicas[0]).unwrap_or(0));
        free.retain(|id| !replicas.contains(id));
        let shift = shift.checked_rem(free.len()).unwrap_or(0);
        free.rotate_left(shift);
        let rack = |id| self.image.broker(id).and_then(|broker| broker.registration.rack.as_ref());
        while replicas.len() < goal {
            let crowding = |&place: &usize| replicas.iter().filter(|&&id| rack(id) == rack(free[place])).count();
            let Some(place) = (0..free.len()).min_by_key(crowding) else { break };
            replicas.push(free.remove(place));
        }
        replicas
    }
}

pub(crate) fn check_assignment(
    image: &ClusterImage,
    replicas: &[BrokerId],
    expected: usize,
) -> Result<(), PlacementError> {
    for (place, &broker) in replicas.iter().enumerate() {
        image.broker(broker).ok_or(PlacementError::UnknownBroker(broker))?;
        if replicas[..place].contains(&broker) {
            return Err(PlacementError::RepeatedBroker(broker));
        }
    }
    match replicas.len() {
        0 => Err(PlacementError::EmptyAssignment),
        found if found != expected => Err(PlacementError::UnevenAssignment { found, expected }),
        _ => Ok(()),
    }
}
