//! Ports that stay free across a restart.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddrV4};

use rustix::net::{AddressFamily, SocketType};

/// A loopback port that no other test takes while this lives.
///
/// It lies below the range that the kernel gives to outgoing connections, and a file lock keeps other test processes
/// off it.
pub struct Port {
    number: u16,
    _claim: File,
}

impl Port {
    /// The first port that is free.
    pub fn reserve() -> Self {
        let claims = std::env::temp_dir().join("kampa-ports");
        std::fs::create_dir_all(&claims).expect("the temporary folder is writable");
        let claim = |number: u16| {
            let claim = File::create(claims.join(number.to_string())).ok()?;
            claim.try_lock().ok()?;
            // The probe never listens: a child forked meanwhile would hold the port until it has started its program.
            let probe = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).ok()?;
            rustix::io::fcntl_setfd(&probe, rustix::io::FdFlags::CLOEXEC).ok()?;
            rustix::net::sockopt::set_socket_reuseaddr(&probe, true).ok()?;
            rustix::net::bind(&probe, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (21_000..32_000).find_map(claim).expect("a port is free")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}
