//! An undo or a redo from start to end.
//!
//! All that takes room is done before the record says `Rewinding`. From then on, the next command finishes it.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use bstr::BString;

use super::git_state;
use super::plan::{self, Force, Goal, Plan};
use super::replace::{self, Staged};
use crate::error::{Hint, OrLog, refusal};
use crate::git::Oid;
use crate::history::{self, Point};
use crate::os::files;
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Reason, Snapshot, pins};
use crate::state::{About, Label, LockedTree, Rewind, notices};
use crate::text::{show_path, word};
use crate::tree::apply::materialise;
use crate::tree::park;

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
    replace::ensure_held(tree, &taken)?;
    let plan = plan::plan(tree, &taken.contents, goal, force)?;
    if plan.is_empty {
        return Ok(Rewound::of(tree, plan));
    }

    let staged = Staged::new(tree)?;
    staged
        .add(tree, &plan.wanted, &plan.files)
        .hint("nothing was changed; mend that, and run the command again")?;
    park::resume(tree)?;
    let rewind = Rewind {
        from: taken.snapshot.id,
        read_at: taken.inspection.began,
        to: plan.target.id(),
        moves: plan.moves.clone(),
        is_a_redo: matches!(goal, Goal::Redo),
    };
    if !taken.snapshot.was_asked_for(&tree.record) {
        tree.record.claimed.push(rewind.from);
    }
    tree.record.begin_rewinding(rewind.clone());
    tree.save_record()?;
    let hint = format!(
        "once that is mended, `wt undo` finishes this; the state before is snapshot {}",
        rewind.from.short()
    );
    complete(tree, &rewind, &taken.contents, plan, &staged).hint(hint)
}

/// Finishes one that was cut off. None if it is given up, which the next prompt tells.
pub fn finish(tree: &mut LockedTree, rewind: &Rewind) -> Result<Option<Rewound>> {
    let error = match go_on(tree, rewind) {
        Ok(rewound) => return Ok(Some(rewound)),
        Err(error) if files::spare_room(tree.git_dir()) == 0 => return Err(error),
        Err(error) => error,
    };
    // Trying for ever would stop every later save.
    let news = format!(
        "An undo in {} was cut off, and cannot be finished: {error:#}. To go back to before it: wt undo {}",
        tree.name(),
        rewind.from.short()
    );
    notices::post_about(&tree.project.repo.common, &tree.record.name, &news);
    log::warn!("{news}");
    tree.record.become_live();
    tree.save_record().map(|()| None)
}

fn go_on(tree: &mut LockedTree, rewind: &Rewind) -> Result<Rewound> {
    let repo = &tree.project.repo;
    let before = Snapshot::load(repo, rewind.from)?.contents(tree.project)?;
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
    let head = tree.checkout.head()?.commit;
    let is_on_its_way = [before.head.commit, plan.wanted.head.commit].contains(&head)
        || rewind.moves.iter().any(|moved| moved.to == head);
    anyhow::ensure!(is_on_its_way, "HEAD has gone on since");

    // The user may have staged something meanwhile.
    snapshot::take(tree, Reason::Restore)?;
    let staged = Staged::new(tree)?;
    staged.add(tree, &plan.wanted, &plan.files)?;
    complete(tree, rewind, &before, plan, &staged)
}

fn complete(
    tree: &mut LockedTree,
    rewind: &Rewind,
    before: &Contents,
    plan: Plan,
    staged: &Staged,
) -> Result<Rewound> {
    let left = staged.swap_in(tree, &plan.wanted, &plan.files, rewind.read_at)?;
    put_folders_right(tree, before, &plan.wanted).or_log("an empty folder differs");
    git_state::write(tree, before, &plan.wanted, &rewind.moves)?;

    let (project, id) = (tree.project, tree.record.id);
    let after = Snapshot::load(&project.repo, rewind.from)?.stamp;
    let upto = snapshot::take_quickly(tree, Reason::Undo)?.snapshot.stamp;
    let (to, moves) = (plan.target.stamp(), rewind.moves.clone());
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
    pins::pin_labelled(project, id, &snapshot::history(project, id)?)?;

    // What a running turn does from here on is another step.
    for turn in tree.record.turns.iter().filter(|turn| turn.after < after) {
        tree.add_label(Label::of_turn(turn, after))?;
    }
    tree.record
        .turns
        .iter_mut()
        .for_each(|turn| turn.after = upto);
    tree.record.become_live();
    tree.save_record()?;
    history::keep_within_budget(tree);
    Ok(Rewound {
        saved_first: Some(rewind.from),
        left,
        was_a_redo: rewind.is_a_redo,
        ..Rewound::of(tree, plan)
    })
}

fn put_folders_right(tree: &LockedTree, before: &Contents, wanted: &Contents) -> Result<()> {
    let kept: HashSet<&[u8]> = wanted
        .manifest
        .all(Held::Folder)
        .map(|line| line.path.as_slice())
        .collect();
    let is_inner = |folder: &[u8]| materialise::git_dir_around(tree.path(), folder).is_some();
    for line in before
        .manifest
        .all(Held::Folder)
        .filter(|line| !is_inner(&line.path))
    {
        replace::remove_empty_folders(tree.path(), &line.path, &kept);
    }
    materialise::empties(wanted, tree.path())?;
    materialise::keep_folders_private(wanted, tree.path())
}
