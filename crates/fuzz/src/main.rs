//! The fuzzer that `run.sh` builds and starts.

#![allow(unexpected_cfgs, reason = "run.sh sets `fuzzing`")]
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
mod fuzzer {
    use std::sync::LazyLock;

    use kampa_fuzz::{TARGETS, Target};

    static TARGET: LazyLock<&Target> = LazyLock::new(|| {
        Target::named(&std::env::var("KAMPA_FUZZ_TARGET").unwrap_or_default()).unwrap_or_else(|| {
            eprintln!("choose one of these targets: {:?}", Vec::from_iter(TARGETS.iter().map(|target| target.name)));
            std::process::exit(2)
        })
    });

    fn sow() {
        for (number, seed) in (TARGET.seeds)().iter().enumerate() {
            std::fs::write(format!("corpus/seed-{number}"), seed).expect("run.sh makes the folder");
        }
    }

    libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| drop((TARGET.run)(input)));
}

#[cfg(not(fuzzing))]
fn main() -> Result<(), &'static str> {
    Err("this build has no fuzzer; use crates/fuzz/run.sh")
}
