//! The Raft quorum that keeps a Kampa cluster's metadata.
