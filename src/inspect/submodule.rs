//! Submodules, whose commits live in the tree's own git folder and go with it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Class, Collected, Depth, Inspection, Item, LARGE, Options, WorkKind};
use crate::git::index::Tracked;
use crate::git::locate::{self, Location};
use crate::git::worktree::Link;
use crate::git::{Checkout, Config, Oid, Repo, Worktree};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::state::{FileKind, Occasion, Settings};

/// What a submodule has beyond its commit, by paths in the outer checkout.
#[derive(Default)]
pub struct InSubmodule {
    /// Source and small data.
    pub files: Vec<(RepoPath, Stat)>,
    /// Large data and output, and nested repositories.
    pub others: Vec<Item>,
    /// The source and small data that differ from its commit, deleted files too.
    pub changed: Vec<RepoPath>,
    /// Its commit, and those of the submodules in it that have moved.
    pub heads: Vec<(RepoPath, Oid)>,
}

pub fn classify(
    checkout: &Checkout,
    settings: &Settings,
    options: &Options,
    gitlinks: &[Tracked],
    found: &mut Collected,
) -> Result<()> {
    let own = &checkout.worktree.git_dir;
    let mut seen = HashSet::new();
    let relative = |git_dir: &Path| {
        git_dir
            .strip_prefix(own)
            .ok()
            .map(|inside| RepoPath::from(path::bytes(inside)))
    };
    for gitlink in gitlinks {
        let top = checkout.file(gitlink.path());
        options.on_folder.inspect(|on_folder| on_folder(&top));
        if files::names_in(&top)?.is_empty() {
            continue;
        }
        let location = Location::at(&top);
        let git_dir = location
            .as_ref()
            .and_then(|location| relative(&location.git_dir));
        seen.extend(location.as_ref().map(|location| location.git_dir.clone()));
        let verdict = location.map_or(Ok(false), |location| {
            is_clean(checkout, settings, options, *gitlink, &location, found)
        });
        // With its git folder anywhere else, `git submodule update` could not give it back.
        let is_clean = found.problems.or_note(verdict) == Some(true)
            && (git_dir.is_some() || checkout.worktree.is_main);
        // Those of the main checkout are never deleted with it.
        if !is_clean && !checkout.worktree.is_main {
            found.submodule_git_dirs.extend(git_dir);
        }
        let class = if is_clean {
            Class::CleanSubmodule
        } else {
            Class::Work(WorkKind::Submodule)
        };
        found
            .items
            .push(Item::new(gitlink.path(), Stat::of(&top)?, class));
    }
    // `git submodule deinit` and `git rm` leave the git folder behind.
    let goes_with_the_tree = !checkout.worktree.is_main || own != &checkout.repo.common;
    for git_dir in git_dirs_in(&own.join("modules"), &seen)? {
        if goes_with_the_tree && has_own_commits(checkout.repo, &git_dir).unwrap_or(true) {
            found.submodule_git_dirs.extend(relative(&git_dir));
        }
    }
    Ok(())
}

fn git_dirs_in(folder: &Path, except: &HashSet<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for below in files::names_in(folder)?
        .iter()
        .map(|name| path::under(folder, name))
        .filter(|below| !except.contains(below))
    {
        if locate::is_git_dir(&below) {
            found.extend(git_dirs_in(&below.join("modules"), except)?);
            found.push(below);
        } else if !below.is_symlink() {
            found.extend(git_dirs_in(&below, except)?);
        }
    }
    Ok(found)
}

fn is_clean(
    outer: &Checkout,
    settings: &Settings,
    options: &Options,
    gitlink: Tracked,
    location: &Location,
    found: &mut Collected,
) -> Result<bool> {
    let repo = Repo::open(location, outer.repo.programs)?;
    let tree = Worktree {
        path: outer.file(gitlink.path()),
        git_dir: location.git_dir.clone(),
        link: Link::Sound,
        is_main: false,
    };
    let depth = if options.reads_submodules {
        Depth::Contents
    } else {
        options.depth
    };
    let mut inner = super::inspect(
        &repo.checkout(&tree)?,
        settings,
        &Options {
            on_folder: options.on_folder,
            occasion: if options.is_at_risk(gitlink.path()) {
                Occasion::Deletion
            } else {
                options.occasion
            },
            ..Options::at(depth)
        },
    )?;
    found.inner_worktrees.append(&mut inner.inner_worktrees);
    let changed = work_in(outer, gitlink.path(), &inner)?;
    found.in_submodules.insert(gitlink.path().into(), changed);
    inner.complete()?;
    // A submodule is its own main checkout, so no ignored file of its has a copy elsewhere.
    let is_untouched =
        inner.findings().is_empty() && inner.paths_of(Class::Shared).next().is_none();
    // A restore clones it from where the outer repository says, and knows of no fork.
    let url = |config: &Config, section, name: &[u8]| {
        config
            .get(Config::key(section, name, "url"))
            .map(RepoPath::from)
    };
    let sources: Vec<_> = outer
        .config
        .subsections("submodule")
        .iter()
        .map(|name| url(&outer.config, "submodule", name))
        .collect();
    let is_untouched = is_untouched
        && repo
            .remotes()
            .iter()
            .all(|remote| sources.contains(&url(&repo.config, "remote", remote)));
    let has_worktrees = !files::names_in(&location.git_dir.join("worktrees"))?.is_empty();
    Ok(is_untouched
        && inner.head.commit == Some(gitlink.entry().id)
        && !has_worktrees
        && !has_own_commits(&repo, &location.git_dir)?)
}

fn work_in(outer: &Checkout, top: &[u8], inner: &Inspection) -> Result<InSubmodule> {
    let mut files: BTreeSet<&RepoPath> = inner.staged.keys().collect();
    let mut others: Vec<&Item> = Vec::new();
    for item in inner.items.iter().filter(|item| !item.is_in_a_piece) {
        match item.class {
            Class::Cache => {}
            Class::Work(WorkKind::NestedRepository) => others.push(item),
            _ => _ = files.insert(&item.path),
        }
    }
    for items in inner.outputs().into_values() {
        let bytes: u64 = items
            .iter()
            .filter_map(|item| item.stat)
            .map(|stat| stat.size)
            .sum();
        if bytes > LARGE || items.iter().any(|item| item.is_unread) {
            others.extend(items);
        } else {
            files.extend(items.iter().map(|item| &item.path));
        }
    }
    for deeper in inner.in_submodules.values() {
        files.extend(deeper.files.iter().map(|(file, _)| file));
        others.extend(&deeper.others);
    }

    let mut work = InSubmodule::default();
    let is_work = |file: &&&RepoPath| {
        inner.item(file).is_some_and(|item| {
            item.kind != FileKind::Output
                && matches!(item.class, Class::Work(_) | Class::Shared)
                && item.stat.is_none_or(|stat| stat.has_content())
        }) || inner.staged.contains_key(**file)
    };
    work.changed.extend(
        files
            .iter()
            .filter(is_work)
            .map(|file| path::join(top, file)),
    );
    work.heads
        .extend(inner.head.commit.map(|commit| (top.into(), commit)));
    for deeper in inner.in_submodules.values() {
        work.changed
            .extend(deeper.changed.iter().map(|file| path::join(top, file)));
        for (submodule, commit) in &deeper.heads {
            if inner.index.get(submodule).map(|it| it.entry().id) != Some(*commit) {
                work.heads.push((path::join(top, submodule), *commit));
            }
        }
    }
    for file in files.into_iter().map(|file| path::join(top, file)) {
        let stat = Stat::of(&outer.file(&file))?.filter(Stat::has_content);
        work.files.extend(stat.map(|stat| (file, stat)));
    }
    work.others.extend(others.into_iter().map(|item| Item {
        path: path::join(top, &item.path),
        top_length: top.len() + 1 + item.top_length,
        root_length: top.len() + 1 + item.root_length,
        is_unread: !item.is_file(),
        ..item.clone()
    }));
    Ok(work)
}

/// Whether a branch, stash, reflog or tag there has a commit that its remotes lack.
fn has_own_commits(repo: &Repo, git_dir: &Path) -> Result<bool> {
    // Its config names a work tree that may be gone.
    let git = repo.git.with_git_dir(git_dir).with_work_tree(git_dir);
    // A clone brings tags that are on no branch, but none newer than itself.
    let cloned = git_dir
        .metadata()?
        .created()
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Ok(
        git.finds_unpushed(&["--exclude=refs/tags/*", "--all", "--reflog"])?
            || git.finds_unpushed(&[
                &format!(
                    "--max-age={}",
                    cloned.map_or(0, |time| time.as_secs().saturating_sub(1))
                ),
                "--tags",
            ])?,
    )
}
