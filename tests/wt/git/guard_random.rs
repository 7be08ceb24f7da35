//! Random git command lines under the guard: whenever real git discarded something, wt has it.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::lab::*;

/// Every version of every file says "precious", and no commit but `side` and `lone` has any.
const WORK_AT_RISK: &str = "
    git checkout -qb side; echo precious side > b.txt; echo tracked | tee new.txt > .env; git add -f .; git commit -qm side
    git checkout -qb lone main; echo precious lone > b.txt; git commit -qam lone; git checkout -q login
    git config alias.co checkout; git config alias.wipe 'reset --hard'; git config alias.drop 'branch -D'
    echo precious staged > a.txt; git add a.txt; echo precious edit > a.txt; echo precious deep > src/lib.txt
    echo precious new > new.txt; mkdir docs; echo precious folder > docs/new.txt; echo precious ignored > .env
";
/// Leaves only work that git itself does not protect.
const QUIET_WORK: &str = "git reset -q --hard; git clean -fdq";

/// A subcommand, its flags and its operands. Each list is split at commas.
const GRAMMAR: &[(&str, &str, &str)] = &[
    (
        "worktree remove",
        "-f,-f,-ff,--force,--f,--no-force,--",
        "login,.,$PWD,../login/",
    ),
    (
        "branch",
        "-D,-D,-d,-f,-df,-fd,-qD,--delete,--del,--force,--forc,-r,--",
        "side,lone,side lone,@{-1},nowhere side",
    ),
    (
        "reset",
        "--hard,--hard,--har,--ha,--soft,--mixed,--merge,--keep,-q,--no-quiet",
        ",HEAD,side,side --",
    ),
    (
        "clean",
        "-f,-f,-fd,-xdf,-X,-d,-n,--force,--for,--dry-run,--no-dry-run,-e -n,-en,--exclude -n,-q",
        ",.,docs,-- -n,-- new.txt",
    ),
    (
        "checkout",
        "-f,--force,--for,-qf,--no-force,-q,-m,--detach,--ours,-b fresh,-B fresh,-fb fresh,--no-overlay",
        ",.,a.txt,src,-- a.txt,side,-,HEAD .,side -- .,'*.txt'",
    ),
    (
        "switch",
        "-f,--force,--discard-changes,--disc,-qf,--no-force,-d,-c fresh,-C fresh,-fc fresh,--orphan fresh,-m",
        ",side,lone,-",
    ),
    (
        "restore",
        "-S,-W,-SW,--staged,--worktree,--work,-s side,-sside,--source=HEAD,-q",
        ".,a.txt,src,-- a.txt,:/",
    ),
    ("co", "-f,-q", ".,side,a.txt"),
    ("wipe", "-q", ",side"),
    ("drop", "-q", "side,lone"),
];
const PREFIXES: &[&str] = &[
    "git",
    "git",
    "git",
    "git -C src",
    "git -c clean.requireForce=false",
    "git --no-pager -C .. -C login",
    "git --work-tree=. --git-dir .git",
    "git --namespace reset",
    "git --no-optional-locks -P",
];

fn command_line() -> impl Strategy<Value = String> {
    let words = |list: &'static str| select(list.split(',').collect::<Vec<_>>());
    select(GRAMMAR).prop_flat_map(move |(command, flags, operands)| {
        (
            select(PREFIXES),
            vec(words(flags), 0..3),
            words(operands),
            vec(words(flags), 0..2),
        )
            .prop_map(move |(git, before, operands, after)| {
                format!(
                    "{git} {command} {} {operands} {}",
                    before.join(" "),
                    after.join(" ")
                )
            })
    })
}

/// The precious lines that the user can still get at without wt: in files, the index or a branch.
fn at_hand(lab: &Lab) -> BTreeSet<String> {
    let search = "set +e; git grep -h precious $(git for-each-ref --format='%(refname)' refs/heads) --
        cd .worktrees/login && { grep -rh precious .; git ls-files -s | cut -d' ' -f2 | git cat-file --batch | grep precious; }; true";
    lab.sh(search).lines().map(String::from).collect()
}

/// A tree with work at risk, to which a lab is rolled back for each command.
struct Scene {
    lab: Lab,
    tree: Folder,
    before: BTreeSet<String>,
}

impl Scene {
    fn with(work: &str) -> Self {
        let lab = Lab::in_memory();
        let tree = lab.new_tree("login");
        tree.sh(work);
        lab.checkpoint();
        let before = at_hand(&lab);
        Self { lab, tree, before }
    }
}

/// Returns whether git discarded anything.
fn nothing_is_lost(scene: &Scene, command: &str) -> bool {
    let Scene { lab, tree, before } = scene;
    lab.roll_back();
    tree.git("update-index -q --refresh");

    let ran = tree.guarded(command);

    let discarded = before - &at_hand(lab);
    let pinned = lab
        .try_sh("cat ~/.local/share/wt/*/store/* .git/wt-state/vault/store/* | grep -a precious")
        .out();
    for line in &discarded {
        let kept = pinned.contains(line) || lab.holds(&format!("{line}\n"));
        assert!(kept, "`{command}` lost `{line}`:\n{}", ran.err());
    }
    !discarded.is_empty()
}

#[test]
fn whatever_git_discards_under_the_guard_was_saved_first() {
    let plain = Scene::with(WORK_AT_RISK);
    let with_quiet_work = Scene::with(&format!("{WORK_AT_RISK}{QUIET_WORK}"));
    let destructive = std::cell::Cell::new(0);

    let tried = for_random(
        "guard",
        150,
        (prop::bool::weighted(0.2), command_line()),
        |(quiet, command)| {
            destructive.set(
                destructive.get()
                    + u32::from(nothing_is_lost(
                        if quiet { &with_quiet_work } else { &plain },
                        &command,
                    )),
            );
        },
    );

    say(&format!(
        "{} of {tried} random git commands discarded something",
        destructive.get()
    ));
    assert!(
        destructive.get() >= tried / 10,
        "too few of the commands do any harm to prove anything"
    );
}
