//! Every target on its seeds and on seeded changes to them, so that none can rot without a fuzzer's being there.

mod findings;

use std::panic::catch_unwind;

use kampa_fuzz::TARGETS;

const MUTANTS: u64 = 300;

#[test]
fn each_target_accepts_its_seeds_and_survives_changes_to_them() {
    for target in TARGETS {
        let (name, seeds, mut accepted) = (target.name, (target.seeds)(), 0);
        for (number, seed) in seeds.iter().enumerate() {
            (target.run)(seed).unwrap_or_else(|refusal| panic!("{name} refuses its seed {number}: {refusal:?}"));
        }
        for mutant in 0..MUTANTS {
            let mut random = fastrand::Rng::with_seed(mutant);
            let mut input = random.choice(&seeds).unwrap().clone();
            for _ in 0..random.u8(1..4) {
                let (at, byte) = (random.usize(..input.len()), [0, 0x7f, 0xff, random.u8(..)][random.usize(..4)]);
                input.iter_mut().skip(at).take(1 << random.u8(..4)).for_each(|it| *it = byte);
            }
            let verdict = catch_unwind(|| (target.run)(&input));
            accepted += u64::from(verdict.unwrap_or_else(|_| panic!("{name} fails on mutant {mutant}")).is_ok());
        }
        assert!(accepted > MUTANTS / 20, "{name} accepts only {accepted} mutants, so they do not get far");
    }
}
