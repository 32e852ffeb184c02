//! Measures how soon an embedded broker answers: from the call that starts it to a client's first Metadata response.

#![expect(clippy::disallowed_methods, reason = "it measures real time")]

use std::time::Instant;

use kampa_broker::EmbeddedBroker;
use kampa_client::Client;

const RUNS: usize = 101;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut answers, mut stops) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let started = Instant::now();
        let broker = EmbeddedBroker::start()?;
        let metadata = Client::connect(broker.address()).await?.metadata(None).await?;
        answers.push(started.elapsed());
        assert_eq!(metadata.brokers.len(), 1);

        let stopping = Instant::now();
        broker.stop()?;
        stops.push(stopping.elapsed());
    }
    for (what, mut times) in [("start to first answer", answers), ("stop", stops)] {
        let first = times[0];
        times.sort();
        println!(
            "{what}: first {first:.1?}, median {:.1?}, slowest of {RUNS} {:.1?}",
            times[RUNS / 2],
            times[RUNS - 1]
        );
    }
    Ok(())
}
