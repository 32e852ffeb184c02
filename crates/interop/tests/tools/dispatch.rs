//! Finding a tool.

use crate::fixture::{ours, subcommand};

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    subcommand("serv").failed_with("'serve'");
    subcommand("serve --overide a=b").failed_with("'--override'");
    ours("com.example.Main").failed_with("Kampa runs no Java");
}

#[test]
fn an_alias_may_have_one_dash() {
    for line in ["console-consumer -whitelist a -property a=b", "console-producer -producer.config a"] {
        assert!(subcommand(&format!("{line} --help")).succeeded().contains("Usage:"), "{line}");
    }
}
