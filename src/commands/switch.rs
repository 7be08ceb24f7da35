//! `wt switch`: go to a tree, after restoring or making it if need be.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::{in_project, list};
use crate::error::{failure, hint_of};
use crate::git::Worktree;
use crate::git::remote::tracking_ref;
use crate::os::path;
use crate::session::{self, after_command, open_tree, previous};
use crate::state::{Access, Project};
use crate::text::{show, show_path, word};
use crate::tree;
use crate::ui::arguments::subject::{self, Subject};
use crate::ui::arguments::{Offer, offering};
use crate::ui::table::{Cell, Table};
use crate::ui::{picker, shell_function, terminal};

/// Go to a tree, and resume its work
///
/// A removed tree is brought back, and a local or remote branch that has no tree gets one. Without
/// the shell integration, the path is printed.
///
/// pr:N and mr:N fetch a pull or merge request into the branch pr/N or mr/N. That is a stranger's
/// code: it gets no ignored file, and no command of yours runs there, until you pass --trust.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt switch login\n  wt switch origin/fix-tls\n  wt switch pr:128\n  wt switch -\n  wt switch"
)]
pub struct Args {
    /// A name, a branch, a path, pr:N, mr:N, or - for the previous tree [default: pick from a list]
    #[arg(add = offering(&[Offer::Trees, Offer::RemovedTrees, Offer::Branches]))]
    tree: Option<OsString>,
    /// For a pull request's tree: copy what .worktreeinclude names, and run wt.setup and the like there
    #[arg(long)]
    trust: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        if self.tree.as_ref().is_some_and(|tree| tree == "-") {
            return go_back();
        }
        in_project(Access::Trusting, |project| {
            let Some(name) = subject::bytes(&self.tree)
                .map_or_else(|| pick(project), |name| Ok(Some(name.into())))?
            else {
                return Ok(1);
            };
            let trees_before = project.repo.linked_worktrees()?.len();
            let tree = match open_tree::existing(project, &name)? {
                Some(tree) => tree,
                None => tree::find_live(project, Some(&name))
                    .map_err(|unknown| or_make_it(&unknown, &name))?,
            };
            let is_new = project.repo.linked_worktrees()?.len() > trees_before;
            if is_new {
                after_command::install_hooks(project);
            }
            if self.trust {
                open_tree::trust(project, &tree)?;
            } else if is_new {
                open_tree::tell_if_untrusted(project, &tree);
            }
            go(project, &tree)
        })
    }
}

fn or_make_it(unknown: &anyhow::Error, name: &[u8]) -> anyhow::Error {
    let hint = hint_of(unknown)
        .map(|hint| format!("{hint}; "))
        .unwrap_or_default();
    failure(
        format!("{unknown:#}"),
        format!("{hint}to make it: wt new {}", word(name)),
    )
}

fn go(project: &Project, tree: &Worktree) -> Result<u8> {
    let has_moved = go_to(&tree.path);
    // A session resumes the work itself, as it enters.
    let is_left_to_session = has_moved
        && shell_function::integration().is_some_and(|shell| shell.is_a_session)
        && session::current().is_some();
    if !tree.is_main
        && !is_left_to_session
        && project.settings.resume
        && !session::is_occupied_by_another(project, tree)
    {
        open_tree::resume(project, tree)?;
    }
    Ok(0)
}

fn go_to(folder: &Path) -> bool {
    let has_moved = after_command::move_shell(folder);
    if !has_moved {
        terminal::print_path(folder);
        shell_function::explain_staying();
    }
    has_moved
}

/// It may lie in another repository, or in none.
fn go_back() -> Result<u8> {
    let folder = previous::folder().ok_or_else(|| {
        failure(
            "this shell has no previous tree yet",
            "name one: wt switch TREE",
        )
    })?;
    if !folder.is_dir() {
        return Err(failure(
            format!("{} is gone", show_path(&folder)),
            "`wt switch` offers removed trees too",
        ));
    }
    go_to(&folder);
    Ok(0)
}

/// What to switch to; none if the user leaves the list.
fn pick(project: &Project) -> Result<Option<Vec<u8>>> {
    if !terminal::can_ask() {
        return Err(failure(
            "there is no terminal to pick a tree on",
            "name one: wt switch TREE",
        ));
    }
    let mut names = Vec::<Vec<u8>>::new();
    let mut rows = Vec::<[Cell; 5]>::new();
    let mut live = list::rows(project, &[])?;
    live.sort_by_key(|row| (row.status.is_current, std::cmp::Reverse(row.active_at())));
    for row in &live {
        names.push(path::bytes(&row.status.tree.path).to_vec());
        rows.push([
            show(&row.status.name).into(),
            row.age(),
            row.work(),
            row.commits(),
            row.last(),
        ]);
    }
    let mut listed: std::collections::HashSet<_> = live
        .iter()
        .flat_map(|row| {
            row.status
                .branch
                .as_deref()
                .into_iter()
                .chain([&row.status.name])
        })
        .cloned()
        .collect();
    let mut shown: Vec<String> = live.iter().map(|row| show(&row.status.name)).collect();
    for (name, what) in [
        Offer::RemovedTrees.candidates(project)?,
        Offer::Branches.candidates(project)?,
    ]
    .concat()
    {
        if listed.insert(name.clone()) {
            rows.push([
                show(&name).into(),
                Cell::default(),
                what.into(),
                Cell::default(),
                Cell::default(),
            ]);
            shown.push(show(&name));
            names.push(name.into());
        }
    }
    let room = console::Term::stderr()
        .size_checked()
        .map_or(usize::MAX, |(_, columns)| {
            usize::from(columns).saturating_sub(2)
        });
    let lines = Table::new(rows).lines(room);
    let lines: Vec<String> = lines
        .iter()
        .map(|line| console::strip_ansi_codes(line).into())
        .collect();
    let preview = |place: usize| {
        preview(project, &names[place], live.get(place))
            .unwrap_or_else(|error| vec![show(format!("{error:#}"))])
    };
    Ok(picker::pick("Switch to", &shown, &lines, preview)?.map(|place| names[place].clone()))
}

/// Its last commit, and the files of its uncommitted work.
fn preview(project: &Project, name: &[u8], live: Option<&list::TreeRow>) -> Result<Vec<String>> {
    let repo = &project.repo;
    let (commit, files): (_, Vec<String>) = if let Some(list::TreeRow { status, .. }) = live {
        let findings = status.work.iter().flat_map(|work| &work.findings);
        let files = findings.filter_map(|finding| {
            Some(format!(
                "{:10} {}",
                finding.kind.name(),
                show(finding.path.as_ref()?)
            ))
        });
        (repo.head_of(&status.tree.git_dir)?.commit, files.collect())
    } else if let Ok(work) =
        Subject::with_work(project, Some(name)).and_then(|subject| subject.work(project))
    {
        (
            work.contents.head.commit,
            work.contents
                .changed_paths()
                .into_iter()
                .map(|file| format!("{:10} {}", "saved", show(file)))
                .collect(),
        )
    } else {
        let remote = repo
            .remotes()
            .into_iter()
            .find_map(|remote| repo.resolve(tracking_ref(remote, name)).ok()?);
        (repo.branch_tip(name)?.or(remote), Vec::new())
    };
    let subject = commit
        .map(|id| {
            repo.commit(id)
                .map(|commit| format!("{:10} {}", id.short(), show(commit.subject())))
        })
        .transpose()?;
    Ok(subject.into_iter().chain(files).collect())
}
