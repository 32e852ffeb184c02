use kampa_metadata::Draft;
use kampa_protocol::messages::update_features::{
    FeatureUpdateKey, UpdatableFeatureResult, UpdateFeaturesRequest, UpdateFeaturesResponse,
};

use super::{Call, Refusal, repeated};

const UPGRADE: i8 = 1;
const UNSAFE_DOWNGRADE: i8 = 3;

/// Either all of the updates are made, or none.
pub(super) async fn handle(call: &Call<'_>, request: UpdateFeaturesRequest) -> UpdateFeaturesResponse {
    let UpdateFeaturesRequest { feature_updates: updates, validate_only, .. } = request;
    let result = |it: &FeatureUpdateKey| UpdatableFeatureResult { feature: it.feature.clone(), ..Default::default() };
    let mut results: Vec<_> = updates.iter().map(result).collect();
    let decide = move |draft: &mut Draft| {
        update_all(&mut draft.rehearsal(), &updates)?;
        if validate_only { Ok(()) } else { update_all(draft, &updates) }
    };
    let outcome = call.node.change(decide).await.unwrap_or_else(|error| Err(error.into()));
    let (error_code, error_message) = Refusal::fields(&outcome);
    results.retain(|_| outcome.is_ok());
    UpdateFeaturesResponse { error_code, error_message, results, ..Default::default() }
}

fn update_all(draft: &mut Draft, updates: &[FeatureUpdateKey]) -> Result<(), Refusal> {
    if let Some(name) = repeated(updates.iter().map(|update| &update.feature)).first() {
        return Err(Refusal::invalid_request(format!("The request updates {name} twice.")));
    }
    updates.iter().try_for_each(|update| {
        if !(UPGRADE..=UNSAFE_DOWNGRADE).contains(&update.upgrade_type) {
            return Err(Refusal::invalid_request("The upgrade type must be 1, 2 or 3."));
        }
        let downgrade = update.allow_downgrade || update.upgrade_type != UPGRADE;
        Ok(draft.update_feature(update.feature.clone(), update.max_version_level, downgrade)?)
    })
}
