//! The words for an undo, a redo, and files that were put back.

use std::collections::BTreeSet;
use std::io::IsTerminal;

use bstr::BString;
use console::style;

use super::subject::argument_for;
use crate::git::{Head, Oid, Worktree};
use crate::history::Point;
use crate::os::path;
use crate::report::left_out;
use crate::report::terminal::{self, say, warn};
use crate::snapshot;
use crate::snapshot::compare::{Changed, Place};
use crate::state::{Owner, Project, Stamp};
use crate::text::{ago, count, show, some_of, word};
use crate::tree::{self, Goal, PutBack, RewindPlan, Rewound};
use crate::vault::About;

const LISTED_ON_A_TERMINAL: usize = 20;

/// Returns the exit status.
pub fn tell(project: &Project, checkout: &Worktree, goal: &Goal, rewound: &Rewound) -> u8 {
    let Rewound {
        plan,
        saved_first,
        left,
        agents_at_work,
        ..
    } = rewound;
    if !plan.left_out.is_empty() {
        warn(format!(
            "{} has changed since and does not go back, as that snapshot left it out",
            left_out::list(&plan.left_out)
        ));
    }
    if plan.is_empty {
        say(format!(
            "{} is {} as {} has it.",
            show(tree::label(project, checkout)),
            if plan.left_out.is_empty() {
                "just"
            } else {
                "otherwise"
            },
            name_of(&plan.target)
        ));
        return 0;
    }
    let files: Vec<&Changed> = plan
        .files
        .iter()
        .filter(|file| file.place == Place::Plain && !left.contains(&file.path))
        .collect();
    list(&files);
    let (done, would, what) = match (goal, &plan.step) {
        (Goal::Redo, _) => ("Put back", "Would put back", "what the undo took".into()),
        (Goal::LastStep, Some(About::Turn { agent, prompt, .. })) if prompt.is_empty() => {
            ("Took back", "Would take back", format!("{agent}'s turn"))
        }
        (Goal::LastStep, Some(About::Turn { agent, prompt, .. })) => (
            "Took back",
            "Would take back",
            format!("{agent}'s turn \"{}\"", show(prompt)),
        ),
        (Goal::LastStep, Some(About::Git(command))) => {
            ("Took back", "Would take back", format!("`{command}`"))
        }
        (Goal::LastStep, _) => (
            "Took back",
            "Would take back",
            format!("the changes since {}", name_of(&plan.target)),
        ),
        _ => ("Went back to", "Would go back to", name_of(&plan.target)),
    };
    say(format!(
        "{} {what}: {}.",
        if saved_first.is_some() { done } else { would },
        summary(plan, &files)
    ));

    if !plan.repositories.is_empty() {
        let mut line = format!(
            "Another repository stays as it is: {}.",
            some_of(plan.repositories.iter().map(show))
        );
        if !plan.with_saved_files.is_empty()
            && let Some(id) = plan.target.id()
        {
            let tops: Vec<String> = plan
                .with_saved_files
                .iter()
                .map(|top| as_typed(checkout, top))
                .collect();
            line += &format!(
                " To put back the files in it: wt restore {} -- {}",
                id.short(),
                tops.join(" ")
            );
        }
        say(line);
    }
    if !plan.missing_output.is_empty()
        && let Some(id) = plan.target.id()
    {
        let roots: Vec<String> = plan
            .missing_output
            .iter()
            .map(|root| as_typed(checkout, root))
            .collect();
        say(format!(
            "Output stays deleted. To get that too: wt restore {} -- {}",
            id.short(),
            roots.join(" ")
        ));
    }
    if !plan.lost_output.is_empty() {
        let roots = some_of(plan.lost_output.iter().map(show));
        warn(format!(
            "{roots} was there then, and wt has no copy; if it was only renamed, `wt redo` brings that back"
        ));
    }
    for id in dropped_stashes_since(project, checkout, plan.target.stamp()) {
        say(format!(
            "A dropped stash stays dropped. To get that too: wt restore {}",
            id.short()
        ));
    }
    for agent in agents_at_work {
        warn(format!(
            "{agent}'s turn is still running there, and may write over this; stop it if you have not"
        ));
    }
    tell_of_left(left);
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
    u8::from(!left.is_empty())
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
    tell_of_left(&put_back.left);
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

fn tell_of_left(left: &BTreeSet<BString>) {
    if !left.is_empty() {
        let names = some_of(left.iter().map(show));
        warn(format!(
            "left {names} alone: no snapshot holds what is there, a program has that database open, or it cannot be \
             replaced; stop the program or move the file away, and try again"
        ));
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
    let (here, full) = (
        std::env::current_dir().unwrap_or_default(),
        path::under(&checkout.path, file),
    );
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
                ago(Stamp::now().0.saturating_sub(snapshot.stamp.0) / 1000)
            )
        }
        Point::Noted(noted) => noted.commit.map_or("the empty checkout".into(), |id| {
            format!("commit {}", id.short())
        }),
    }
}

fn fate_of(file: &Changed) -> &'static str {
    match (file.before, file.after) {
        (None, _) => "brought back",
        (_, None) => "taken away",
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
fn summary(plan: &RewindPlan, files: &[&Changed]) -> String {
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
