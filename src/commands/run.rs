//! `wt run`: a command in a tree of its own, as a session.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use bstr::BString;

use crate::error::{failure, is_refusal};
use crate::git::objects::trees::Edits;
use crate::git::{Head, Oid, Worktree, without_repository_variables};
use crate::inspect::{self, Class, Item};
use crate::os::child;
use crate::os::process::{self, Identity};
use crate::session::after_command::{install_hooks, report_removal};
use crate::session::{self, Listener, open_tree, shells};
use crate::state::{Access, Cleanup, Project};
use crate::text::show;
use crate::tree::{self, NewTree, RemoveOptions};
use crate::ui::arguments::{Offer, offering};
use crate::ui::terminal::{self, say};
use crate::{guard, history, snapshot};

/// Run a command in a tree of its own, and save what it leaves
///
/// Input, output, signals and exit status are the command's. Afterwards a new tree that was not
/// used is removed with its branch, and a tree with work is saved and kept (see wt.cleanup).
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt run -- claude\n  wt run --name login -- npm test")]
pub struct Args {
    /// The tree to make, or to resume if there is one of that name
    #[arg(long, add = offering(&[Offer::Trees]))]
    name: Option<OsString>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// All that using a tree would change. Caches and empty folders are no use of it.
#[derive(PartialEq)]
struct Condition {
    head: Head,
    staged: Edits,
    items: Vec<Item>,
    operation: Option<&'static str>,
}

/// A new tree before the command has run.
struct AsMade {
    condition: Condition,
    /// An autosave may have seen `wt.setup` at work.
    newest: Option<Oid>,
}

impl Condition {
    /// `None` if it cannot be told for sure.
    fn of(project: &Project, tree: &Worktree) -> Option<Self> {
        let checkout = project.repo.checkout(tree).ok()?;
        let found =
            inspect::inspect(&checkout, &project.settings, &inspect::Options::default()).ok()?;
        found.complete().ok()?;
        let items = found
            .items
            .into_iter()
            .filter(|item| matches!(item.class, Class::Work(_)))
            .collect();
        Some(Self {
            head: found.head,
            staged: found.staged,
            items,
            operation: found.operation.name,
        })
    }
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let project = Project::here(Access::Trusting)?;
        session::upgrade(&project);
        let own = Identity::of(std::process::id()).context("cannot identify wt's own process")?;
        let path = guard::path_with_guard()?;
        let name = self.name.clone().map(|name| BString::from(name.into_vec()));
        let existing = name
            .as_ref()
            .map(|name| open_tree::existing(&project, name))
            .transpose()?
            .flatten();
        let (tree, as_made) = match existing {
            Some(tree) if tree.is_main => {
                return Err(failure(
                    "that is the main checkout, and `wt run` needs a tree",
                    "pick another name",
                ));
            }
            Some(tree) => (tree, None),
            None => {
                let tree = open_tree::create(
                    &project,
                    NewTree {
                        name,
                        ..NewTree::default()
                    },
                )?;
                install_hooks(&project);
                let newest =
                    snapshot::latest(&project, project.identify(&tree)?)?.map(|newest| newest.id);
                let as_made =
                    Condition::of(&project, &tree).map(|condition| AsMade { condition, newest });
                (tree, as_made)
            }
        };
        terminal::say_any(session::occupy(&project, &own, &tree)?);
        let id = project.id_of(&tree)?;

        let status = self.stand_in(&tree, &own, path);

        // The command may have run for days, and changed the settings or removed the tree.
        let clean_up = || -> Result<()> {
            let project = Project::at(&project.repo.common, Access::Trusting)?;
            let tree = id
                .map(|id| project.worktree_with(id))
                .transpose()?
                .flatten()
                .filter(Worktree::is_present);
            tree.map_or(Ok(()), |tree| clean_up(&project, &tree, &own, as_made))
        };
        if let Err(error) = clean_up() {
            terminal::warn(format!("the tree stays: {error:#}"));
        }
        let mut repositories = shells::repositories(&own);
        if !repositories.contains(&project.repo.common) {
            repositories.push(project.repo.common.clone());
        }
        shells::forget(&own);
        let listener = Listener {
            tell: &|line| say(line),
            waits_for_parking: true,
            has_a_terminal: terminal::is_there(),
        };
        session::finish(&own, &repositories, listener);
        status.map(child::end_like)
    }

    fn stand_in(&self, tree: &Worktree, session: &Identity, path: OsString) -> Result<ExitStatus> {
        let (program, arguments) = self.command.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&tree.path)
            .env("PWD", &tree.path)
            .env("PATH", path);
        command.env(session::VARIABLE, session.pid.to_string());
        child::stand_in_for(guard::keep_inherited_signals(without_repository_variables(
            &mut command,
        )))
        .map_err(|error| {
            let hint = match error.kind() {
                ErrorKind::NotFound => "check its name; a relative path starts from the tree",
                _ => "check that it is a program that you may run",
            };
            failure(
                format!("cannot run {}: {error}", show(program.as_encoded_bytes())),
                hint,
            )
        })
    }
}

fn clean_up(
    project: &Project,
    tree: &Worktree,
    own: &Identity,
    as_made: Option<AsMade>,
) -> Result<()> {
    let cleanup = project.settings.cleanup;
    if cleanup == Cleanup::Never
        || session::sessions_in(project, tree)
            .iter()
            .any(|session| session != own)
    {
        return Ok(());
    }
    // Before the comparison: a process that is still there could write after it. The lock waits
    // out a save, and any filter that it runs there.
    let locked = tree::lock(project, tree)?;
    if !process::inside(&tree.path).is_empty() {
        return Ok(());
    }
    let unused = match as_made {
        Some(made) if Condition::of(project, tree).as_ref() == Some(&made.condition) => {
            !history::has_been_used_since(&locked, made.newest)?
        }
        _ => false,
    };
    drop(locked);
    if !unused && cleanup != Cleanup::Always {
        return Ok(());
    }
    let removed = match tree::remove(
        project,
        tree,
        RemoveOptions {
            unused,
            ..RemoveOptions::default()
        },
    ) {
        Err(error) if is_refusal(&error) && unused => return Ok(()),
        other => other?,
    };

    if !unused {
        report_removal(project, &removed);
    }
    Ok(())
}
