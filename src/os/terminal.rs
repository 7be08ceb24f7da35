//! Output that never panics: a closed pipe or a dead terminal must not stop a save.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use console::style;

use crate::error::hint_of;
use crate::text::show_lines;

/// Whether the last thing on the screen is a progress line.
static PROGRESS_SHOWN: Mutex<bool> = Mutex::new(false);

fn write_message(text: &str, is_progress: bool) {
    let mut shown = PROGRESS_SHOWN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let erase = if *shown { "\r\x1b[K" } else { "" };
    let _ = io::stderr().write_all(format!("{erase}{text}").as_bytes());
    *shown = is_progress;
}

/// A result, on standard output, exactly as given.
pub fn print(bytes: impl AsRef<[u8]>) {
    let mut out = io::stdout().lock();
    let _ = out.write_all(bytes.as_ref()).and_then(|()| out.flush());
}

pub fn print_line(line: impl Display) {
    print(format!("{line}\n"));
}

/// A message, on standard error.
pub fn say(message: impl Display) {
    write_message(&format!("{}\n", show_lines(message.to_string())), false);
}

pub fn warn(message: impl Display) {
    let label = style("warning:").for_stderr().yellow().bold();
    write_message(&format!("{label} {}\n", show_lines(message.to_string())), false);
}

/// An error's cause and next step.
pub fn report(error: &anyhow::Error) {
    let hint = hint_of(error).unwrap_or("fix that and run the command again; `wt doctor` checks the set-up");
    let labels = (style("error:").for_stderr().red().bold(), style("hint:").for_stderr().cyan().bold());
    write_message(
        &format!("{} {}\n{} {}\n", labels.0, show_lines(format!("{error:#}")), labels.1, show_lines(hint)),
        false,
    );
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question whose default answer is no.
pub fn confirm(question: &str) -> bool {
    write_message(&format!("{question} [y/N] "), false);
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Shows what wt is doing once it has taken a second, until dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(activity: impl Display) -> Self {
        if !io::stderr().is_terminal() || std::env::var_os("TERM").is_none_or(|term| term == "dumb") {
            return Self(None);
        }
        let (activity, start, (stop, stopped)) = (activity.to_string(), Instant::now(), mpsc::channel());
        let ticker = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                write_message(&format!("{activity}… {}s", start.elapsed().as_secs()), true);
            }
            write_message("", false);
        });
        Self(ticker.ok().map(|ticker| (stop, ticker)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, ticker)) = self.0.take() {
            drop(stop);
            let _ = ticker.join();
        }
    }
}
