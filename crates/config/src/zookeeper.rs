//! The ZooKeeper era's spelling of a cluster: `zookeeper.connect` on brokers, and ZooKeeper's own file for controllers.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::listener::{Endpoint, Listener};
use crate::load::StaticLayer;
use crate::node::{Controller, Node, Roles};
use crate::problem::Problem;
use crate::properties::Properties;
use crate::value::items;

pub(crate) const CONNECT: &str = "zookeeper.connect";

const DATA_DIR: &str = "dataDir";
const CLIENT_PORT: &str = "clientPort";
const CLIENT_ADDRESS: &str = "clientPortAddress";
const LISTEN_EVERYWHERE: &str = "quorumListenOnAllIPs";

/// What ZooKeeper's clients dial when an address has no port.
const USUAL_PORT: u16 = 2181;

/// A controller's `node.id` is this plus its `myid`, since `myid` and `broker.id` commonly have the same values.
const NODE_ID_BASE: i32 = 1_000_000_000;

/// Keys that tune machinery which Kampa lacks. A final `*` matches any ending.
const HARMLESS: &str = "4lw.commands.whitelist admin.* autopurge.* cnxTimeout dataLogDir electionAlg \
    electionPortBindRetry globalOutstandingLimit initLimit leaderServes maxClientCnxns maxCnxns maxSessionTimeout \
    metricsProvider.* minSessionTimeout preAllocSize reconfigEnabled serverCnxnFactory snapCount standaloneEnabled \
    syncEnabled syncLimit tickTime";

/// Keys that ask for a protection, unless they are `false` or empty.
const PROTECTIONS: &str = "authProvider.* enforce.auth.enabled quorum.auth.* requireClientAuthScheme secureClientPort \
    sessionRequireClientSASLAuth sslQuorum";

/// What `zookeeper.connect` says beside the controllers' addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperLink {
    /// The path after the last address, or `/`.
    pub chroot: String,
    /// Whether no `broker.id` is given, so that it comes from the log directories or else from the controller.
    pub generates_id: bool,
}

/// Splits `HOST:PORT,HOST:PORT/CHROOT` into its addresses and its chroot. `None` if it is malformed.
pub fn parse_zookeeper_connect(text: &str) -> Option<(Vec<Endpoint>, String)> {
    let (hosts, path) = text.split_once('/').unwrap_or((text, ""));
    let endpoint = |item: &str| Endpoint::parse(item).or_else(|| Endpoint::parse(&format!("{item}:{USUAL_PORT}")));
    let endpoints: Vec<_> = items(hosts).map(endpoint).collect::<Option<_>>()?;
    let path = path.trim().trim_end_matches('/');
    // A comma means that the chroot was written after each host, and a second slash that a URL was.
    let is_sound = !endpoints.is_empty() && !path.contains(',') && !path.starts_with('/');
    is_sound.then(|| (endpoints, format!("/{path}")))
}

pub(crate) fn link(layer: &StaticLayer) -> Result<(Vec<Controller>, ZooKeeperLink), Problem> {
    let text = layer.text(CONNECT);
    let (endpoints, chroot) = parse_zookeeper_connect(text).ok_or_else(|| Problem::BadValue {
        key: CONNECT,
        value: text.to_owned(),
        allowed: "HOST:PORT, or several with commas, and at the very end any /CHROOT".to_owned(),
    })?;
    let generates_id = !layer.has("node.id");
    if generates_id && layer.text("broker.id.generation.enable") == "false" {
        let reason = "it is false, so the broker needs a broker.id; give it one".to_owned();
        return Err(Problem::Unworkable { key: "broker.id.generation.enable", reason });
    }
    let controllers = endpoints.into_iter().map(|endpoint| Controller { id: None, endpoint });
    Ok((controllers.collect(), ZooKeeperLink { chroot, generates_id }))
}

impl Properties {
    /// Whether this is a `zookeeper.properties` or a `zoo.cfg`, for [`Settings::load_zookeeper`](crate::Settings).
    pub fn is_zookeepers(&self) -> bool {
        self.iter().any(|(key, _)| [DATA_DIR, CLIENT_PORT].iter().any(|own| own.eq_ignore_ascii_case(key)))
    }
}

/// A controller, as ZooKeeper's file describes it.
pub(crate) struct Coordinator {
    pub(crate) id: i32,
    pub(crate) data_dir: PathBuf,
    pub(crate) node: Node,
}

/// One `server.N` line.
struct Member {
    quorum: Endpoint,
    client: Option<Endpoint>,
}

impl Coordinator {
    /// `read` is asked for the `myid` file, if there are several servers.
    pub(crate) fn read(
        properties: &Properties,
        read: impl FnOnce(&Path) -> io::Result<String>,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Vec<Problem>> {
        let members = sort_keys(properties, warnings)?;
        let text = |key| properties.get(key).map(str::trim).filter(|value| !value.is_empty());
        let unset = |key, cure: &str| vec![Problem::Unworkable { key, reason: format!("it is not set; {cure}") }];
        let data_dir = PathBuf::from(text(DATA_DIR).ok_or_else(|| unset(DATA_DIR, "name a folder for the metadata"))?);
        let own = match Vec::from_iter(members.keys())[..] {
            [] => 1,
            [&only] => only,
            _ => my_id(&data_dir.join("myid"), read, &members).map_err(|problem| vec![problem])?,
        };

        let client = match text(CLIENT_PORT) {
            Some(port) => client_endpoint(text(CLIENT_ADDRESS).unwrap_or_default(), port).map_err(|bad| vec![bad])?,
            None => {
                let in_server_line = members.get(&own).and_then(|member| member.client.clone());
                in_server_line.ok_or_else(|| unset(CLIENT_PORT, "give the port in the brokers' zookeeper.connect"))?
            }
        };
        let listener =
            |name: &str, bind| Listener { name: name.to_owned(), bind, advertised: None, is_controller: true };
        let (mut listeners, mut controllers) = (vec![listener("CLIENT", client)], Vec::new());
        if members.len() > 1 {
            let Endpoint { host, port } = members[&own].quorum.clone();
            let everywhere = text(LISTEN_EVERYWHERE).is_some_and(|value| value.eq_ignore_ascii_case("true"));
            listeners.push(listener("QUORUM", Endpoint { host: host.filter(|_| !everywhere), port }));
            let voter =
                |(id, member): (i32, Member)| Controller { id: Some(NODE_ID_BASE + id), endpoint: member.quorum };
            controllers.extend(members.into_iter().map(voter));
        }
        let node = Node { roles: Roles { broker: false, controller: true }, listeners, controllers, ..Node::default() };
        Ok(Self { id: NODE_ID_BASE + own, data_dir, node })
    }
}

/// Judges every key, and returns the servers.
fn sort_keys(properties: &Properties, warnings: &mut Vec<Problem>) -> Result<BTreeMap<i32, Member>, Vec<Problem>> {
    const READ: [&str; 4] = [DATA_DIR, CLIENT_PORT, CLIENT_ADDRESS, LISTEN_EVERYWHERE];
    let (mut members, mut errors) = (BTreeMap::<i32, Member>::new(), Vec::new());
    for (key, value) in properties.iter().map(|(key, value)| (key, value.trim())) {
        let unworkable = |reason: &str| Problem::BadLine { key: key.to_owned(), reason: reason.to_owned() };
        let lower = key.to_lowercase();
        if let Some(number) = lower.strip_prefix("server.") {
            match (number.parse().ok().filter(|id| (0..NODE_ID_BASE).contains(id)), Member::parse(value)) {
                (Some(_), Some(new)) if members.values().any(|earlier| earlier.quorum == new.quorum) => {
                    errors.push(unworkable("another server has the same address; give each its own ports"));
                }
                (Some(id), Some(member)) => _ = members.insert(id, member),
                _ if value.contains(":observer") => errors.push(unworkable("Kampa has no observers; remove the line")),
                _ => errors.push(unworkable("write server.NUMBER=HOST:PORT:PORT, with no quotes")),
            }
        } else if let Some(known) = READ.into_iter().find(|known| known.eq_ignore_ascii_case(key)) {
            errors.extend((known != key).then(|| unworkable(&format!("letter case matters in keys; write {known}"))));
        } else if lower == "dynamicconfigfile" {
            errors.push(unworkable("Kampa reads no second file; copy its server lines here"));
        } else if crate::foreign::matches_any(&PROTECTIONS.to_lowercase(), &lower) {
            let is_on = !value.is_empty() && !value.eq_ignore_ascii_case("false");
            errors.extend(is_on.then(|| Problem::Unsafe { key: key.to_owned(), feature: "TLS or SASL" }));
        } else if !crate::foreign::matches_any(HARMLESS, key) {
            let known = HARMLESS.split_whitespace().filter(|name| !name.ends_with('*'));
            warnings.push(Problem::unknown(key, READ.into_iter().chain(known)));
        }
    }
    if errors.is_empty() { Ok(members) } else { Err(errors) }
}

fn my_id(
    path: &Path,
    read: impl FnOnce(&Path) -> io::Result<String>,
    members: &BTreeMap<i32, Member>,
) -> Result<i32, Problem> {
    let numbers = Vec::from_iter(members.keys().map(i32::to_string)).join(", ");
    let trouble = |cause: String| {
        let reason = format!("{path:?} {cause}; write in it which of the servers {numbers} this one is");
        Problem::Unworkable { key: DATA_DIR, reason }
    };
    let text = read(path).map_err(|error| trouble(format!("cannot be read ({error})")))?;
    let id = text.trim_start_matches('\u{feff}').trim().parse().ok().filter(|id| members.contains_key(id));
    id.ok_or_else(|| trouble("names none of the servers".to_owned()))
}

fn client_endpoint(host: &str, port: &str) -> Result<Endpoint, Problem> {
    let bad = |key, value: &str, allowed: &str| Problem::BadValue { key, value: value.into(), allowed: allowed.into() };
    port.parse::<u16>().map_err(|_| bad(CLIENT_PORT, port, "a port, up to 65535"))?;
    Endpoint::parse(&format!("{host}:{port}")).ok_or_else(|| bad(CLIENT_ADDRESS, host, "a host's name or address"))
}

impl Member {
    /// `HOST:PORT[:ELECTION_PORT[:participant]][;[CLIENT_HOST:]CLIENT_PORT]`. Raft needs only the first port.
    fn parse(text: &str) -> Option<Self> {
        let (server, client) = text.split_once(';').map_or((text, None), |(server, client)| (server, Some(client)));
        let server = server.trim().trim_end_matches(":participant");
        let before_election_port = server.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok())?.0;
        let quorum = Endpoint::parse(before_election_port).or_else(|| Endpoint::parse(server))?;
        let client = match client.map(str::trim) {
            Some(client) => Some(Endpoint::parse(client).or_else(|| Endpoint::parse(&format!(":{client}")))?),
            None => None,
        };
        Some(Self { quorum, client })
    }
}
