//! The proxy between kcat and a real broker.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Command};

use kampa_harness::{Client, Profile, Server, build_kampa, output_of, requests, soon};
use kampa_protocol::Timestamp;
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::metadata::MetadataRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;

struct Proxy(Child);

impl Drop for Proxy {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn clients_stay_on_the_proxy_and_their_traffic_is_printed() {
    let broker = Server::kampa(&build_kampa(Profile::Dev), "group.initial.rebalance.delay.ms=0").started();
    let (log, input) = (broker.folder().join("proxy.log"), broker.folder().join("input"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_proxy"));
    let _proxy =
        Proxy(command.args(["127.0.0.1:0", &broker.address()]).stdout(File::create(&log).unwrap()).spawn().unwrap());
    let printed = || fs::read_to_string(&log).unwrap();
    let address = soon("the proxy to listen", || Some(printed().split_once(" leads to ")?.0.to_owned()));

    fs::write(&input, "door:open\n").unwrap();
    let kcat = |options: &str| {
        output_of(
            Command::new("kcat").args(["-b", &address]).args(options.split(' ')).stdin(File::open(&input).unwrap()),
        )
    };
    kcat("-P -K: -z gzip -t sensors");
    assert_eq!(kcat("-G readers -X auto.offset.reset=earliest -c 1 -K= sensors"), "door=open\n");
    // A client sends each of these to an address from a response, so they show that it was rewritten.
    for api in ["Produce", "Fetch", "JoinGroup"] {
        assert!(printed().contains(&format!(" {api}({api}Request {{")), "no {api} in {}", printed());
    }
    assert_eq!(printed().matches("\n    0: \"door\" = \"open\"\n").count(), 2, "{}", printed());

    // A request that gets no response must not put the later ones out of step.
    let mut client = Client::connect(&address).unwrap();
    let produce = requests::produce("sensors", 0, &requests::batch(BatchBuilder::new(), Timestamp(0), &["ajar"]));
    client.send(12, &ProduceRequest { acks: 0, ..produce }).unwrap();
    assert_ne!(client.call(12, &MetadataRequest::default()).brokers[0].port, i32::from(broker.port()));

    client.send(2, &SaslAuthenticateRequest { auth_bytes: "hunter2".into(), ..Default::default() }).unwrap();
    soon("the request to be printed", || printed().contains("SaslAuthenticate(hidden)").then_some(()));
    assert!(!printed().contains("hunter2"));

    let mut browser = Client::connect(&address).unwrap();
    browser.stream().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(browser.stream().read(&mut [0]).unwrap(), 0, "the connection is closed");
    assert!(Client::connect(&address).unwrap().lists_a_broker());
}
