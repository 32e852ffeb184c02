//! Calls to a cluster: finding the right server, reusing connections, and trying again.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kampa_host::{BoxFuture, Host};
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic, MetadataResponse};
use kampa_protocol::{ApiKey, BrokerId, ErrorCode, Request, Str};
use parking_lot::Mutex;

use crate::backoff::Backoff;
use crate::peer::{Peer, usual_versions};
use crate::routes::{self, Routes};
use crate::{Address, ClientError, Endpoint, Meters, Target};

const BETWEEN_WARNINGS: Duration = Duration::from_secs(5);

/// How a [`Client`] finds its cluster, and how long it waits.
#[derive(Clone, Debug)]
pub struct ClientConfig {
    /// The servers to ask for the rest.
    pub bootstrap: Vec<Address>,
    /// The name that servers know this client by.
    pub client_id: Str,
    /// How long a server has to accept a connection and answer on it, and how long a call goes on trying to reach one.
    pub connect_timeout: Duration,
    /// How long a server has to answer a request, and how long a call goes on after refusals that may pass.
    pub request_timeout: Duration,
}

impl ClientConfig {
    /// The defaults: 3 s to connect and 30 s for an answer.
    pub fn new(bootstrap: Vec<Address>) -> Self {
        Self {
            bootstrap,
            client_id: Str::new_static("kampa"),
            connect_timeout: Duration::from_secs(3),
            request_timeout: Duration::from_secs(30),
        }
    }
}

/// A way to one cluster. Clones share their connections and what they have learned.
///
/// Each call has a connection to itself while it lasts, so calls may overlap, and dropping one is safe.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    host: Arc<dyn Host>,
    config: ClientConfig,
    routes: Mutex<Routes>,
    idle: Mutex<BTreeMap<Address, Vec<Peer>>>,
    warned_at: Mutex<Option<Instant>>,
    meters: Mutex<Meters>,
}

/// What a coordinator is in charge of, by FindCoordinator's numbers.
#[derive(Clone, Copy)]
enum Coordinated {
    Group = 0,
    Transaction = 1,
}

impl Client {
    /// A client that connects when it is first used.
    #[doc(hidden)]
    pub fn new(host: Arc<dyn Host>, config: ClientConfig) -> Self {
        Self(Arc::new(Shared {
            host,
            config,
            routes: Mutex::default(),
            idle: Mutex::default(),
            warned_at: Mutex::default(),
            meters: Mutex::default(),
        }))
    }

    /// A client like this one, whose calls to [`Target::Any`] go to the server at `address`.
    pub fn at(&self, address: Address) -> Self {
        Self::new(self.0.host.clone(), ClientConfig { bootstrap: vec![address], ..self.0.config.clone() })
    }

    /// What the client runs on.
    #[doc(hidden)]
    pub fn host(&self) -> &Arc<dyn Host> {
        &self.0.host
    }

    /// What the client was made with.
    pub fn config(&self) -> &ClientConfig {
        &self.0.config
    }

    /// What the client has measured so far.
    #[doc(hidden)]
    pub fn meters(&self) -> Meters {
        *self.0.meters.lock()
    }

    pub(crate) fn measure(&self, add: impl FnOnce(&mut Meters)) {
        add(&mut self.0.meters.lock());
    }

    /// Sends `request` in the newest version that both ends speak, and again if the connection fails.
    ///
    /// Versions that name topics by id or take several groups are left to [`call_in`](Self::call_in). Error codes in
    /// the response are the caller's to read.
    pub async fn call<R: Request + Sync>(&self, target: &Target, request: &R) -> Result<R::Response, ClientError> {
        self.call_in(target, usual_versions(R::KEY), request).await
    }

    /// Like [`call`](Self::call), in the newest of `versions`.
    pub async fn call_in<R: Request + Sync>(
        &self,
        target: &Target,
        versions: RangeInclusive<i16>,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        self.retrying(|| self.attempt(target, versions.clone(), request, Duration::ZERO)).await
    }

    /// Like [`call`](Self::call), and also asks again while `code` finds that the request went to the wrong node, or
    /// came before the right one was ready.
    #[doc(hidden)]
    pub async fn call_settled<R: Request + Sync>(
        &self,
        target: &Target,
        request: &R,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Result<R::Response, ClientError> {
        self.retrying(|| async {
            let response = self.call_once(target, request, Duration::ZERO).await?;
            match code(&response) {
                code @ (ErrorCode::NOT_CONTROLLER
                | ErrorCode::NOT_COORDINATOR
                | ErrorCode::COORDINATOR_NOT_AVAILABLE
                | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
                | ErrorCode::CONCURRENT_TRANSACTIONS) => {
                    self.forget(target);
                    Err(ClientError::refused(format!("complete {}", R::KEY), code))
                }
                _ => Ok(response),
            }
        })
        .await
    }

    /// Sends `request` once. The server may hold it for `wait` on top of the usual timeout.
    #[doc(hidden)]
    pub async fn call_once<R: Request + Sync>(
        &self,
        target: &Target,
        request: &R,
        wait: Duration,
    ) -> Result<R::Response, ClientError> {
        self.attempt(target, usual_versions(R::KEY), request, wait).await
    }

    /// Repeats `attempt` until it succeeds, fails for good, or has used up the [timeouts](ClientConfig).
    #[doc(hidden)]
    pub async fn retrying<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, ClientError>
    where
        F: Future<Output = Result<T, ClientError>>,
    {
        let Shared { host, config, .. } = &*self.0;
        let (start, mut backoff) = (host.now(), Backoff::default());
        loop {
            let error = match attempt().await {
                Err(error) if error.is_retriable() => error,
                outcome => return outcome,
            };
            let patience = match error {
                ClientError::Refused { .. } | ClientError::Lost { .. } => config.request_timeout,
                _ => config.connect_timeout,
            };
            if host.now() >= start + patience {
                return Err(error);
            }
            host.sleep(backoff.next()).await;
        }
    }

    /// The brokers and `topics`, or all topics, as they are now. No topic is created.
    pub async fn metadata(&self, topics: Option<&[Str]>) -> Result<MetadataResponse, ClientError> {
        self.retrying(|| self.metadata_once(topics, false)).await
    }

    /// The live brokers and their advertised addresses, as last heard.
    pub async fn brokers(&self) -> Result<BTreeMap<BrokerId, Address>, ClientError> {
        self.retrying(|| self.freshen()).await?;
        Ok(self.0.routes.lock().brokers.clone())
    }

    /// The coordinator of `group`, as last heard.
    pub async fn coordinator(&self, group: &Str) -> Result<Endpoint, ClientError> {
        self.retrying(|| self.find_coordinator(Coordinated::Group, group)).await
    }

    /// The coordinator of a transactional id, as last heard.
    pub async fn transaction_coordinator(&self, id: &Str) -> Result<Endpoint, ClientError> {
        self.retrying(|| self.find_coordinator(Coordinated::Transaction, id)).await
    }

    /// Makes the next call to `target` look it up again.
    #[doc(hidden)]
    pub fn forget(&self, target: &Target) {
        self.0.routes.lock().forget(target);
    }

    /// Checks that some broker can be reached at the address that it advertises.
    #[doc(hidden)]
    pub async fn check_reachable(&self) -> Result<(), ClientError> {
        self.retrying(|| self.reach_any_broker()).await.map(|peer| self.release(peer))
    }

    /// Logs a fault that is being waited out, unless one has been logged lately.
    pub(crate) fn warn(&self, error: &ClientError) {
        let (now, mut warned_at) = (self.0.host.now(), self.0.warned_at.lock());
        if warned_at.is_none_or(|at| now >= at + BETWEEN_WARNINGS) {
            *warned_at = Some(now);
            tracing::warn!("{error}. Trying again");
        }
    }

    /// Pauses after a fault that may pass, and hands back any other.
    pub(crate) async fn wait_out(&self, error: ClientError, backoff: &mut Backoff) -> Result<(), ClientError> {
        if !error.is_retriable() {
            return Err(error);
        }
        if backoff.has_persisted() {
            self.warn(&error);
        }
        self.0.host.sleep(backoff.next()).await;
        Ok(())
    }

    // Boxed, as is `find_coordinator`, because a call looks up its target by another call.
    pub(crate) fn metadata_once<'a>(
        &'a self,
        topics: Option<&'a [Str]>,
        allow_auto_topic_creation: bool,
    ) -> BoxFuture<'a, Result<MetadataResponse, ClientError>> {
        let by_name = |name: &Str| MetadataRequestTopic { name: Some(name.clone()), ..Default::default() };
        let topics = topics.map(|names| names.iter().map(by_name).collect());
        Box::pin(async move {
            let request = MetadataRequest { topics, allow_auto_topic_creation, ..Default::default() };
            let response = self.call_once(&Target::Any, &request, Duration::ZERO).await?;
            self.0.routes.lock().learn(&response);
            Ok(response)
        })
    }

    fn find_coordinator<'a>(&'a self, kind: Coordinated, key: &'a Str) -> BoxFuture<'a, Result<Endpoint, ClientError>> {
        let (target, noun) = match kind {
            Coordinated::Group => (Target::Coordinator(key.clone()), "group"),
            Coordinated::Transaction => (Target::TransactionCoordinator(key.clone()), "transactional id"),
        };
        Box::pin(async move {
            if let Some(endpoint) = self.0.routes.lock().coordinators.get(&target) {
                return Ok(endpoint.clone());
            }
            let request = FindCoordinatorRequest { key: key.clone(), key_type: kind as i8, ..Default::default() };
            let found = self.call_once(&Target::Any, &request, Duration::ZERO).await?;
            if found.error_code.is_error() {
                return Err(ClientError::refused(format!("find the coordinator of {noun} {key}"), found.error_code));
            }
            let address = routes::address(&found.host, found.port);
            let endpoint = Endpoint { address, broker: Some(BrokerId(found.node_id)) };
            self.0.routes.lock().coordinators.insert(target, endpoint.clone());
            Ok(endpoint)
        })
    }

    async fn freshen(&self) -> Result<(), ClientError> {
        if !self.0.routes.lock().fresh {
            self.metadata_once(Some(&[]), false).await?;
        }
        Ok(())
    }

    async fn attempt<R: Request + Sync>(
        &self,
        target: &Target,
        versions: RangeInclusive<i16>,
        request: &R,
        wait: Duration,
    ) -> Result<R::Response, ClientError> {
        let exchange = async {
            let mut peer = self.reach(target).await?;
            if peer.endpoint.broker.is_none() && R::KEY != ApiKey::METADATA && peer.version::<R>(&versions).is_err() {
                // The bootstrap server may be a controller, which serves only some APIs. Metadata leads to the rest.
                self.release(peer);
                peer = self.reach_any_broker().await?;
            }
            let version = peer.version::<R>(&versions)?;
            let response = peer.call(&*self.0.host, version, request, self.0.config.request_timeout + wait).await?;
            self.release(peer);
            Ok(response)
        };
        exchange.await.inspect_err(|error| {
            self.forget(target);
            if let ClientError::Lost { endpoint, .. } = error {
                // Whatever closed this connection has most likely closed its siblings.
                self.0.idle.lock().remove(&endpoint.address);
            }
        })
    }

    /// A connection to `target` that is the caller's alone.
    pub(crate) async fn reach(&self, target: &Target) -> Result<Peer, ClientError> {
        let endpoint = match target {
            Target::Any => None,
            Target::Broker(id) => {
                self.freshen().await?;
                Some(self.0.routes.lock().endpoint(*id).ok_or(ClientError::NoSuchBroker { id: *id })?)
            }
            Target::Controller => {
                self.freshen().await?;
                let routes = self.0.routes.lock();
                routes.controller.and_then(|id| routes.endpoint(id))
            }
            Target::Coordinator(group) => Some(self.find_coordinator(Coordinated::Group, group).await?),
            Target::TransactionCoordinator(id) => Some(self.find_coordinator(Coordinated::Transaction, id).await?),
        };
        match endpoint {
            Some(endpoint) => self.first_to_answer(vec![endpoint]).await,
            None => self.reach_contact().await,
        }
    }

    async fn reach_contact(&self) -> Result<Peer, ClientError> {
        let (contact, brokers) = {
            let routes = self.0.routes.lock();
            (routes.contact.clone(), routes.endpoints())
        };
        if let Some(peer) = contact.and_then(|contact| self.take_idle(&contact)) {
            return Ok(peer);
        }
        let given = self.0.config.bootstrap.iter().map(|address| Endpoint { address: address.clone(), broker: None });
        let peer = match self.first_to_answer(given.collect()).await {
            Ok(peer) => peer,
            Err(error) => self.first_to_answer(brokers).await.map_err(|_| error)?,
        };
        self.0.routes.lock().contact = Some(peer.endpoint.clone());
        Ok(peer)
    }

    async fn reach_any_broker(&self) -> Result<Peer, ClientError> {
        self.freshen().await?;
        let brokers = self.0.routes.lock().endpoints();
        self.first_to_answer(brokers).await.inspect_err(|_| self.0.routes.lock().fresh = false)
    }

    /// Dials all of `endpoints` at once, so that one that is silent delays nothing.
    async fn first_to_answer(&self, endpoints: Vec<Endpoint>) -> Result<Peer, ClientError> {
        if let Some(peer) = endpoints.iter().find_map(|endpoint| self.take_idle(endpoint)) {
            return Ok(peer);
        }
        let mut dials = FuturesUnordered::new();
        for endpoint in endpoints {
            dials.push(Peer::open(&*self.0.host, &self.0.config, endpoint));
        }
        let mut tried = Vec::new();
        while let Some(dialled) = dials.next().await {
            match dialled {
                Ok(peer) => return Ok(peer),
                Err(failure) => tried.push(failure),
            }
        }
        Err(if tried.is_empty() { ClientError::NoBrokers } else { ClientError::Unreachable { tried } })
    }

    fn take_idle(&self, endpoint: &Endpoint) -> Option<Peer> {
        let mut peer = self.0.idle.lock().get_mut(&endpoint.address)?.pop()?;
        peer.endpoint.broker = endpoint.broker;
        Some(peer)
    }

    fn release(&self, peer: Peer) {
        self.0.idle.lock().entry(peer.endpoint.address.clone()).or_default().push(peer);
    }
}
