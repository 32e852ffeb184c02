//! A node's place in its cluster: its roles, its listeners and the controllers that it looks for.
//!
//! Settings that contradict each other stop the start. Going on would be worse: a node that cannot find its cluster
//! waits for ever, or becomes a cluster of its own.

use crate::listener::{self, Endpoint, Listener};
use crate::load::StaticLayer;
use crate::problem::Problem;
use crate::value::items;
use crate::zookeeper::{self, ZooKeeperLink};

pub(crate) const ROLES: &str = "process.roles";
const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP_SERVERS: &str = "controller.quorum.bootstrap.servers";

/// One entry of the list of controllers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controller {
    /// Its `node.id`, which a list of voters gives and a list of bootstrap servers does not.
    pub id: Option<i32>,
    /// Where its controller listener is reached.
    pub endpoint: Endpoint,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Roles {
    pub broker: bool,
    pub controller: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub roles: Roles,
    pub listeners: Vec<Listener>,
    pub controllers: Vec<Controller>,
    pub inter_broker_listener: String,
    pub zookeeper: Option<ZooKeeperLink>,
}

impl Node {
    /// Reads as much as is sound. `id` is `None` if that setting is itself in error.
    pub(crate) fn read(layer: &StaticLayer, id: Option<i32>, problems: &mut Vec<Problem>) -> Self {
        let roles = roles(layer).unwrap_or_else(|problem| {
            problems.push(problem);
            Roles { broker: true, controller: true }
        });
        let listeners = listener::read(layer, roles).unwrap_or_else(|found| {
            problems.extend(found);
            Vec::new()
        });
        let inter_broker_listener = listener::inter_broker(layer, &listeners);
        let mut node = Self { roles, listeners, inter_broker_listener, ..Self::default() };
        problems.extend(node.read_controllers(layer).and_then(|()| node.check_membership(id)).err());
        node
    }

    fn read_controllers(&mut self, layer: &StaticLayer) -> Result<(), Problem> {
        self.controllers = controllers(layer)?;
        if layer.text(zookeeper::CONNECT).is_empty() {
            return Ok(());
        }
        if self.roles.controller || !self.controllers.is_empty() {
            let reason =
                format!("the cluster is also described by {ROLES} or a list of controllers; keep one of the two");
            return Err(Problem::Unworkable { key: zookeeper::CONNECT, reason });
        }
        let (controllers, link) = zookeeper::link(layer)?;
        (self.controllers, self.zookeeper) = (controllers, Some(link));
        Ok(())
    }

    fn check_membership(&self, id: Option<i32>) -> Result<(), Problem> {
        if !self.roles.controller && self.controllers.is_empty() {
            let reason = format!("this node is only a broker, so it needs controllers; list them in {VOTERS}");
            return Err(Problem::Unworkable { key: ROLES, reason });
        }
        let voters: Vec<_> = self.controllers.iter().filter_map(|controller| controller.id).collect();
        let Some(id) = id.filter(|_| !voters.is_empty()) else { return Ok(()) };
        let reason = match (self.roles.controller, voters.contains(&id)) {
            (true, false) => format!("node {id} is a controller but is not listed; add it, or set {ROLES}=broker"),
            (false, true) => format!("node {id} is listed but is only a broker; remove it, or give it another node.id"),
            _ if self.is_listed_at_a_client_port(id) => {
                format!("node {id} is listed at the port of a listener for clients; give its controller listener's")
            }
            _ => return Ok(()),
        };
        Err(Problem::Unworkable { key: VOTERS, reason })
    }

    /// Alone, it would never dial that address.
    fn is_listed_at_a_client_port(&self, id: i32) -> bool {
        let listed = self.controllers.iter().find(|controller| controller.id == Some(id)).map(|own| own.endpoint.port);
        let is_bound = |listener: &Listener| Some(listener.bind.port) == listed;
        self.controllers.len() > 1
            && self.listeners.iter().any(|listener| listener.is_controller)
            && self.listeners.iter().find(|listener| is_bound(listener)).is_some_and(|listener| !listener.is_controller)
    }
}

fn roles(layer: &StaticLayer) -> Result<Roles, Problem> {
    let has = |role| items(layer.text(ROLES)).any(|item| item == role);
    match (has("broker"), has("controller")) {
        (false, false) => {
            let reason = "it is empty; write broker, controller or both".to_owned();
            Err(Problem::Unworkable { key: ROLES, reason })
        }
        (broker, controller) => Ok(Roles { broker, controller }),
    }
}

fn controllers(layer: &StaticLayer) -> Result<Vec<Controller>, Problem> {
    let voter = |item: &str| {
        let (id, endpoint) = item.split_once('@')?;
        let id = id.parse().ok().filter(|&id| id >= 0)?;
        Some(Controller { id: Some(id), endpoint: Endpoint::parse(endpoint)? })
    };
    let server = |item: &str| Some(Controller { id: None, endpoint: Endpoint::parse(item)? });
    let voters = parse_list(layer, VOTERS, "ID@HOST:PORT", voter)?;
    let servers = parse_list(layer, BOOTSTRAP_SERVERS, "HOST:PORT", server)?;
    Ok(if voters.is_empty() { servers } else { voters })
}

fn parse_list(
    layer: &StaticLayer,
    key: &'static str,
    form: &str,
    parse: impl Fn(&str) -> Option<Controller>,
) -> Result<Vec<Controller>, Problem> {
    let mut list = Vec::<Controller>::new();
    for item in items(layer.text(key)) {
        let bad = || Problem::BadValue { key, value: item.to_owned(), allowed: form.to_owned() };
        let twice = |what| Problem::Unworkable { key, reason: format!("{what} appears twice; give each its own") };
        let controller = parse(item).ok_or_else(bad)?;
        if let Some(id) = controller.id.filter(|&id| list.iter().any(|earlier| earlier.id == Some(id))) {
            return Err(twice(format!("the id {id}")));
        }
        if list.iter().any(|earlier| earlier.endpoint == controller.endpoint) {
            return Err(twice(format!("the address {}", controller.endpoint)));
        }
        list.push(controller);
    }
    Ok(list)
}
