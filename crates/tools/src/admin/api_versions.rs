//! `kafka-broker-api-versions`.

use std::sync::Arc;

use kampa_client::{Client, Target};
use kampa_host::Host;
use kampa_protocol::ApiKey;
use kampa_protocol::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use serde_json::{Value, json};

use super::{AdminOptions, joined, say_json};
use crate::{Call, Result, Tool, say};

/// The APIs that no broker of Kafka 4.4 offers to clients, and that are therefore not reported as missing.
const BETWEEN_NODES: [i16; 16] = [4, 5, 6, 7, 52, 53, 54, 56, 58, 59, 62, 63, 67, 70, 73, 82];

/// Show which versions of which APIs each broker serves.
#[derive(clap::Args)]
pub(crate) struct ApiVersions {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: AdminOptions,
}

impl Tool for ApiVersions {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        report(&self.cluster.connect(call, host).await?, &self.cluster, self.json).await
    }
}

pub(super) async fn report(client: &Client, options: &AdminOptions, json: bool) -> Result {
    let mut rows = Vec::new();
    for (id, broker) in options.nodes(client).await? {
        let served = served(&client.at(broker.address.clone())).await?.api_keys;
        if json {
            let api = |it: &ApiVersion| json!({"key": it.api_key.0, "name": it.api_key.name(), "min": it.min_version, "max": it.max_version});
            let apis = Value::from_iter(served.iter().map(api));
            rows.push(json!({"id": id.0, "address": broker.address.to_string(), "rack": broker.rack, "apis": apis}));
        } else {
            let lines = joined(ApiKey::ALL.iter().filter_map(|&key| line(key, &served)), ",\n");
            let rack = broker.rack.as_deref().unwrap_or("null");
            say!("{} (id: {id} rack: {rack} isFenced: false) -> (\n{lines}\n)", broker.address)?;
        }
    }
    if json { say_json(rows) } else { Ok(()) }
}

/// What the server that `client` reaches first says of itself.
pub(super) async fn served(client: &Client) -> Result<ApiVersionsResponse> {
    let request = ApiVersionsRequest {
        client_software_name: "kampa".into(),
        client_software_version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let response = client.call(&Target::Any, &request).await?;
    response.error_code.into_result()?;
    Ok(response)
}

fn line(key: ApiKey, served: &[ApiVersion]) -> Option<String> {
    let versions = match served.iter().find(|api| api.api_key == key) {
        Some(ApiVersion { min_version: min, max_version: max, .. }) if min == max => format!("{max} [usable: {max}]"),
        Some(ApiVersion { min_version: min, max_version: max, .. }) => format!("{min} to {max} [usable: {max}]"),
        None if BETWEEN_NODES.contains(&key.0) => return None,
        None => "UNSUPPORTED".into(),
    };
    Some(format!("\t{}({}): {versions}", key.name()?, key.0))
}
