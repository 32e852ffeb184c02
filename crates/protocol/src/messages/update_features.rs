//! UpdateFeatures: raise or lower the levels of the cluster's features.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for UpdateFeaturesRequest {
    const KEY: ApiKey = ApiKey::UPDATE_FEATURES;
    type Response = UpdateFeaturesResponse;
}

messages! {
    pub struct UpdateFeaturesRequest(versions 0..=2, flexible 0..) {
        timeout_ms: i32 = 60_000,
        feature_updates: Vec<FeatureUpdateKey>,
        validate_only: bool [1..],
    }

    pub struct FeatureUpdateKey {
        feature: Str,
        /// Below 1 turns the feature off.
        max_version_level: i16,
        allow_downgrade: bool [0],
        /// 1 to upgrade, 2 to downgrade if nothing is lost, and 3 to downgrade regardless.
        upgrade_type: i8 [1..] = 1,
    }

    pub struct UpdateFeaturesResponse(versions 0..=2, flexible 0..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        results: Vec<UpdatableFeatureResult> [0..=1],
    }

    pub struct UpdatableFeatureResult {
        feature: Str,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
    }
}
