//! What is put right in a repository before a command works there.

use super::upgrade;
use crate::error::{OrLog, hint_of};
use crate::state::{Access, Project};
use crate::ui::terminal::{say, warn};
use crate::ui::words;
use crate::vault::place::{self, Need};
use crate::{snapshot, tree};

pub fn prepare(project: &Project, access: Access) {
    settle_vault(project, access);
    upgrade(project);
    snapshot::rebuild_records(project).or_log("a lost record stays lost");
    take_off_unchecked(project);
}

/// Finds the repository's vault, and warns if that is not as it should be.
fn settle_vault(project: &Project, access: Access) {
    let need = match access {
        Access::Trusting => Need::Writing,
        Access::Reading | Access::Automatic => Need::Reading,
    };
    if let Some(trouble) = place::settle(project, need) {
        warn(format!(
            "{trouble}; {}",
            hint_of(&trouble).unwrap_or_default()
        ));
    }
    tree::list_earlier_work(project).or_log("an earlier repository's work is not listed");
}

/// The command has other work to do, so a failure is only mentioned.
pub fn take_off_unchecked(project: &Project) {
    for outcome in tree::take_off_unchecked(project) {
        say(words::unchecked(&outcome));
    }
}
