//! ApiVersions: which versions of each API a broker speaks. A client asks this first.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for ApiVersionsRequest {
    const KEY: ApiKey = ApiKey::API_VERSIONS;
    type Response = ApiVersionsResponse;
}

messages! {
    pub struct ApiVersionsRequest(versions 0..=5, flexible 3..) {
        client_software_name: Str [3..],
        client_software_version: Str [3..],
        cluster_id: Option<Str> [5..],
        node_id: i32 [5..] = -1,
    }

    pub struct ApiVersionsResponse(versions 0..=5, flexible 3..) {
        error_code: ErrorCode,
        api_keys: Vec<ApiVersion>,
        throttle_time_ms: i32 [1..],
        supported_features: Vec<SupportedFeatureKey> [3.., tag 0],
        finalized_features_epoch: i64 [3.., tag 1] = -1,
        finalized_features: Vec<FinalizedFeatureKey> [3.., tag 2],
        zk_migration_ready: bool [3.., tag 3],
    }

    pub struct ApiVersion {
        api_key: ApiKey,
        min_version: i16,
        max_version: i16,
    }

    pub struct SupportedFeatureKey {
        name: Str,
        min_version: i16,
        max_version: i16,
    }

    pub struct FinalizedFeatureKey {
        name: Str,
        max_version_level: i16,
        min_version_level: i16,
    }
}
