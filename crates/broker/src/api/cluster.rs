//! The cluster's brokers, as one client is told of them.

use kampa_metadata::{Broker, PartitionState};
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::{Call, Refusal};
use crate::net::Peer;
use crate::view::View;

/// Where a client finds a broker.
pub(super) struct Address {
    pub(super) id: i32,
    pub(super) host: Str,
    pub(super) port: i32,
    pub(super) rack: Option<Str>,
}

impl Call<'_> {
    /// A broker's address on the listener that this client came through, if it has that listener. A client of a
    /// controller is told of the one between brokers.
    pub(super) fn address_of(&self, Broker { id, registration, .. }: &Broker) -> Option<Address> {
        let Peer { listener, is_at_controller, local, .. } = self.peer;
        let endpoint = registration.endpoints.iter().find(|it| *is_at_controller || it.listener == *listener)?;
        let host = self.node.host_of(endpoint).unwrap_or_else(|| local.ip().to_string().into());
        Some(Address { id: id.0, host, port: endpoint.port.into(), rack: registration.rack.clone() })
    }

    /// The broker that clients take for the controller. Any will do, since each passes their requests on.
    pub(super) fn controller_id(&self, view: &View) -> i32 {
        let own = view.config.broker.is_broker.then_some(self.node.id.0);
        own.or_else(|| self.addresses(view).next().map(|address| address.id)).unwrap_or(-1)
    }

    /// Refuses a request that names another cluster.
    pub(super) fn check_cluster(&self, named: Option<Str>) -> Result<(), Refusal> {
        match (named, cluster_id(&self.node.view())) {
            (Some(named), Some(ours)) if named != ours => {
                let message = format!("This is cluster {ours}, and the request names another; check the address.");
                Err(Refusal::new(ErrorCode::INCONSISTENT_CLUSTER_ID, message))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn addresses(&self, view: &View) -> impl Iterator<Item = Address> {
        view.image.brokers().filter(|broker| !broker.is_fenced()).filter_map(|broker| self.address_of(broker))
    }
}

pub(super) fn cluster_id(view: &View) -> Option<Str> {
    view.image.cluster_id().map(|id| id.to_string().into())
}

pub(super) fn availability(state: &PartitionState) -> ErrorCode {
    state.leader.map_or(ErrorCode::LEADER_NOT_AVAILABLE, |_| ErrorCode::NONE)
}

pub(super) fn offline_replicas<List: FromIterator<i32>>(view: &View, state: &PartitionState) -> List {
    let is_offline =
        |id: &&BrokerId| state.offline.contains(id) || view.image.broker(**id).is_none_or(|broker| broker.is_fenced());
    state.replicas.iter().filter(is_offline).map(|id| id.0).collect()
}

pub(super) fn to_wire<List: FromIterator<i32>>(brokers: &[BrokerId]) -> List {
    brokers.iter().map(|id| id.0).collect()
}

pub(super) fn from_wire(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}
