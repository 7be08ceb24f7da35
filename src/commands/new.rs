//! `wt new`: make a tree.

use std::ffi::OsString;

use anyhow::Result;
use bstr::BString;

use super::in_project;
use crate::error::{Hint, refusal};
use crate::git::Worktree;
use crate::git::index::Index;
use crate::inspect::operation;
use crate::session::{self, after_command, open_tree};
use crate::state::{Access, Project};
use crate::text::{show, some_of};
use crate::tree::{self, NewTree};
use crate::ui::arguments::{Offer, offering, subject};
use crate::ui::{shell_function, terminal};

/// Make a tree on a new branch, and go there
///
/// The tree is .worktrees/NAME, and starts at the freshly fetched tip of the remote's default
/// branch. It gets the ignored files that .worktreeinclude names, and then wt.setup runs in it.
/// Its path is printed.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt new fix/login\n  wt new hotfix --from v2.1\n  wt new spike --move"
)]
pub struct Args {
    /// The name of the tree and its branch [default: an invented one]
    name: Option<OsString>,
    /// Start at this branch, tag or commit
    #[arg(long, value_name = "REV", add = offering(&[Offer::Revisions]))]
    from: Option<OsString>,
    /// Start at the local HEAD, and fetch nothing
    #[arg(long)]
    no_sync: bool,
    /// Leave the shell where it is
    #[arg(long)]
    no_cd: bool,
    /// Copy the current uncommitted changes along
    #[arg(long)]
    carry: bool,
    /// The same, and then take them out of the checkout that they came from
    #[arg(long = "move")]
    moves: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Trusting, |project| {
            let [name, from] = [&self.name, &self.from]
                .map(|argument| subject::bytes(argument).map(BString::from));
            let new = NewTree {
                name,
                here: None,
                from,
                no_sync: self.no_sync,
                carry: self.carry || self.moves,
            };
            let tree = if self.moves {
                move_work(project, new)?
            } else {
                open_tree::create(project, new)?
            };
            after_command::install_hooks(project);
            terminal::print_path(&tree.path);
            session::join(project, &tree)?;
            if !self.no_cd && !after_command::move_shell(&tree.path) {
                shell_function::explain_staying();
            }
            Ok(0)
        })
    }
}

fn move_work(project: &Project, new: NewTree) -> Result<Worktree> {
    let source = tree::find_live(project, None)?;
    let checkout = project.repo.checkout(&source)?;
    if operation::State::of(&checkout)?.name.is_some() || Index::of(&checkout)?.has_conflicts() {
        return Err(refusal(
            "a merge, a rebase or a conflict cannot be moved",
            "finish or abort it first",
        ));
    }
    let tree = open_tree::create_without_setup(project, new)?;
    let from = show(tree::label(project, &source));
    let hint = format!("{} has all of the changes", project.shown(&tree.path));
    let moved = tree::finish_move(project, &source, &tree).hint(hint)?;
    if !moved.left.is_empty() {
        let left = some_of(moved.left.iter().map(show));
        terminal::warn(format!(
            "{left} stays changed in {from}, as the new tree does not have the same"
        ));
    } else if moved.is_empty {
        terminal::say(format!("{from} had no changes to move."));
    } else {
        terminal::say(format!("Moved the changes out of {from}."));
    }
    tree::set_up(project, &tree).map(|()| tree)
}
