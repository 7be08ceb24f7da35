//! A suggested command works when it is pasted into zsh, bash or fish.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::lab::*;

/// Not every file system takes a name that is not UTF-8.
const NAMES: &[&[u8]] = &[
    b"fix!login",
    br#"it's\\a "$x" \"#,
    b"=ls",
    b"~a^b#c",
    b"%self{a,b}",
    b"-x",
    b"tab\t!x\n%s\x1b",
    #[cfg(target_os = "linux")]
    b"caf\xe9",
];

fn odd_names_are_pasted_as_they_are(shell: Shell) {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false");
    let tree = lab.new_tree("\"fix!it's\"");
    let files = NAMES.iter().map(|name| OsStr::from_bytes(name));
    let mut write = tree.command("sh");
    write.args(["-ec", r#"for file; do printf work > "./$file"; done"#, "sh"]);
    assert!(write.args(files.clone()).status().unwrap().success());
    lab.wt("rm \"fix!it's\"").success();
    let mut restore = lab.command("wt");
    restore
        .args(["restore", "fix!it's", "--"])
        .args(files.clone());
    let refused = assert_cmd::assert::Assert::new(restore.output().unwrap()).code(1);
    let options = if shell == Shell::Zsh {
        "setopt extendedglob rcquotes"
    } else {
        ""
    };
    let terminal = lab.terminal_with(shell, options);

    let copy = refused.hinted("to get only");
    terminal.run(&copy);
    terminal.run(&refused.hinted("to bring it back"));

    let folder = copy
        .split(' ')
        .skip_while(|word| *word != "--to")
        .nth(1)
        .unwrap();
    assert_eq!(lab.at(folder).files().len(), NAMES.len());
    assert!(files.clone().all(|file| tree.path.join(file).exists()));
}
in_every_shell!(odd_names_are_pasted_as_they_are);

#[test]
fn a_tree_whose_name_looks_like_an_option_comes_back() {
    let lab = Lab::new();
    lab.sh("git worktree add -qb side ../-x; echo work > ../-x/a.txt");

    let removed = lab.wt("rm side").success();
    lab.sh(&removed.hinted("To bring it back"));

    assert_eq!(lab.root.read("-x/a.txt"), "work\n");
}
