//! The cluster's brokers, as one client is told of them.

use kampa_metadata::{Broker, PartitionState};
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::Call;
use crate::view::View;

/// Where a client finds a broker.
pub(super) struct Address {
    pub(super) id: i32,
    pub(super) host: Str,
    pub(super) port: i32,
    pub(super) rack: Option<Str>,
}

impl Call<'_> {
    /// A broker's address on the listener that this client came through, if it has that listener.
    pub(super) fn address_of(&self, Broker { id, registration, .. }: &Broker) -> Option<Address> {
        let endpoint = registration.endpoints.iter().find(|endpoint| endpoint.listener == self.peer.listener)?;
        let host = endpoint.host.clone().unwrap_or_else(|| self.peer.local.ip().to_string().into());
        Some(Address { id: id.0, host, port: endpoint.port.into(), rack: registration.rack.clone() })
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

pub(super) fn offline_replicas(view: &View, state: &PartitionState) -> Vec<i32> {
    let is_offline = |id: &&BrokerId| view.image.broker(**id).is_none_or(|broker| broker.is_fenced());
    state.replicas.iter().filter(is_offline).map(|id| id.0).collect()
}

pub(super) fn to_wire(brokers: &[BrokerId]) -> Vec<i32> {
    brokers.iter().map(|id| id.0).collect()
}

pub(super) fn from_wire(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}
