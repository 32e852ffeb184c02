//! A durable directory of Kafka partition logs.
