//! The doctor's checks of one repository: settings, hooks, unsaved work and leftovers.

use anyhow::Result;

use super::{Check, Level, disk, left_out};
use crate::backup::{Attempt, Destination};
use crate::error::OrLog;
use crate::git::Oid;
use crate::git::worktree::Link;
use crate::git_hooks::GitHooks;
use crate::inspect::Options;
use crate::name::BranchName;
use crate::os::{path, process};
use crate::setup::git_hooks;
use crate::state::{Mode, Project, Reach, TreeId, Whereabouts};
use crate::text::{ago, count, show, show_path, some_of, word};
use crate::tree;
use crate::tree::status::{self, Stage, TreeStatus};
use crate::ui::arguments::subject::argument_for;
use crate::ui::words::what_is_unsaved;

pub fn checks(project: &Project) -> Vec<Check> {
    let mut checks: Vec<Check> = project
        .complaint
        .iter()
        .map(|error| Check::failed("settings", error))
        .collect();
    if project.settings.mode == Mode::Off {
        checks.push(Check::warning(
            "settings",
            "wt.mode is off, so nothing is saved unasked",
            "git config wt.mode commit",
        ));
    }
    checks.extend(
        project
            .check_root()
            .err()
            .map(|error| Check::failed("settings", &error)),
    );
    checks.push(hooks(project).unwrap_or_else(|error| Check::failed("hooks", &error)));
    tree::reconcile_all(project).or_log("a tree that is gone was not noted");
    match status::survey(project, &process::workers(), &Options::default()) {
        Ok(mut trees) => {
            let main = trees.extract_if(.., |status| status.tree.is_main).next();
            checks.extend(work(project, &trees));
            checks.extend(main.iter().map(|main| main_checkout(project, main)));
            for status in main.iter().chain(&trees) {
                checks.extend(left_out::checks(project, status));
            }
            checks.extend(merged(project, &trees));
        }
        Err(error) => checks.push(Check {
            level: Level::AtRisk,
            ..Check::failed("work", &error)
        }),
    }
    checks.extend(backup(project));
    checks.extend(buried(project).unwrap_or_else(|error| vec![Check::failed("wip", &error)]));
    let damaged = project
        .owners_or_errors()
        .unwrap_or_else(|error| vec![Err(error)])
        .into_iter()
        .filter_map(Result::err);
    checks.extend(damaged.map(|error| Check::failed("records", &error)));
    checks
        .extend(disk::checks(project).unwrap_or_else(|error| vec![Check::failed("disk", &error)]));
    checks
}

/// It has no trees, no git hooks and no backup.
pub fn checks_of_a_plain_folder(project: &Project) -> Vec<Check> {
    let complaints = project.complaint.iter();
    let mut checks: Vec<Check> = complaints
        .map(|error| Check::failed("settings", error))
        .collect();
    match status::survey(project, &[], &Options::default()) {
        Ok(folders) => {
            for folder in &folders {
                checks.push(main_checkout(project, folder));
                checks.extend(left_out::checks(project, folder));
            }
        }
        Err(error) => checks.push(Check::failed("work", &error)),
    }
    checks
        .extend(disk::checks(project).unwrap_or_else(|error| vec![Check::failed("disk", &error)]));
    checks
}

fn hooks(project: &Project) -> Result<Check> {
    git_hooks::upgrade(project);
    Ok(match GitHooks::of(&project.repo).hindrance()? {
        None => Check::ok("hooks", "the git hooks run in every tree"),
        Some(_) if !project.settings.hooks => {
            Check::ok("hooks", "the git hooks are off, as wt.hooks asks")
        }
        Some(hindrance) if !hindrance.can_be_mended() && project.settings.insists_on_commits => {
            Check::warning(
                "hooks",
                format!(
                    "{hindrance}, so an editor can push the wip: commits that wt.mode asks for"
                ),
                "git config wt.mode snapshot",
            )
        }
        Some(hindrance) if !hindrance.can_be_mended() => {
            Check::ok("hooks", format!("{hindrance}, so {}", hindrance.advice()))
        }
        Some(_)
            if project.repo.linked_worktrees()?.is_empty()
                && project
                    .ids_with(".json")?
                    .iter()
                    .all(|id| *id == TreeId::Main) =>
        {
            Check::ok("hooks", "the git hooks come with the first tree")
        }
        Some(hindrance) => Check::warning(
            "hooks",
            format!("the git hooks do not run: {hindrance}"),
            hindrance.advice(),
        ),
    })
}

fn work(project: &Project, trees: &[TreeStatus]) -> Vec<Check> {
    let mut checks: Vec<Check> = trees
        .iter()
        .filter_map(|status| trouble(project, status))
        .collect();
    for record in project
        .records()
        .unwrap_or_default()
        .iter()
        .filter(|record| record.removal().is_none())
    {
        if let Ok(Whereabouts::Unregistered) = project.whereabouts(record) {
            let cause = format!(
                "git has lost its registration of {}, so it is not being saved",
                show(&record.name)
            );
            checks.push(Check::at_risk(
                "work",
                cause,
                format!("wt restore {}", word(path::bytes(&project.path_of(record)))),
            ));
        }
    }
    if checks.iter().all(|check| check.level != Level::AtRisk) {
        let message = match trees.len() {
            0 => "there are no trees yet".into(),
            trees => format!("no unsaved work in {}", count(trees, "tree")),
        };
        checks.insert(0, Check::ok("work", message));
    }
    checks
}

/// Its work is never "at risk", since nothing removes it.
fn main_checkout(project: &Project, status: &TreeStatus) -> Check {
    let save = format!("wt save {}", argument_for(project, &status.tree));
    let is_plain = project.repo.is_plain();
    let name = if is_plain {
        format!("the folder {}", show_path(&status.tree.path))
    } else {
        "the main checkout".into()
    };
    let scope = match project.policy(&status.tree).reach {
        Reach::Tracked if is_plain => format!("the files that agents have named in {name}"),
        Reach::Tracked => format!("{name}'s tracked files"),
        Reach::NotIgnored | Reach::Everything => name.clone(),
    };
    match &status.work {
        _ if !project.settings.main => Check::ok(
            "main",
            format!("{name} is not autosaved or guarded, as wt.main asks"),
        ),
        Err(problem) => Check::warning(
            "main",
            format!("{name} cannot be read: {problem}"),
            format!("mend that, then: {save}"),
        ),
        Ok(work) if work.is_unsaved() => {
            let what = what_is_unsaved(work).unwrap_or_default();
            Check::warning("main", format!("{name} holds unsaved work: {what}"), save)
        }
        Ok(_) => Check::ok("main", format!("no unsaved work in {scope}")),
    }
}

fn trouble(project: &Project, status: &TreeStatus) -> Option<Check> {
    let name = show(&status.name);
    let place = project.shown(&status.tree.path);
    let argument = || argument_for(project, &status.tree);
    Some(match (&status.work, status.tree.link) {
        (_, Link::Absent) if status.tree.lock_reason().is_some() => Check::ok(
            "leftovers",
            format!("{name} is locked, and its folder {place} is away"),
        ),
        (_, Link::Absent) => Check::warning(
            "leftovers",
            format!("the folder of {name} is gone: {place}"),
            format!(
                "bring it back with `wt restore {0}`, or let it go with `wt rm {0}`",
                argument()
            ),
        ),
        (_, Link::Foreign) if project.has_lost_its_link(&status.tree).unwrap_or(true) => {
            Check::at_risk(
                "work",
                format!("{place} has lost its .git file, so it is not being saved"),
                format!("wt restore {}", argument()),
            )
        }
        (_, Link::Foreign) if status.tree.is_replaced_by_a_folder() => Check::at_risk(
            "work",
            format!("{name} is gone, and the folder now at {place} is not being saved"),
            format!("move that folder away, then: wt restore {}", argument()),
        ),
        (_, Link::Foreign) => Check::warning(
            "leftovers",
            format!("{place} does not link back to this repository, so wt leaves it alone"),
            "if this repository is a copy, use the original; otherwise run `git worktree repair`",
        ),
        (Err(problem), _) => Check::at_risk(
            "work",
            format!("{name} cannot be read: {problem}"),
            format!("mend that, then: wt save {}", argument()),
        ),
        (Ok(work), _) if work.is_unsaved() => {
            let what = what_is_unsaved(work).unwrap_or_else(|| "commits on no branch".into());
            Check::at_risk(
                "work",
                format!("{name} holds unsaved work: {what}"),
                format!("wt save {}", argument()),
            )
        }
        (Ok(_), _) => return None,
    })
}

/// From the last attempt, without the network.
fn backup(project: &Project) -> Option<Check> {
    project.settings.backup.as_ref()?;
    let name = match Destination::set_in(project) {
        Ok(destination) => destination.name(),
        Err(error) => return Some(Check::failed("backup", &error)),
    };
    Some(match Attempt::last(project) {
        None => Check::warning(
            "backup",
            format!("no backup has gone to {name} yet"),
            "wt backup on",
        ),
        Some(Attempt {
            error: Some(error), ..
        }) => Check::warning(
            "backup",
            format!("the last backup failed: {error}"),
            "wt backup push",
        ),
        Some(Attempt { time, .. }) => Check::ok(
            "backup",
            format!("the backup on {name} was up to date {}", ago(time.age())),
        ),
    })
}

fn buried(project: &Project) -> Result<Vec<Check>> {
    let check = |(branch, id): (BranchName, Oid)| {
        let message = format!(
            "{} has wip: commit {} in its history, which stops its push",
            show(&branch),
            id.short()
        );
        Check::warning("wip", message, format!("wt lift {}", word(&branch)))
    };
    Ok(tree::buried_wips(project)?.into_iter().map(check).collect())
}

fn merged(project: &Project, trees: &[TreeStatus]) -> Option<Check> {
    let is_finished = |status: &&TreeStatus| {
        status
            .work
            .as_ref()
            .is_ok_and(|work| work.changed_files() == 0 && work.parked.is_none())
            && status
                .commits(&project.repo)
                .is_ok_and(|commits| commits.stage == Stage::Merged)
    };
    let names = some_of(
        trees
            .iter()
            .filter(is_finished)
            .map(|status| show(&status.name)),
    );
    (!names.is_empty()).then(|| {
        Check::warning(
            "leftovers",
            format!("merged, and still here: {names}"),
            "wt prune",
        )
    })
}
