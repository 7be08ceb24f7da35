//! A line that shows what wt is doing, once that has taken a second.

use std::fmt::Display;
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

const DELAY: Duration = Duration::from_secs(1);

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn show(spinner: Option<ProgressBar>) {
    *SHOWN.lock().unwrap_or_else(PoisonError::into_inner) = spinner;
}

pub fn out_of_the_way(write: impl FnOnce()) {
    match &*SHOWN.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(spinner) => spinner.suspend(write),
        None => write(),
    }
}

/// The line goes when this is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(activity: impl Display) -> Self {
        if !std::io::stderr().is_terminal() {
            return Self(None);
        }
        let activity = format!("{activity}…");
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            if stopped.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                let spinner = ProgressBar::new_spinner()
                    .with_message(activity)
                    .with_finish(ProgressFinish::AndClear);
                spinner.enable_steady_tick(DELAY / 8);
                show(Some(spinner));
                let _ = stopped.recv();
                show(None);
            }
        });
        Self(thread.ok().map(|thread| (stop, thread)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
