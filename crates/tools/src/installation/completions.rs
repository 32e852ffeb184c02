//! `kampa completions`.

use clap_complete::Shell;

use crate::{BlockingTool, Call, Result, dispatch, say};

/// Print a shell's completions for kampa.
///
/// For bash, add `source <(kampa completions bash)` to ~/.bashrc.
#[derive(clap::Args)]
pub(crate) struct Completions {
    shell: Shell,
}

impl BlockingTool for Completions {
    fn run(self, _: &Call) -> Result {
        // The generator panics on a closed pipe, so it gets none.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut dispatch::root(), "kampa", &mut script);
        say!("{}", String::from_utf8_lossy(&script).trim_end())
    }
}
