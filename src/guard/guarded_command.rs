//! A guarded command as one step of a checkout: a snapshot before it, one after it, and the notice.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::at_risk::AtRisk;
use super::deletion::DeletedBefore;
use super::project;
use super::query::Query;
use super::spare_links::SpareLinks;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::inspect::{Class, Item, WorkKind};
use crate::session::deferred::DeferredJob;
use crate::snapshot::{self, Output, Reason, Snapshot, Taken};
use crate::state::{LockedTree, Project, notices};
use crate::text::{show, show_path, some_of};
use crate::ui::words::left_out;
use crate::ui::{Progress, terminal};
use crate::vault::{About, Label};
use crate::{history, tree};

/// A checkout that was saved, and in which git is about to run.
pub struct GuardedCommand {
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
    /// For a command that may delete a stash entry: what had gone before it.
    deleted_before: Option<DeletedBefore>,
}

impl GuardedCommand {
    /// None if no snapshot could be taken, and git has nothing to destroy. `top` is where git works, if it says.
    pub fn begin(
        query: &Query,
        top: Option<&Path>,
        project: Project,
        checkout: Worktree,
        at_risk: &AtRisk,
    ) -> Result<Option<Self>> {
        let _progress = Progress::start("wt is saving the tree first");
        let top = top.unwrap_or(&checkout.path);
        let command = query.label();
        let is_a_pull = matches!(at_risk, AtRisk::Pull);
        let is_a_pop = matches!(at_risk, AtRisk::Pop);
        let save = || -> Result<(Taken, bool, SpareLinks)> {
            let mut tree = tree::lock(&project, &checkout)?;
            let taken = take(query, top, &mut tree, at_risk)?;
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
                if at_risk
                    .is_empty(query, top, &project, &checkout)
                    .unwrap_or(false) =>
            {
                log::info!("git has nothing to destroy, and goes ahead: {error:#}");
                return Ok(None);
            }
            saved => saved?,
        };
        at_risk.ensure_saved(query, top, &checkout, &taken)?;
        project::follow_up(&project, DeferredJob::Register);

        let is_its_own = |item: &&Item| {
            !item.is_unread
                && (item.class == Class::Work(WorkKind::Ignored)
                    || checkout.is_main && item.is_ignored())
        };
        let ignored: Vec<&Item> = if at_risk.includes_ignored_files() {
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
            deleted_before: is_a_pop.then(|| DeletedBefore::read(&project)),
            is_news: !is_a_pull
                && !is_a_pop
                && (taken.inspection.has_uncommitted_work() || !ignored.is_empty()),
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
            let known = self.deleted_before.as_ref();
            let about = match known.and_then(|it| it.label_for(&self.project, &self.command)) {
                Some(deletion) => deletion,
                None if taken.snapshot.id != self.before.id => About::Git(self.command.clone()),
                None => return Ok(taken.snapshot),
            };
            tree.add_label(Label {
                after: self.before.stamp,
                upto: taken.snapshot.stamp,
                about,
            })?;
            Ok(taken.snapshot)
        };
        let after = save().or_log("the next snapshot has what git did");
        if let Some(after) = &after {
            let has_other_output = after.lists.output != self.before.lists.output;
            if self.is_a_pull {
                self.is_news =
                    has_other_output || after.lists.manifest != self.before.lists.manifest;
                self.takes_output = has_other_output;
            }
            self.is_news &= after.id != self.before.id;
            self.takes_output &= has_other_output;
        }
        if self.is_news {
            self.announce(after.as_ref());
        }
    }

    fn announce(&self, after: Option<&Snapshot>) {
        let name = self.project.name_of(&self.checkout);
        let but = if self.left_out.is_empty() {
            String::new()
        } else {
            format!(", all but {},", left_out::list(&self.left_out))
        };
        let news = format!(
            "Saved {}{but} before {}. {}",
            show(&name),
            self.title,
            self.way_back(after)
        );
        notices::post_save(&self.project.repo.common, Some(&name), news);
    }

    fn way_back(&self, after: Option<&Snapshot>) -> String {
        // The state before is from the middle of a turn. The step is the turn itself, if the command was its own.
        if let Some(after) = after.filter(|_| self.is_in_a_turn) {
            return format!(
                "To take that step back: wt undo --only {}",
                after.id.short()
            );
        }
        let id = self.before.id.short();
        let mut command = format!("wt undo {id}");
        if self.has_taken_in_published_commits().unwrap_or(false) {
            command += " --force";
        }
        if self.takes_output {
            command += &format!(" && wt restore {id}");
        }
        format!("To get that state back: {command}")
    }

    /// As after `git reset --hard origin/main`. The undo then takes them off the branch again.
    fn has_taken_in_published_commits(&self) -> Result<bool> {
        let repo = &self.project.repo;
        let before = &self.before.head;
        let tip = before
            .branch
            .as_ref()
            .map_or(Ok(None), |branch| repo.branch_tip(branch))?;
        Ok(tip != before.commit && repo.git.published_between(tip, before.commit)? > 0)
    }
}

/// What is at risk and was left out is taken in now: in the main checkout, as far as the budget goes.
fn take(query: &Query, top: &Path, tree: &mut LockedTree, at_risk: &AtRisk) -> Result<Taken> {
    let taken = snapshot::take_quickly(tree, Reason::Guard)?;
    let paths_at_risk = at_risk.among_the_left_out(query, top, &tree.checkout.worktree, &taken)?;
    if paths_at_risk.is_empty() {
        return Ok(taken);
    }
    let taken = snapshot::take_with_these(tree, Reason::Guard, paths_at_risk)?;
    let mut lost = at_risk.among_the_left_out(query, top, &tree.checkout.worktree, &taken)?;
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
        let names = some_of(lost.iter().map(show));
        let title = query.title();
        let line =
            format!("Not saved before {title}: {names}, for which wt.autosaveBudget has no room.");
        terminal::say_inside_git(&tree.project.repo.common, &line);
    }
    Ok(taken)
}
