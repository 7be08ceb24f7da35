//! Trying a command that is killed at each of its writes, from the same start each time.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::tracer::kill_after_step;
use super::{Lab, say, setting};

impl Lab {
    /// Kills `wt ARGUMENTS` after each of its writes in turn, and calls `check` each time, and once
    /// more after it has run to its end.
    pub fn kill_at_every_step(&self, arguments: &str, check: impl Fn()) {
        self.kill_at_every_nth_step(arguments, 1, check);
    }

    /// `WT_TEST_SEED` picks which steps those are.
    pub fn kill_at_every_nth_step(&self, arguments: &str, stride: usize, check: impl Fn()) {
        self.checkpoint();
        let mut kills = BTreeMap::new();
        let mut failures = Vec::new();
        let first = 1 + setting("WT_TEST_SEED").unwrap_or(0) as usize % stride;
        for step in (first..).step_by(stride) {
            let mut wt = self.command("wt");
            wt.args(shell_words::split(arguments).unwrap());

            let cut = kill_after_step(wt, step);

            // Each failure becomes a line of the report, so that all are seen at once.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(&check)) {
                let message = panic.downcast_ref::<String>().map_or("", String::as_str);
                failures.push(format!("step {step}, {cut:?}: {message}"));
            }
            let Some(cut) = cut else { break };
            *kills.entry(writer_of(&cut.process)).or_insert(0) += 1;
            self.roll_back();
        }
        say(&format!(
            "`wt {arguments}` was killed at these many steps: {kills:?}"
        ));
        assert!(kills["wt"] > 5, "the tracer saw too little");
        assert!(
            failures.is_empty(),
            "{} failed:\n{}",
            failures.len(),
            failures.join("\n")
        );
    }
}

fn writer_of(command_line: &str) -> &'static str {
    if command_line.contains("__keeper") {
        "the keeper"
    } else if command_line.starts_with("wt ") {
        "wt"
    } else {
        "git"
    }
}
