//! `git push` where wt's `pre-push` hook cannot run.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Query, Then};
use crate::error::is_refusal;
use crate::git::{Programs, Repo};
use crate::hooks;
use crate::report::terminal;

/// Git's status when a hook stops a push.
const STOPPED: u8 = 1;

/// A push destroys nothing here, so a check that cannot be made does not stop it.
pub fn check(query: &Query, refspecs: &[BString]) -> Then {
    match check_current_branch(query, refspecs) {
        Err(error) if is_refusal(&error) => {
            terminal::report(&error);
            Then::Exit(STOPPED)
        }
        _ => Then::RunGit,
    }
}

fn check_current_branch(query: &Query, refspecs: &[BString]) -> Result<()> {
    let Some(location) = query.location()? else { return Ok(()) };
    let repo = Repo::open(&location, Programs::UsersOwn)?;
    let Some(tree) = repo.worktree_of(&location.git_dir) else { return Ok(()) };
    let branch = repo.branch_of(&tree.git_dir)?;
    if refspecs.is_empty() || refspecs.iter().any(|refspec| sends(refspec, branch.as_ref())) {
        hooks::push::check_if_no_hook_will(&repo.checkout(&tree)?)?;
    }
    Ok(())
}

fn sends(refspec: &[u8], branch: Option<&BString>) -> bool {
    let source = refspec.split_str(":").next().unwrap_or_default().trim_start_with(|c| c == '+');
    let name = source.strip_prefix(b"refs/heads/").unwrap_or(source);
    refspec == b":" || matches!(name, b"HEAD" | b"@" | b"*") || branch.is_some_and(|branch| branch == name)
}
