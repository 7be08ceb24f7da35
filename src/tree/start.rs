//! The commit at which a new tree starts.

use anyhow::Result;

use super::NewTree;
use crate::error::failure;
use crate::git::{Oid, Worktree};
use crate::os::lock::Lock;
use crate::report::Progress;
use crate::report::terminal::{say, warn};
use crate::snapshot::wip::users_commit;
use crate::state::Project;
use crate::text::{show, word};

/// The user's own last commit here, past a `wip:` commit.
pub(super) fn local_head(project: &Project, here: Option<&Worktree>) -> Result<Option<Oid>> {
    let head = project.repo.head_of(here.map_or(&project.repo.common, |tree| &tree.git_dir))?;
    let record = here.and_then(|tree| project.record_of(tree).ok()?);
    record.map_or(Ok(head.commit), |record| users_commit(&project.repo, &record, &head))
}

pub(super) fn starting_commit(project: &Project, new: &NewTree, here: Option<&Worktree>) -> Result<Oid> {
    let repo = &project.repo;
    if let Some(from) = &new.from {
        let git = here.map_or_else(|| repo.git.clone(), |tree| repo.git.with_git_dir(&tree.git_dir));
        return git.commit_named(from)?.ok_or_else(|| {
            failure(format!("{} names no commit", word(from)), "give --from a branch, a tag or a commit id")
        });
    }
    let local = || {
        local_head(project, here)?.ok_or_else(|| {
            failure("this repository has no commits yet", "make the first one, then run the command again")
        })
    };
    if new.no_sync || !project.settings.sync {
        return local();
    }
    let default = repo.default_branch();
    let Some(remote) = &default.remote else {
        return local().inspect(|_| say("There is no remote, so this starts from the local HEAD."));
    };
    let fetched = {
        let _progress = Progress::start(format!("Fetching {}", show(remote)));
        // Two fetches of one ref at once would fail one of them.
        let _lock = project
            .lock_file("fetch")
            .ok()
            .filter(|_| local().is_ok())
            .and_then(|file| Lock::within(&file, std::time::Duration::from_secs(2)).ok());
        repo.fetch_default(remote)
    };
    let cause = match fetched {
        Ok((_, tip)) => return Ok(tip),
        Err(error) => {
            error.to_string().trim_start_matches("git fetch failed: ").split("; ").next().unwrap_or_default().to_owned()
        }
    };
    let (start, used) = match default.remote_tip(repo)?.zip(default.name.as_ref()) {
        Some((tip, name)) => (tip, format!("{}/{} as it was last fetched", show(remote), show(name))),
        None => (local()?, "the local HEAD".into()),
    };
    warn(format!("cannot fetch {} ({cause}), so this starts from {used}", show(remote)));
    Ok(start)
}
