//! A guarded command as one step of a checkout: a snapshot before it, one after it, and the notice.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::line::Line;
use super::project;
use super::query::Query;
use super::spare_links::SpareLinks;
use super::stake::Stake;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::inspect::{Class, Item, Kind};
use crate::report::{Progress, left_out, terminal};
use crate::session::errands::Errand;
use crate::snapshot::{self, Output, Reason, Snapshot, Taken};
use crate::state::{LockedTree, Project, notices};
use crate::text::{show, show_path, some_of, word};
use crate::vault::{About, Label};
use crate::{history, session, tree};

/// A checkout that was saved, and in which git is about to run.
pub struct Step {
    project: Project,
    checkout: Worktree,
    before: Snapshot,
    /// What that snapshot lacks.
    left_out: Vec<Output>,
    title: String,
    command: String,
    /// Whether the snapshot has anything that git does not.
    is_news: bool,
    /// Whether git may delete output, which an undo leaves alone.
    takes_output: bool,
    is_in_a_turn: bool,
    /// Only its end shows whether a pull has overwritten anything.
    is_a_pull: bool,
    spare_links: SpareLinks,
}

impl Step {
    /// None if no snapshot could be taken, and git has nothing to destroy.
    pub fn begin(
        query: &Query,
        location: &Location,
        project: Project,
        checkout: Worktree,
        stake: &Stake,
    ) -> Result<Option<Self>> {
        let _progress = Progress::start("wt is saving the tree first");
        let (top, command) = (
            location.top.as_deref().unwrap_or(&checkout.path),
            label_of(query.line),
        );
        let is_a_pull = matches!(stake, Stake::Pull);
        let save = || -> Result<(Taken, bool, SpareLinks)> {
            let mut tree = tree::lock(&project, &checkout)?;
            let taken = take(query, top, &mut tree, stake)?;
            tree.add_label(Label::at(
                taken.snapshot.stamp,
                About::BeforeGit(command.clone()),
            ))
            .or_log("it has no label");
            history::keep_within_budget(&mut tree);
            let spare_links = if is_a_pull {
                SpareLinks::make(&tree, &taken)?
            } else {
                SpareLinks::default()
            };
            Ok((taken, !tree.record.turns.is_empty(), spare_links))
        };
        let (taken, is_in_a_turn, spare_links) = match save() {
            Err(error)
                if stake
                    .is_empty(query, top, &project, &checkout)
                    .unwrap_or(false) =>
            {
                log::info!("git has nothing to destroy, and goes ahead: {error:#}");
                return Ok(None);
            }
            saved => saved?,
        };
        stake.ensure_saved(query, top, &checkout, &taken)?;
        project::follow_up(&project, Errand::Register);

        let is_its_own = |item: &&Item| {
            !item.is_unread
                && (item.class == Class::Work(Kind::Ignored)
                    || checkout.is_main && item.is_ignored())
        };
        let ignored: Vec<&Item> = if stake.includes_ignored_files() {
            taken.inspection.items.iter().filter(is_its_own).collect()
        } else {
            Vec::new()
        };
        let stays_at_an_undo = |piece: &Output| !piece.is_small_data() && !piece.is_left_out();
        let is_such_a_piece = |item: &&Item| {
            taken
                .contents
                .output_at(&item.path)
                .is_some_and(stays_at_an_undo)
        };
        Ok(Some(Self {
            is_news: !is_a_pull && (taken.inspection.has_uncommitted_work() || !ignored.is_empty()),
            takes_output: ignored.iter().any(is_such_a_piece),
            title: query.title(),
            left_out: taken.contents.left_out(),
            before: taken.snapshot,
            project,
            checkout,
            command,
            is_in_a_turn,
            is_a_pull,
            spare_links,
        }))
    }

    /// Where autosave runs, the next snapshot would otherwise mix git's changes with the edits after them.
    pub fn wants_an_end(&self) -> bool {
        let is_autosaved =
            self.project.settings.autosaves() && session::has_a_keeper(&self.project.repo.common);
        !self.is_in_a_turn && is_autosaved || !self.spare_links.is_empty()
    }

    /// Once git has ended.
    pub fn end(mut self) {
        for (file, kept) in self.spare_links.drop_unneeded() {
            let line = format!(
                "{} replaced {}. The one from before is {}",
                self.title,
                show(file),
                show_path(&kept)
            );
            terminal::say_inside_git(&self.project.repo.common, &line);
        }
        let save = || -> Result<Snapshot> {
            let mut tree = tree::lock(&self.project, &self.checkout)?;
            let taken = snapshot::take_quickly(&mut tree, Reason::Autosave)?;
            if taken.snapshot.id != self.before.id {
                let about = About::Git(self.command.clone());
                tree.add_label(Label {
                    after: self.before.stamp,
                    upto: taken.snapshot.stamp,
                    about,
                })?;
            }
            Ok(taken.snapshot)
        };
        if let Some(after) = save().or_log("autosave takes the next snapshot") {
            let has_other_output = after.lists.output != self.before.lists.output;
            if self.is_a_pull {
                self.is_news =
                    has_other_output || after.lists.manifest != self.before.lists.manifest;
                self.takes_output = has_other_output;
            }
            self.is_news &= after.id != self.before.id;
            self.takes_output &= has_other_output;
        }
        self.announce();
    }

    pub fn announce(&self) {
        if !self.is_news {
            return;
        }
        let (name, id) = (self.project.name_of(&self.checkout), self.before.id.short());
        let mut command = format!("wt undo {id}");
        if self.has_taken_in_published_commits().unwrap_or(false) {
            command += " --force";
        }
        if self.takes_output {
            command += &format!(" && wt restore {id}");
        }
        let but = if self.left_out.is_empty() {
            String::new()
        } else {
            format!(", all but {},", left_out::list(&self.left_out))
        };
        let news = format!(
            "Saved {}{but} before {}. To get that state back: {command}",
            show(&name),
            self.title
        );
        notices::post_save(&self.project.repo.common, Some(&name), news);
    }

    /// As after `git reset --hard origin/main`. The undo then takes them off the branch again.
    fn has_taken_in_published_commits(&self) -> Result<bool> {
        let (repo, before) = (&self.project.repo, &self.before.head);
        let tip = before
            .branch
            .as_ref()
            .map_or(Ok(None), |branch| repo.branch_tip(branch))?;
        Ok(tip != before.commit && repo.git.published_between(tip, before.commit)? > 0)
    }
}

/// What is at stake and was left out is taken in now: in the main checkout, as far as the budget goes.
fn take(query: &Query, top: &Path, tree: &mut LockedTree, stake: &Stake) -> Result<Taken> {
    let taken = snapshot::take_quickly(tree, Reason::Guard)?;
    let at_stake = stake.among_the_left_out(query, top, &tree.checkout.worktree, &taken)?;
    if at_stake.is_empty() {
        return Ok(taken);
    }
    let taken = snapshot::take_with_these(tree, Reason::Guard, at_stake)?;
    let mut lost = stake.among_the_left_out(query, top, &tree.checkout.worktree, &taken)?;
    // The guard stops git for the sake of these.
    let mut stopping = HashSet::new();
    stopping.extend(
        taken
            .busy
            .iter()
            .chain(&taken.no_room)
            .map(|name| name.trim_end_with(|c| c == '/')),
    );
    lost.retain(|root| !stopping.contains(root.as_slice()));
    if !lost.is_empty() {
        let (names, title) = (some_of(lost.iter().map(show)), query.title());
        let line =
            format!("Not saved before {title}: {names}, for which wt.autosaveBudget has no room.");
        terminal::say_inside_git(&tree.project.repo.common, &line);
    }
    Ok(taken)
}

/// The command line as `wt log` shows it. A URL may hold a password.
fn label_of(line: &Line) -> String {
    const LONGEST: usize = 200;
    let shown = |arg: &BString| {
        if arg.contains_str("://") && arg.contains(&b'@') {
            "URL".into()
        } else {
            word(arg)
        }
    };
    let words: Vec<String> = std::iter::once(&line.command)
        .chain(&line.args)
        .map(shown)
        .collect();
    format!("git {}", words.join(" "))
        .chars()
        .take(LONGEST)
        .collect()
}
