//! Checks that the settings describe the one kind of cluster that this build runs: a single, combined node.
//!
//! Starting anyway would be worse than stopping: each node of the intended cluster would become a cluster of its own.

use crate::listener::Endpoint;
use crate::load::StaticLayer;
use crate::problem::Problem;
use crate::value::items;

const ROLES: &str = "process.roles";
const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP_SERVERS: &str = "controller.quorum.bootstrap.servers";

/// `node_id` is `None` if that setting is itself in error.
pub(crate) fn problems(layer: &StaticLayer, node_id: Option<i32>) -> impl Iterator<Item = Problem> {
    [roles(layer), voters(layer, node_id), bootstrap_servers(layer)].into_iter().filter_map(Result::err)
}

pub(crate) fn zookeeper() -> Problem {
    let found = "it joins a cluster through ZooKeeper".to_owned();
    Problem::NotOneNode { key: "zookeeper.connect", found, cure: "remove the setting" }
}

fn roles(layer: &StaticLayer) -> Result<(), Problem> {
    let roles = layer.text(ROLES);
    if items(roles).count() == 2 {
        return Ok(());
    }
    Err(Problem::NotOneNode { key: ROLES, found: format!("it is {roles:?}"), cure: "write broker,controller" })
}

fn voters(layer: &StaticLayer, node_id: Option<i32>) -> Result<(), Problem> {
    let voter_id = |voter: &str| {
        let (id, endpoint) = voter.split_once('@')?;
        Endpoint::parse(endpoint).and(id.parse::<i32>().ok())
    };
    let found = match (&parse_list(layer, VOTERS, "ID@HOST:PORT", voter_id)?[..], node_id) {
        (&[id], Some(own)) if id != own => format!("the voter is node {id} while this is node {own}"),
        ([] | [_], _) => return Ok(()),
        (several, _) => format!("it lists {} voters", several.len()),
    };
    Err(Problem::NotOneNode { key: VOTERS, found, cure: "list only this node" })
}

fn bootstrap_servers(layer: &StaticLayer) -> Result<(), Problem> {
    let count = parse_list(layer, BOOTSTRAP_SERVERS, "HOST:PORT", Endpoint::parse)?.len();
    if count <= 1 {
        return Ok(());
    }
    let found = format!("it lists {count} controllers");
    Err(Problem::NotOneNode { key: BOOTSTRAP_SERVERS, found, cure: "list only this node" })
}

fn parse_list<T>(
    layer: &StaticLayer,
    key: &'static str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, Problem> {
    let bad = |item: &str| Problem::BadValue { key, value: item.to_owned(), allowed: form.to_owned() };
    items(layer.text(key)).map(|item| parse(item).ok_or_else(|| bad(item))).collect()
}
