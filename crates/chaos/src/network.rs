//! A star of network namespaces. The run's own is the router, and each host has another behind a veth pair.

use std::process::Command;

use kampa_harness::output_of;

/// A node's id, or [`CLIENTS`].
pub(crate) type Host = usize;

pub(crate) const NODES: [Host; 3] = [1, 2, 3];
pub(crate) const CLIENTS: Host = 4;

pub(crate) fn address(host: Host) -> String {
    format!("10.0.{host}.2")
}

/// Runs the command that is added to it on a host, under its own process id.
pub(crate) fn on(host: Host) -> Command {
    let mut command = Command::new("ip");
    command.args(["netns", "exec", &format!("host{host}")]);
    command
}

/// The router, and the commands that undo what is wrong with it.
pub(crate) struct Network {
    cures: Vec<String>,
}

impl Network {
    pub(crate) fn build() -> Self {
        // `ip netns` keeps its names in /run.
        shell("mount -t tmpfs none /run; ip link set lo up; echo 1 >/proc/sys/net/ipv4/ip_forward");
        for n in NODES.into_iter().chain([CLIENTS]) {
            shell(&format!(
                "ip netns add host{n}; ip link add name to{n} type veth peer name eth0 netns host{n}
                 ip address add 10.0.{n}.1/24 dev to{n}; ip link set to{n} up
                 ip -n host{n} address add {}/24 dev eth0; ip -n host{n} link set eth0 up
                 ip -n host{n} link set lo up; ip -n host{n} route add default via 10.0.{n}.1",
                address(n)
            ));
        }
        Self { cures: Vec::new() }
    }

    /// Drops every packet in this one direction, in silence.
    pub(crate) fn cut(&mut self, from: Host, to: Host) {
        let rule = format!("from {} to {} blackhole", address(from), address(to));
        self.harm(&format!("ip rule add {rule}"), format!("ip rule del {rule}"));
    }

    /// Narrows the link to a host, so that packets wait for up to half a second and the rest are lost.
    pub(crate) fn congest(&mut self, host: Host, kilobits: u32) {
        let queue = format!("dev to{host} root tbf rate {kilobits}kbit burst 4k latency 500ms");
        self.harm(&format!("tc qdisc add {queue}"), format!("tc qdisc del dev to{host} root"));
    }

    pub(crate) fn heal(&mut self) {
        self.cures.drain(..).for_each(|cure| shell(&cure));
    }

    fn harm(&mut self, harm: &str, cure: String) {
        if !self.cures.contains(&cure) {
            shell(harm);
            self.cures.push(cure);
        }
    }
}

fn shell(script: &str) {
    output_of(Command::new("sh").args(["-ec", script]));
}
