//! Kafka's properties files and the table of settings.
