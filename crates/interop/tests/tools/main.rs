//! Kampa's command-line tools, beside Kafka's.

mod dispatch;
mod fixture;
mod records;
