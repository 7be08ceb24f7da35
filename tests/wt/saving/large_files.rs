//! What is large, when it is copied, and that whatever is not copied is named.

use proptest::prelude::*;
use serde_json::Value;

use crate::lab::*;

/// `large FILE TEXT [SIZE]` writes a sparse file, and `hook ACTION` is an agent's hook.
const TOOLS: &str = r#"large() { mkdir -p "$(dirname "$1")"; echo $2 > "$1"; truncate -s ${3:-11M} "$1"; }
    hook() { echo '{"session_id":"1","tool_name":"Bash"}' | wt __hook $1 claude; }"#;

fn lab() -> Lab {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; printf '%s\\n' data/ dist/ 'each/*' '*.bin' '*.o' '*.log' venv/ _build/ >> .git/info/exclude");
    lab
}

fn run(checkout: &Folder, script: &str) {
    checkout.sh(&format!("{TOOLS}\n{script}"));
}

/// The first line of a file in the newest snapshot, or nothing.
fn saved(lab: &Lab, checkout: &str, file: &str) -> String {
    let id = lab.last_snapshot(checkout);
    lab.sh(&format!(
        "rm -rf ~/copy; wt restore {id} --to ~/copy -- {file} 2> /dev/null && head -n1 ~/copy/{file} || true"
    ))
}

/// The records of the pieces in the main checkout's newest snapshot, as `docs/format.md` has them.
fn pieces(lab: &Lab) -> Vec<String> {
    let log = lab.sh("tail -qn1 ~/.local/share/wt/*/logs/main.log 2> /dev/null || true");
    let line: Value = serde_json::from_str(&log).unwrap_or_default();
    let Some(list) = line["output"].as_str() else {
        return Vec::new();
    };
    let records = lab.sh(&format!(
        "tr '\\0' '\\n' < ~/.local/share/wt/*/store/{list}"
    ));
    records.lines().map(String::from).collect()
}

fn left_out(lab: &Lab) -> Vec<String> {
    let root = |record: &String| {
        Some(
            record
                .strip_prefix("left-out ")?
                .splitn(3, ' ')
                .nth(2)?
                .into(),
        )
    };
    pieces(lab).iter().filter_map(root).collect()
}

fn a_large_thing_in_the_main_checkout_waits_for_its_occasion(
    file: &str,
    occasion: &str,
    is_copied: bool,
) {
    let lab = lab();
    run(&lab, &format!("wt save; large {file} one"));

    run(&lab, occasion);

    assert_eq!(saved(&lab, "main", file) == "one", is_copied);
    assert_eq!(left_out(&lab).is_empty(), is_copied);
}
const GUARD: &str = "echo work > a.txt; wt guard -- git reset -q --hard";
cases!(a_large_thing_in_the_main_checkout_waits_for_its_occasion {
    source_at_any_hook: ("film.mov", "hook turn-end", true),
    data_not_at_any_hook: ("data/set", "hook turn-end", false),
    data_at_a_turns_start: ("data/set", "hook prompt", true),
    data_before_a_guarded_command: ("data/set", GUARD, true),
    output_not_at_a_turns_start: ("dist/app", "hook prompt", false),
    output_not_before_any_command: ("dist/app", GUARD, false),
    output_by_a_save: ("dist/app", "git config wt.autosaveBudget 1m; wt save", true),
});

#[test]
fn the_smallest_come_first_and_take_half_the_budget() {
    let lab = lab();

    run(
        &lab,
        "git config wt.autosaveBudget 40m; large data/a one 12M; large data/b one 11M; echo note > data/notes
        for n in 1 2 3; do large each/set/$n one 5M; done; echo KEY > each/set/.env; hook prompt",
    );

    assert_eq!(left_out(&lab), ["data/a", "each/set"]);
    let kept = ["data/b", "data/notes", "each/set/.env"].map(|file| saved(&lab, "main", file));
    assert_eq!(kept, ["one", "note", "KEY"]);
}

#[test]
fn hooks_copy_a_large_file_once_in_a_turn_and_keep_that_copy() {
    let lab = lab();
    let tree = lab.new_tree("task");
    run(&tree, "large dev.db one; large film.mov one; hook prompt");

    run(
        &tree,
        "hook before-tool; large dev.db two; large film.mov two; hook after-tool; hook turn-end",
    );

    let both = || ["dev.db", "film.mov"].map(|file| saved(&lab, "task", file));
    assert_eq!(both(), ["one", "one"]);
    run(&tree, "hook prompt");
    assert_eq!(both(), ["two", "two"]);
}

#[test]
fn an_older_copy_is_no_leave_to_overwrite_a_file() {
    let lab = lab();
    run(&lab, "echo small > set.bin; wt save");
    let small = lab.last_snapshot("main");
    run(
        &lab,
        "large set.bin one; wt save; large set.bin two; git config wt.autosaveBudget 1m",
    );

    lab.wt(&format!("restore {small} -- set.bin")).code(1);
    lab.wt(&format!("undo {small}"));

    assert_eq!(lab.sh("head -n1 set.bin"), "two");
}

#[test]
fn autosave_copies_large_data_only_once_it_has_changed() {
    let lab = lab();
    run(&lab, "git config wt.autosave true; large dev.db one");
    let _terminal = lab.terminal(Shell::Zsh);
    wait_until("the visit is recorded", || left_out(&lab) == ["dev.db"]);

    lab.sh("echo two | dd of=dev.db conv=notrunc status=none");

    wait_until("it is copied", || saved(&lab, "main", "dev.db") == "two");
}

#[test]
fn large_output_in_the_main_checkout_is_copied_before_git_deletes_it() {
    let lab = lab();

    run(
        &lab,
        "wt save; large dist/app one; wt guard -- git clean -fdxq",
    );

    lab.wt("undo").success();
    assert_eq!(lab.sh("head -n1 dist/app"), "one");
}

#[test]
fn the_guard_in_a_tree_saves_what_it_deletes_whatever_the_budget() {
    let lab = lab();
    let tree = lab.new_tree("task");

    run(
        &tree,
        "git config wt.autosaveBudget 1m; large data/set one; wt guard -- git clean -fdxq",
    );

    tree.wt("undo").success();
    assert_eq!(tree.sh("head -n1 data/set"), "one");
}

#[test]
fn a_folder_of_too_many_files_is_not_read_to_its_end() {
    let lab = Lab::in_memory();
    lab.sh("git config wt.autosave false; echo data/ >> .git/info/exclude; mkdir data");
    for n in 0..20_001 {
        std::fs::File::create(lab.path.join(format!("data/{n}"))).unwrap();
    }

    run(&lab, "echo KEY > data/.env; hook prompt");

    let records = pieces(&lab);
    assert!(
        records.len() == 1 && records[0].contains("+,"),
        "{records:?}"
    );
    assert_eq!(saved(&lab, "main", "data/.env"), "KEY");
}

#[test]
fn of_a_large_submodule_the_changed_files_are_saved() {
    let lab = lab();
    run(
        &lab.root,
        "git init -q lib; cd lib; echo 1 > s.txt; echo '*.db' > .gitignore; large big one; git add .; git commit -qm lib",
    );
    run(
        &lab,
        "git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib",
    );

    run(
        &lab,
        "echo mine > lib/s.txt; large lib/dev.db rows; hook prompt",
    );

    assert_eq!(saved(&lab, "main", "lib/s.txt"), "mine");
    assert_eq!(saved(&lab, "main", "lib/big"), "");
    assert_eq!(left_out(&lab), ["lib/dev.db"]);
}

fn a_common_name_is_a_cache_only_with_a_sign_of_its_tool(folder: &str, sign: &str) {
    let lab = lab();
    let tree = lab.new_tree("task");
    tree.sh(&format!(
        "mkdir -p {folder} data/{folder}; touch {sign}; echo x | tee {folder}/x data/{folder}/x"
    ));

    lab.wt("rm task").success();
    lab.wait_until_idle();
    lab.wt("restore task").success();

    assert!(tree.has(&format!("data/{folder}/x")) && !tree.has(&format!("{folder}/x")));
}
cases!(a_common_name_is_a_cache_only_with_a_sign_of_its_tool {
    cargo: ("target", "Cargo.toml"),
    python: ("venv", "venv/pyvenv.cfg"),
    mix: ("_build", "mix.exs"),
});

#[test]
fn a_swap_file_reaches_no_commit_and_is_no_step() {
    let lab = lab();
    let tree = lab.new_tree("task");
    tree.sh("echo one > a.txt; wt save --mode snapshot; echo two > a.txt; echo swap > .a.txt.swp; wt save");
    assert!(lab.has_wip("task") && !lab.has_committed("task", ".a.txt.swp"));

    tree.wt("undo").success();

    assert!(tree.read("a.txt") == "one\n" && tree.has(".a.txt.swp"));
}

#[test]
fn small_data_is_searched_and_undone_and_comes_back_with_its_time() {
    let lab = lab();
    lab.sh("mkdir data; echo first | tee data/notes state.bin data/.env; touch -d 2020-01-01 data/notes state.bin data/.env; wt save");
    let look =
        || lab.sh("cat data/notes state.bin data/.env; stat -c %y data/notes state.bin data/.env");
    let before = look();
    lab.agent("1").turn(
        "Go",
        "echo second | tee data/notes data/new state.bin data/.env",
    );
    lab.wt("log -S second").stdout(contains("data/new"));

    lab.wt("undo").success();

    assert!(look() == before && !lab.has("data/new"));
}

#[test]
fn scattered_object_files_need_no_lists() {
    let lab = lab();

    lab.sh("seq -f 'src/%g.o' 50 | xargs touch; wt save");

    assert_eq!(pieces(&lab).len(), 50);
    assert!(lab.in_vaults("store/*").len() < 5);
}

#[test]
fn each_file_of_a_random_checkout_is_saved_or_in_a_cache_or_named() {
    let folders = [
        ".",
        "src",
        "new",
        "new/deep",
        "data",
        "data/target",
        "data/node_modules",
        "dist",
        "each",
        "node_modules",
        "venv",
    ];
    let names = [
        "notes", ".env", "a.o", "a.log", "dev.db", "set.bin", ".a.swp",
    ];
    let file = (
        prop::sample::select(folders.to_vec()),
        prop::sample::select(names.to_vec()),
        prop::sample::select(vec!["1k", "1k", "1k", "6M", "11M"]),
    );
    let occasion = prop::sample::select(vec!["hook prompt", "hook turn-end", GUARD]);
    let budget = prop::sample::select(vec!["1m", "24m"]);
    let checkouts = (prop::collection::vec(file, 1..12), occasion, budget);
    for_random(
        "random checkouts",
        4,
        checkouts,
        |(files, occasion, budget)| {
            let lab = lab();
            let mut script =
                format!("git config wt.autosaveBudget {budget}; wt save; echo work > b.txt\n");
            for (n, (folder, name, size)) in files.iter().enumerate() {
                script += &format!("large {folder}/{name} {n} {size}\n");
            }
            run(&lab, &format!("{script} {occasion}"));

            lab.sh(&format!(
                "wt restore {} --to ~/copy",
                lab.last_snapshot("main")
            ));
            let named = left_out(&lab);
            for (folder, name, _) in files {
                let file = format!("{folder}/{name}").replace("./", "");
                let is_saved = lab.try_sh(&format!("cmp {file} ~/copy/{file}")).succeeded();
                let is_named = named
                    .iter()
                    .any(|root| file == *root || file.starts_with(&format!("{root}/")));
                let is_in_a_cache = folder.ends_with("node_modules");
                assert!(
                    is_saved
                        || is_in_a_cache
                        || is_named && name != ".env"
                        || named.contains(&file),
                    "{file}"
                );
            }
        },
    );
}
