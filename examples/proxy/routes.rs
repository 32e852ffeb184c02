//! Keeps clients on the proxy: wherever a response names a broker, they are given a port that leads to it instead.

use std::collections::BTreeMap;
use std::net::{IpAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use kampa_protocol::Str;
use kampa_protocol::any::ResponseBody;

use crate::{Result, relay};

/// The proxy's port for each broker's address that has been seen.
#[derive(Clone)]
pub(crate) struct Routes {
    ip: IpAddr,
    ports: Arc<Mutex<BTreeMap<String, u16>>>,
}

impl Routes {
    pub(crate) fn new(ip: IpAddr) -> Self {
        Self { ip, ports: Arc::default() }
    }

    pub(crate) fn rewrite(&self, response: &mut ResponseBody) -> Result {
        macro_rules! each {
            ($nodes:expr) => {
                $nodes.iter_mut().try_for_each(|node| self.redirect(&mut node.host, &mut node.port))
            };
        }
        match response {
            ResponseBody::Metadata(response) => each!(response.brokers),
            ResponseBody::DescribeCluster(response) => each!(response.brokers),
            ResponseBody::FindCoordinator(response) => {
                self.redirect(&mut response.host, &mut response.port)?;
                each!(response.coordinators)
            }
            // These name a partition's new leader.
            ResponseBody::Produce(response) => each!(response.node_endpoints),
            ResponseBody::Fetch(response) => each!(response.node_endpoints),
            ResponseBody::ShareFetch(response) => each!(response.node_endpoints),
            ResponseBody::ShareAcknowledge(response) => each!(response.node_endpoints),
            _ => Ok(()),
        }
    }

    fn redirect(&self, host: &mut Str, port: &mut i32) -> Result {
        // An empty host stands for no broker.
        if !host.is_empty() {
            let broker = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
            (*host, *port) = (self.ip.to_string().into(), self.port_for(broker)?.into());
        }
        Ok(())
    }

    fn port_for(&self, broker: String) -> Result<u16> {
        let mut ports = self.ports.lock().expect("opening a port does not panic");
        if let Some(&port) = ports.get(&broker) {
            return Ok(port);
        }
        let listener = TcpListener::bind((self.ip, 0))?;
        let address = listener.local_addr()?;
        println!("{address} leads to {broker}");
        ports.insert(broker.clone(), address.port());
        let routes = self.clone();
        thread::spawn(move || relay::serve(&listener, &broker, &routes));
        Ok(address.port())
    }
}
