//! Seeded property tests. `WT_TEST_CASES` sets the number of cases of each, and `WT_TEST_SEED` which.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use sha2::{Digest, Sha256};

use super::{say, setting};

/// Runs `test` on random values, shrinks a failing one, and returns the number of cases.
pub fn for_random<S: Strategy>(
    name: &str,
    usual_cases: u32,
    values: S,
    test: impl Fn(S::Value),
) -> u32 {
    let cases = setting("WT_TEST_CASES").map_or(usual_cases, |cases| cases.try_into().unwrap());
    let seed = setting("WT_TEST_SEED").unwrap_or(0);
    say(&format!(
        "{name}: {cases} random cases, with WT_TEST_SEED={seed}"
    ));
    let config = Config {
        cases,
        max_shrink_iters: 30,
        failure_persistence: None,
        ..Config::default()
    };
    let random = TestRng::from_seed(
        RngAlgorithm::ChaCha,
        &Sha256::digest(format!("{name} {seed}")),
    );
    let outcome = TestRunner::new_with_rng(config, random).run(&values, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("with WT_TEST_SEED={seed}: {failure}");
    }
    cases
}
