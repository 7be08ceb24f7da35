//! The words for an undo, a redo, and files that were put back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::path::Path;

use console::style;

use super::{left_out, other_checkout};
use crate::error::OrLog;
use crate::git::{Head, Oid, Worktree};
use crate::history::Point;
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot;
use crate::snapshot::compare::{ChangeSite, Changed};
use crate::state::{Owner, Project, Stamp};
use crate::steps::Author;
use crate::text::{count, show, some_of, word};
use crate::tree::{self, Goal, PutBack, Stays, TakenBack, UndoOutcome, UndoPlan, Why};
use crate::ui::arguments::subject::argument_for;
use crate::ui::terminal::{self, say, warn};

const LISTED_ON_A_TERMINAL: usize = 20;

/// Returns the exit status.
pub fn tell(project: &Project, checkout: &Worktree, goal: &Goal, undone: &UndoOutcome) -> u8 {
    let UndoOutcome {
        plan,
        saved_first,
        left,
        ..
    } = undone;
    let status = u8::from(!left.is_empty() || plan.leaves_something());
    let is_written =
        |file: &&Changed| file.place == ChangeSite::Plain && !left.contains(&file.path);
    let files: Vec<&Changed> = plan.files.iter().filter(is_written).collect();
    list(&files);
    if plan.is_empty {
        say(nothing_done(project, checkout, goal, plan));
    } else {
        say(format!(
            "{}: {}.",
            headline(goal, undone, status),
            summary(plan, &files)
        ));
    }
    if !plan.authors.is_empty() && !plan.is_empty {
        let authors: Vec<String> = plan.authors.iter().map(author_in_short).collect();
        let takes = if saved_first.is_some() {
            "That took back"
        } else {
            "That has"
        };
        say(format!("{takes} the work of {}.", authors.join(", ")));
    }
    if let Some(step) = &plan.step {
        tell_of_step(project, checkout, step, &plan.files);
    }
    tell_of_stays(checkout, &plan.stays);
    tell_of_spared(project, checkout, plan);
    tell_of_left(left, checkout, plan.target.id());
    if plan.waits_for_a_program() {
        say("Stop that program, and run this again.");
    }
    if plan.is_empty {
        return status;
    }
    for agent in &undone.agents_at_work {
        warn(format!(
            "{agent}'s turn may still be running there, and write over this; stop it if you have not"
        ));
    }
    if let Some(id) = saved_first {
        let is_here = tree::find_live(project, None).is_ok_and(|here| here == *checkout);
        let place = if is_here {
            String::new()
        } else {
            format!(" {}", argument_for(project, checkout))
        };
        match goal {
            Goal::Redo => say(format!("To take it back again: wt undo {}", id.short())),
            _ => say(format!("To put it back: wt redo{place}")),
        }
    }
    status
}

/// "Claude's turn "Tidy up""
pub fn step_in_words(author: &Author) -> String {
    match author {
        Author::Turn { agent, prompt, .. } if prompt.is_empty() => format!("{agent}'s turn"),
        Author::Turn { agent, prompt, .. } => format!("{agent}'s turn \"{}\"", show(prompt)),
        Author::Command(command) => format!("`{}`", show(command)),
        Author::You => "your changes".into(),
        Author::Undo => "`wt undo`".into(),
        Author::Redo => "`wt redo`".into(),
    }
}

fn author_in_short(author: &Author) -> String {
    match author {
        Author::Turn { agent, .. } => agent.clone(),
        Author::You => "you".into(),
        other => step_in_words(other),
    }
}

fn subject(plan: &UndoPlan) -> String {
    match &plan.step {
        Some(step) if step.author == Author::You => {
            format!("your changes after {}", name_of(&plan.target))
        }
        Some(step) => step_in_words(&step.author),
        None => "that step".into(),
    }
}

fn headline(goal: &Goal, undone: &UndoOutcome, status: u8) -> String {
    let plan = &undone.plan;
    let part = if status == 0 { "" } else { "part of " };
    let (done, would, what) = match goal {
        Goal::Redo => (
            "Put back",
            "Would put back",
            format!("{part}what the undo took"),
        ),
        Goal::Snapshot(_) | Goal::At(_) => {
            ("Went back to", "Would go back to", name_of(&plan.target))
        }
        _ => (
            "Took back",
            "Would take back",
            format!("{part}{}", subject(plan)),
        ),
    };
    let verb = if undone.saved_first.is_some() {
        done
    } else {
        would
    };
    format!("{verb} {what}")
}

fn nothing_done(project: &Project, checkout: &Worktree, goal: &Goal, plan: &UndoPlan) -> String {
    match goal {
        Goal::Snapshot(_) | Goal::At(_) => {
            let is_all = plan.spared.left_out.is_empty() && plan.spared.data.is_empty();
            let how = if is_all { "just" } else { "otherwise" };
            let name = show(tree::label(project, checkout));
            format!("{name} is {how} as {} has it.", name_of(&plan.target))
        }
        Goal::Redo => "Nothing of that undo is left to put back.".into(),
        _ if plan.leaves_something() => format!("Nothing of {} can go back.", subject(plan)),
        _ => format!("Nothing of {} is left to take back.", subject(plan)),
    }
}

fn tell_of_step(project: &Project, checkout: &Worktree, step: &TakenBack, files: &[Changed]) {
    if step.leaves_commits {
        say(
            "Its commits stay, since later ones build on them. Their changes are undone in the files.",
        );
    }
    if !step.by_others.is_empty() {
        let names = some_of(step.by_others.iter().map(show));
        say(format!("What others changed meanwhile stays: {names}."));
    }
    if step.shares_git_state {
        warn(
            "HEAD and the index stay: they changed while another agent's command ran too; `git reflog` lists where HEAD was",
        );
    }
    let Author::Turn { elsewhere, .. } = &step.author else {
        return;
    };
    // An edit tool's hook also saves a submodule of the main checkout as itself.
    let goes_back_here = |folder: &[u8]| {
        let top = Path::new(path::os(folder)).strip_prefix(&checkout.path);
        top.is_ok_and(|top| {
            top.as_os_str().is_empty()
                || files
                    .iter()
                    .any(|file| path::is_within(path::bytes(top), &file.path))
        })
    };
    for folder in elsewhere.iter().filter(|it| !goes_back_here(it)) {
        let found = other_checkout::snapshot_of(Path::new(path::os(folder)), step.key);
        if let Some(id) = found.or_log("that checkout is not named").flatten() {
            let place = Path::new(path::os(folder));
            let shown = project.shown(place);
            let is_ours = Project::locate(place).is_ok_and(|it| it.common == project.repo.common);
            let way_there = if is_ours {
                String::new()
            } else {
                format!("cd {} && ", word(&folder.0))
            };
            say(format!(
                "That turn changed {shown} too. To take that back: {way_there}wt undo --only {}",
                id.short()
            ));
        }
    }
}

fn tell_of_stays(checkout: &Worktree, stays: &[Stays]) {
    let mut groups: BTreeMap<(Why, Option<Oid>), Vec<&RepoPath>> = BTreeMap::new();
    for it in stays {
        groups
            .entry((it.why, it.saved_in))
            .or_default()
            .push(&it.path);
    }
    for ((why, saved_in), paths) in groups {
        let reason = match why {
            Why::ChangedSince => "it has changed since, and cannot be merged",
            Why::Shared => "it changed while another agent's command ran too",
            Why::Open => "a program has it open for writing",
            Why::NoCopy => "wt has no copy of it from just before",
            Why::Unsaved => "wt could not save what is there now",
            Why::Older => {
                "it is not new: it was moved or was in a cache, and wt has no copy of where it was"
            }
            Why::NoCommit => "neither git nor wt has its commits any more",
        };
        let names = some_of(paths.iter().map(show));
        let way_back = saved_in.map_or(String::new(), |id| {
            let when = if why == Why::Open {
                " once that has stopped"
            } else {
                ""
            };
            format!(
                ". To get the earlier version{when}: {}",
                restore_command(checkout, id, paths)
            )
        });
        warn(format!("left {names} alone, as {reason}{way_back}"));
    }
}

fn restore_command<'p>(
    checkout: &Worktree,
    id: Oid,
    paths: impl IntoIterator<Item = &'p RepoPath>,
) -> String {
    format!(
        "wt restore {} -- {}",
        id.short(),
        all_as_typed(checkout, paths)
    )
}

fn all_as_typed<'p>(checkout: &Worktree, paths: impl IntoIterator<Item = &'p RepoPath>) -> String {
    let typed: Vec<String> = paths.into_iter().map(|it| as_typed(checkout, it)).collect();
    typed.join(" ")
}

fn tell_of_spared(project: &Project, checkout: &Worktree, plan: &UndoPlan) {
    let spared = &plan.spared;
    let restore = |paths: &[RepoPath]| {
        let id = plan.target.id().filter(|_| !paths.is_empty())?;
        Some(restore_command(checkout, id, paths))
    };
    if !spared.left_out.is_empty() {
        warn(format!(
            "{} has changed since and does not go back, as that snapshot left it out",
            left_out::list(&spared.left_out)
        ));
    }
    if let Some(command) = restore(&spared.data) {
        let names = some_of(spared.data.iter().map(show));
        say(format!(
            "Large data and databases stay as they are: {names}. To get those too: {command}"
        ));
    }
    if !spared.repositories.is_empty() {
        let names = some_of(spared.repositories.iter().map(show));
        let files = &spared.with_saved_files;
        let way_back = plan.target.id().filter(|_| !files.is_empty()).map(|id| {
            // A plain folder's snapshots do not hold what is in a repository, so wt writes over none of that.
            if project.repo.is_plain() {
                let beside = as_typed(checkout, format!("saved-{}", id.short()).as_bytes());
                let files = all_as_typed(checkout, files);
                format!(
                    " To get the files that it had: wt restore {} --to {beside} -- {files}",
                    id.short()
                )
            } else {
                format!(
                    " To put back the files in it: {}",
                    restore_command(checkout, id, files)
                )
            }
        });
        for submodule in &spared.deleted_submodules {
            say(format!(
                "{} stays deleted. To check it out again: git submodule update --init -- {}",
                show(submodule),
                as_typed(checkout, submodule)
            ));
        }
        for (submodule, commit) in &spared.earlier_heads {
            say(format!(
                "{} stays on another commit. To move it back: git -C {} checkout {}",
                show(submodule),
                as_typed(checkout, submodule),
                commit.short()
            ));
        }
        say(format!(
            "Another repository stays as it is: {names}.{}",
            way_back.unwrap_or_default()
        ));
    }
    if let Some(command) = restore(&spared.missing_output) {
        say(format!("Output stays deleted. To get that too: {command}"));
    }
    if !spared.lost_output.is_empty() {
        let roots = some_of(spared.lost_output.iter().map(show));
        warn(format!(
            "{roots} was there then, and wt has no copy; if it was only renamed, `wt redo` brings that back"
        ));
    }
    if plan.step.is_none() && !plan.is_empty {
        for id in dropped_stashes_since(project, checkout, plan.target.stamp()) {
            say(format!(
                "A dropped stash stays dropped. To get that too: wt restore {}",
                id.short()
            ));
        }
    }
}

/// Returns the exit status.
pub fn tell_of_files(put_back: &PutBack) -> u8 {
    for (source, files) in &put_back.written {
        say(format!(
            "Put back {} from {}.",
            some_of(files.iter().map(show)),
            name_of(source)
        ));
    }
    if !put_back.older_copies.is_empty() {
        say(left_out::in_a_restore(&put_back.older_copies));
    }
    if !put_back.left.is_empty() {
        warn(format!("{}, and try again", left_alone(&put_back.left)));
    }
    if !put_back.written.is_empty() {
        say(format!(
            "The state before is snapshot {}.",
            put_back.saved_first.short()
        ));
    } else if put_back.left.is_empty() {
        say("That is already as it was then.");
    }
    u8::from(!put_back.left.is_empty())
}

fn left_alone(left: &BTreeSet<RepoPath>) -> String {
    let names = some_of(left.iter().map(show));
    format!(
        "left {names} alone: a program has it open for writing, no snapshot holds what is there, or it cannot be \
         replaced; stop the program or move the file away"
    )
}

fn tell_of_left(left: &BTreeSet<RepoPath>, checkout: &Worktree, earlier: Option<Oid>) {
    if !left.is_empty() {
        let then = earlier.map(|id| format!(", and then: {}", restore_command(checkout, id, left)));
        warn(left_alone(left) + &then.unwrap_or_default());
    }
}

fn dropped_stashes_since(project: &Project, checkout: &Worktree, moment: Stamp) -> Vec<Oid> {
    let here = project.id_of(checkout).ok().flatten();
    let is_ours = |owner: &Owner| matches!(owner, Owner::Branch(it) if it.stash_of.is_some() && it.stash_of == here);
    let stashes = project
        .owners()
        .unwrap_or_default()
        .into_iter()
        .filter(is_ours);
    let snapshots = stashes.filter_map(|owner| snapshot::latest(project, owner.id()).ok()?);
    snapshots
        .filter(|snapshot| snapshot.stamp > moment)
        .map(|snapshot| snapshot.id)
        .collect()
}

/// From where the user stands.
fn as_typed(checkout: &Worktree, file: &[u8]) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let full = path::under(&checkout.path, file);
    word(path::bytes(&if here.starts_with(&checkout.path) {
        path::relative(&here, &full)
    } else {
        full
    }))
}

fn name_of(point: &Point) -> String {
    match point {
        Point::Snapshot(snapshot) => {
            format!(
                "snapshot {} ({})",
                snapshot.id.short(),
                left_out::how_long_ago(snapshot.stamp)
            )
        }
        Point::Noted(noted) => noted.commit.map_or("the empty checkout".into(), |id| {
            format!("commit {}", id.short())
        }),
    }
}

fn fate_of(file: &Changed) -> &'static str {
    match (file.before, file.after) {
        (None, Some(_)) => "brought back",
        (Some(_), None) => "taken away",
        _ => "changed",
    }
}

fn list(files: &[&Changed]) {
    let limit = if std::io::stdout().is_terminal() {
        LISTED_ON_A_TERMINAL
    } else {
        usize::MAX
    };
    let line = |file: &&Changed| {
        format!(
            "{:12}  {}\n",
            style(fate_of(file)).yellow(),
            show(&file.path)
        )
    };
    terminal::print(files.iter().take(limit).map(line).collect::<String>());
    if files.len() > limit {
        terminal::print_line(format!("and {} more", files.len() - limit));
    }
}

/// "3 files changed, 2 brought back, 1 commit"
fn summary(plan: &UndoPlan, files: &[&Changed]) -> String {
    let mut parts = Vec::new();
    for fate in ["changed", "brought back", "taken away"] {
        match files.iter().filter(|file| fate_of(file) == fate).count() {
            0 => {}
            number if parts.is_empty() => parts.push(format!("{} {fate}", count(number, "file"))),
            number => parts.push(format!("{number} {fate}")),
        }
    }
    if plan.commits_taken_off > 0 {
        parts.push(format!(
            "{} taken off",
            count(plan.commits_taken_off, "commit")
        ));
    }
    if plan.commits_put_back > 0 {
        parts.push(format!(
            "{} put back",
            count(plan.commits_put_back, "commit")
        ));
    }
    for moved in &plan.moves {
        let is_heads = plan.wanted.head.branch.as_ref() == Some(&moved.branch);
        match (moved.from, moved.to) {
            (None, _) if !is_heads => parts.push(format!("the branch {}", show(&moved.branch))),
            (_, None) if !is_heads => parts.push(format!("{} deleted", show(&moved.branch))),
            _ => {}
        }
    }
    if !plan.stashes.is_empty() {
        parts.push(format!(
            "{} in the stash",
            count(plan.stashes.len(), "change set")
        ));
    }
    match &plan.wanted.head {
        Head {
            branch: Some(branch),
            ..
        } if plan.head_before.branch.as_ref() != Some(branch) => {
            parts.push(format!("back on {}", show(branch)))
        }
        head @ Head {
            branch: None,
            commit: Some(commit),
        } if *head != plan.head_before => parts.push(format!("back at {}", commit.short())),
        _ => {}
    }
    if parts.is_empty() {
        parts.push(
            if plan.changes_index {
                "only what is staged"
            } else {
                "no file"
            }
            .into(),
        );
    }
    parts.join(", ")
}
