//! Sorting out what the index does not know: untracked, ignored, caches, nested repositories.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use rustix::fs::Access;

use super::cache::{self, Caches};
use super::patterns::Patterns;
use super::tally::{Tallies, TallyId, keep_a_sample};
use super::walk::as_git_spells;
use super::{Class, Collected, Depth, Item, Options, WorkKind, crowded_folders, plain};
use crate::git::Checkout;
use crate::git::files::ignore;
use crate::git::index::Index;
use crate::git::locate::linked_git_dir;
use crate::name::RepoPath;
use crate::os::files::{self, Folder, Stat};
use crate::os::path;
use crate::state::{FileKind, Policy, Reach, Settings, ignored};

struct Sorter<'a> {
    checkout: &'a Checkout<'a>,
    settings: &'a Settings,
    options: &'a Options<'a>,
    caches: Caches,
    policy: Policy,
    /// In the main checkout: the folders of its trees, whole or not.
    trees: Vec<PathBuf>,
    precious: Patterns,
    tallies: Tallies,
    crowded: HashSet<RepoPath>,
    found: &'a mut Collected,
    /// What git is to be asked about next, with the tally of the untracked folder around it.
    unsure: Vec<(RepoPath, Stat, Option<TallyId>)>,
}

/// What git's rules, and the folders above it, make of a path.
#[derive(Clone, Copy, PartialEq)]
enum IgnoreStatus {
    Untracked,
    Ignored,
    /// In a cache of which the user wants some part kept.
    InCache,
}

pub fn classify(
    checkout: &Checkout,
    settings: &Settings,
    options: &Options,
    index: &Index,
    paths: Vec<(RepoPath, Stat)>,
    found: &mut Collected,
) -> Result<()> {
    let absent_rules = absent_rules(checkout, options, index, found)?;
    // The keeper has the environment of the moment when it started, and the user's shell may have gone on.
    let mut shells_rules = ignored::rule_files(&checkout.repo.common)?;
    shells_rules.retain(|file| {
        Some(file) != ignore::global_ignore_file(checkout.repo).as_ref() && file.is_file()
    });
    let policy = Policy::of(settings, &checkout.worktree);
    let mut trees = Vec::new();
    if checkout.worktree.is_main && paths.iter().any(|(_, stat)| stat.is_folder()) {
        trees.extend(
            checkout
                .repo
                .linked_worktrees()?
                .into_iter()
                .map(|tree| tree.path),
        );
    }
    let caches = Caches::new(settings);
    let mut sorter = Sorter {
        checkout,
        settings,
        options,
        caches,
        policy,
        trees,
        precious: Patterns::new(settings.precious.clone()),
        tallies: Tallies::default(),
        crowded: HashSet::new(),
        found,
        unsure: paths
            .into_iter()
            .map(|(path, stat)| (path, stat, None))
            .collect(),
    };
    while !sorter.unsure.is_empty() {
        let round = std::mem::take(&mut sorter.unsure);
        let mut ignored = checkout.ignored(round.iter().map(|(path, ..)| path))?;
        for file in &shells_rules {
            ignored.extend(checkout.ignored_with(Some(file), round.iter().map(|(path, ..)| path))?);
        }
        sorter.crowded = crowded_folders(&ignored);
        for (path, stat, tally) in round {
            let was_ignored = absent_rules.pattern_matching_relative_path(
                path.as_bstr(),
                Some(stat.is_folder()),
                Case::Sensitive,
            );
            let is_ignored = ignored.contains(&path)
                || was_ignored.is_some_and(|rule| !rule.pattern.is_negative());
            if is_ignored {
                sorter.found.ignored.push(path.clone());
                sorter.sort(path, stat, IgnoreStatus::Ignored, None);
            } else {
                sorter.sort(path, stat, IgnoreStatus::Untracked, tally);
            }
        }
    }
    sorter.found.items.extend(sorter.tallies.into_unread());
    Ok(())
}

/// For tracked folders of which the walk read only a sample. Such a folder is as ignored as that sample.
pub fn note_unread(
    checkout: &Checkout,
    folders: Vec<RepoPath>,
    found: &mut Collected,
) -> Result<()> {
    let ignored = crowded_folders(&found.ignored);
    for folder in folders {
        let status = if ignored.contains(&folder) {
            found.ignored.push(folder.clone());
            IgnoreStatus::Ignored
        } else {
            IgnoreStatus::Untracked
        };
        let stat = Stat::of(&checkout.file(&folder))?;
        found.items.push(Item::left_out(
            folder,
            stat,
            class_of_unread(checkout, status),
        ));
    }
    Ok(())
}

fn class_of_unread(checkout: &Checkout, status: IgnoreStatus) -> Class {
    match status {
        IgnoreStatus::Untracked => Class::Work(WorkKind::Untracked),
        _ if checkout.worktree.is_main => Class::Shared,
        _ => Class::Work(WorkKind::Ignored),
    }
}

/// The rules of tracked `.gitignore` files that are not on disk, which `check-ignore` does not read:
/// those outside a sparse checkout, and deleted ones where they are to count.
fn absent_rules(
    checkout: &Checkout,
    options: &Options,
    index: &Index,
    found: &Collected,
) -> Result<Search> {
    let mut rules = Search::default();
    let missing = found.items.iter().filter(|item| {
        item.class == Class::Sparse || options.keeps_deleted_rules && item.stat.is_none()
    });
    for file in missing
        .filter(|item| path::last_part(&item.path) == b".gitignore")
        .filter_map(|item| index.get(&item.path))
    {
        let text = checkout.repo.read(file.entry().id)?;
        let root = Some(checkout.worktree.path.as_path());
        rules.add_patterns_buffer(&text, checkout.file(file.path()), root, Default::default())?;
    }
    Ok(rules)
}

impl Sorter<'_> {
    fn push(&mut self, path: RepoPath, stat: Stat, class: Class) {
        self.found.items.push(Item::new(path, Some(stat), class));
    }

    fn is_a_cache(&self, path: &[u8], stat: &Stat, status: IgnoreStatus) -> bool {
        let root = &self.checkout.worktree.path;
        let has_the_name = || self.caches.matches(root, path, stat.is_folder());
        match status {
            IgnoreStatus::Untracked => {
                let needs_no_rule = self.checkout.repo.is_plain();
                has_the_name()
                    && stat.is_folder()
                    && (needs_no_rule || cache::ignores_itself(root, path))
            }
            IgnoreStatus::Ignored => has_the_name(),
            IgnoreStatus::InCache => !self.caches.kept.matches(path, stat.is_folder()),
        }
    }

    /// `tally` is none for a topmost ignored or untracked path.
    fn sort(&mut self, path: RepoPath, stat: Stat, status: IgnoreStatus, tally: Option<TallyId>) {
        if stat.is_folder() && plain::has_its_own_history(self.checkout, self.settings, &path) {
            return self.found.unseen.push(path);
        }
        let is_ignored = status != IgnoreStatus::Untracked;
        let is_a_cache = self.is_a_cache(&path, &stat, status);
        let is_a_cache = is_a_cache
            || path::last_part(&path) == files::FINDERS_NOTE.as_bytes() && stat.is_file();
        if path::last_part(&path) == b".git" {
            self.repository(path::parent(&path), path.clone(), stat, status);
        } else if is_ignored && self.policy.reach != Reach::Everything
            || self.is_another_checkouts(&path, status)
        {
            // It is none of this checkout's work.
        } else if is_a_cache && !(stat.is_folder() && self.caches.kept.lead_into(&path)) {
            self.cache(path, stat);
        } else if stat.is_folder() {
            let inside = match status {
                _ if is_a_cache => IgnoreStatus::InCache,
                IgnoreStatus::Untracked => IgnoreStatus::Untracked,
                IgnoreStatus::Ignored | IgnoreStatus::InCache => IgnoreStatus::Ignored,
            };
            let tally = tally.unwrap_or_else(|| self.begin_tally(&path, stat, status));
            let outcome = self.folder(path.clone(), stat, inside, tally);
            if outcome.is_err() && is_ignored && self.checkout.worktree.is_main {
                self.found
                    .items
                    .push(Item::left_out(path, Some(stat), Class::Shared));
            } else {
                self.found.problems.or_note(outcome);
            }
        } else if stat.has_content() && is_ignored && self.checkout.worktree.is_main {
            self.ignored_in_main(path, stat);
        } else if stat.has_content() {
            let class = if !is_ignored {
                Class::Work(if stat.size > self.settings.max_file_size {
                    WorkKind::Large
                } else {
                    WorkKind::Untracked
                })
            } else if self.equals_main(&path, &stat).unwrap_or(false) {
                Class::Shared
            } else {
                Class::Work(WorkKind::Ignored)
            };
            self.push(path, stat, class);
        } else if stat.is_fifo() {
            self.push(path, stat, Class::Empty);
        }
    }

    fn is_another_checkouts(&self, path: &[u8], status: IgnoreStatus) -> bool {
        let full = self.checkout.file(path);
        let is_the_root = self.checkout.worktree.is_main
            && status == IgnoreStatus::Ignored
            && full == self.settings.root;
        is_the_root || self.trees.contains(&full)
    }

    /// An unreadable file, such as a container's, is left out without a complaint.
    fn ignored_in_main(&mut self, path: RepoPath, stat: Stat) {
        if stat.is_file() && rustix::fs::access(self.checkout.file(&path), Access::READ_OK).is_err()
        {
            self.found
                .items
                .push(Item::left_out(path, Some(stat), Class::Shared));
        } else {
            self.push(path, stat, Class::Shared);
        }
    }

    fn begin_tally(&mut self, folder: &RepoPath, stat: Stat, status: IgnoreStatus) -> TallyId {
        let is_source = status == IgnoreStatus::Untracked || self.precious.matches(folder, true);
        let kind = if is_source {
            FileKind::Source
        } else {
            FileKind::Data
        };
        let most = if self.precious.lead_into(folder) {
            usize::MAX
        } else {
            self.options.most_files(&self.policy, folder, kind)
        };
        let parent = path::parent(folder);
        let is_one_of_a_crowd = !is_source && most < usize::MAX && self.crowded.contains(parent);
        let name = if is_one_of_a_crowd {
            path::join(parent, b"*")
        } else {
            folder.clone()
        };
        let class = class_of_unread(self.checkout, status);
        self.tallies.begin(name, most, folder.clone(), stat, class)
    }

    fn folder(
        &mut self,
        path: RepoPath,
        stat: Stat,
        inside: IgnoreStatus,
        tally: TallyId,
    ) -> Result<()> {
        if self.tallies.is_exceeded(tally) {
            return Ok(());
        }
        let full = self.checkout.file(&path);
        self.options.on_folder.inspect(|on_folder| on_folder(&full));
        let Some(mut folder) = Folder::read_at_most(&full, self.tallies.worth_reading(tally))?
        else {
            return Ok(());
        };
        if cache::holds_repository(&folder) {
            self.repository(&path.clone(), path, stat, inside);
            return Ok(());
        }
        self.tallies.count(tally, folder.names.len());
        if self.tallies.is_exceeded(tally) {
            keep_a_sample(&mut folder.names);
        }
        // Files first, so that a `.env` is found before the folders beside it use up the tally.
        folder
            .names
            .sort_by_key(|(_, may_be_folder)| *may_be_folder);
        let is_forgiving = inside != IgnoreStatus::Untracked && self.checkout.worktree.is_main;
        for (name, _) in &folder.names {
            let below = path::join(&path, &as_git_spells(self.checkout, &folder, name));
            let stat = folder
                .stat(name)
                .with_context(|| files::cannot_read(&self.checkout.file(&below)));
            let stat = if is_forgiving {
                stat?
            } else {
                self.found.problems.or_note(stat).flatten()
            };
            match stat {
                // No `!` rule applies below an ignored folder, so git need not be asked.
                Some(stat) if inside != IgnoreStatus::Untracked => {
                    self.sort(below, stat, inside, Some(tally))
                }
                Some(stat) => self.unsure.push((below, stat, Some(tally))),
                None => {}
            }
        }
        if folder.names.is_empty() {
            self.push(path, stat, Class::Empty);
        }
        Ok(())
    }

    fn cache(&mut self, path: RepoPath, stat: Stat) {
        let holds_repository = || files::exists(&self.checkout.file(&path).join(".git"));
        if stat.is_folder()
            && self.policy.is_disposable
            && self
                .options
                .scope
                .as_ref()
                .is_none_or(|scope| scope.leads_into(&path) || holds_repository())
        {
            let inside = cache::repositories_in(&self.checkout.worktree.path, &path);
            for top in self.found.problems.or_note(inside).unwrap_or_default() {
                self.repository(&top.clone(), top, stat, IgnoreStatus::Ignored);
            }
        }
        self.push(path, stat, Class::Cache);
    }

    /// `path` is what must be kept: all of `top`, or just its `.git` where the rest is tracked here.
    fn repository(&mut self, top: &[u8], path: RepoPath, stat: Stat, status: IgnoreStatus) {
        let top = self.checkout.file(top);
        let git_dir = linked_git_dir(&top);
        if let Some(git_dir) = &git_dir {
            if self.checkout.worktree.is_main && git_dir.starts_with(&self.checkout.repo.common) {
                return;
            }
            self.found.inner_worktrees.push(top);
        }
        // The main checkout's ignored files are no findings.
        let is_ignored = self.checkout.worktree.is_main && status != IgnoreStatus::Untracked;
        let class = if is_ignored {
            Class::IgnoredRepository
        } else {
            Class::Work(WorkKind::NestedRepository)
        };
        if let Some(on_folder) = self.options.on_folder
            && git_dir.is_none()
        {
            let kind = if status == IgnoreStatus::Untracked {
                FileKind::Source
            } else {
                FileKind::Data
            };
            let most = self.options.most_files(&self.policy, &path, kind);
            let inside = files::everything_up_to(&self.checkout.worktree.path, &path, most)
                .unwrap_or_default();
            for (folder, _) in inside.iter().filter(|(_, stat)| stat.is_folder()) {
                on_folder(&self.checkout.file(folder));
            }
        }
        self.push(path, stat, class);
    }

    fn equals_main(&self, path: &[u8], stat: &Stat) -> Result<bool> {
        let Some(main) = self
            .checkout
            .repo
            .main
            .as_ref()
            .filter(|main| **main != self.checkout.worktree.path)
        else {
            return Ok(false);
        };
        let ours = self.checkout.file(path);
        let theirs = path::under(main, path);
        let Some(other) = Stat::of(&theirs)?
            .filter(|other| other.size == stat.size && other.is_link() == stat.is_link())
        else {
            return Ok(false);
        };
        if stat.is_link() {
            return Ok(files::link_target(&ours)? == files::link_target(&theirs)?);
        }
        if self.options.depth == Depth::Times && stat.size > 1 << 20 {
            return Ok(other.modified == stat.modified);
        }
        // Through a linked folder, the main checkout's path can lead back into this tree.
        Ok(
            !path::resolve(&theirs).starts_with(&self.checkout.worktree.path)
                && files::same_content(&ours, &theirs)?,
        )
    }
}
