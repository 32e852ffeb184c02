//! Apache Kafka rebuilt in Rust, as one small binary.
fn main() {}
