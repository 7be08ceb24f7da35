//! Hints for the errors of parking and resuming.

use crate::error::{Explained, OR};
use crate::os::path;
use crate::text::word;
use crate::tree::ParkError;

impl Explained for ParkError {
    fn hint(&self) -> String {
        match self {
            Self::GitIsRunning { .. } => "let it finish, and then run the command again".into(),
            Self::LiftDuringOperation { .. } | Self::BranchIsBusy { .. } => {
                "finish or abort that, and then run the command again".into()
            }
            Self::WipIsRoot => "reword it: git rebase -i --root".into(),
            Self::RestoreDuringOperation { work, .. } | Self::NewerWork { work, .. } => {
                let id = work.snapshot.short();
                let beside = word(path::bytes(&work.beside));
                let look =
                    format!("to look at the saved work beside it: wt restore {id} --to {beside}");
                if !work.can_undo {
                    return look;
                }
                format!(
                    "to go back to it anyway, with the newer work saved: wt undo {id}{OR}{look}"
                )
            }
        }
    }
}
