//! Random trees come back exactly, and wt's own walk sees what `git status` sees.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::sample::select;

use crate::lab::*;

/// Paths as bash spells them. Some are tracked, some ignored, and some are folders of others.
pub const PATHS: &[&str] = &[
    "a.txt",
    "b.txt",
    "src",
    "src/lib.txt",
    "src/new",
    "src.txt",
    "src/deep/er",
    "a.txt/inside",
    "link",
    "run.sh",
    "docs",
    "docs/old.nb",
    "new.nb",
    "dos.crlf",
    "docs/new.crlf",
    ".env",
    "kept.db",
    "src/dev.db",
    "out",
    "out/log",
    "-rf",
    "'*'",
    "'[ab].txt'",
    "':(top)x'",
    "'two words'",
    r"$'new\nline'",
    r"$'caf\xe9'",
    r#"'"q\'"#,
    "A.TXT",
];

/// What is committed before the random steps begin.
pub const BASE: &str = r"
    mkdir docs; echo code > docs/old.nb; printf 'dos\r\n' > dos.crlf; ln -s a.txt link
    echo true > run.sh; chmod +x run.sh; echo rows > kept.db; echo odd > $'new\nline'; echo /out/ >> .gitignore
    printf '*.nb filter=strip\n*.crlf text eol=crlf\n' > .gitattributes
    git config filter.strip.clean 'sed /output/d'; git config wt.maxFileSize 2k; git config wt.sync false
    git add -f .; git commit -qm base
";

/// `room` clears the way for a file at `$p`, whatever is there or above it.
pub const TOOLS: &str = r#"
    export GIT_LITERAL_PATHSPECS=1; set +e
    above() { d=./$p; while d=${d%/*}; test "$d" != .; do test -d "$d" && ! test -L "$d" || rm -f "$d"; done; }
    room() { above; mkdir -p "$(dirname "./$p")"; rm -rf "./$p"; }
"#;

/// What a user can do to the path `$p`. `$n` is the number of the step.
pub const STEPS: &[&str] = &[
    r#"room; echo "text $n" > "./$p""#,
    r#"room; echo "staged $n" > "./$p"; git add -f -- "$p""#,
    r#"room; printf 'mixed %s\r\noutput\nends' $n > "./$p""#,
    r#"room; printf '\0\377%s' $n > "./$p""#,
    r#"room; : > "./$p""#,
    r#"room; seq $n 900 > "./$p""#,
    r#"room; git cat-file --filters "HEAD:$p" > "./$p""#,
    r#"room; ln -s "nowhere $n" "./$p""#,
    r#"room; ln -s . "./$p""#,
    r#"room; mkdir "./$p"; echo $n > "./$p/inside""#,
    r#"room; echo "planned $n" > "./$p"; git add -fN -- "$p""#,
    r#"room"#,
    r#"test -f "./$p" && echo "output $n" >> "./$p""#,
    r#"test -f "./$p" && chmod +x "./$p""#,
    r#"test -f "./$p" && chmod -x "./$p""#,
    r#"git add -- "$p""#,
    r#"git add -A"#,
    r#"git rm -qrf --cached -- "$p""#,
    r#"git mv -k -- "$p" "moved $n""#,
    r#"git update-index --chmod=+x -- "$p""#,
    r#"git update-index --assume-unchanged -- "$p""#,
    r#"git update-index --skip-worktree -- "$p""#,
    r#"git commit -qm "step $n""#,
    r#"git reflog expire --expire=now --all; git gc -q --prune=now"#,
    r#"echo "${p##*/}" >> .gitignore"#,
    r#"mkdir src; printf '*\n!*/\n!%s\n' "${p##*/}" > src/.gitignore"#,
];

/// The findings that `git status` implies, as (staged, modified or untracked; path).
fn according_to_git(tree: &Folder) -> BTreeSet<String> {
    // A fresh copy of the entries has no file times, so git compares contents, as `wt check` does.
    let status = tree.sh(r#"
        cp "$(git rev-parse --git-path index)" ~/index; touch -t 198001010000 ~/index
        GIT_INDEX_FILE=~/index git --no-optional-locks status --porcelain -z -uall --no-renames
    "#);
    let mut found = BTreeSet::new();
    for line in status.split_terminator('\0') {
        let (code, path) = (line.as_bytes(), &line[3..]);
        // A file that is only intended to be added has no content in git, like an untracked one.
        let kinds = [
            ("untracked", b"?A".contains(&code[1])),
            ("staged", !b" ?".contains(&code[0])),
            ("modified", !b" ?A".contains(&code[1])),
        ];
        found.extend(
            kinds
                .iter()
                .filter(|(_, holds)| *holds)
                .map(|(kind, _)| format!("{kind} {path}")),
        );
    }
    found
}

fn check_agrees_with_git(tree: &Folder) {
    let (git, wt) = (according_to_git(tree), tree.findings());
    let entries = tree.git("ls-files -vz");
    let named = |kinds: &[&str], path: &str| {
        kinds
            .iter()
            .any(|kind| wt.contains(&format!("{kind} {path}")))
    };
    for finding in &git {
        let (kind, path) = finding.split_once(' ').unwrap();
        // Two kinds say more than git does about a changed file.
        let kinds: &[&str] = if kind == "staged" {
            &[kind]
        } else {
            &[kind, "large", "hidden"]
        };
        assert!(
            named(kinds, path),
            "wt misses `{finding}`\n git: {git:?}\n wt: {wt:?}"
        );
    }
    for finding in wt.iter().filter(|found| {
        ["staged ", "modified ", "untracked "]
            .iter()
            .any(|kind| found.starts_with(kind))
    }) {
        // Git does not look at an entry with a flag, not even one that is only intended to be added.
        let is_flagged = |path| {
            ["h", "s", "S"].iter().any(|flag| {
                entries
                    .split('\0')
                    .any(|entry| entry == format!("{flag} {path}"))
            })
        };
        let is_unseen = finding.strip_prefix("untracked ").is_some_and(is_flagged);
        assert!(
            git.contains(finding) || is_unseen,
            "wt invents `{finding}`\n git: {git:?}\n wt: {wt:?}"
        );
    }
}

fn comes_back(mode: &str, ending: &str, steps: &[(&str, &str)]) {
    let lab = Lab::in_memory();
    lab.sh(&format!("{BASE} git config wt.mode {mode}"));
    let tree = lab.new_tree("login");
    let steps = steps
        .iter()
        .enumerate()
        .map(|(n, (path, step))| format!("n={n} p={path}; {step}\n"));
    tree.sh(&format!("{TOOLS}{}true", steps.collect::<String>()));
    let before = tree.state();

    check_agrees_with_git(&tree);
    let had_work = !tree.findings().iter().all(|finding| finding == "unpushed");
    lab.sh(ending);
    lab.wait_until_idle();
    lab.collect_garbage();

    if had_work || ending.contains("wt rm") {
        lab.assert_restores(&tree, &before);
    }
}

fn comes_back_with_its_repository(is_main: bool, has_a_remote: bool, steps: &[(&str, &str)]) {
    let lab = Lab::in_memory();
    lab.sh(BASE);
    if !has_a_remote {
        lab.git("remote remove origin");
    }
    let tree = if is_main {
        lab.at("")
    } else {
        lab.new_tree("login")
    };
    let save =
        "wt save --mode snapshot; git reflog expire --expire=now --all; git gc -q --prune=now";
    let mut script = String::from(TOOLS);
    for (n, (path, step)) in steps.iter().enumerate() {
        script += &format!("n={n} p={path}; {step}\n");
        if n % 4 == 1 {
            script += &format!("{save}\n");
        }
    }
    tree.sh(&format!("{script}echo work > one-more; set -e; {save}"));
    let before = tree.state();
    lab.wait_until_idle();

    lab.root.sh("rm -rf repo; wt restore ./repo");

    if is_main {
        tree.assert_is(&before);
    } else {
        lab.assert_restores(&tree, &before);
    }
    lab.git("fsck");
}

#[test]
fn any_tree_comes_back_after_its_repository_is_deleted() {
    let steps = vec((select(PATHS), select(STEPS)), 1..12);
    let either = || select(&[true, false][..]);
    for_random(
        "deleted",
        20,
        (either(), either(), steps),
        |(is_main, has_a_remote, steps)| {
            comes_back_with_its_repository(is_main, has_a_remote, &steps)
        },
    );
}

fn comes_back_on_another_machine(steps: &[(&str, &str)]) {
    let lab = Lab::in_memory();
    lab.sh(&format!("{BASE} git push -q; git config wt.precious '*'"));
    let tree = lab.new_tree("login");
    let steps = steps
        .iter()
        .enumerate()
        .map(|(n, (path, step))| format!("n={n} p={path}; {step}\n"));
    tree.sh(&format!(
        "{TOOLS}{}echo work > one-more",
        steps.collect::<String>()
    ));
    lab.sh("wt save --mode snapshot login; wt backup on");

    let desktop = lab.second_machine();
    desktop.sh("git config filter.strip.clean 'sed /output/d'; wt backup pull; wt restore login");

    desktop.at(".worktrees/login").assert_is(&tree.state());
}

#[test]
fn any_tree_comes_back_through_a_backup() {
    for_random(
        "backup",
        30,
        vec((select(PATHS), select(STEPS)), 1..16),
        |steps| comes_back_on_another_machine(&steps),
    );
}

const ENDINGS: &[&str] = &[
    "wt rm login",
    "wt save login; wt rm login",
    "wt save login; rm -rf .worktrees/login",
    "wt save login",
];

fn any_tree_comes_back(mode: &'static str) {
    let steps = vec((select(PATHS), select(STEPS)), 1..16);
    for_random(mode, 60, (select(ENDINGS), steps), |(ending, steps)| {
        comes_back(mode, ending, &steps)
    });
}
cases!(any_tree_comes_back {
    commit: ("commit"),
    stash: ("stash"),
    snapshot: ("snapshot")
});
