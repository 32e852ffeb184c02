//! The `kampa` binary.

fn main() -> std::process::ExitCode {
    kampa_tools::run(std::env::args_os())
}
