//! What removing a tree and its branch would destroy.
//!
//! [`inspect`] is the one function that answers this. It does its own walk, so neither the user's
//! status settings nor the index's flags can hide anything from it.

mod cache;
pub mod database;
mod finding;
pub mod kind;
mod named;
pub mod operation;

mod patterns;
mod pieces;
pub mod plain;
mod private;
mod problems;
mod shortcut;
mod submodule;
mod tally;
mod tracked;
mod untracked;
mod walk;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow};

pub use cache::{Caches, holds_repository};
pub use finding::{Class, Finding, Item, WorkKind};
pub use problems::{InspectError, Problems};
pub use submodule::InSubmodule;
pub use walk::Scope;

use crate::error::OrLog;
use crate::git::index::Index;
use crate::git::objects::trees::Edits;
use crate::git::worktree::Link;
use crate::git::{Checkout, Head, Oid};
use crate::name::RepoPath;
use crate::os::path::{self, Footprint};
use crate::state::questions::Known;
use crate::state::{FileKind, Occasion, Policy, Reach, Settings};

/// A file over this size is large, and so are the smaller files of one folder if they come to more.
pub const LARGE: u64 = 10 << 20;
/// Stands for the top folder among the unseen ones.
pub const EVERYWHERE: &str = ".";

/// The folders in which so many entries are each ignored, as under the rule `data/*`, that they count as one.
pub fn crowded_folders<'p>(ignored: impl IntoIterator<Item = &'p RepoPath>) -> HashSet<RepoPath> {
    const CROWD: usize = 100;
    let mut counts: HashMap<&[u8], usize> = HashMap::new();
    for entry in ignored {
        *counts.entry(path::parent(entry)).or_default() += 1;
    }
    counts.retain(|folder, count| *count > CROWD && !folder.is_empty());
    counts.into_keys().map(RepoPath::from).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// Reads only the files whose times differ from the index's.
    #[default]
    Times,
    /// Reads every file.
    Contents,
}

#[derive(Clone, Default)]
pub struct Options<'a> {
    pub depth: Depth,
    /// Reads submodules whole at any depth, as the reaper deletes a clean one unread.
    pub reads_submodules: bool,
    /// Looks only here. The caller vouches that nothing else differs from the index.
    pub scope: Option<Scope>,
    /// Has the keeper narrow the walk. Never for a proof.
    pub asks_the_keeper: bool,
    /// Goes on ignoring what a deleted `.gitignore` did. Half way through `rm -rf`, secrets and
    /// caches would otherwise pass for new files.
    pub keeps_deleted_rules: bool,
    /// Files to read whatever their times say.
    pub reread: HashSet<RepoPath>,
    /// Also reads the files written after this time. Committing a file can change its line endings
    /// and leave no sign of that in the index.
    pub reread_since: Option<(i64, u32)>,
    pub occasion: Occasion,
    /// Files and folders that are about to be deleted or overwritten.
    pub paths_at_risk: Vec<RepoPath>,
    /// Takes a file that has a filter for changed, or for unconverted if its times are those in the index.
    pub runs_no_filter: bool,
    /// Called before each folder is read, except those in caches.
    pub on_folder: Option<&'a (dyn Fn(&Path) + Sync)>,
    /// Called after a whole walk, with what a shortcut can start from.
    pub on_whole_walk: Option<&'a (dyn Fn(Option<Known>) + Sync)>,
}

impl Options<'_> {
    pub fn at(depth: Depth) -> Self {
        Self {
            depth,
            ..Self::default()
        }
    }

    pub fn quick() -> Self {
        Self {
            asks_the_keeper: true,
            ..Self::default()
        }
    }

    pub fn is_at_risk(&self, root: &[u8]) -> bool {
        Footprint::of(self.paths_at_risk.iter().map(|path| path.as_slice())).touches(root)
    }

    /// How many of the files in that folder are looked at.
    pub fn most_files(&self, policy: &Policy, folder: &[u8], kind: FileKind) -> usize {
        if self.is_at_risk(folder) {
            usize::MAX
        } else {
            policy.most_files(kind, self.occasion)
        }
    }
}

pub struct Inspection {
    /// Nothing was read before this moment.
    pub began: SystemTime,
    pub head: Head,
    pub index: Index,
    /// From HEAD to the index.
    pub staged: Edits,
    /// Each path that is not as the index has it, in order.
    pub items: Vec<Item>,
    /// The files and folders that an ignore rule matches, without what is inside those.
    pub ignored: Vec<RepoPath>,
    /// Commits that only this tree and its branch reach.
    pub unpushed: Vec<Oid>,
    pub operation: operation::State,
    /// Git folders of submodules, relative to the tree's own, that hold work.
    pub submodule_git_dirs: Vec<RepoPath>,
    /// By the path of each submodule that is checked out.
    pub in_submodules: HashMap<RepoPath, InSubmodule>,
    /// Worktrees inside this one, of any repository.
    pub inner_worktrees: Vec<PathBuf>,
    /// The folders in which it looked at no untracked file but the named ones.
    pub unseen: Vec<RepoPath>,
    /// What could not be read. With any of these, nothing is proven.
    pub problems: Problems,
}

/// What the parts of an inspection add to.
#[derive(Default)]
struct Collected {
    items: Vec<Item>,
    ignored: Vec<RepoPath>,
    submodule_git_dirs: Vec<RepoPath>,
    in_submodules: HashMap<RepoPath, InSubmodule>,
    inner_worktrees: Vec<PathBuf>,
    unseen: Vec<RepoPath>,
    problems: Problems,
}

pub fn inspect(checkout: &Checkout, settings: &Settings, options: &Options) -> Result<Inspection> {
    let repo = checkout.repo;
    let mut found = Collected::default();
    let policy = Policy::of(settings, &checkout.worktree);
    let began = SystemTime::now();
    let head = checkout.head()?;
    let head_tree = repo.tree_of(head.commit)?;
    let asked = shortcut::ask(checkout, options);
    let index = Index::of(checkout);
    let known = asked.and_then(|asked| shortcut::answer(checkout, asked));
    let index = match found.problems.or_note(index) {
        Some(index) => index,
        None => Index::of_tree(checkout, head_tree)?,
    };
    let staged = index.staged_since(repo, head_tree)?;
    let mut submodules = Vec::new();
    match checkout.worktree.link {
        Link::Absent => {}
        Link::Foreign => found
            .problems
            .add([anyhow!("the folder does not link back to this repository").into()]),
        // Nothing is tracked there, and the folder may be vast.
        _ if repo.is_plain() && policy.reach == Reach::Tracked => {
            named::classify(checkout, settings, &index, &mut found)?
        }
        _ => {
            let narrowed = known.and_then(|known| {
                shortcut::scope(checkout, options, &index, known).or_log("the walk is whole")
            });
            let mut walked = walk::walk(
                checkout,
                &index,
                options,
                &policy,
                narrowed.as_ref().or(options.scope.as_ref()),
            )?;
            // A write to one name of a file gives no event for its others.
            if narrowed.is_some() && walked.has_hard_links {
                walked = walk::walk(checkout, &index, options, &policy, None)?;
            }
            if let Some(report) = options.on_whole_walk {
                report(shortcut::learn(checkout, &walked, head_tree, &staged));
            }
            found.problems.add(walked.problems);
            tracked::classify(
                checkout,
                settings,
                options,
                &index,
                walked.tracked,
                &mut found,
            )?;
            if policy.reach == Reach::Tracked {
                named::classify(checkout, settings, &index, &mut found)?;
            } else {
                untracked::classify(
                    checkout,
                    settings,
                    options,
                    &index,
                    walked.untracked,
                    &mut found,
                )?;
                untracked::note_unread(checkout, walked.unread, &mut found)?;
            }
            submodules = walked.submodules;
        }
    }
    submodule::classify(checkout, settings, options, &submodules, &mut found)?;
    let operation = operation::State::of(checkout)?;
    let unpushed = unpushed(checkout, &head, &operation)?;
    let Collected {
        mut items,
        ignored,
        submodule_git_dirs,
        in_submodules,
        inner_worktrees,
        unseen,
        problems,
    } = found;
    private::mark(checkout, &index, &mut items)?;
    items.sort_by(|a, b| a.path.cmp(&b.path));
    pieces::mark(checkout, settings, &index, &ignored, &mut items);
    Ok(Inspection {
        began,
        head,
        index,
        staged,
        items,
        ignored,
        unpushed,
        operation,
        submodule_git_dirs,
        in_submodules,
        inner_worktrees,
        unseen,
        problems,
    })
}

fn unpushed(checkout: &Checkout, head: &Head, operation: &operation::State) -> Result<Vec<Oid>> {
    let repo = checkout.repo;
    let default = checkout.repo.default_branch();
    if checkout.worktree.is_main {
        return Ok(Vec::new());
    }
    let is_on_default = head
        .branch
        .as_ref()
        .is_some_and(|branch| default.is(branch));
    let held = if is_on_default {
        default.remote_tip(repo)?.into_iter().collect()
    } else {
        default.tips(repo)?
    };
    let tips: Vec<Oid> = head
        .commit
        .into_iter()
        .chain(operation.own_refs())
        .filter(|tip| !held.contains(tip))
        .collect();
    repo.git.commits_only_in(&tips, head.branch.as_slice(), &[])
}

impl Inspection {
    /// Fails if anything could not be read.
    pub fn complete(&self) -> Result<&Self> {
        self.problems.ensure_none().map(|()| self)
    }
}
