//! Git commands that overwrite or delete files on the side.

use crate::lab::*;

const ADDS_ENV: &str = "echo theirs > .env; git add -f .env; git commit -qm env";

fn the_file_is_saved_first(before: &str, file: &str, command: &str) {
    let lab = Lab::new();
    lab.sh(before);
    lab.write(file, "mine\n");

    lab.guarded(&format!("git {command}")).success();

    assert!(!lab.has(file) || lab.read(file) != "mine\n", "git left it");
    assert!(lab.holds("mine\n"));
}
cases!(the_file_is_saved_first {
    sparse_checkout: ("", "src/.env", "sparse-checkout set docs"),
    mv: ("", "b.txt", "mv -f a.txt b.txt"),
    mv_into_a_folder: ("", "src/a.txt", "mv --force a.txt src"),
    read_tree: ("", "a.txt", "read-tree --reset -u HEAD"),
    submodule_update: (SUBMODULE, "lib/lib.txt", "submodule -q update --force"),
    submodule_deinit: (SUBMODULE, "lib/lib.txt", "submodule deinit -f lib"),
    rebase_onto_a_file: (
        &format!("{ADDS_ENV}; git push -q; git reset -q --hard HEAD~"),
        ".env",
        "rebase -q"
    ),
    rebase_of_a_file_that_came_and_went: (
        &format!("{ADDS_ENV}; git rm -q .env; git commit -qm out"),
        ".env",
        "rebase -qf origin/main"
    ),
    rebase_that_goes_on: (
        &format!(
            "{ADDS_ENV}; git rm -q .env; git commit -qm out
            git rev-list --reverse origin/main.. | sed 's/^/pick /' | (echo break; cat) > ~/todo
            GIT_SEQUENCE_EDITOR='cp ~/todo' git rebase -qi origin/main"
        ),
        ".env",
        "rebase --continue"
    ),
    in_a_shell_alias: (
        "git config alias.over '!git mv -f'",
        "b.txt",
        "over a.txt b.txt"
    ),
});

#[test]
fn their_harmless_forms_take_no_snapshot() {
    let lab = Lab::new();
    lab.sh("echo more >> a.txt; git commit -qam more; echo KEY=1 > .env");

    lab.guarded(
        "git rebase -qf origin/main; git submodule update; git read-tree HEAD; git mv a.txt d.txt",
    )
    .success();

    assert!(!lab.holds("KEY=1\n"));
}
