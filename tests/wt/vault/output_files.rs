//! Each ignored file has a kind, and of output only the newest copy is sure to stay.

use crate::lab::*;

pub const BUILD: &str =
    "rm -rf dist; mkdir dist; head -c 2000000 /dev/urandom | split -b 50000 - dist/$RANDOM-";
/// A snapshot that nobody asks for, with no keeper to wait for.
pub const TURN: &str = "echo {} | wt __hook turn-end";

pub fn lab_with_output() -> (Lab, Folder) {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; printf '%s\\n' dist/ '*.log' data/ 'reports/*' '*.bin' >> .git/info/exclude");
    let tree = lab.new_tree("task");
    (lab, tree)
}

pub fn megabytes(folder: &Folder) -> f64 {
    folder
        .sh("find . -type f -printf '%s\\n'")
        .lines()
        .map(|size| size.parse::<f64>().unwrap())
        .sum::<f64>()
        / 1e6
}

/// What wt keeps, in the repository and in its vault.
pub fn kept_megabytes(lab: &Lab) -> f64 {
    megabytes(&lab.at(".git/wt-state")) + megabytes(&lab.home.at(".local/share/wt"))
}

/// Each version of a file that `wt restore --to` gives, newest first.
pub fn versions(lab: &Lab, file: &str) -> Vec<String> {
    let copy = |row: &serde_json::Value| {
        let id = row["id"].as_str().unwrap();
        lab.sh(&format!(
            "rm -rf ~/copy; wt restore {id} --to ~/copy; head -n1 ~/copy/{file} || true"
        ))
    };
    let mut found: Vec<String> = lab
        .snapshots("task")
        .iter()
        .map(copy)
        .filter(|text| !text.is_empty())
        .collect();
    found.dedup();
    found
}

fn a_file_is_of_its_kind(setting: &str, file: &str, expected: &[&str]) {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!("{setting}; mkdir -p $(dirname {file})"));
    for version in 1..=3 {
        // The ballast makes a sweep worth its while.
        tree.sh(&format!(
            "echo {version} > {file}; head -c 1100000 /dev/urandom > ballast.log; {TURN}"
        ));
    }
    assert_eq!(versions(&lab, file), expected);
}
const EVERY: &[&str] = &["3", "2", "1"];
const MANY: &str = "mkdir data reports; seq 100 | (cd data; xargs touch); cp data/* reports";
cases!(a_file_is_of_its_kind {
    a_secret: (":", ".env", EVERY),
    a_note_in_an_ignored_folder: (":", "data/notes.md", EVERY),
    a_secret_among_output: (":", "dist/.env", EVERY),
    a_build: (":", "dist/app.js", &["3"]),
    a_log: (":", "server.log", &["3"]),
    a_log_among_data: (":", "data/000003.log", EVERY),
    an_editors_state_among_data: (":", "data/.notes.swp", &["3"]),
    a_database: (":", "dev.db", EVERY),
    a_folder_of_many_files: (MANY, "data/notes.md", EVERY),
    many_files_that_are_each_ignored: (MANY, "reports/one", EVERY),
    a_cache: (":", "node_modules/x", &[]),
    made_precious: ("git config wt.precious dist/", "dist/app.js", EVERY),
    made_output: ("git config wt.output data/", "data/notes.md", &["3"]),
    made_a_cache: ("git config wt.cache dist/", "dist/app.js", &[]),
    a_cache_made_output: (
        "git config wt.output node_modules",
        "node_modules/x",
        &["3"]
    ),
    part_of_a_cache_made_precious: (
        "git config wt.precious node_modules/keep/notes",
        "node_modules/keep/notes",
        EVERY
    ),
    no_output_after_all: ("git config wt.output '!dist/'", "dist/app.js", EVERY),
});

fn the_copy_from_before_a_loss_stays_if_there_is_room(budget: &str, loss: &str, expected: &[&str]) {
    let (lab, tree) = lab_with_output();
    lab.git(&format!("config wt.autosaveBudget {budget}"));
    let write = |version: u32| {
        format!("(echo {version}; head -c {version}100000 /dev/urandom) > dump.log; {TURN}")
    };

    tree.sh(&[
        write(1),
        write(3),
        format!("{loss}; {TURN}"),
        write(1),
        write(2),
    ]
    .join("\n"));

    assert_eq!(versions(&lab, "dump.log"), expected);
}
cases!(the_copy_from_before_a_loss_stays_if_there_is_room {
    deleted: ("1g", "rm dump.log", &["2", "3"]),
    shrunk: ("1g", "echo > dump.log", &["2", "3"]),
    no_room: ("2m", "rm dump.log", &["2"]),
});

#[test]
fn a_restore_names_the_output_that_is_no_longer_kept() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!("echo first > a.txt; {BUILD}; {TURN}"));
    let first = lab.last_snapshot("task");
    tree.sh(&format!("{BUILD}; {TURN}"));

    lab.wt(&format!("restore {first} --to ../copy"))
        .success()
        .stderr(contains("dist is no longer kept"));

    assert!(lab.root.read("copy/a.txt") == "first\n" && !lab.root.has("copy/dist"));
}

#[test]
fn a_guarded_clean_can_be_taken_back_with_its_output() {
    let (lab, tree) = lab_with_output();
    tree.sh(BUILD);
    let before = tree.state();

    tree.guarded("git clean -xdfq").success();
    let id = lab.snapshot_before_git("task");
    tree.sh(&format!(
        "{BUILD}; {TURN}; {BUILD}; {TURN}; rm -r dist; wt restore {id}"
    ));

    tree.assert_is(&before);
}

#[test]
fn check_and_rm_sum_up_output_and_name_the_caches() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!(
        "{BUILD}; echo KEY=1 > .env; mkdir node_modules; touch node_modules/x"
    ));

    let check = tree.wt("check").code(1).stderr(contains("node_modules"));

    assert_eq!(
        check.out(),
        "ignored  .env\noutput   dist/ (40 files, 1 MB)"
    );
    assert_eq!(tree.findings().len(), 41);
    lab.wt("rm task")
        .success()
        .stderr(contains(".env and dist/"))
        .stderr(contains("node_modules"));
}

fn a_removed_tree_keeps_nothing_twice(work: &str, before_removal: &str) {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!(
        "git config wt.mode snapshot; git config wt.maxFileSize 3m; {work}; {before_removal}"
    ));
    let before = tree.state();

    lab.wt("rm task").success();
    lab.wait_until_idle();

    assert!(
        megabytes(&lab.root) < 1.2 * 2.0 + 0.2,
        "it takes {} MB",
        megabytes(&lab.root)
    );
    lab.wt("restore task --to ../copy").success();
    assert_eq!(lab.root.at("copy").files(), before.files);
    lab.collect_garbage();
    lab.assert_restores(&tree, &before);
    // The trash is empty again, so the store must have it all.
    lab.sh("rm -rf .worktrees/task");
    lab.assert_restores(&tree, &before);
}
cases!(a_removed_tree_keeps_nothing_twice {
    output: (BUILD, ":"),
    output_that_was_saved: (BUILD, "wt save"),
    untracked: ("head -c 2000000 /dev/urandom > film.mov", TURN),
    too_large_for_git: (
        "git config wt.maxFileSize 1m; head -c 2000000 /dev/urandom > film.mov",
        TURN
    ),
    precious: (
        "git config wt.precious '*.bin'; head -c 2000000 /dev/urandom > mine.bin",
        TURN
    ),
});

#[test]
fn an_earlier_snapshot_of_a_removed_tree_comes_back_with_the_newest_output() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!("echo first > a.txt; {TURN}"));
    let first = lab.last_snapshot("task");
    tree.sh("echo second > a.txt; mkdir dist; echo built > dist/app.js; wt rm .");

    lab.wt(&format!("restore {first}")).success();

    assert_eq!(tree.sh("cat a.txt dist/app.js"), "first\nbuilt");
}

#[test]
fn a_removal_that_is_refused_late_loses_no_copy() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!(
        "{BUILD}; {TURN}; git init -q ~/other; git -C ~/other commit -q --allow-empty -m x"
    ));
    let built = tree.at("dist").files();
    tree.sh("git -C ~/other worktree add -q $PWD/inner");
    lab.wt("rm task").code(1);

    lab.sh("rm .git/wt-state/usage.json; wt new other; cd .worktrees/other; touch x; wt save; wt forget -y other");
    lab.sh("rm -rf .worktrees/task; wt restore task");

    assert_eq!(tree.at("dist").files(), built);
}

#[cfg(target_os = "linux")]
fn a_tree_can_be_removed_from_a_nearly_full_disk(work: &str) {
    let Some(disk) = small_disk(16) else { return };
    let lab = Lab::empty_in(&disk).with_repository("--template=");
    let tree = lab.new_tree("task");
    tree.sh(&format!("{WORK} {work}; head -c 13M /dev/urandom > $file"));
    let before = tree.state();

    lab.wt("rm task").success();
    lab.wait_until_idle();

    lab.assert_restores(&tree, &before);
    lab.sh("wt rm task; wt forget -y task");
    assert!(megabytes(&lab.root) < 1.0);
}
#[cfg(target_os = "linux")]
cases!(a_tree_can_be_removed_from_a_nearly_full_disk {
    ignored: ("file=dev.db"),
    untracked: ("file=film.mov"),
    tracked: ("file=src/lib.txt"),
    in_a_repository: ("git init -q --template= inner; file=inner/film.mov"),
});

fn a_snapshot_costs_what_changed(make_many: &str, change: &str) {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!(
        "echo '*.o' >> ../../.git/info/exclude; {make_many}; wt save --mode snapshot"
    ));
    let before = kept_megabytes(&lab);

    tree.sh(&format!("{change}; wt save --mode snapshot"));

    let added = kept_megabytes(&lab) - before;
    assert!(added < 0.1, "it added {added} MB");
    let state = tree.state();
    lab.sh("rm -rf .worktrees/task");
    lab.assert_restores(&tree, &state);
}
const OUTPUT: &str = "mkdir data; cd data; seq 4000 | xargs touch; cd ..";
cases!(a_snapshot_costs_what_changed {
    a_line_of_source: (OUTPUT, "echo more >> a.txt"),
    one_file_of_the_output: (OUTPUT, "echo more >> data/2000"),
    one_of_many_object_files: (
        "seq -f 'src/%g.o' 4000 | xargs touch",
        "echo more >> src/2000.o"
    ),
});

#[test]
fn output_that_has_not_changed_is_not_read_again() {
    let (lab, tree) = lab_with_output();
    tree.sh(OUTPUT);
    let opens_output = || {
        tree.sh("echo more >> a.txt; strace -f -o ~/trace -e trace=/open wt save --mode snapshot");
        lab.home.read("trace").contains("read-output")
    };
    wait_until("the files' times have settled", || !opens_output());

    tree.sh("echo changed > data/7");

    assert!(opens_output());
    assert_eq!(versions(&lab, "data/7"), ["changed"]);
}

fn a_root_with_tracked_files_is_refused(root: &str) {
    let lab = Lab::new();
    lab.git(&format!("config wt.root {root}"));

    lab.wt("new task").code(2).stderr(contains("wt.root"));

    lab.write("src/new.txt", "new");
    assert!(lab.status() == "?? src/new.txt" && !lab.has_branch("task"));
    lab.wt("doctor").stdout(contains("wt.root"));
}
cases!(a_root_with_tracked_files_is_refused {
    plain: ("src"),
    roundabout: ("../repo/./src/")
});

#[test]
fn output_that_was_once_committed_survives_the_reaper() {
    let (lab, tree) = lab_with_output();
    tree.sh(
        "echo rows > dev.db; git add -f dev.db; git commit -qm oops; git rm -q --cached dev.db",
    );
    lab.assert_survives_removal(&tree);
}

fn the_manuals_recipe_needs_only_git_and_cp(leaving: &str) {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!(
        "{WORK} {BUILD}; echo KEY=1 > .env; ln -s a.txt dist/link; echo rows > 'my dev.db'
        mkdir data; seq 400 | split -l 1 - data/; git init -q --template= inner; echo inside > inner/file"
    ));
    let (files, status) = (tree.files(), tree.status());
    lab.sh(leaving);
    lab.wait_until_idle();
    let snapshot = lab.last_snapshot("task");
    let manual = include_str!("../../../docs/format.md");
    let recipe = manual
        .split_once("```bash\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;

    lab.collect_garbage();
    lab.sh(&format!(
        "rm $LAB/bin/wt; vault=$(echo ~/.local/share/wt/*/); id={snapshot}\n{recipe}"
    ));

    let recovered = lab.root.at("recovered");
    assert_eq!((recovered.files(), recovered.status()), (files, status));
}
cases!(the_manuals_recipe_needs_only_git_and_cp {
    from_the_store: ("wt save task --mode snapshot; rm -rf .worktrees/task"),
    from_the_trash: ("wt rm task"),
});
