//! A proxy that prints the Kafka traffic passing through it.

#![expect(clippy::disallowed_methods, reason = "a program of its own, with real sockets and threads")]

mod print;
mod relay;
mod routes;

use std::net::TcpListener;
use std::process::ExitCode;

use routes::Routes;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    let [_, listen, broker] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("usage: proxy LISTEN_HOST:PORT BROKER_HOST:PORT");
        return ExitCode::from(2);
    };
    let Err(error) = run(listen, broker) else { return ExitCode::SUCCESS };
    eprintln!("cannot listen on {listen}: {error}");
    ExitCode::FAILURE
}

fn run(listen: &str, broker: &str) -> Result {
    let listener = TcpListener::bind(listen)?;
    let address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        return Err("clients are told this address, so name one that they can reach".into());
    }
    println!("{address} leads to {broker}");
    relay::serve(&listener, broker, &Routes::new(address.ip()));
    Ok(())
}
