//! The exact words of typical messages. `INSTA_UPDATE=always tests/run messages` records them anew.

use crate::lab::*;

/// Without autosave, no message depends on when the keeper looks.
fn quiet_lab() -> (Lab, Transcript) {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    let said = Transcript::of(&lab);
    (lab, said)
}

/// Compares with `snapshots/NAME.snap`.
fn assert_recorded(name: &str, said: &Transcript) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, said.text());
    });
}

#[test]
fn making_and_renaming() {
    let (lab, mut said) = quiet_lab();
    said.wt(&lab.home, "new login");
    said.wt(&lab, "new login");
    said.wt(&lab, "new login");
    said.wt(&lab, "new 'two words'");
    said.wt(&lab, "new api --from nowhere");
    said.wt(&lab, "switch logni");
    said.wt(&lab, "new api");
    said.wt(&lab, "mv api login");
    said.wt(&lab, "mv main trunk");
    said.wt(&lab, "mv api server");
    lab.git("worktree lock .worktrees/server");
    said.wt(&lab, "mv server api");

    assert_recorded("making_and_renaming", &said);
}

#[test]
fn removing_and_restoring() {
    let (lab, mut said) = quiet_lab();
    let (tree, _) = lab.tree_with_work("login");
    tree.write(".env", "KEY=1\n");
    said.wt(&lab, "check login");
    said.wt(&lab, "rm main");
    said.wt(&lab, "rm logni");
    lab.git("worktree lock --reason 'on a stick' .worktrees/login");
    said.wt(&lab, "rm login");
    lab.git("worktree unlock .worktrees/login");

    let mut server = tree.command("sleep").arg("3600").spawn().unwrap();
    wait_until("the server has its name", || {
        let ps = lab.run("ps", &format!("-o args= -p {}", server.id()));
        ps.out() == "sleep 3600"
    });
    said.wt(&lab, "rm login");
    said.wt(&lab, "mv login auth");
    server.kill().unwrap();
    server.wait().unwrap();

    said.wt(&lab, "rm login");
    lab.wait_until_idle();
    said.wt(&lab, "restore logni");
    said.wt(&lab, "restore login --to src");
    said.wt(&lab, "restore login");
    said.wt(&tree, "restore -- never.txt");
    said.wt(&tree, "restore --at 2001-01-01 -- b.txt");
    tree.write("b.txt", "newer\n");
    said.wt(&tree, "restore");
    said.wt(&tree, "restore -- b.txt");

    assert_recorded("removing_and_restoring", &said);
}

#[test]
fn merging_and_lifting() {
    let (lab, mut said) = quiet_lab();
    let tree = lab.new_tree("login");
    said.wt(&lab, "merge");
    said.wt(&lab, "merge login");
    tree.sh("echo draft > draft.txt");
    said.wt(&tree, "save");
    tree.sh(&format!(
        "echo ours > a.txt; git add a.txt; {COMMIT_UNSEEN}"
    ));
    said.wt(&lab, "merge login");
    said.wt(&lab, "lift login");
    said.wt(&lab, "lift login");
    said.wt(&lab, "merge login --into nowhere");

    lab.git("config wt.check false");
    said.wt(&lab, "merge login");
    lab.git("config --unset wt.check");

    lab.write("a.txt", "theirs\n");
    said.wt(&lab, "merge login");
    lab.git("commit -qam theirs");
    said.wt(&lab, "merge login");
    lab.git("reset -q --hard HEAD^");
    said.wt(&lab, "merge login");

    assert_recorded("merging_and_lifting", &said);
}

#[test]
fn undoing() {
    let (lab, mut said) = quiet_lab();
    let claude = lab.agent("one");
    said.wt(&lab, "undo");
    said.wt(&lab, "show");
    said.wt(&lab, "log");

    lab.sh("echo KEY=1 > .env; echo notes > notes.md");
    claude.turn("Tidy up", "echo tidy > a.txt; rm .env notes.md");
    said.wt(&lab, "redo");
    said.wt(&lab, "show");
    said.wt(&lab, "undo --dry-run");
    said.wt(&lab, "undo");
    said.wt(&lab, "log");
    said.wt(&lab, "redo");
    said.wt(&lab, "undo");
    lab.write("a.txt", "mine\n");
    said.wt(&lab, "redo");
    said.wt(&lab, "undo --at 2001-01-01");
    said.wt(&lab, "undo --at soon");

    claude.turn("Rewrite c", "echo rewritten > c.txt");
    lab.write("c.txt", "mine\n");
    said.wt(&lab, "undo --turn");
    claude.turn(
        "Ship it",
        "echo done > b.txt; git commit -qm done b.txt; git push -q",
    );
    said.wt(&lab, "undo");

    assert_recorded("undoing", &said);
}

#[test]
fn listing_pruning_and_forgetting() {
    let (lab, mut said) = quiet_lab();
    let (tree, _) = lab.tree_with_work("login");
    said.wt(&lab, "list");
    said.wt(&lab, "prune");
    tree.sh("echo KEY=1 > .env");
    said.wt(&lab, "save login --mode snapshot -m 'tests pass'");
    said.wt(&lab, "forget -- .env");
    said.wt(&lab, "forget -S absent");
    said.wt(&lab, "forget login");
    said.wt(&lab, "forget login --yes");

    assert_recorded("listing_pruning_and_forgetting", &said);
}

#[test]
fn backing_up() {
    let (lab, mut said) = quiet_lab();
    // So that the keeper sends no second one.
    lab.git("config wt.backupEvery 1d");
    said.wt(&lab, "backup status");
    said.wt(&lab, "backup pull");
    said.wt(&lab, "backup on nowhere");
    lab.write("notes.md", NOTES);
    said.wt(&lab, "backup on");
    said.wt(&lab, "backup status");
    said.wt(&lab, "backup off");

    assert_recorded("backing_up", &said);
}

#[test]
fn bad_settings() {
    let (lab, mut said) = quiet_lab();
    lab.tree_with_work("login");
    for (key, value, command) in [
        ("wt.mode", "comit", "rm login"),
        ("wt.sync", "perhaps", "new other"),
        ("wt.maxFileSize", "huge", "save login"),
        ("wt.setup", "\"echo 'unclosed\"", "new other"),
        ("wt.root", "src", "new other"),
    ] {
        lab.git(&format!("config {key} {value}"));
        said.wt(&lab, command);
        lab.git(&format!("config --unset {key}"));
    }

    assert_recorded("bad_settings", &said);
}

#[test]
fn the_guard() {
    let (lab, mut said) = quiet_lab();
    let (tree, _) = lab.tree_with_work("login");
    said.guarded(&tree, "git reset -q --hard");
    said.wt(&tree, "undo");
    said.guarded(&tree, "git clean -qfd");
    tree.sh("echo work > secret.txt; chmod 0 secret.txt");
    said.guarded(&lab, "git worktree remove --force .worktrees/login");
    tree.sh("chmod 600 secret.txt");
    said.guarded(&lab, "git worktree remove --force .worktrees/login");

    assert_recorded("the_guard", &said);
}
