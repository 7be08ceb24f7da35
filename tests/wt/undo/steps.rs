//! Whose work an undo takes back: one author's step, all of it, and nothing else.

use crate::lab::*;

pub const FILL: &str = "sqlite3 dev.db 'create table t(n); insert into t values (1)'";
pub const WIPE: &str = "sqlite3 dev.db 'delete from t'";
const ROWS: &str = "sqlite3 dev.db 'select n from t'";

/// Gives a.txt the lines 1 to 30.
pub const LINES: &str = "seq 30 > a.txt; git commit -qam lines";

/// With no autosave, the hooks and the test take all snapshots.
pub fn lab_after(script: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("git config wt.autosave false\n{script}"));
    lab
}

/// A command that changes one of the [`LINES`].
pub fn replace(line: u32, text: &str) -> String {
    format!("perl -pi -e 's/^{line}\\b/{text}/' a.txt")
}

/// Those of the [`LINES`] that have changed.
pub fn changed_lines(lab: &Lab) -> String {
    lab.try_sh("grep '[a-z]' a.txt | xargs").out()
}

/// Runs a turn of one command, and returns the id of its snapshot.
pub fn turn(lab: &Lab, prompt: &str, script: &str) -> String {
    lab.agent("1").turn(prompt, script);
    lab.last_snapshot("")
}

/// Runs an undo after its dry run, which must change nothing and foretell the files and the exit status.
#[track_caller]
pub fn undo(lab: &Lab, arguments: &str) -> assert_cmd::assert::Assert {
    let before = lab.state();
    let rehearsed = lab.wt(&format!("undo --dry-run {arguments}"));
    lab.assert_is(&before);

    let done = lab.wt(&format!("undo {arguments}"));

    let both = format!("{}\n{}", rehearsed.err(), done.err());
    assert_eq!(rehearsed.out(), done.out(), "{both}");
    assert_eq!(
        rehearsed.get_output().status,
        done.get_output().status,
        "{both}"
    );
    done
}

#[test]
fn the_work_of_another_agent_stays() {
    let lab = lab_after("");
    let one = lab.agent("1");
    let two = lab.agent("2");
    one.prompt("Rework the parser");
    one.write("a.txt", "bad\n");
    two.prompt("Write the guide");
    two.write("guide.md", "good\n");
    one.shell("echo bad > b.txt");
    two.shell("echo good > c.txt");
    two.stop();
    one.write("junk.txt", "bad\n");
    one.stop();

    undo(&lab, "")
        .success()
        .stderr(contains("Rework the parser").and(contains("meanwhile stays: c.txt and guide.md")));
    assert_eq!(lab.status(), " M c.txt\n?? guide.md");

    undo(&lab, "").success().stderr(contains("Write the guide"));
    assert_eq!(lab.status(), "");
}

#[test]
fn my_edit_during_a_turn_stays() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    claude.write("a.txt", "bad\n");
    lab.write("b.txt", "mine\n");
    claude.shell("echo bad > c.txt");
    claude.stop();

    undo(&lab, "").success();

    assert_eq!(lab.status(), " M b.txt");
}

#[test]
fn my_edit_while_an_edit_tool_runs_stays() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    let edit = claude.begin_edit("a.txt");
    lab.sh("echo bad > a.txt; echo mine > b.txt");
    edit.end();
    claude.stop();

    undo(&lab, "").success();
    assert_eq!(lab.status(), " M b.txt");

    undo(&lab, "").success().stderr(contains("your changes"));
    assert_eq!(lab.status(), "");
}

#[test]
fn what_i_write_after_esc_is_mine() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    claude.prompt("Rewrite everything");
    claude.shell("echo junk > junk.txt");
    lab.write("fix.md", "mine\n");

    undo(&lab, "--turn")
        .success()
        .stderr(contains("may still be running"));

    assert_eq!(lab.status(), "?? fix.md");
}

#[test]
fn a_command_that_reports_no_end_lasts_until_the_turn_does() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    claude.begin_command();
    lab.write("junk.txt", "bad\n");
    claude.stop();
    lab.write("fix.md", "mine\n");

    undo(&lab, "--turn").success();

    assert_eq!(lab.status(), "?? fix.md");
}

#[test]
fn what_a_formatter_does_to_a_turns_file_goes_with_it() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    claude.write("a.txt", "bad( )\n");
    lab.sh("echo 'bad()' > a.txt; echo mine > b.txt");
    claude.stop();

    undo(&lab, "").success().stderr(contains("Tidy up"));

    assert_eq!(lab.status(), " M b.txt");
}

#[test]
fn a_notification_does_not_split_a_turn() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    claude.turn("Tidy up", "echo 1 > first.txt");
    claude.turn("<task-notification>\ndone", "echo 2 > second.txt");

    undo(&lab, "").success().stderr(contains("Tidy up"));

    assert_eq!(lab.status(), "");
}

#[test]
fn a_subagent_that_goes_on_after_the_end_belongs_to_its_turn() {
    let lab = lab_after("");
    let claude = lab.agent("1");
    let helper = claude.subagent("helper");
    claude.turn("Tidy up", "echo bad > a.txt");
    lab.write("b.txt", "mine\n");
    helper.write("late.txt", "bad\n");
    helper.shell("echo bad > c.txt");

    undo(&lab, "").success().stderr(contains("Tidy up"));

    assert_eq!(lab.status(), " M b.txt");
}

#[test]
fn what_changed_while_two_commands_ran_goes_only_with_both_turns() {
    let lab = lab_after("");
    let one = lab.agent("1");
    let two = lab.agent("2");
    one.prompt("The first");
    two.prompt("The second");
    one.write("a.txt", "one\n");
    two.write("b.txt", "two\n");
    let commands = [one.begin_command(), two.begin_command()];
    lab.write("c.txt", "whose?\n");
    commands.into_iter().for_each(|command| command.end());
    one.stop();
    two.stop();
    let day = lab.state();

    undo(&lab, "")
        .code(1)
        .stderr(contains("part of Claude's turn \"The second\"").and(contains("left c.txt alone")));
    assert_eq!(lab.status(), " M a.txt\n M c.txt");
    undo(&lab, "").success().stderr(contains("The first"));
    assert_eq!(lab.status(), "");

    lab.sh("wt redo; wt redo");
    lab.assert_is(&day);
}

#[test]
fn the_newest_turn_goes_whatever_came_after_it() {
    let lab = lab_after(LINES);
    turn(&lab, "The first", &replace(3, "first"));
    turn(&lab, "The second", &replace(15, "second"));
    lab.sh(&format!(
        "{}; wt save; echo more > b.txt",
        replace(27, "mine")
    ));

    undo(&lab, "--turn")
        .success()
        .stderr(contains("The second"));
    assert_eq!(changed_lines(&lab), "first mine");
    undo(&lab, "--turn").success().stderr(contains("The first"));
    assert_eq!(changed_lines(&lab), "mine");
    undo(&lab, "--turn").code(1).stderr(contains("no turn"));

    undo(&lab, "").success().stdout("changed       b.txt\n");
    undo(&lab, "").success();
    assert_eq!(lab.status(), "");
}

#[test]
fn an_older_turn_goes_alone_and_a_redo_brings_it_back() {
    let lab = lab_after(&format!("{LINES}; echo KEY=1 > .env"));
    let bad = turn(&lab, "Bad", &format!("{}; rm .env", replace(3, "bad")));
    turn(
        &lab,
        "Good",
        &format!("{}; echo good > new.txt", replace(27, "good")),
    );
    let day = lab.state();

    undo(&lab, &format!("--only {bad}")).success();
    assert_eq!(changed_lines(&lab), "good");
    assert_eq!(lab.sh("cat .env new.txt"), "KEY=1\ngood");

    lab.wt("redo").success();
    lab.assert_is(&day);
}

#[test]
fn a_step_that_is_taken_back_twice_is_redone_once() {
    let lab = lab_after("");
    let bad = turn(&lab, "Bad", "echo bad > a.txt");
    lab.wt("undo").success();

    undo(&lab, &format!("--only {bad}"))
        .success()
        .stderr(contains("is left to take back"));

    lab.wt("redo").success();
    assert_eq!(lab.read("a.txt"), "bad\n");
}

fn a_conflict_changes_nothing(step: &str, since: &str, named: &str) {
    let lab = lab_after("printf 'one\\0' > logo.png");
    let before = lab.state();
    let id = turn(&lab, "Bad", &format!("echo bad > b.txt; {step}"));
    lab.sh(since);
    let day = lab.state();

    let refused = undo(&lab, &format!("--only {id}"))
        .code(1)
        .stderr(contains(named).and(contains("nothing was changed")));

    lab.assert_is(&day);
    lab.sh(&refused.hinted("to go back"));
    lab.assert_is(&before);
}
cases!(a_conflict_changes_nothing {
    the_same_line: ("echo one > a.txt", "echo two > a.txt", "a.txt has changed"),
    a_binary_file: (
        "printf 'two\\0' > logo.png",
        "printf 'two\\0more' > logo.png",
        "logo.png (no text"
    ),
    renamed_since: (
        "echo one > a.txt",
        "git mv a.txt z.txt",
        "a.txt (deleted or renamed)"
    ),
    a_rename_that_was_edited: (
        "git mv a.txt z.txt",
        "echo more >> z.txt",
        "z.txt has changed"
    ),
    a_deleted_file_that_was_made_anew: ("rm a.txt", "echo new > a.txt", "a.txt has changed"),
});

fn a_merge_keeps_the_form_that_a_file_has_on_disk(setting: &str, look: &str, expected: &str) {
    let lab = lab_after(&format!("{LINES}; {setting}; rm *.txt; git checkout -q ."));
    let unmerged = lab.read("b.txt");
    let commit = |line, text| format!("{}; git commit -qam {text}", replace(line, text));
    let bad = turn(
        &lab,
        "Bad",
        &format!("perl -pi -e s/first/bad/ b.txt; {}", commit(3, "bad")),
    );
    lab.sh(&commit(27, "good"));
    let day = lab.state();

    undo(&lab, &format!("--only {bad}")).success();

    assert_eq!(lab.sh(look).trim(), expected);
    assert_eq!(lab.git("diff --numstat a.txt"), "1\t1\ta.txt");
    assert_eq!(lab.read("b.txt"), unmerged);
    assert_eq!(
        lab.sh("grep -c good a.txt; grep -c bad a.txt || true"),
        "1\n0"
    );
    lab.wt("redo").success();
    lab.assert_is(&day);
}
cases!(a_merge_keeps_the_form_that_a_file_has_on_disk {
    with_crlf: ("git config core.autocrlf true", "grep -c $'\\r' a.txt", "30"),
    with_a_filter: (
        "echo '*.txt filter=dot' > .git/info/attributes
        git config filter.dot.smudge \"sed 's/$/./'\"; git config filter.dot.clean \"sed 's/[.]$//'\"",
        "grep -c '[^.][.]$' a.txt",
        "30"
    ),
});

fn a_step_with_a_forgotten_snapshot_is_refused(place: usize) {
    let lab = lab_after("echo mine > c.txt; wt save; echo more >> c.txt");
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    claude.shell("echo bad > a.txt");
    lab.write("notes.md", "mine\n");
    claude.shell("echo bad > b.txt");
    claude.stop();
    let rows = lab.snapshots("");
    let last = lab.last_snapshot("");
    lab.wt(&format!("forget {} --yes", rows[place]["id"]))
        .success();
    let day = lab.state();

    for arguments in ["", "--turn", &format!("--only {last}")] {
        undo(&lab, arguments)
            .code(1)
            .stderr(contains("thinned or forgotten").and(contains("wt undo ")));
    }

    lab.assert_is(&day);
}
cases!(a_step_with_a_forgotten_snapshot_is_refused {
    in_its_middle: (1),
    before_it: (3)
});

#[test]
fn a_step_whose_snapshots_were_thinned_takes_nobody_elses_work_along() {
    let lab = lab_after("echo mine > c.txt; wt save -m start; git config wt.autosaveBudget 1k");
    let claude = lab.agent("1");
    lab.write("notes.md", "mine\n");
    claude.turn("Tidy up", "seq 5000 > a.txt");
    lab.sh("seq 6000 > b.txt; wt save");

    let undone = lab.wt("undo --turn");

    assert_eq!(lab.sh("cat notes.md; tail -n1 b.txt"), "mine\n6000");
    let is_back = lab.read("a.txt") == "first a.txt\n";
    assert_eq!(is_back, undone.succeeded(), "{}", undone.err());
}

fn the_other_checkout_that_a_turn_changed_is_named(making_it: &str) {
    let lab = lab_after("");
    let other = lab.at(lab.sh(making_it));
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    claude.write("a.txt", "bad\n");
    claude.write(&format!("{other}/b.txt"), "bad\n");
    claude.stop();

    let command = undo(&lab, "").success().hinted("That turn changed");

    assert_eq!(other.status(), " M b.txt");
    lab.sh(&command);
    assert_eq!(other.status() + &lab.status(), "");
}
cases!(the_other_checkout_that_a_turn_changed_is_named {
    a_tree: ("wt new login"),
    another_repository: ("git clone -q -c wt.autosave=false . ~/other; echo ~/other"),
});

#[test]
fn going_back_to_a_moment_names_each_author() {
    let lab = lab_after("echo good > a.txt; wt save");
    let good = lab.last_snapshot("");
    let before = lab.state();
    turn(&lab, "Tidy up", "echo bad > b.txt");
    lab.write("c.txt", "mine\n");

    undo(&lab, &good)
        .success()
        .stderr(contains("the work of you, Claude"));

    lab.assert_is(&before);
}

#[test]
fn only_a_change_of_the_same_files_stops_a_redo() {
    let lab = lab_after(LINES);
    turn(&lab, "Tidy up", &replace(3, "turn"));
    lab.sh("wt undo; echo mine > b.txt; git commit -qam mine; echo new > new.txt");

    lab.wt("redo").success();
    assert_eq!(lab.status(), " M a.txt\n?? new.txt");
    assert_eq!(lab.subjects("-1"), ["mine"]);

    lab.sh(&format!("wt undo --turn; {}", replace(27, "mine")));
    lab.wt("redo")
        .code(1)
        .stderr(contains("a.txt has changed since that undo"));
    assert_eq!(changed_lines(&lab), "mine");
}

#[test]
fn a_look_in_vim_is_no_step() {
    let lab = lab_after("");
    turn(&lab, "Tidy up", "echo bad > a.txt");
    lab.sh("echo swap > .a.txt.swp; wt save; rm .a.txt.swp; wt save");

    undo(&lab, "").success().stderr(contains("Tidy up"));

    assert_eq!(lab.status(), "");
}

#[test]
fn a_wiped_database_comes_back_and_the_turn_before_stays() {
    let lab = lab_after(FILL);
    turn(&lab, "Good", "echo good > a.txt");
    turn(&lab, "Bad", WIPE);

    undo(&lab, "").success();

    assert_eq!(lab.sh(&format!("cat a.txt; {ROWS}")), "good\n1");
}

#[test]
fn a_database_that_has_changed_since_stays_and_is_named() {
    let lab = lab_after(FILL);
    turn(&lab, "Bad", &format!("echo bad > a.txt; {WIPE}"));
    lab.sh("sqlite3 dev.db 'insert into t values (7)'");

    let command = undo(&lab, "").code(1).hinted("left dev.db alone");

    assert_eq!(lab.status() + &lab.sh(ROWS), "7");
    lab.sh(&command);
    assert_eq!(lab.sh(ROWS), "1");
}

#[test]
fn bad_flags_change_nothing() {
    let lab = lab_after("echo mine > c.txt; wt save");
    let oldest = lab.last_snapshot("");
    let id = turn(&lab, "Tidy up", "echo bad > a.txt");
    let day = lab.state();

    for (arguments, status, message) in [
        ("--only".into(), 2, "--only"),
        ("--only ''".into(), 2, "no snapshot"),
        ("--only 0123456789".into(), 2, "no snapshot"),
        ("--only main".into(), 2, "no snapshot"),
        ("--turn --at 1m".into(), 2, "cannot be used with"),
        (format!("--turn --only {id}"), 2, "cannot be used with"),
        (format!("--only {id} --at 1m"), 2, "cannot be used with"),
        (format!("{id} --turn"), 2, "leave one of them out"),
        (format!("--only {oldest}"), 1, "the oldest"),
    ] {
        lab.wt(&format!("undo {arguments}"))
            .code(status)
            .stderr(contains(message));
    }

    lab.assert_is(&day);
}

#[test]
fn the_id_of_one_trees_step_changes_no_other_tree() {
    let lab = lab_after("");
    let login = lab.new_tree("login");
    let docs = lab.new_tree("docs");
    login.agent("1").turn("Tidy up", "echo bad > a.txt");
    docs.write("a.txt", "bad\n");
    let id = lab.last_snapshot("login");

    lab.wt(&format!("undo docs --only {id}"))
        .code(2)
        .stderr(contains("docs"));
    assert_eq!(login.read("a.txt"), "bad\n");

    lab.wt(&format!("undo login --only {id}")).success();
    assert_eq!(login.status() + &docs.status(), " M a.txt");
}

#[test]
fn a_formatters_change_stays_the_turns_once_that_is_undone() {
    let lab = lab_after("");
    turn(&lab, "Good", "echo good > b.txt");
    let agent = lab.agent("1");
    agent.prompt("Bad");
    agent.write("a.txt", "bad\n");
    lab.write("a.txt", "BAD\n");
    agent.stop();

    lab.sh("wt undo; wt undo");

    assert_eq!(lab.status(), "");
}

/// A child holds it until it is waited for. A descriptor of ours could linger in another test's fork.
fn open_for_writing(lab: &Lab, file: &str) -> std::process::Child {
    let script = format!("exec 3>> repo/{file}; : > ~/open; read -r _");
    let mut sh = lab.root.command("sh");
    sh.args(["-c", &script]).stdin(std::process::Stdio::piped());
    let program = sh.spawn().unwrap();
    wait_until("the file is open", || lab.home.has("open"));
    program
}

fn a_step_that_only_a_program_holds_up_stays_the_next(file: &str) {
    let lab = lab_after(&format!(
        "echo rows >> .git/info/exclude; echo one > {file}"
    ));
    turn(&lab, "Good", "echo good > b.txt");
    turn(&lab, "Bad", &format!("echo two > {file}"));
    let mut program = open_for_writing(&lab, file);

    undo(&lab, "")
        .code(1)
        .stderr(contains("Took back").not().and(contains("run this again")));
    program.wait().unwrap();
    lab.wt("undo").success();

    assert_eq!(lab.sh(&format!("cat {file} b.txt")), "one\ngood");
}
cases!(a_step_that_only_a_program_holds_up_stays_the_next {
    source: ("a.txt"),
    data: ("rows"),
});

#[test]
fn a_job_that_goes_on_appending_does_not_stop_the_rest_of_an_undo() {
    let lab = lab_after("echo 1 > results.csv");
    turn(&lab, "Bad", "echo bad > a.txt; echo 2 >> results.csv");
    let mut job = open_for_writing(&lab, "results.csv");
    lab.sh("echo 3 >> results.csv");

    undo(&lab, "--turn")
        .code(1)
        .stderr(contains("left results.csv alone"));

    assert_eq!(lab.sh("cat a.txt results.csv"), "first a.txt\n1\n2\n3");
    job.wait().unwrap();
}

#[test]
fn what_a_program_writes_during_an_undo_does_not_stop_the_redo() {
    // The filter stands for the program: it runs between the undo's two snapshots.
    let lab = lab_after(
        r#"echo rows >> .git/info/exclude; echo 1 > rows; echo 'a.txt filter=app' > .git/info/attributes
        git config filter.app.smudge "echo written by $$ >> '$PWD/rows'; cat""#,
    );
    turn(&lab, "Bad", "echo bad > a.txt");
    lab.wt("undo").success();
    assert_ne!(lab.read("rows"), "1\n");
    lab.write("rows", "later\n");

    lab.wt("redo").success();

    assert_eq!(lab.sh("cat a.txt; head -n1 rows"), "bad\nlater");
}
