//! Printing that never panics, as `println!` does on a closed pipe.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Drawn on standard error if that is a terminal, and cleared when it is dropped.
pub(crate) fn progress_bar(what: &'static str, steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("the template is sound");
    ProgressBar::new(steps).with_style(style).with_message(what).with_finish(ProgressFinish::AndClear)
}

/// Prints a line on standard output, and yields a [`Result`](crate::Result).
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($line)*).map_err($crate::Error::output)
    }};
}

/// Prints a line on standard error. If that fails there is nobody left to tell.
macro_rules! print_warning {
    ($($line:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($line)*);
    }};
}

// The name `warn` is an attribute's too, so it can only be given by renaming.
pub(crate) use {print_warning as warn, say};
