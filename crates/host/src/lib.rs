//! The network, clock, randomness and tasks that a Kampa node runs on.
