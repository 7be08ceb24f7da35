//! An agent outside any repository, and the files that it edits in no checkout.

use serde_json::{Value, json};

use crate::lab::*;

fn fire(at: &Folder, action: &str, mut message: Value) {
    message["cwd"] = json!(at.path);
    message["session_id"] = json!("1");
    let hook = format!("wt __hook {action} claude");
    let root = at.at("/");
    root.pipe(message.to_string(), &hook).success().stderr("");
}

fn turn(at: &Folder, work: impl FnOnce()) {
    fire(at, "prompt", json!({"prompt": "Tidy up"}));
    work();
    fire(at, "turn-end", json!({}));
}

fn call(at: &Folder, tool: Value, script: &str) {
    fire(at, "before-tool", tool.clone());
    at.sh(script);
    fire(at, "after-tool", tool);
}

fn shell(at: &Folder, script: &str) {
    call(at, json!({"tool_name": "Bash"}), script);
}

fn write(at: &Folder, file: &str, text: &str) {
    let tool = json!({"tool_name": "Write", "tool_input": {"file_path": at.path.join(file)}});
    call(
        at,
        tool,
        &format!("mkdir -p $(dirname {file}); echo {text} > {file}"),
    );
}

fn with_notes() -> Lab {
    let lab = Lab::empty();
    lab.sh("mkdir sheets; echo rows > sheets/plan.csv; echo one > notes.md");
    lab
}

#[test]
fn a_folder_with_no_git_has_a_history_and_is_still_no_repository() {
    let lab = with_notes();
    lab.sh("mkdir node_modules; echo cached > node_modules/x");
    let before = lab.files();
    turn(&lab, || {
        shell(&lab, "rm sheets/*; echo two > notes.md; echo junk > junk")
    });
    let after = lab.files();
    let below = lab.at("sheets");

    below.wt("log").stdout(contains("Tidy up"));
    below.wt("diff").stdout(contains("+junk"));
    below.wt("show").stdout(contains("+junk"));
    below.wt("undo").success().stderr(contains("Tidy up"));
    assert_eq!(lab.files(), before);
    below.wt("redo").success();
    assert_eq!(lab.files(), after);
    below.wt("restore -- plan.csv").success();
    assert_eq!(below.read("plan.csv"), "rows\n");
    lab.wt("forget --yes -- notes.md").success();

    assert!(lab.has_stored("rows\n") && !lab.has_stored("one\n") && !lab.has_stored("cached\n"));
    for command in ["list", "new login"] {
        lab.wt(command)
            .code(2)
            .stderr(contains("not inside a git repository"));
    }
    lab.guarded("git reset --hard").code(128);
    lab.wt("list --all --json").stdout("[]\n");
}

#[test]
fn the_repositories_in_it_are_saved_as_themselves_and_no_undo_there_takes_their_files() {
    let lab = with_notes();
    lab.sh("git config --global wt.autosave false
        for r in back apps/front; do git init -q $r; echo $r > $r/f; done");

    turn(&lab, || {
        shell(
            &lab,
            "echo bad > apps/front/f; rm -rf back/.git; echo two > notes.md",
        )
    });

    lab.wt("undo").success();
    assert_eq!(lab.sh("cat notes.md back/f apps/front/f"), "one\nback\nbad");
    lab.at("apps/front").wt("undo").success();
    assert_eq!(lab.read("apps/front/f"), "apps/front\n");
}

fn only_named_files_are_saved(start: &str, set_up: &str) {
    let lab = Lab::empty();
    lab.root
        .sh("mkdir -p tmp; git config --global wt.autosave false");
    lab.set_env("TMPDIR", &lab.root.at("tmp").to_string());
    let folder = lab.root.at(start);
    folder.sh(&format!(
        "mkdir keys; echo private > keys/id; echo mine | tee first > second; {set_up}"
    ));

    turn(&folder, || write(&folder, "first", "broken"));
    turn(&folder, || {
        shell(&folder.at("keys"), "true");
        write(&folder, "second", "broken");
        write(&folder, "new/file", "made");
    });

    assert!(!lab.has_stored("private\n"));
    let told = folder
        .wt("__notices")
        .err()
        .matches("over 20000 files")
        .count();
    assert_eq!(told, usize::from(start == "repo"));
    folder.wt("undo").success();
    assert_eq!(folder.sh("cat first second"), "broken\nmine");
    assert!(!folder.has("new"));
    folder.wt("undo").success();
    assert_eq!(folder.sh("cat first second keys/id"), "mine\nmine\nprivate");
    folder.wt("undo").code(1);
}

cases!(only_named_files_are_saved {
    at_home: ("home", ""),
    above_home: (".", ""),
    in_a_temporary_folder: ("tmp", ""),
    among_many_files: ("repo", "seq 20000 | xargs -n 5000 sh -c 'touch $0 $@'"),
    among_dotfiles: (
        "home",
        "git init -q; echo '*' > .gitignore; git commit -qm dots --allow-empty"
    ),
});

#[test]
fn a_file_behind_a_link_is_saved_alone_and_found_from_its_folder() {
    let lab = Lab::new();
    let far = lab.root.at("far");
    lab.sh("git config wt.autosave false; mkdir -p ../far/other; echo mine > ../far/rc; echo private > ../far/key
        ln -s ../far/rc rc; ln -s ../far/missing dangling");

    turn(&lab, || {
        write(&lab, "rc", "broken");
        write(&lab, "dangling", "made");
    });

    assert!(!lab.has_stored("private\n"));
    far.at("other").wt("undo").code(2);
    far.wt("restore -- rc").success();
    assert_eq!(far.read("rc"), "mine\n");
    far.sh("wt undo; wt undo");
    assert_eq!(far.sh("ls; cat rc"), "key\nother\nrc\nmine");
}

#[test]
fn an_agent_in_the_root_folder_saves_no_pipe_or_device() {
    let lab = with_notes();
    let root = lab.at("/");
    lab.sh("mkfifo pipe");

    turn(&root, || {
        for file in [lab.path.join("pipe"), "/dev/zero".into()] {
            let tool = json!({"tool_name": "Write", "tool_input": {"file_path": file}});
            call(&root, tool, "true");
        }
        write(&root, &format!("{}/notes.md", *lab), "two");
    });

    assert!(!lab.has_stored("rows\n"));
    lab.home
        .wt(&format!("restore -- {}/notes.md", *lab))
        .success();
    assert_eq!(lab.read("notes.md"), "one\n");
}

#[test]
fn a_named_file_that_could_not_be_read_outlives_an_undo() {
    let lab = Lab::empty();
    let home = &lab.home;
    home.sh("echo mine | tee open > closed; chmod 200 closed");
    turn(home, || {
        write(home, "closed", "theirs");
        write(home, "open", "theirs");
        shell(home, "chmod 600 closed");
    });

    home.wt("undo");

    assert_eq!(home.sh("cat closed open"), "theirs\nmine");
}

#[test]
fn what_could_not_be_read_is_not_taken_for_new() {
    let lab = with_notes();
    lab.sh("echo mine > closed; chmod 0 closed sheets");
    let hook = |action: &str| format!("echo {{}} | wt __hook {action} claude || true");
    lab.sh(&hook("prompt"));
    lab.sh("chmod 700 closed sheets; echo two > notes.md");
    lab.sh(&hook("turn-end"));

    lab.wt("undo");

    assert_eq!(lab.sh("cat notes.md closed sheets/*"), "one\nmine\nrows");
}

#[test]
fn its_history_gives_way_to_the_budget() {
    let lab = with_notes();
    lab.git("config --global wt.autosaveBudget 100k");

    turn(&lab, || {
        for version in 1..=4 {
            shell(&lab, &format!("seq {version} 15000 > notes.md"));
        }
    });

    assert!(lab.snapshots("").len() < 5);
}

#[test]
fn a_folder_that_outgrows_being_saved_whole_keeps_its_undo() {
    let lab = with_notes();

    turn(&lab, || {
        shell(
            &lab,
            "rm notes.md; mkdir set; cd set; echo row > last; seq 20000 | xargs touch",
        )
    });

    assert!(!lab.has_stored("row\n"));
    lab.wt("undo").success();
    assert_eq!(lab.sh("cat notes.md set/last"), "one\nrow");
    lab.wt("__notices").stderr(contains("over 20000 files"));
}

#[test]
fn a_folder_that_was_saved_in_part_loses_no_other_file_to_an_undo() {
    let lab = with_notes();
    turn(&lab.home.at("/"), || {
        write(&lab.at("/"), &format!("{}/notes.md", *lab), "two")
    });
    turn(&lab, || shell(&lab, "echo junk > junk"));

    lab.sh("wt undo; wt undo");

    assert_eq!(
        lab.sh("ls; cat notes.md sheets/*"),
        "notes.md\nsheets\none\nrows"
    );
}

#[test]
fn a_repository_made_there_lists_the_earlier_work() {
    let lab = with_notes();
    lab.git("config --global wt.autosave false");

    turn(&lab, || shell(&lab, "git init -q; rm notes.md"));

    let rows = lab.wt("log --json").success().rows();
    let oldest = rows.last().unwrap()["id"].as_str().unwrap();
    assert_eq!(lab.saved_file(oldest, "notes.md"), "one");
}

#[test]
fn a_deleted_folder_is_listed_restored_and_forgotten() {
    let lab = with_notes();
    let before = lab.files();
    turn(&lab, || shell(&lab, "rm -rf $PWD"));

    lab.root.wt("list --all").stdout(contains("deleted"));
    lab.root
        .wt("undo repo")
        .code(2)
        .stderr(contains("wt restore"));
    lab.root
        .wt("restore repo")
        .success()
        .stderr(contains("Restored the folder"));
    assert_eq!(lab.files(), before);

    lab.root.sh("rm -r repo; wt forget --yes repo");
    assert_eq!(lab.home.sh("find .local/share/wt -type f"), "");
}

#[test]
fn a_purge_leaves_nothing_of_it() {
    let lab = with_notes();
    lab.install_a_copy_of_wt();
    turn(&lab, || {});

    lab.home.wt("uninstall --purge --yes").success();

    assert!(!lab.home.has(".local/share/wt"));
}

#[test]
fn an_undo_reaches_a_folder_on_another_file_system() {
    let Some(disk) = small_disk(8) else {
        return;
    };
    let lab = Lab::empty();
    let folder = lab.at(disk);
    folder.sh("echo one > run; chmod 700 run; ln -s run link");
    let before = folder.files();
    turn(&folder, || shell(&folder, "rm link; echo two > run"));

    folder.wt("undo").success();

    assert_eq!(folder.files(), before);
}

#[test]
fn a_link_stands_for_the_file_that_a_tool_wrote_through_it() {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; mkdir ../far; echo mine > ../far/rc; ln -s ../far/rc rc; ln -s $PWD/a.txt ~/a");
    let committed = lab.read("a.txt");
    turn(&lab, || {
        write(&lab, "rc", "broken");
        write(&lab, "~/a", "broken");
    });

    // Its first snapshot is no change of it.
    assert_eq!(lab.wt("log --json -- rc").rows().len(), 1);
    lab.wt("restore -- rc").success();
    lab.home.wt("restore -- a").success();

    assert_eq!(lab.sh("test -L rc; cat rc"), "mine");
    assert_eq!(lab.read("a.txt"), committed);
}

#[test]
fn doctor_names_what_it_leaves_out_and_a_save_takes_that_in() {
    let lab = with_notes();
    lab.sh("git config --global wt.autosaveBudget 2m; truncate -s 11M set");
    turn(&lab, || {});

    let report = lab.wt("doctor").out();

    assert!(
        report.contains("holds unsaved work: set (11 MB)"),
        "{report}"
    );
    assert!(
        report.contains("git config --global wt.autosaveBudget"),
        "{report}"
    );
    let save = report.split_once("copy it now with `").expect(&report).1;
    lab.sh(save.split('`').next().unwrap());
    lab.wt("doctor")
        .stdout(contains("no unsaved work in the folder"));
    assert_eq!(lab.sh("ls -A"), "notes.md\nset\nsheets");
}
