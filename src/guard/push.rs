//! `git push`: what a session's end has parked is resumed first, and the rest is checked where
//! wt's `pre-push` hook cannot run.

use anyhow::Result;
use bstr::ByteSlice;

use super::risk::Push;
use super::{Query, Then, hooks, project};
use crate::error::{OrLog, is_refusal};
use crate::git::locate::Location;
use crate::git::refs::branch_ref;
use crate::git::refs::stash::STASH;
use crate::git::{Head, Programs, Repo};
use crate::name::BranchName;
use crate::snapshot::wip::own_wip;
use crate::state::Access;
use crate::tree::{self, Resumes};
use crate::ui::{terminal, words};

/// Git's status when a hook stops a push.
const STOPPED: u8 = 1;

/// A push destroys nothing here, so a check that cannot be made does not stop it.
pub fn check(query: &Query, push: &Push) -> Then {
    match check_sources(query, push) {
        Err(error) if is_refusal(&error) => {
            terminal::report(&error);
            Then::Exit(STOPPED)
        }
        _ => Then::RunGit,
    }
}

fn check_sources(query: &Query, push: &Push) -> Result<()> {
    let Some(location) = query.location()? else {
        return Ok(());
    };
    let repo = Repo::open(&location, Programs::UsersOwn)?;
    let Some(tree) = repo.worktree_of(&location.git_dir) else {
        return Ok(());
    };
    let here = repo.head_of(&tree.git_dir)?;
    let mut sources = Vec::new();
    let is_sent = |branch: &[u8]| match &push.refspecs[..] {
        [] => sends(b"HEAD", branch, here.branch.as_ref()),
        refspecs => refspecs
            .iter()
            .any(|refspec| sends(refspec, branch, here.branch.as_ref())),
    };
    for (name, tip) in repo.git.refs(&["refs/heads"])? {
        let Some(branch) = name
            .strip_prefix(b"refs/heads/")
            .filter(|branch| is_sent(branch))
        else {
            continue;
        };
        if !push.is_dry_run
            && own_wip(
                &repo,
                &Head {
                    commit: Some(tip),
                    branch: Some(branch.into()),
                },
            )?
            .is_some()
        {
            resume(&location, branch).or_log("the push check has the last word");
        }
        sources.extend(
            repo.branch_tip(branch)?
                .map(|tip| (branch_ref(branch), tip)),
        );
    }
    if here.branch.is_none() && is_sent(b"HEAD") {
        sources.extend(here.commit.map(|commit| ("HEAD".into(), commit)));
    }
    for source in push.refspecs.iter().map(|refspec| source_of(refspec)) {
        if names_a_stash_entry(source) {
            let entry = repo.git.commit_named(source)?;
            sources.extend(entry.map(|entry| (STASH.into(), entry)));
        }
    }
    hooks::push::check_if_no_hook_will(&repo.checkout(&tree)?, sources)
}

/// Neither `--mirror` nor a pattern sends the stash, but its name does. An entry of wt's has untracked files.
fn names_a_stash_entry(source: &[u8]) -> bool {
    let name = source.strip_prefix(b"refs/").unwrap_or(source);
    name == b"stash" || name.starts_with(b"stash@{")
}

fn source_of(refspec: &[u8]) -> &[u8] {
    let source = refspec.split_str(":").next().unwrap_or_default();
    source.trim_start_with(|c| c == '+')
}

/// The user means their own commits, and may not even know that a closed terminal has added one.
fn resume(location: &Location, branch: &[u8]) -> Result<()> {
    let project = project::open(location, Access::Reading)?;
    if project.settings.resume
        && let Some(tree) = project
            .repo
            .worktree_on(branch)?
            .filter(|tree| tree.is_present())
        && let Some(resumed) = tree::resume_for_git(&project, &tree, Resumes::Automatic)?
    {
        terminal::say_inside_git(&location.common, &words::resumed(&resumed));
    }
    Ok(())
}

fn sends(refspec: &[u8], branch: &[u8], current: Option<&BranchName>) -> bool {
    let source = source_of(refspec);
    match source.strip_prefix(b"refs/heads/").unwrap_or(source) {
        b"*" | b"refs/*" => true,
        // A lone colon sends the branches that the remote has too. Which those are is not known here.
        b"" if refspec != b":" => false,
        b"" | b"HEAD" | b"@" => current.map_or(branch == b"HEAD", |current| current == branch),
        name => name == branch,
    }
}
