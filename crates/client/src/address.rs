//! Where a server listens.

use std::fmt;
use std::net::IpAddr;

use kampa_protocol::Str;

/// A host's name or address, and a port.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// The host. An IPv6 address has no brackets.
    pub host: Str,
    /// The port.
    pub port: u16,
}

impl Address {
    /// Whether the host stands for every interface of a machine, and so names none.
    pub fn is_wildcard(&self) -> bool {
        self.host.parse().map_or(self.host.is_empty(), |ip: IpAddr| ip.is_unspecified())
    }

    /// Whether the host means something else on each machine.
    pub fn is_local(&self) -> bool {
        self.is_wildcard() || self.host.parse().map_or(self.host == "localhost", |ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
