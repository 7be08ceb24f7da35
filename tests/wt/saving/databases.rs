//! A SQLite database and its side files are saved and restored as one thing.

use std::io::Write;
use std::process::{Child, Stdio};

use crate::lab::*;

/// Runs SQL on dev.db, and leaves the `-wal` file behind as a running server does.
fn sql(tree: &Folder, statements: &str) -> String {
    let script = format!(".dbconfig no_ckpt_on_close on\n{statements};");
    tree.pipe(&script, "sqlite3 -bail dev.db")
        .success()
        .out()
        .lines()
        .last()
        .unwrap()
        .into()
}

fn insert(rows: u32) -> String {
    format!("insert into t select hex(randomblob(100)) from generate_series(1, {rows})")
}

fn tree_with_database(lab: &Lab, journal: &str) -> Folder {
    let tree = lab.new_tree("login");
    sql(
        &tree,
        &format!(
            "pragma journal_mode={journal}; create table t(x); create index i on t(x); {}",
            insert(1)
        ),
    );
    tree
}

fn ignore_side_files(lab: &Lab) {
    lab.sh("echo '*.db-*' >> .git/info/exclude");
}

#[test]
fn a_restore_puts_no_stale_log_beside_a_newer_database() {
    let lab = Lab::new();
    ignore_side_files(&lab);
    let tree = tree_with_database(&lab, "wal");
    tree.guarded("echo work >> a.txt; git checkout -- a.txt")
        .success();
    let before_the_checkout = lab.snapshot_before_git("login");
    tree.run("sqlite3", &format!("dev.db '{}'", insert(500)))
        .success();
    assert!(!tree.has("dev.db-wal"));

    lab.wt(&format!("restore {before_the_checkout}"))
        .success()
        .stderr(contains("dev.db"));

    assert_eq!(sql(&tree, "select count(*) from t"), "501");
    assert_eq!(tree.read("a.txt"), "first a.txt\nwork\n");
}

#[test]
fn an_autosaved_database_comes_back_sound() {
    let lab = Lab::new();
    ignore_side_files(&lab);
    let tree = tree_with_database(&lab, "wal");
    let _terminal = lab.terminal(Shell::Zsh);
    for round in 0..4 {
        sql(
            &tree,
            &format!(
                "{}; pragma wal_checkpoint(truncate); {}",
                insert(6000),
                insert(20)
            ),
        );
        tree.write("a.txt", format!("round {round}"));
        lab.wait_until_saved(&format!("round {round}"));
    }

    lab.sh("rm -rf .worktrees/login; wt restore login");

    assert_eq!(sql(&tree, "pragma integrity_check(1)"), "ok");
    assert_ne!(sql(&tree, "select count(*) from t"), "0");
}

fn a_database_that_is_written_during_every_save_comes_back_sound(journal: &str, set_up: &str) {
    let lab = Lab::new();
    ignore_side_files(&lab);
    let tree = tree_with_database(&lab, journal);
    sql(&tree, &insert(1999));
    tree.sh(set_up);
    tree.wt("save --mode snapshot").success();
    let churn = "update t set x = hex(randomblob(100)) where rowid % 50 = abs(random()) % 50;";
    let script = format!(
        "while [ ! -e ~/stop ]; do echo '{churn}'; done | sqlite3 -cmd 'pragma journal_mode={journal}' dev.db > /dev/null"
    );
    let content = || std::fs::read(tree.path.join("dev.db")).unwrap();
    let first = content();
    let mut writer = tree.command("sh").args(["-c", &script]).spawn().unwrap();
    wait_until("it writes", || content() != first);

    for round in 0..5 {
        tree.write("a.txt", format!("round {round}"));
        tree.wt("save --mode snapshot");
    }
    lab.home.write("stop", "");
    assert!(writer.wait().unwrap().success());

    let snapshots = lab.snapshots("login");
    assert_eq!(snapshots.len(), 6);
    for (n, snapshot) in snapshots.iter().enumerate() {
        let copy = lab.root.at(format!("copy-{n}"));
        lab.wt(&format!("restore {} --to {copy}", snapshot["id"]))
            .success();
        assert_eq!(sql(&copy, "pragma integrity_check(1)"), "ok");
        assert_eq!(sql(&copy, "select count(*) from t"), "2000");
    }
}
cases!(
    a_database_that_is_written_during_every_save_comes_back_sound {
        with_a_log: ("wal", ""),
        with_a_journal: ("delete", ""),
        with_neither: ("memory", ""),
        that_git_holds: ("memory", "git add -f dev.db")
    }
);

fn side_files_that_git_does_not_ignore_stay_with_their_ignored_database(mode: &str, parked: &str) {
    let lab = Lab::new();
    let tree = tree_with_database(&lab, "wal");
    tree.write("new.txt", "work\n");
    assert!(tree.status().contains("dev.db-wal"));

    tree.wt(&format!("save --mode {mode}")).success();

    let files = lab.git(&format!("ls-tree -r --name-only {parked}"));
    assert!(
        files.contains("new.txt") && !files.contains("dev.db"),
        "{files}"
    );
    assert!(tree.has("dev.db-wal"));
    lab.sh("rm -rf .worktrees/login; wt restore login");
    assert_eq!(sql(&tree, "select count(*) from t"), "1");
}
cases!(
    side_files_that_git_does_not_ignore_stay_with_their_ignored_database {
        commit: ("commit", "login"),
        stash: ("stash", "stash^3"),
    }
);

#[test]
fn a_database_that_was_written_in_the_trash_does_not_get_its_old_log_back() {
    let lab = Lab::new();
    lab.sh("echo '*.db*' >> .git/info/exclude");
    let tree = lab.new_tree("login");
    tree.sh(
        "sqlite3 app.db '.dbconfig no_ckpt_on_close on' 'pragma journal_mode=wal' \
             'create table t(n)' 'insert into t values (1)'; test -s app.db-wal",
    );
    // The reaper leaves the database to a process that stands in the tree.
    tree.sh("wt rm --force login; until grep -qr was_in_use $LAB/repo/.git/wt-state/trees; do sleep 0.1; done
        sqlite3 app.db 'insert into t values (2)'; test ! -e app.db-wal");

    lab.wt("restore login").success();

    assert_eq!(tree.sh("sqlite3 app.db 'select count(*) from t'"), "2");
}

/// Runs SQL, and keeps the database open until the process's input is closed.
fn hold_open(lab: &Lab, tree: &Folder, file: &str, statements: &str) -> Child {
    let mut command = tree.command("sqlite3");
    command
        .arg(file)
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    let mut program = command.spawn().unwrap();
    let input = program.stdin.as_mut().unwrap();
    writeln!(input, "{statements};\n.shell touch ~/held").unwrap();
    wait_until("the statements have run", || lab.home.has("held"));
    program
}

fn half_a_write_that_no_side_file_shows_is_not_saved(file: &str) {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; echo state >> .git/info/exclude");
    let tree = lab.new_tree("login");
    let fill = format!("create table t(x); {}", insert(200));
    tree.sh(&format!("sqlite3 {file} '{fill}'; wt save --mode snapshot"));
    let sound = tree.sh(&format!("cksum < {file}"));
    let half = format!(
        "pragma journal_mode=memory; pragma cache_size=1; begin; {}",
        insert(2000)
    );
    let mut program = hold_open(&lab, &tree, file, &half);
    assert_ne!(tree.sh(&format!("cksum < {file}")), sound);

    tree.wt("save --mode snapshot")
        .stderr(contains(format!("could not copy {file}")));

    program.wait().unwrap();
    lab.wt("restore login --to ../copy")
        .success()
        .stderr(contains(format!("only an older copy of {file}")));
    assert_eq!(lab.root.sh(&format!("cksum < copy/{file}")), sound);
}
cases!(half_a_write_that_no_side_file_shows_is_not_saved {
    ignored: ("dev.db"),
    with_any_name: ("state"),
    untracked: ("new.sqlite"),
});

#[test]
fn a_database_that_could_not_be_read_before_a_turn_is_not_taken_for_new() {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    let statements = "pragma journal_mode=off; pragma locking_mode=exclusive; create table t(x)";
    let mut program = hold_open(&lab, &lab, "new.sqlite", statements);
    let agent = lab.agent("1");
    agent.prompt("Stop the server");
    let call = agent.begin_command();
    program.wait().unwrap();
    call.end();
    agent.stop();

    lab.wt("undo")
        .code(1)
        .stderr(contains("left new.sqlite alone, as wt has no copy"));

    assert!(lab.has("new.sqlite"));
}

#[test]
fn the_prompt_names_a_database_that_is_locked_for_good() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let statements = "pragma journal_mode=off; pragma locking_mode=exclusive; create table t(x)";
    let mut program = hold_open(&lab, &tree, "dev.db", statements);

    let terminal = lab.terminal(Shell::Bash).enter(&tree);

    wait_until("a prompt says so", || {
        terminal.status_of("true") == 0 && terminal.screen().contains("cannot copy dev.db")
    });
    program.wait().unwrap();
}

#[test]
fn a_duckdb_log_goes_with_the_version_that_it_belongs_to() {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; echo '*.duckdb*' >> .git/info/exclude");
    let tree = lab.new_tree("login");
    tree.sh("echo one > sales.duckdb; wt save --mode snapshot");
    let first = lab.last_snapshot("login");
    tree.sh("echo two > sales.duckdb; echo rows > sales.duckdb.wal");

    tree.wt(&format!("restore {first} -- sales.duckdb"))
        .success();

    assert!(tree.read("sales.duckdb") == "one\n" && !tree.has("sales.duckdb.wal"));
}
