//! Finding a tool.

use crate::fixture::{ours, subcommand};

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    subcommand("serv").failed_with("'serve'");
    subcommand("serve --overide a=b").failed_with("'--override'");
    ours("com.example.Main").failed_with("Kampa runs no Java");
}
