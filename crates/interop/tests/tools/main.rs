//! Kampa's command-line tools, beside Kafka's.

mod admin;
mod dispatch;
mod fixture;
mod guides;
mod old_kafka;
mod records;
