//! A connection to a server whose versions are known.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use kampa_host::Host;
use kampa_protocol::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use kampa_protocol::{ApiKey, Request};

use crate::{CallError, ClientConfig, ClientError, Connection, Endpoint};

/// The versions in which a request names its topics by name, and only one group, so that it has one shape for every
/// server. Record batches rule out the oldest Produce and Fetch, and ZooKeeper's offsets the oldest commits.
/// The newest Produce and EndTxn would commit a producer to version 2 of the transaction protocol.
pub(crate) fn usual_versions(api: ApiKey) -> RangeInclusive<i16> {
    match api {
        ApiKey::PRODUCE => 3..=11,
        ApiKey::END_TXN => 0..=4,
        ApiKey::FETCH => 4..=12,
        ApiKey::LIST_OFFSETS | ApiKey::METADATA => 1..=i16::MAX,
        ApiKey::OFFSET_COMMIT => 2..=9,
        ApiKey::OFFSET_FETCH => 2..=7,
        ApiKey::FIND_COORDINATOR | ApiKey::ADD_PARTITIONS_TO_TXN => 0..=3,
        // The first would take a dry run for a real one.
        ApiKey::UPDATE_FEATURES => 1..=i16::MAX,
        ApiKey::DELETE_TOPICS => 0..=5,
        _ => 0..=i16::MAX,
    }
}

pub(crate) struct Peer {
    pub(crate) endpoint: Endpoint,
    pub(crate) connection: Connection,
    served: Vec<ApiVersion>,
}

impl Peer {
    pub(crate) async fn open(
        host: &dyn Host,
        config: &ClientConfig,
        endpoint: Endpoint,
    ) -> Result<Self, (Endpoint, CallError)> {
        let greeting = async {
            let mut connection = Connection::open(host, &endpoint.address).await?.named(config.client_id.clone());
            // Every server answers version 0, and the later ones add nothing that a call needs.
            let served = connection.call(0, &ApiVersionsRequest::default()).await?.api_keys;
            Ok((connection, served))
        };
        let timeout = config.connect_timeout;
        let silence = || io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {timeout:?}")).into();
        match host.timeout_at(host.now() + timeout, greeting).await.unwrap_or_else(|| Err(silence())) {
            Ok((connection, served)) => Ok(Self { endpoint, connection, served }),
            Err(cause) => Err((endpoint, cause)),
        }
    }

    /// The newest of the `wanted` versions that both ends speak.
    pub(crate) fn version<R: Request>(&self, wanted: &RangeInclusive<i16>) -> Result<i16, ClientError> {
        let common = self.served.iter().find(|api| api.api_key == R::KEY).and_then(|api| {
            let newest = api.max_version.min(*R::VERSIONS.end()).min(*wanted.end());
            (newest >= api.min_version.max(*R::VERSIONS.start()).max(*wanted.start())).then_some(newest)
        });
        common.ok_or_else(|| ClientError::Unsupported { endpoint: self.endpoint.clone(), api: R::KEY })
    }

    /// One exchange. After an error the peer must be dropped.
    pub(crate) async fn call<R: Request>(
        &mut self,
        host: &dyn Host,
        version: i16,
        request: &R,
        timeout: Duration,
    ) -> Result<R::Response, ClientError> {
        let outcome = host.timeout_at(host.now() + timeout, self.connection.call(version, request)).await;
        self.check(R::KEY, timeout, outcome)
    }

    /// Puts this peer's name to the failure of a step that had `timeout` to finish.
    pub(crate) fn check<T>(
        &self,
        api: ApiKey,
        timeout: Duration,
        outcome: Option<Result<T, CallError>>,
    ) -> Result<T, ClientError> {
        match outcome {
            Some(outcome) => outcome.map_err(|cause| ClientError::Lost { endpoint: self.endpoint.clone(), cause }),
            None => Err(ClientError::TimedOut { endpoint: self.endpoint.clone(), api, timeout }),
        }
    }
}

/// A duration as requests carry it.
pub(crate) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
