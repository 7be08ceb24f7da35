//! Random steps are undone back to the start and redone to the end, and every stop is exact.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::prop_oneof;
use proptest::sample::select;

use crate::lab::*;
use crate::worktrees::random_trees::{BASE, PATHS, STEPS, TOOLS};

/// What a user can do to HEAD. The branch `rival` disagrees about a.txt.
const MOVES: &[&str] = &[
    r#"git add -A; git commit -qm "all $n""#,
    r#"echo "ours $n" > a.txt; git commit -qam "ours $n""#,
    r#"git commit -q --amend -m "amended $n""#,
    "git reset -q --hard",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "git reset -q HEAD~",
    "git clean -fdxq",
    "git stash -qu",
    "git stash pop -q",
    "git switch -qc topic-$n",
    "git switch -q -",
    "git switch -qf rival",
    "git switch -q --detach",
    "git switch -q --orphan fresh-$n",
    r#"echo "mine $n" > a.txt; git commit -qam mine; git merge rival"#,
    r#"echo "mine $n" > a.txt; git commit -qam mine; git rebase rival"#,
    r#"echo "mine $n" > a.txt; git commit -qam mine; git cherry-pick rival"#,
    "git merge --abort || git rebase --abort || git cherry-pick --abort",
    "git add -A; GIT_EDITOR=true git rebase --continue || git commit -q --no-edit",
];

/// With the operation under way, which [`State`] knows only for a merge.
fn state_of(checkout: &Folder) -> State {
    let mut state = checkout.state();
    let signs = "cd $(git rev-parse --git-dir); cat rebase-merge/{done,head-name} CHERRY_PICK_HEAD MERGE_MSG";
    state
        .git
        .insert(checkout.try_sh(&format!("set +e; {signs}")).out());
    state
}

#[test]
fn every_step_is_undone_and_redone_exactly() {
    // An undo leaves output alone.
    let paths: Vec<&str> = PATHS
        .iter()
        .copied()
        .filter(|path| !path.ends_with(".db") && !path.starts_with("out"))
        .collect();
    let step = prop_oneof![3 => select(STEPS), 2 => select(MOVES)];
    let scripts = vec((select(paths), step), 1..12).prop_map(|steps| {
        steps
            .iter()
            .enumerate()
            .map(|(n, (path, step))| format!("p={path} n={n}; {step}"))
            .collect::<Vec<_>>()
    });
    for_random("undo", 6, (any::<bool>(), scripts), |(in_main, scripts)| {
        let lab = Lab::in_memory();
        lab.sh(&format!(
            "{BASE} git config --unset wt.maxFileSize; git rm -q kept.db; git commit -qm plain"
        ));
        lab.sh("git remote remove origin; git switch -qc rival; echo theirs > a.txt; git commit -qam theirs; git switch -q -");
        let checkout = if in_main {
            lab.at("")
        } else {
            lab.new_tree("login")
        };
        checkout.wt("save -m start --mode snapshot").success();

        let stop = || (state_of(&checkout), checkout.last_snapshot(""));
        let mut stops = vec![stop()];
        for script in &scripts {
            checkout.try_sh(&format!("{TOOLS}{script}"));
            checkout.wt("save --mode snapshot").success();
            stops.push(stop());
        }
        stops.dedup_by(|one, two| one.0 == two.0);
        // A new rule makes data, and the user's own change of that is no step.
        let goes_by_ids = scripts.iter().any(|script| script.contains(".gitignore"));
        // Without the reflog, a branch that HEAD has left may have been moved from elsewhere.
        let needs_force = scripts
            .iter()
            .any(|script| script.contains("reflog expire"));
        let undo = if needs_force { "undo --force" } else { "undo" };

        for (command, stops) in [
            ("undo", stops.iter().rev().collect::<Vec<_>>()),
            ("redo", stops.iter().collect()),
        ] {
            for pair in stops.windows(2) {
                let command = match command {
                    "undo" if goes_by_ids => &format!("{undo} {}", pair[1].1),
                    "undo" => undo,
                    plain => plain,
                };
                // wt also sees what this test does not, such as the rest of a rebase's state.
                let mut said = String::new();
                while state_of(&checkout) == pair[0].0 {
                    said = checkout.wt(command).success().err();
                    assert!(!said.contains("has it."), "{said}");
                }
                let differences = pair[1].0.differences(&state_of(&checkout));
                assert!(
                    differences.is_empty(),
                    "after `wt {command}`, which said {said}\n{differences}"
                );
            }
        }
        lab.git("fsck --no-dangling --connectivity-only");
    });
}
