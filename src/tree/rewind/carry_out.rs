//! An undo or a redo from start to end.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use bstr::BString;

use super::plan::{self, Force, Goal, Plan};
use crate::error::OrLog;
use crate::error::{Hint, refusal};
use crate::git::Oid;
use crate::history::{self, Point};
use crate::os::files;
use crate::snapshot::{self, Reason, Snapshot};
use crate::state::{LockedTree, Purpose, Rewind};
use crate::text::{show_path, word};
use crate::tree::park;
use crate::vault::{About, Label, commits};
use crate::write::{self, Extent, Left, Newer, Request};

pub struct Rewound {
    pub plan: Plan,
    /// The snapshot of the state before. None for a dry run.
    pub saved_first: Option<Oid>,
    /// Files that stay as they are, since that snapshot does not hold them or they cannot be written.
    pub left: BTreeSet<BString>,
    /// The agents whose turn is still running there.
    pub agents_at_work: Vec<String>,
    pub was_a_redo: bool,
}

impl Rewound {
    fn of(tree: &LockedTree, plan: Plan) -> Self {
        let running = tree.record.turns.iter().filter(|turn| !turn.is_abandoned());
        Self {
            plan,
            was_a_redo: false,
            saved_first: None,
            left: BTreeSet::new(),
            agents_at_work: running.map(|turn| turn.agent.clone()).collect(),
        }
    }
}

/// Only says what [`rewind`] would do.
pub fn rehearse(tree: &LockedTree, goal: &Goal, force: Force) -> Result<Rewound> {
    tree.ensure_present()?;
    if history::stashes(tree.project, &tree.record)?
        .iter()
        .any(|stash| stash.is_taken_out)
    {
        let hint = format!(
            "bring it back first: wt restore {}",
            word(&tree.record.name)
        );
        return Err(refusal(
            format!("the work of {} is in the stash", tree.name()),
            hint,
        ));
    }
    let (_, now) = snapshot::glance(tree)?;
    Ok(Rewound::of(tree, plan::plan(tree, &now, goal, force)?))
}

pub fn rewind(tree: &mut LockedTree, goal: &Goal, force: Force) -> Result<Rewound> {
    tree.ensure_present()?;
    if tree.record.noted.is_none() && snapshot::latest(tree.project, tree.record.id)?.is_none() {
        return Err(plan::nothing_to_undo(tree));
    }
    park::refuse_under_git(tree)?;
    snapshot::pins::bring_in(tree.project, tree.record.id)?;
    let lock = tree.git_dir().join("index.lock");
    if files::exists(&lock) {
        return Err(refusal(
            "git's index is locked",
            format!("if no git is running there, delete {}", show_path(&lock)),
        ));
    }
    // A snapshot looks through a `wip:` commit, so that can stay until nothing is left to refuse.
    park::stash::pop(tree)?;
    let taken = snapshot::take_quickly(tree, Reason::Restore)?;
    write::ensure_held(tree, &taken)?;
    let plan = plan::plan(tree, &taken.contents, goal, force)?;
    if plan.is_empty {
        return Ok(Rewound::of(tree, plan));
    }

    let mut now = taken.contents;
    if plan.files.iter().any(|file| now.has_output_at(&file.path)) {
        now.add_current_output(&tree.project.store());
    }
    let request = Request {
        now: &now,
        wanted: &plan.wanted,
        paths: plan.files.iter().map(|file| file.path.clone()).collect(),
        newer: Newer::Replace,
        extent: Extent::Checkout(plan.moves.clone()),
    };
    let mut writing = write::plan(tree, &request)?;
    let mut left = std::mem::take(&mut writing.kept);
    let staged = writing
        .stage(tree, taken.inspection.began)
        .hint("nothing was changed; mend that, and run the command again")?;
    park::resume(tree)?;
    let rewind = Rewind {
        from: taken.snapshot.id,
        to: plan.target.id(),
        moves: plan.moves.clone(),
        is_a_redo: matches!(goal, Goal::Redo),
    };
    if !taken.snapshot.was_asked_for(&tree.record) {
        tree.record.claimed.push(rewind.from);
    }
    let hint = format!(
        "once that is mended, `wt undo` finishes this; the state before is snapshot {}",
        rewind.from.short()
    );
    left.extend(
        staged
            .commit(tree, Purpose::Undo(rewind.clone()))
            .hint(&hint)?,
    );
    label(tree, &rewind, plan, left).hint(hint)
}

/// What follows the engine's work, for one that was cut off.
pub fn conclude(tree: &mut LockedTree, rewind: &Rewind, left: Left) -> Result<Rewound> {
    let before = Snapshot::load(&tree.project.repo, rewind.from)?.contents(tree.project)?;
    let target = match rewind.to {
        Some(id) => snapshot::find(tree.project, id.to_string().as_bytes())?
            .context("its target is gone")?
            .into(),
        None => Point::Noted(
            tree.record
                .noted
                .clone()
                .context("its target is forgotten")?,
        ),
    };
    let plan = Plan::between(tree, &before, target, rewind.moves.clone())?;
    label(tree, rewind, plan, left)
}

fn label(tree: &mut LockedTree, rewind: &Rewind, plan: Plan, left: Left) -> Result<Rewound> {
    let project = tree.project;
    let id = tree.record.id;
    let after = Snapshot::load(&project.repo, rewind.from)?.stamp;
    let upto = snapshot::take_quickly(tree, Reason::Undo)?.snapshot.stamp;
    let to = plan.target.stamp();
    let moves = rewind.moves.clone();
    let about = if rewind.is_a_redo {
        About::Redo { to, moves }
    } else {
        About::Undo { to, moves }
    };
    if !project
        .labels(id)?
        .iter()
        .any(|label| label.after == after && label.about == about)
    {
        tree.add_label(Label { after, upto, about })?;
    }
    let store = project.hold_store()?;
    commits::keep(
        project,
        &commits::moved_by_undos(project, id)?,
        commits::AT_ONCE,
    )
    .or_log("only git has the commits");
    drop(store);

    // What a running turn does from here on is another step.
    for turn in tree.record.turns.iter().filter(|turn| turn.after < after) {
        tree.add_label(Label::of_turn(turn, after))?;
    }
    tree.record
        .turns
        .iter_mut()
        .for_each(|turn| turn.after = upto);
    write::end(tree)?;
    history::keep_within_budget(tree);
    Ok(Rewound {
        saved_first: Some(rewind.from),
        left,
        was_a_redo: rewind.is_a_redo,
        ..Rewound::of(tree, plan)
    })
}
