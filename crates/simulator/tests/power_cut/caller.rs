//! A client that goes from node to node until one answers for good: on a busy machine, leaders move unprovoked.

use std::sync::atomic::{AtomicBool, Ordering};

use kampa_harness::{Client, Cluster, Server, soon};
use kampa_protocol::{ErrorCode, Request};

/// Whether the nodes have power. Callers give up while they have none.
pub(crate) struct Power(AtomicBool);

/// Cuts the power when it is dropped, so that a panic frees the callers too.
pub(crate) struct Switch<'a>(&'a Power);

pub(crate) struct Caller<'a> {
    power: &'a Power,
    /// The first is the one to ask.
    addresses: Vec<String>,
    client: Option<Client>,
}

impl Power {
    pub(crate) fn off() -> Self {
        Self(AtomicBool::new(false))
    }

    pub(crate) fn switch_on(&self) -> Switch<'_> {
        self.0.store(true, Ordering::Relaxed);
        Switch(self)
    }
}

impl Drop for Switch<'_> {
    fn drop(&mut self) {
        self.0.0.store(false, Ordering::Relaxed);
    }
}

impl<'a> Caller<'a> {
    pub(crate) fn new(cluster: &Cluster, power: &'a Power) -> Self {
        Self { power, addresses: cluster.iter().map(Server::address).collect(), client: None }
    }

    /// The first response that a retry would not change, unless the power is cut before it comes.
    pub(crate) fn call<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        code_of: fn(&R::Response) -> ErrorCode,
    ) -> Option<R::Response> {
        soon("a node to answer", || {
            if !self.power.0.load(Ordering::Relaxed) {
                return Some(None);
            }
            self.client = self.client.take().or_else(|| Client::connect(&self.addresses[0]).ok());
            let response = self.client.as_mut().and_then(|client| client.try_call(version, request).ok());
            let response = response.filter(|response| !code_of(response).is_retriable());
            if response.is_none() {
                self.client = None;
                self.addresses.rotate_left(1);
            }
            response.map(Some)
        })
    }

    /// Like [`call`](Self::call), for a request that must succeed.
    #[track_caller]
    pub(crate) fn demand<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        code_of: fn(&R::Response) -> ErrorCode,
    ) -> R::Response {
        let response = self.call(version, request, code_of).expect("the power is on");
        assert_eq!(code_of(&response), ErrorCode::NONE);
        response
    }
}
