use kampa_protocol::frame::{self, RequestFrame};
use kampa_protocol::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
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
    let response = ApiVersionsResponse { error_code, api_keys, ..Default::default() };
    frame::write_response::<ApiVersionsRequest>(out, call.header.correlation_id, version, &response);
    Ok(())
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
