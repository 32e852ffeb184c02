//! Feature levels (KIP-584), by which clients decide whether to use the newer protocols.

use kampa_protocol::Str;

use crate::{Draft, Record};

/// Something that an operator can turn down. Until one does, it is at its highest level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    /// Kafka's name for it.
    pub name: &'static str,
    /// Its highest level. The lowest is 0.
    pub max_level: i16,
}

impl Feature {
    /// At level 1, groups may use the consumer protocol of KIP-848.
    pub const GROUP_VERSION: Self = Self { name: "group.version", max_level: 1 };
    /// At level 2, producers end an epoch with each transaction (KIP-890).
    pub const TRANSACTION_VERSION: Self = Self { name: "transaction.version", max_level: 2 };
    /// Every feature, by name.
    pub const ALL: [Self; 2] = [Self::GROUP_VERSION, Self::TRANSACTION_VERSION];
}

/// Why a feature cannot have a level.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum FeatureError {
    #[error("Kampa has no feature {0}; it has group.version and transaction.version.")]
    Unknown(Str),
    #[error("{} has no level {level}; choose one from 0 to {}.", .feature.name, .feature.max_level)]
    NoSuchLevel { feature: Feature, level: i16 },
    #[error("{name} is at level {current}, so {level} is a downgrade; ask for one.")]
    IsDowngrade { name: Str, level: i16, current: i16 },
    #[error("{name} is at level {current}, so {level} is no downgrade; ask for an upgrade.")]
    IsUpgrade { name: Str, level: i16, current: i16 },
}

impl Draft {
    /// Moves a feature to a level, which may be lower than its present one only with `downgrade`.
    pub fn update_feature(&mut self, name: Str, level: i16, downgrade: bool) -> Result<(), FeatureError> {
        let Some(feature) = Feature::ALL.into_iter().find(|feature| feature.name == name) else {
            return if level == 0 { Ok(()) } else { Err(FeatureError::Unknown(name)) };
        };
        match self.image().feature_level(feature) {
            _ if !(0..=feature.max_level).contains(&level) => return Err(FeatureError::NoSuchLevel { feature, level }),
            current if level < current && !downgrade => return Err(FeatureError::IsDowngrade { name, level, current }),
            current if level > current && downgrade => return Err(FeatureError::IsUpgrade { name, level, current }),
            _ => self.record(Record::FeatureLevel { name, level }),
        }
        Ok(())
    }
}
