//! The tools that write and read records, and through them the client's producer and consumer.

mod connect;
mod consumer;
mod dump_log;
mod load;
mod producer;
mod simple_shell;
mod transactions;

use kampa_harness::soon;
use kampa_interop::{Broker, Program};

use crate::fixture::{Ran, start_kampa, subcommand};

const PRODUCER: &str = "org.apache.kafka.tools.ConsoleProducer";
const CONSUMER: &str = "org.apache.kafka.tools.consumer.ConsoleConsumer";

fn at(broker: &Broker) -> String {
    format!("--bootstrap-server {}", broker.address())
}

fn produce(broker: &Broker, arguments: &str, input: &str) -> Ran {
    Ran::of(start_kampa(&format!("console-producer {} {arguments}", at(broker)), input))
}

fn consume(broker: &Broker, arguments: &str) -> String {
    subcommand(&format!("console-consumer {} {arguments}", at(broker))).succeeded()
}

/// A line for each number.
fn numbered(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

/// Waits until a running program has printed `part`, on either stream.
#[track_caller]
fn wait_for(program: &Program, part: &str) {
    let has_said = |output: kampa_interop::Output| output.stdout.contains(part) || output.stderr.contains(part);
    soon(part, || has_said(program.output()).then_some(()));
}
