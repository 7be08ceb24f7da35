//! The way in: wt's binary under the name `git`, and the installed wt that it hands over to.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::install::{self, LINK};
use super::{Line, NextGit, Risk, keep_inherited_signals, protect, words};
use crate::git::program::{is_guard_folder, path_folders};
use crate::os::{child, terminal};

// A guard outlives the wt that it was copied from, so these three must never change.
const HAND_OVER: &str = "__git";
const PROBE: &str = "__guard-probe";
const PROBE_ANSWER: &str = "wt guards git\n";

/// The exit status, if this process was started as the guard or by it. `args` begins with its name.
pub fn intercept(args: &[OsString]) -> Option<u8> {
    match args {
        [name, args @ ..] if Path::new(name).ends_with("git") => Some(with_git(args, shim)),
        [_, entry, args @ ..] if entry == HAND_OVER => Some(with_git(args, protect)),
        [_, entry, folder] if entry == PROBE => {
            // An old guard works too, only slower.
            let _ = install::refresh(Path::new(folder));
            terminal::print(PROBE_ANSWER);
            Some(0)
        }
        _ => None,
    }
}

fn with_git(args: &[OsString], run: fn(&NextGit, &[OsString]) -> u8) -> u8 {
    match NextGit::find() {
        Ok(git) => run(&git, args),
        Err(error) => {
            terminal::report(&error);
            127
        }
    }
}

fn shim(git: &NextGit, args: &[OsString]) -> u8 {
    if Risk::of(&Line::read(words(args))) != Risk::None && !is_wts_own_call() {
        hand_over(args);
    }
    git.exec(args)
}

/// wt takes the guard off PATH for its own calls, but a wrapper may know the way back.
fn is_wts_own_call() -> bool {
    std::env::var_os("WT_INSIDE").is_some() && !path_folders().iter().any(|folder| is_guard_folder(folder))
}

/// Returns only if wt is gone.
fn hand_over(args: &[OsString]) {
    let Ok(own) = child::own_program() else { return };
    let Some(folder) = own.parent() else { return };
    let Ok(wt) = std::fs::read_link(folder.join(LINK)) else { return };
    if install::is_current(folder) || is_wt(&wt, folder) {
        let _ = keep_inherited_signals(&mut Command::new(wt)).arg(HAND_OVER).args(args).exec();
    }
}

/// Other programs are called wt too, and one of them may have taken this one's place.
fn is_wt(program: &Path, guard_folder: &Path) -> bool {
    let answer = Command::new(program).arg(PROBE).arg(guard_folder).stdin(Stdio::null()).process_group(0).output();
    answer.is_ok_and(|answer| answer.stdout == PROBE_ANSWER.as_bytes())
}
