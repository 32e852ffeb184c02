//! A cluster's feature levels.

use std::collections::BTreeMap;

use kampa_protocol::Str;
use kampa_protocol::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};

use super::check;
use crate::{Client, ClientError};

/// Which way feature levels may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LevelChange {
    /// Up.
    Upgrade = 1,
    /// Down, if no metadata is lost by it.
    Downgrade = 2,
    /// Down, regardless.
    UnsafeDowngrade = 3,
}

impl Client {
    /// Gives features new levels, or with `dry_run` only learns whether it could. Returns each one's outcome.
    pub async fn update_features(
        &self,
        levels: &BTreeMap<Str, i16>,
        change: LevelChange,
        dry_run: bool,
    ) -> Result<BTreeMap<Str, Result<(), ClientError>>, ClientError> {
        let update = |(feature, &max_version_level): (&Str, _)| FeatureUpdateKey {
            feature: feature.clone(),
            max_version_level,
            upgrade_type: change as i8,
            ..Default::default()
        };
        let request = UpdateFeaturesRequest {
            timeout_ms: self.timeout_ms(),
            feature_updates: levels.iter().map(update).collect(),
            validate_only: dry_run,
            ..Default::default()
        };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        let outcome = |feature: &Str| {
            let action = || format!("change the level of {feature}");
            check(response.error_code, response.error_message.clone(), action)?;
            let mut own = response.results.iter().filter(|it| it.feature == *feature);
            own.try_for_each(|it| check(it.error_code, it.error_message.clone(), action))
        };
        Ok(levels.keys().map(|feature| (feature.clone(), outcome(feature))).collect())
    }
}
