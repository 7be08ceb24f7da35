//! Taking a `wip:` commit off before git builds on it or takes it in.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::shim::parked::may_have_parked_work;
use super::use_of_parked::{Purpose, UseOfParked};
use super::{Query, project};
use crate::error::{OR, OrLog, hint_of, refusal};
use crate::git::{Head, Oid, Repo, Worktree};
use crate::name::BranchName;
use crate::setup::git_hooks;
use crate::snapshot::wip::{self, OwnWip, own_wip, own_wip_on, users_commit};
use crate::state::{Access, Project};
use crate::text::{quote, show, some_of, word};
use crate::ui::terminal::say_inside_git;
use crate::ui::words;
use crate::{session, tree};

/// Returns other arguments for the command, if it would no longer mean what it meant.
pub fn take_off(query: &Query, use_of_parked: &UseOfParked) -> Result<Option<Vec<BString>>> {
    if !may_have_parked_work(query.line.globals.iter().map(|word| word.as_slice())) {
        return Ok(None);
    }
    let Some(location) = query.location()? else {
        return Ok(None);
    };
    // Nothing is lost if git goes ahead, and the push check stays.
    let Some(project) = project::open(&location, Access::Reading).or_log("git goes ahead") else {
        return Ok(None);
    };
    let git = project.repo.git.with_git_dir(&location.git_dir);
    let named = use_of_parked
        .revisions
        .iter()
        .map(|typed| end_of(typed))
        .chain(use_of_parked.here.map(|_| &b"HEAD"[..]));
    session::upgrade_for(
        &project,
        named.filter_map(|name| git.commit_named(name).ok()?),
    );
    for outcome in tree::take_off_unchecked(&project) {
        say_inside_git(&project.repo.common, &words::unchecked(&outcome));
    }
    if !project.settings.resume {
        tree::note_if_none_is_parked(&project);
        return Ok(None);
    }
    let repo = &project.repo;
    let mut args = None::<Vec<BString>>;
    let here = repo.worktree_at(&location);
    let head = repo.head_of(&location.git_dir)?;
    for typed in &use_of_parked.revisions {
        match git.branch_named(end_of(typed))? {
            Some(branch)
                if head.branch.as_ref() == Some(&branch)
                    && use_of_parked.purpose != Purpose::StartThere => {}
            Some(branch) => take_off_branch(
                query,
                &project,
                &branch,
                typed,
                use_of_parked.purpose,
                &head,
            )?,
            // A user who names the commit itself, to pick it or to get its files, has seen it.
            None if matches!(use_of_parked.purpose, Purpose::Pick | Purpose::Files) => {}
            None => {
                let Some((branch, wip)) = parked_at(repo, git.commit_named(typed)?)? else {
                    continue;
                };
                take_off_branch(
                    query,
                    &project,
                    &branch,
                    typed,
                    use_of_parked.purpose,
                    &head,
                )?;
                if repo.branch_tip(&branch)? == Some(wip.parent) {
                    args = Some(replacing(
                        args.as_ref().unwrap_or(&query.line.args),
                        typed,
                        wip.parent.to_string().as_bytes(),
                    ));
                }
            }
        }
    }
    if let (Some(here), Some(which)) = (&here, use_of_parked.here) {
        let pinned = use_of_parked
            .pinned
            .as_ref()
            .map(|typed| pin(query, &project, here, typed))
            .transpose()?
            .flatten();
        if let Some(resumed) = tree::resume_for_git(&project, here, which)? {
            say_inside_git(&repo.common, &words::resumed(&resumed));
            args = pinned.or(args);
        }
    }
    tree::note_if_none_is_parked(&project);
    git_hooks::upgrade(&project);
    Ok(args)
}

/// The branch whose tip this is, if it is wt's own commit.
fn parked_at(repo: &Repo, commit: Option<Oid>) -> Result<Option<(BranchName, OwnWip)>> {
    let Some(commit) =
        commit.filter(|id| repo.commit(*id).is_ok_and(|commit| wip::is_wip(&commit)))
    else {
        return Ok(None);
    };
    for branch in repo.git.branches_with(commit)? {
        if repo.branch_tip(&branch)? == Some(commit)
            && let Some(wip) = own_wip_on(repo, commit, Some(&branch))?
        {
            return Ok(Some((branch, wip)));
        }
    }
    Ok(None)
}

/// The arguments, with a revision spelled as the commit that it is now.
fn pin(
    query: &Query,
    project: &Project,
    here: &Worktree,
    typed: &BString,
) -> Result<Option<Vec<BString>>> {
    let commit = project
        .repo
        .git
        .with_git_dir(&here.git_dir)
        .commit_named(typed)?;
    Ok(commit.map(|commit| replacing(&query.line.args, typed, commit.to_string().as_bytes())))
}

fn replacing(args: &[BString], old: &BString, new: &[u8]) -> Vec<BString> {
    args.iter()
        .map(|arg| if arg == old { new.into() } else { arg.clone() })
        .collect()
}

/// The revision in which a range ends. Any other is its own end.
fn end_of(typed: &[u8]) -> &[u8] {
    match typed.rsplit_once_str("..").map_or(typed, |(_, end)| end) {
        b"" => b"HEAD",
        b"-" => b"@{-1}",
        name => name,
    }
}

fn take_off_branch(
    query: &Query,
    project: &Project,
    branch: &BranchName,
    typed: &BString,
    purpose: Purpose,
    into: &Head,
) -> Result<()> {
    let repo = &project.repo;
    let head = Head {
        commit: repo.branch_tip(branch)?,
        branch: Some(branch.clone()),
    };
    if purpose == Purpose::Merge {
        refuse_if_buried(project, branch, users_commit(repo, &head)?, into.commit)?;
    }
    let Some(wip) = own_wip(repo, &head)? else {
        return Ok(());
    };
    if matches!(purpose, Purpose::Merge | Purpose::Pick) && wip.is_all_of(repo, branch)? {
        let mut line = format!(
            "{} has nothing but a wip: commit, so {} takes that in.",
            show(branch),
            query.title()
        );
        let never_added: Vec<String> = wip
            .never_added(repo)?
            .iter()
            .map(|(path, _)| show(path))
            .collect();
        if !never_added.is_empty() {
            line += &format!(" You had never added {}.", every_one_of(never_added));
        }
        say_inside_git(&repo.common, &line);
        tree::stray::note_incoming(project, &wip).or_log("the push check may not know its files");
        return Ok(());
    }
    match tree::take_off(project, branch) {
        Ok(Some(lifted)) => say_inside_git(&repo.common, &words::lifted(&lifted)),
        Ok(None) => {}
        Err(error) => {
            let mut hint =
                String::from(hint_of(&error).unwrap_or("mend that, and run the command again"));
            if query.line.args.contains(typed) && !typed.contains_str("..") {
                let args = replacing(&query.line.args, typed, wip.parent.short().as_bytes());
                let words = query
                    .line
                    .globals
                    .iter()
                    .chain([&query.line.command])
                    .chain(&args)
                    .map(|it| quote(it));
                hint += &format!(
                    "{OR}to go ahead without it: git {}",
                    words.collect::<Vec<_>>().join(" ")
                );
            }
            return Err(refusal(
                format!("{} ends in a wip: commit, and {error:#}", show(branch)),
                hint,
            ));
        }
    }
    Ok(())
}

/// Any one of them may be a secret, so the list is cut only where nobody would read it.
fn every_one_of(names: Vec<String>) -> String {
    const MOST: usize = 50;
    if names.len() <= MOST {
        names.join(", ")
    } else {
        format!(
            "{}, {}",
            names[..MOST].join(", "),
            some_of(names[MOST..].to_vec())
        )
    }
}

/// Taking that one out changes the user's own commits, which is for them to ask for.
fn refuse_if_buried(
    project: &Project,
    branch: &BranchName,
    tip: Option<Oid>,
    into: Option<Oid>,
) -> Result<()> {
    let repo = &project.repo;
    let revisions: Vec<String> = tip
        .map(String::from)
        .into_iter()
        .chain(into.map(|head| format!("^{head}")))
        .collect();
    for id in wip::search(repo, &[], &revisions, &wip::adopted(repo))? {
        if own_wip_on(repo, id, Some(branch))?.is_some() {
            return Err(refusal(
                format!(
                    "{} has a wip: commit under later ones, which nobody has reviewed",
                    show(branch)
                ),
                format!(
                    "to take it out: wt lift {}{OR}to keep it: git tag keep-{1} {1}",
                    word(branch),
                    id.short()
                ),
            ));
        }
    }
    Ok(())
}
