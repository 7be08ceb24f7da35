//! The checks around a commit that no guard saw coming, such as an editor's.

use anyhow::Result;

use crate::error::{OR, refusal};
use crate::git::{Head, Oid, Repo, Worktree};
use crate::name::BranchName;
use crate::os::files;
use crate::snapshot::wip::{OwnWip, own_wip_on};
use crate::state::Project;
use crate::text::{show, some_of, word};
use crate::tree::{self, stray};
use crate::ui::words;

/// Answers git's `prepare-commit-msg`, which runs for merges and under `--no-verify` too.
pub fn check(project: &Project, here: &Worktree) -> Result<()> {
    let repo = &project.repo;
    if !project.settings.resume || is_rebasing(here) {
        return Ok(());
    }
    for id in tree::incoming_wips(repo, &here.git_dir)? {
        let Some(branch) = taken_by_accident_from(repo, id)? else {
            if let Some(wip) = OwnWip::load(repo, id)? {
                stray::note_incoming(project, &wip)?;
            }
            continue;
        };
        let merge = if files::exists(&here.git_dir.join("MERGE_HEAD")) {
            "merge --no-ff"
        } else {
            "merge --squash"
        };
        let name = word(&branch);
        let id = id.short();
        return Err(refusal(
            format!(
                "wt stopped this commit: it takes in a wip: commit of {} that nobody has reviewed",
                show(&branch)
            ),
            format!(
                "to see what is in it: git show --stat {id}{OR}\
                 to merge anew without it, once your own changes here are in a snapshot: \
                 wt save --mode snapshot && git reset --merge && wt lift {name} && git {merge} {name}{OR}\
                 to take it in as it is: git tag keep-{id} {id} && git commit"
            ),
        ));
    }
    Ok(())
}

/// A rebase only repeats commits, or changes them as the user has asked.
fn is_rebasing(here: &Worktree) -> bool {
    ["rebase-merge", "rebase-apply"]
        .iter()
        .any(|state| files::exists(&here.git_dir.join(state)))
}

/// The branch of a `wip:` commit, unless the user has made that their own, or can have meant nothing else.
fn taken_by_accident_from(repo: &Repo, id: Oid) -> Result<Option<BranchName>> {
    let mut branches = repo.git.branches_with(id)?;
    // Its tree may have been resumed since the merge began.
    if branches.is_empty() {
        branches.extend(OwnWip::load(repo, id)?.and_then(|wip| wip.snapshot.head.branch));
    }
    for branch in branches {
        if let Some(wip) = own_wip_on(repo, id, Some(&branch))?
            && !wip.is_all_of(repo, &branch)?
        {
            return Ok(Some(branch));
        }
    }
    Ok(None)
}

/// Answers git's `post-commit`. Returns a line for the user.
pub fn follow_up(project: &Project, here: &Worktree) -> Result<Option<String>> {
    if is_rebasing(here) {
        return Ok(None);
    }
    let Head {
        commit: Some(commit),
        branch,
    } = project.repo.head_of(&here.git_dir)?
    else {
        return Ok(None);
    };
    let line = match tree::just_buried(project, here)? {
        Some(wip) if project.settings.resume => Some(lift(project, here, wip, branch)),
        _ => {
            let strays = stray::note(project, commit, branch.as_ref())?;
            (!strays.is_empty()).then(|| {
                let files = some_of(strays.iter().map(show));
                format!(
                    "Commit {} has {files} from a wip: commit. Nobody added that, so a push will stop.",
                    commit.short()
                )
            })
        }
    };
    tree::note_if_none_is_parked(project);
    Ok(line)
}

fn lift(project: &Project, here: &Worktree, wip: Oid, branch: Option<BranchName>) -> String {
    match tree::lift_after_commit(project, here, wip) {
        Ok(lifted) => words::lifted(&lifted),
        Err(error) => {
            let how = branch
                .map(|branch| format!(" To try again: wt lift {}", word(branch)))
                .unwrap_or_default();
            format!("The wip: commit stays under yours: {error:#}.{how}")
        }
    }
}
