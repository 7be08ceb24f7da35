//! Getting a tree to work in: making it or bringing it back, and saying what came of that.

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::GitFailed;
use crate::git::Worktree;
use crate::os::path;
use crate::snapshot::Snapshot;
use crate::state::Project;
use crate::text::{count, show, some_of, word};
use crate::tree::{self, CreateNote, NewTree, PullRequest, RestoreOutcome, Restored, Target};
use crate::ui::Progress;
use crate::ui::terminal::{say, say_any, warn};
use crate::ui::words::{self, restored};

pub fn create(project: &Project, new: NewTree) -> Result<Worktree> {
    let tree = create_without_setup(project, new)?;
    tree::set_up(project, &tree).map(|()| tree)
}

pub fn create_without_setup(project: &Project, mut new: NewTree) -> Result<Worktree> {
    new.here = new.here.or_else(|| tree::find_live(project, None).ok());
    if let Some(here) = new.here.as_ref().filter(|here| new.carry && !here.is_main) {
        resume(project, here)?;
    }
    if project.settings.resume
        && let Some(from) = &new.from
    {
        take_off(project, new.here.as_ref(), from)?;
    }
    let tree = with_notes(project, |notes| tree::create(project, &new, notes))?;
    tell_if_untrusted(project, &tree);
    Ok(tree)
}

pub fn trust(project: &Project, tree: &Worktree) -> Result<()> {
    if tree::is_a_strangers(project, tree)? {
        with_notes(project, |notes| tree::trust(project, tree, notes))?;
        tree::set_up(project, tree)?;
    }
    Ok(())
}

pub fn tell_if_untrusted(project: &Project, tree: &Worktree) {
    let has_more_to_give = !project.settings.setup.is_empty()
        || project.repo.anchor().join(".worktreeinclude").exists();
    if has_more_to_give && tree::is_a_strangers(project, tree).unwrap_or(true) {
        let name = word(project.name_of(tree));
        say(format!(
            "It is a stranger's code, so it gets no wt.setup or .worktreeinclude. Once you have read it: wt switch --trust {name}"
        ));
    }
}

/// A new tree must not start at a `wip:` commit.
fn take_off(project: &Project, here: Option<&Worktree>, revision: &[u8]) -> Result<()> {
    let git = project
        .repo
        .git
        .with_git_dir(here.map_or(&project.repo.common, |tree| &tree.git_dir));
    if let Some(branch) = git.branch_named(revision)? {
        say_any(
            tree::take_off(project, &branch)?
                .as_ref()
                .map(words::lifted),
        );
    }
    Ok(())
}

pub fn resume(project: &Project, tree: &Worktree) -> Result<()> {
    if let Some(resumed) = tree::resume(&mut tree::lock(project, tree)?)? {
        say(words::resumed(&resumed));
    }
    Ok(())
}

/// The tree of that name, branch or path: brought back if it was removed, made if only a local or
/// remote branch has the name.
pub fn existing(project: &Project, name: &[u8]) -> Result<Option<Worktree>> {
    if let Some(request) = PullRequest::parse(name)? {
        return for_request(project, &request).map(Some);
    }
    if let Some(tree) = known(project, name)? {
        return Ok(Some(tree));
    }
    // `origin/alice` has led to a tree for the branch `alice` before.
    let mut local = project
        .repo
        .remotes()
        .into_iter()
        .filter_map(|remote| name.strip_prefix(remote.as_bytes())?.strip_prefix(b"/"));
    if let (Some(branch), None) = (local.next(), project.repo.branch_tip(name)?)
        && project.repo.branch_tip(branch)?.is_some()
        && let Some(tree) = known(project, branch)?
    {
        let theirs = project.repo.resolve([b"refs/remotes/", name].concat())?;
        let lacking = project
            .repo
            .git
            .count_between(theirs, project.repo.branch_tip(branch)?)?;
        if lacking > 0 {
            say(format!(
                "This is your own branch {}, which lacks {} of {}.",
                show(branch),
                count(lacking, "commit"),
                show(name)
            ));
        }
        return Ok(Some(tree));
    }
    let Some(tree) = with_notes(project, |notes| tree::for_branch(project, name, notes))? else {
        return Ok(None);
    };
    tree::set_up(project, &tree).map(|()| Some(tree))
}

fn for_request(project: &Project, request: &PullRequest) -> Result<Worktree> {
    let had_branch = project.repo.branch_tip(&request.branch)?.is_some();
    let (tree, is_old) = match known(project, &request.branch)? {
        Some(tree) => (tree, true),
        None => (
            with_notes(project, |notes| tree::for_request(project, request, notes))?,
            had_branch,
        ),
    };
    if is_old && request.has_gone_on(&project.repo) {
        let git = format!("git -C {}", word(path::bytes(&tree.path)));
        say(format!(
            "The request has other commits now. To get them: {git} pull"
        ));
        say(format!(
            "If it was rewritten, and you have made no commit there: {git} fetch && {git} reset --keep FETCH_HEAD"
        ));
    }
    Ok(tree)
}

/// A tree that is there, or that was and is brought back.
fn known(project: &Project, name: &[u8]) -> Result<Option<Worktree>> {
    if let Some(target) = tree::look_up(project, name)? {
        let earlier = tree::earlier_with_work(project, &target, Some(name))?;
        if let Target::Live(tree) = &target
            && tree.is_present()
        {
            // Going to a tree must not change it.
            if earlier.is_some() {
                say(format!(
                    "An earlier {} holds work. To bring that back: wt restore {}",
                    show(name),
                    word(name)
                ));
            }
            return Ok(Some(tree.clone()));
        }
        if let Some(tree) = restore(project, &earlier.unwrap_or(target), None)?.tree {
            return Ok(Some(tree));
        }
    }
    Ok(None)
}

pub fn restore(project: &Project, target: &Target, wanted: Option<Snapshot>) -> Result<Restored> {
    let progress = Progress::start("Restoring");
    let restored = tree::restore(project, target, wanted)?;
    drop(progress);
    let set_up = match (&restored.tree, &restored.outcome) {
        (Some(tree), RestoreOutcome::BroughtBack) => tree::set_up(project, tree),
        _ => Ok(()),
    };
    if set_up.is_ok() {
        say(restored::headline(project, &restored));
    }
    restored
        .caveats
        .iter()
        .for_each(|caveat| say(restored::caveat(project, caveat)));
    set_up.map(|()| restored)
}

fn with_notes<T>(
    project: &Project,
    make: impl FnOnce(&mut Vec<CreateNote>) -> Result<T>,
) -> Result<T> {
    let progress = Progress::start("Making the tree");
    let mut notes = Vec::new();
    let made = make(&mut notes);
    drop(progress);
    for note in notes {
        match note {
            CreateNote::ForBranch(folder, branch) => say(format!(
                "Made {} for the branch {}.",
                project.shown(&folder),
                show(branch)
            )),
            CreateNote::NoRemote => say("There is no remote, so this starts from the local HEAD."),
            CreateNote::NotFetched {
                remote,
                branch,
                error,
            } => {
                let error = GitFailed::words_of("fetch", error.as_ref());
                let cause = error.split("; ").next().unwrap_or_default();
                let fetched = branch.map(|branch| {
                    format!(
                        "{} as it was last fetched",
                        show(path::join(remote.as_bytes(), &branch))
                    )
                });
                let start = fetched.unwrap_or("the local HEAD".into());
                warn(format!(
                    "cannot fetch {} ({cause}), so this starts from {start}",
                    show(remote)
                ));
            }
            CreateNote::RemoteHasIt { remote, branch } => {
                let theirs = word(path::join(&remote, &branch));
                let name = word(&branch);
                warn(format!(
                    "{theirs} is another branch of that name. To go on from that instead: wt rm {name} && wt new {name} --from {theirs}"
                ));
            }
            CreateNote::LeavesOut(commits, branch) => {
                let commits = count(commits, "unpushed commit");
                let name = word(&branch);
                say(format!(
                    "This starts at the remote, without {commits} of {name}. To have them: git merge {name}"
                ));
            }
            CreateNote::CarriesFromHead => say(
                "The remote has changed some of the same files, so this starts from the local HEAD.",
            ),
            CreateNote::LacksEnv => {
                let include = word(path::bytes(&project.repo.anchor().join(".worktreeinclude")));
                say(format!(
                    "This tree has no .env, since git ignores that. To copy it into new trees: echo .env >> {include}"
                ));
                say("To run a command in each new tree: git config wt.setup 'npm ci'");
            }
            CreateNote::HookFailed(error) => warn(format!("{error:#}")),
            CreateNote::NotAllIncluded(error) => {
                warn(format!("not all of .worktreeinclude was copied: {error:#}"))
            }
            CreateNote::Excluded(files) => {
                let names = some_of(files.iter().map(show));
                say(format!(
                    "Added {names} to .git/info/exclude, since the new tree's own rules do not ignore that."
                ));
            }
        }
    }
    made
}
