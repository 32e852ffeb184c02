//! Which brokers hold a topic's new partitions.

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
                Ok(assignments)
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
    let brokers: Vec<_> = image.brokers().map(|broker| broker.id).collect();
    if replicas > brokers.len() {
        return Err(PlacementError::TooFewBrokers { replicas, brokers: brokers.len() });
    }
    let starting_at = |first: usize| (first..first + replicas).map(|place| brokers[place % brokers.len()]).collect();
    Ok((turn..turn + partitions).map(starting_at).collect())
}

fn check_assignment(image: &ClusterImage, replicas: &[BrokerId], expected: usize) -> Result<(), PlacementError> {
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
