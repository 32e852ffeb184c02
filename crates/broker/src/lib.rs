//! A Kafka-compatible broker.
