//! Hints for the errors of an undo.

use crate::error::{Explained, OR};
use crate::os::path;
use crate::state::Stamp;
use crate::text::{ago, show_path, word};
use crate::tree::undo::{UndoCommand, UndoError};

const SEE_THE_LOG: &str = "`wt log` lists the steps";

impl Explained for UndoError {
    fn hint(&self) -> String {
        match self {
            Self::NothingToUndo { earlier_work: Some(id), .. } => format!(
                "an earlier repository stood here; to get its last work: wt restore {}",
                id.short()
            ),
            Self::NothingToUndo { .. } => "wt knows no earlier state; `wt log` lists what it has".into(),
            Self::NoTurn { .. } => format!("{SEE_THE_LOG}{OR}to have wt see turns: wt hooks install --agent NAME"),
            Self::NothingToRedo { .. } | Self::NotInAStep(_) => SEE_THE_LOG.into(),
            Self::TooEarly { oldest: Some(oldest), .. } => {
                let age = ago(Stamp::now().0.saturating_sub(oldest.0) / 1000);
                format!("the oldest is from {age}; see `wt log`")
            }
            Self::TooEarly { .. } => "to take a snapshot: wt save".into(),
            Self::OldestSnapshot(id) => format!("to see what it has: wt diff {}", id.short()),
            Self::IncompleteStep { start: Some(start) } | Self::UndoConflict { start, .. } => {
                format!("to go back to before it, with all later work: {}", command_line(start))
            }
            Self::IncompleteStep { start: None } => {
                "`wt log --snapshots` lists the states that are left, and `wt undo ID` goes back to one".into()
            }
            Self::RedoConflict { start, .. } => {
                format!("to go back to before it anyway, with the new work saved: {}", command_line(start))
            }
            Self::BranchInUse { .. } => "switch that checkout to another branch, and then run the command again".into(),
            Self::NeedsForce { command, target, .. } => {
                let command = command_line(command);
                let mut hint = format!("to do it anyway, with the commits kept by wt: {command} --force");
                if let Some(id) = target {
                    let id = id.short();
                    hint += &format!("{OR}to put back only some files: wt restore {id} -- PATH");
                }
                hint
            }
            Self::Stashed { tree } => format!("bring it back first: wt restore {}", word(tree)),
            Self::IndexLocked { lock } => format!("if no git is running there, delete {}", show_path(lock)),
            Self::NotBegun(_) => "nothing was changed; mend that, and run the command again".into(),
            Self::Unfinished { before, .. } => format!(
                "once that is mended, `wt undo` finishes this; the state before is snapshot {}",
                before.short()
            ),
            Self::NotInState { full_path, .. } => format!("to see which have: wt log -- {}", word(path::bytes(full_path))),
            Self::NoOtherVersion(_) => "`wt log` lists the snapshots".into(),
            Self::NeverSaved { .. } => "check its spelling; `wt log` names the files".into(),
        }
    }
}

fn command_line(command: &UndoCommand) -> String {
    match command {
        UndoCommand::LastStep => "wt undo".into(),
        UndoCommand::StepOf(id) => format!("wt undo --only {}", id.short()),
        UndoCommand::Snapshot(id) => format!("wt undo {}", id.short()),
        UndoCommand::At { checkout, time } => {
            let time = jiff::Timestamp::from_millisecond(time.0 as i64).unwrap_or_default();
            format!("wt undo {} --at {time}", word(path::bytes(checkout)))
        }
    }
}
