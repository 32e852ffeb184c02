use kampa_metadata::{ClusterImage, Feature};
use kampa_protocol::frame::{self, RequestFrame};
use kampa_protocol::messages::api_versions::{
    ApiVersion, ApiVersionsRequest, ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};
use kampa_protocol::{Encoder, ErrorCode, Message};

use super::{Call, RequestError, advertised, cluster, decode};

/// A client from the future is answered in version 0, which all can read, and tries again in one that is listed.
pub(super) fn answer(call: &Call<'_>, frame: &RequestFrame, out: &mut Encoder) -> Result<(), RequestError> {
    let (version, error_code) = match call.version() {
        known if ApiVersionsRequest::VERSIONS.contains(&known) => (known, check_destination(call, &decode(frame)?)),
        _ => (0, ErrorCode::UNSUPPORTED_VERSION),
    };
    let mut api_keys: Vec<_> = advertised(call.peer)
        .map(|(api_key, versions)| ApiVersion {
            api_key,
            min_version: *versions.start(),
            max_version: *versions.end(),
            ..Default::default()
        })
        .collect();
    api_keys.sort_by_key(|api| api.api_key.0);
    let response = ApiVersionsResponse { error_code, api_keys, ..features(&call.node.view().image, version) };
    frame::write_response::<ApiVersionsRequest>(out, call.header.correlation_id, version, &response);
    Ok(())
}

fn features(image: &ClusterImage, version: i16) -> ApiVersionsResponse {
    let supported = |it: Feature| SupportedFeatureKey {
        name: it.name.into(),
        min_version: 0,
        max_version: it.max_level,
        ..Default::default()
    };
    let finalized = |feature: Feature| {
        let (name, level) = (feature.name.into(), image.feature_level(feature));
        (level > 0).then(|| FinalizedFeatureKey {
            name,
            min_version_level: level,
            max_version_level: level,
            ..Default::default()
        })
    };
    ApiVersionsResponse {
        // Java's clients from before version 4 refuse a range that starts at 0.
        supported_features: Feature::ALL.into_iter().filter(|_| version >= 4).map(supported).collect(),
        finalized_features_epoch: image.version() as i64,
        finalized_features: Feature::ALL.into_iter().filter_map(finalized).collect(),
        ..Default::default()
    }
}

/// A client may say whom it means to reach, in case the address has since gone to another broker (KIP-1242).
fn check_destination(call: &Call<'_>, request: &ApiVersionsRequest) -> ErrorCode {
    match (&request.cluster_id, request.node_id) {
        (None, -1) => ErrorCode::NONE,
        (None, _) | (Some(_), -1) => ErrorCode::INVALID_REQUEST,
        (cluster, node) if *cluster == cluster::cluster_id(&call.node.view()) && node == call.node.id.0 => {
            ErrorCode::NONE
        }
        _ => ErrorCode::REBOOTSTRAP_REQUIRED,
    }
}
