//! Who may be asked for a password: the user who typed the command, and never anyone for background work.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use crate::git::GitCall;

static MAY_ASK: AtomicBool = AtomicBool::new(false);
static HAS_HAD_TO_ASK: AtomicBool = AtomicBool::new(false);

/// What git and ssh say where they would have asked.
const SIGNS: [&str; 6] = [
    "could not read Username",
    "could not read Password",
    "Authentication failed",
    "unable to get password",
    "Permission denied (",
    "Host key verification failed",
];

pub fn allow_asking() {
    MAY_ASK.store(true, Ordering::SeqCst);
}

/// Runs a call that reaches a remote. `unattended` runs it with no prompt and with a time limit. If that fails
/// for want of a login, it runs as the user's own git would, where no limit cuts off a person's answer.
pub fn logging_in(
    call: GitCall,
    unattended: impl FnOnce(&GitCall) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let call = call.env("LC_ALL", "C").without_terminal();
    if !HAS_HAD_TO_ASK.load(Ordering::SeqCst) {
        let needs_login =
            |error: &anyhow::Error| SIGNS.iter().any(|sign| format!("{error:#}").contains(sign));
        match unattended(&call) {
            Err(error) if MAY_ASK.load(Ordering::SeqCst) && needs_login(&error) => {}
            outcome => return outcome,
        }
    }
    HAS_HAD_TO_ASK.store(true, Ordering::SeqCst);
    call.with_prompts().in_foreground().output()
}
