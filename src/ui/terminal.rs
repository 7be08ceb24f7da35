//! Output that never panics: a closed pipe or a dead terminal must not stop a save.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use std::path::Path;

use console::style;

use super::progress;
use crate::error::hint_of;
use crate::os::path;
use crate::state::notices;
use crate::text::{show_lines, show_path};

fn write_message(text: &str) {
    progress::out_of_the_way(|| drop(io::stderr().write_all(text.as_bytes())));
}

/// A result, on standard output, exactly as given.
pub fn print(bytes: impl AsRef<[u8]>) {
    let mut out = io::stdout().lock();
    let _ = out.write_all(bytes.as_ref()).and_then(|()| out.flush());
}

pub fn print_line(line: impl Display) {
    print(format!("{line}\n"));
}

/// A script gets the exact bytes.
pub fn print_path(folder: &Path) {
    if io::stdout().is_terminal() {
        print_line(show_path(folder));
    } else {
        print([path::bytes(folder), &b"\n"[..]].concat());
    }
}

/// A message, on standard error.
pub fn say(message: impl Display) {
    write_message(&format!("{}\n", show_lines(message.to_string())));
}

pub fn say_any(message: Option<String>) {
    if let Some(message) = message {
        say(message);
    }
}

/// For where the user has run no command of wt's, so that the line says who speaks.
pub fn say_as_wt(line: &str) {
    say(format!("wt: {line}"));
}

/// For what wt does inside a git command. Editors and agents hide git's messages, so the next prompt has it too.
pub fn say_inside_git(common: &Path, line: &str) {
    say_as_wt(line);
    if !is_there() {
        notices::post(common, line);
    }
}

pub fn warn(message: impl Display) {
    let label = style("warning:").for_stderr().yellow().bold();
    write_message(&format!("{label} {}\n", show_lines(message.to_string())));
}

/// An error's cause and next step.
pub fn report(error: &anyhow::Error) {
    let hint = hint_of(error)
        .unwrap_or("fix that and run the command again; `wt doctor` checks the set-up");
    let error_label = style("error:").for_stderr().red().bold();
    let hint_label = style("hint:").for_stderr().cyan().bold();
    let cause = show_lines(format!("{error:#}"));
    write_message(&format!(
        "{error_label} {cause}\n{hint_label} {}\n",
        show_lines(hint)
    ));
}

/// Whether messages reach a terminal. One whose window has closed is none.
pub fn is_there() -> bool {
    io::stderr().is_terminal()
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question whose default answer is no.
pub fn confirm(question: &str) -> bool {
    write_message(&format!("{question} [y/N] "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
