//! What a client remembers of its cluster. Any of it may be stale, so a failed call forgets what it relied on.

use std::collections::BTreeMap;

use kampa_protocol::messages::metadata::MetadataResponse;
use kampa_protocol::{BrokerId, Str};

use crate::{Address, Endpoint};

/// Who a request is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Whoever serves it: a bootstrap server if one does, or else a broker.
    Any,
    /// One broker.
    Broker(BrokerId),
    /// The broker that Metadata names as the controller, or whoever serves the request if it names none.
    Controller,
    /// The coordinator of a group.
    Coordinator(Str),
    /// The coordinator of a transactional id.
    TransactionCoordinator(Str),
}

#[derive(Default)]
pub(crate) struct Routes {
    pub(crate) brokers: BTreeMap<BrokerId, Address>,
    /// Whether `brokers` may be relied on to reach one broker in particular.
    pub(crate) fresh: bool,
    pub(crate) controller: Option<BrokerId>,
    pub(crate) coordinators: BTreeMap<Target, Endpoint>,
    /// Who answered the last request for [`Target::Any`].
    pub(crate) contact: Option<Endpoint>,
}

impl Routes {
    pub(crate) fn learn(&mut self, metadata: &MetadataResponse) {
        let brokers = metadata.brokers.iter();
        self.brokers = brokers.map(|broker| (BrokerId(broker.node_id), address(&broker.host, broker.port))).collect();
        self.controller = BrokerId::from_wire(metadata.controller_id);
        self.fresh = true;
    }

    pub(crate) fn forget(&mut self, target: &Target) {
        match target {
            Target::Any => self.contact = None,
            Target::Broker(_) | Target::Controller => self.fresh = false,
            Target::Coordinator(_) | Target::TransactionCoordinator(_) => drop(self.coordinators.remove(target)),
        }
    }

    pub(crate) fn endpoint(&self, id: BrokerId) -> Option<Endpoint> {
        Some(Endpoint { address: self.brokers.get(&id)?.clone(), broker: Some(id) })
    }

    pub(crate) fn endpoints(&self) -> Vec<Endpoint> {
        self.brokers.keys().filter_map(|&id| self.endpoint(id)).collect()
    }
}

/// An address from the wire. Nothing listens on port 0, so one out of range shows up as unreachable.
pub(crate) fn address(host: &Str, port: i32) -> Address {
    Address { host: host.clone(), port: port.try_into().unwrap_or(0) }
}
