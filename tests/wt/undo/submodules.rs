//! A step's changes in a submodule go back file by file.

use crate::lab::*;

fn lab_with_a_submodule(set_up: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!(
        "git config wt.autosave false; git init -q ~/lib
        (cd ~/lib; seq 9 | tee one two > three; {set_up}; git add .; git commit -qm lib)
        git submodule -q add ~/lib lib; git commit -qm lib"
    ));
    lab
}

fn a_turn_in_a_submodule_goes_back_and_my_edits_stay(set_up: &str) {
    let lab = lab_with_a_submodule(set_up);
    let agent = lab.agent("1");
    agent.prompt("Tidy up");
    agent.shell("cd lib; sed -i s/1/bad/ one; rm two; echo junk > new");
    lab.sh("echo mine > lib/three");
    agent.write("a.txt", "bad\n");
    agent.stop();
    lab.sh("sed -i s/9/mine/ lib/one");
    let look = || lab.sh("cd lib; git status -s; git diff | grep '^+[a-z]'");
    let before = look();

    lab.wt("undo --turn").success();

    assert_eq!(look().trim(), "M one\n M three\n+mine\n+mine");
    lab.wt("redo").success();
    assert_eq!(look(), before);
}
cases!(a_turn_in_a_submodule_goes_back_and_my_edits_stay {
    small: ("true"),
    large: ("truncate -s 11M big"),
});

#[test]
fn a_commit_in_a_submodule_stays_and_the_undo_says_how_to_leave_it() {
    let lab = lab_with_a_submodule("true");
    lab.agent("1")
        .turn("Tidy up", "cd lib; echo bad > one; git commit -qam bad");

    let undo = lab.wt("undo").code(1);

    assert_eq!(lab.read("lib/one"), "bad\n");
    lab.sh(&undo.hinted("To move it back"));
    assert_eq!(lab.status(), "");
}

#[test]
fn an_edit_tools_file_in_a_submodule_needs_no_second_undo() {
    let lab = lab_with_a_submodule("true");
    let agent = lab.agent("1");
    agent.prompt("Tidy up");
    agent.write("lib/one", "bad\n");
    agent.stop();

    lab.wt("show")
        .success()
        .stdout(contains("lib/one").and(contains("Ignored").not()));
    lab.wt("undo").success().stderr(contains("lib too").not());

    assert_eq!(lab.status(), "");
}

#[test]
fn a_deleted_submodule_comes_back_by_the_command_that_the_undo_names() {
    let lab = lab_with_a_submodule("true");
    lab.agent("1").turn("Tidy up", "rm -rf lib");

    lab.sh(&lab.wt("undo").code(1).hinted("To check it out again"));

    assert!(lab.has("lib/one"));
}
