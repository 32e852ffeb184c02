//! Listeners: the five settings that describe them, read together.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use crate::load::StaticLayer;
use crate::node::Roles;
use crate::problem::Problem;
use crate::value::items;

const LISTENERS: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
const PROTOCOL_MAP: &str = "listener.security.protocol.map";
const CONTROLLER_NAMES: &str = "controller.listener.names";
const INTER_BROKER_NAME: &str = "inter.broker.listener.name";

const PLAINTEXT: &str = "PLAINTEXT";
const PROTOCOLS: [&str; 4] = [PLAINTEXT, "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

/// A named, plaintext socket on which a node accepts connections.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    /// Where to listen. No host means every interface, and port 0 any free port.
    pub bind: Endpoint,
    /// What to tell clients. The address that a client reached stands in for `None`, a missing host, or port 0.
    pub advertised: Option<Endpoint>,
    /// Whether `controller.listener.names` sets it aside for the controller.
    pub is_controller: bool,
}

/// `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name or an IP address, without brackets. `None` if it was left empty.
    pub host: Option<String>,
    /// The TCP port.
    pub port: u16,
}

impl Endpoint {
    /// Reads `HOST:PORT`.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let without_zone = host.split_once('%').map_or(host, |(address, _)| address);
        if !is_name && without_zone.parse::<Ipv6Addr>().is_err() {
            return None;
        }
        Some(Self { host: (!host.is_empty()).then(|| host.to_owned()), port: port.parse().ok()? })
    }

    /// The host to connect to. As in Kafka, an empty one means this machine.
    pub fn host_to_dial(&self) -> &str {
        self.host.as_deref().unwrap_or("localhost")
    }

    fn ip(&self) -> Option<IpAddr> {
        self.host.as_ref()?.parse().ok()
    }

    /// As in Kafka, only an IPv4 and an IPv6 address may share a port.
    fn collides_with(&self, other: &Self) -> bool {
        let families_differ = self.ip().zip(other.ip()).is_some_and(|(a, b)| a.is_ipv4() != b.is_ipv4());
        self.port == other.port && self.port != 0 && !families_differ
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_deref().unwrap_or_default() {
            ipv6 if ipv6.contains(':') => write!(f, "[{ipv6}]:{}", self.port),
            host => write!(f, "{host}:{}", self.port),
        }
    }
}

/// The node's listeners, or everything that is wrong with them.
pub(crate) fn read(layer: &StaticLayer, roles: Roles) -> Result<Vec<Listener>, Vec<Problem>> {
    let mut problems = Vec::new();
    let bound = named_endpoints(layer, LISTENERS, &mut problems);
    let advertised = named_endpoints(layer, ADVERTISED, &mut problems);
    let mut protocols = protocol_map(layer, &mut problems);
    // With an entry missing, the checks below would blame the wrong line.
    if !problems.is_empty() {
        return Err(problems);
    }

    let controller_names: Vec<_> = items(layer.text(CONTROLLER_NAMES)).map(str::to_uppercase).collect();
    if !layer.has(PROTOCOL_MAP) {
        for name in &controller_names {
            protocols.entry(name.clone()).or_insert(PLAINTEXT);
        }
    }
    let listeners: Vec<_> = bound
        .into_iter()
        .map(|(name, bind)| Listener {
            advertised: advertised.iter().find(|(other, _)| *other == name).map(|(_, endpoint)| endpoint.clone()),
            is_controller: controller_names.contains(&name),
            name,
            bind,
        })
        .collect();

    let mut report = |key, reason| problems.push(Problem::Unworkable { key, reason });
    for (index, listener) in listeners.iter().enumerate() {
        check(listener, &listeners[..index], protocols.get(&listener.name).copied(), &mut report);
    }
    let advertised_names = advertised.iter().map(|(name, _)| (ADVERTISED, name));
    // On a node that is only a broker, these name the listeners of other nodes.
    let own_controller_names = controller_names.iter().filter(|_| roles.controller);
    for (key, name) in advertised_names.chain(own_controller_names.map(|name| (CONTROLLER_NAMES, name))) {
        if !listeners.iter().any(|listener| listener.name == *name) {
            report(key, format!("there is no listener named {name}; add it to listeners, or remove it here"));
        }
    }
    check_roles(layer, roles, &listeners, &mut report);
    if problems.is_empty() { Ok(listeners) } else { Err(problems) }
}

/// The name of the listener at which brokers reach each other. Empty on a node that has none for it.
pub(crate) fn inter_broker(layer: &StaticLayer, listeners: &[Listener]) -> String {
    let named = layer.text(INTER_BROKER_NAME);
    if !named.is_empty() {
        return named.to_uppercase();
    }
    let for_clients = || listeners.iter().filter(|listener| !listener.is_controller).map(|listener| &listener.name);
    for_clients().find(|name| *name == PLAINTEXT).or_else(|| for_clients().next()).cloned().unwrap_or_default()
}

fn check_roles(
    layer: &StaticLayer,
    roles: Roles,
    listeners: &[Listener],
    report: &mut impl FnMut(&'static str, String),
) {
    let (for_controllers, for_clients): (Vec<_>, Vec<_>) = listeners.iter().partition(|each| each.is_controller);
    if let Some(Listener { name, .. }) = for_controllers.first().filter(|_| !roles.controller) {
        report(LISTENERS, format!("{name} is for a controller, but this node is only a broker; remove it"));
    }
    let inter_broker = inter_broker(layer, listeners);
    match (roles.broker, for_clients.first()) {
        (true, None) => {
            report(LISTENERS, "there is no listener for clients; add one, such as PLAINTEXT://:9092".to_owned());
        }
        (true, Some(_)) if !for_clients.iter().any(|listener| listener.name == inter_broker) => {
            report(INTER_BROKER_NAME, format!("{inter_broker} must be in listeners, and not be the controller's"));
        }
        (false, Some(Listener { name, .. })) => report(
            LISTENERS,
            format!(
                "{name} is for clients, but this node is only a controller; remove it, or add it to {CONTROLLER_NAMES}"
            ),
        ),
        (false, None) if for_controllers.is_empty() => {
            report(
                LISTENERS,
                "there is no listener for the controller; add one, such as CONTROLLER://:9093".to_owned(),
            );
        }
        _ => {}
    }
}

fn check(
    listener: &Listener,
    earlier: &[Listener],
    protocol: Option<&str>,
    report: &mut impl FnMut(&'static str, String),
) {
    let Listener { name, bind, advertised, .. } = listener;
    match protocol {
        Some(PLAINTEXT) => {}
        Some(protocol) => report(
            LISTENERS,
            format!("{name} uses {protocol}, but this build has no TLS or SASL; remove it, or make it {PLAINTEXT}"),
        ),
        None => report(
            LISTENERS,
            format!("{name} has no security protocol; add {name}:{PLAINTEXT} to {PROTOCOL_MAP}, or correct the name"),
        ),
    }
    if let Some(other) = earlier.iter().find(|other| other.bind.collides_with(bind)) {
        report(LISTENERS, format!("{} and {name} both use port {}; give each its own", other.name, bind.port));
    }
    if let Some(ip) = advertised.as_ref().and_then(Endpoint::ip).filter(IpAddr::is_unspecified) {
        report(ADVERTISED, format!("clients cannot connect to {ip}; give {name} an address that they can reach"));
    }
}

fn named_endpoints(layer: &StaticLayer, key: &'static str, problems: &mut Vec<Problem>) -> Vec<(String, Endpoint)> {
    let mut endpoints = Vec::new();
    for item in items(layer.text(key)) {
        match named_endpoint(item) {
            Some((name, _)) if endpoints.iter().any(|(other, _)| *other == name) => {
                problems.push(Problem::Unworkable { key, reason: format!("{name} appears twice; name each once") });
            }
            Some(endpoint) => endpoints.push(endpoint),
            None => {
                let allowed = "NAME://HOST:PORT with a port up to 65535, such as PLAINTEXT://localhost:9092".to_owned();
                problems.push(Problem::BadValue { key, value: item.to_owned(), allowed });
            }
        }
    }
    endpoints
}

fn named_endpoint(item: &str) -> Option<(String, Endpoint)> {
    let (name, endpoint) = item.split_once("://").filter(|(name, _)| !name.is_empty())?;
    Some((name.to_uppercase(), Endpoint::parse(endpoint)?))
}

fn protocol_map(layer: &StaticLayer, problems: &mut Vec<Problem>) -> BTreeMap<String, &'static str> {
    let mut protocols = BTreeMap::new();
    for item in items(layer.text(PROTOCOL_MAP)) {
        let (name, typed) = item.split_once(':').unwrap_or_default();
        let name = name.trim().to_uppercase();
        let Some(protocol) = PROTOCOLS.into_iter().find(|protocol| protocol.eq_ignore_ascii_case(typed.trim())) else {
            let allowed = format!("NAME:PROTOCOL, with one of {}", PROTOCOLS.join(", "));
            problems.push(Problem::BadValue { key: PROTOCOL_MAP, value: item.to_owned(), allowed });
            continue;
        };
        // Letting the later entry win could turn an SSL listener into a plaintext one.
        if protocols.insert(name.clone(), protocol).is_some() {
            let reason = format!("{name} appears twice; name each once");
            problems.push(Problem::Unworkable { key: PROTOCOL_MAP, reason });
        }
    }
    protocols
}
