//! From `bootstrap.servers` to a client on the caller's runtime.

use std::sync::Arc;

use kampa_config::Endpoint;
use kampa_host::OsHost;
use tokio::runtime::Handle;

use crate::{Address, Client, ClientConfig, ClientError};

impl Client {
    /// Connects to the cluster at `HOST:PORT,HOST:PORT`, and fails if none of those answers.
    ///
    /// # Panics
    /// Outside a tokio runtime. The client's tasks run on the caller's.
    pub async fn connect(bootstrap_servers: &str) -> Result<Self, ClientError> {
        Self::connect_with(ClientConfig::new(Address::parse_list(bootstrap_servers)?)).await
    }

    /// Like [`connect`](Self::connect), with a name or timeouts of the caller's.
    pub async fn connect_with(config: ClientConfig) -> Result<Self, ClientError> {
        let client = Self::new(Arc::new(OsHost::on(Handle::current(), Handle::current())), config);
        client.metadata(Some(&[])).await?;
        Ok(client)
    }
}

impl Address {
    /// Reads `HOST:PORT,HOST:PORT`, with any spaces and `PLAINTEXT://`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>, ClientError> {
        let parse = |item: &str| {
            let endpoint = Endpoint::parse(item.split_once("://").map_or(item, |(_, rest)| rest));
            let endpoint = endpoint.ok_or_else(|| ClientError::BadAddress { text: item.into() })?;
            Ok(Self { host: endpoint.host_to_dial().into(), port: endpoint.port })
        };
        list.trim_matches([',', ' ']).split(',').map(str::trim).map(parse).collect()
    }
}
