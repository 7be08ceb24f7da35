//! `wt completions`: a few lines for each shell, which ask `wt __complete` what to offer.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use clap::CommandFactory;
use clap_complete::engine::{self, ArgValueCandidates, CompletionCandidate};

use super::Cli;
use crate::git::objects::trees::{self, Lookup};
use crate::os::files::Folder;
use crate::os::{self, path, program};
use crate::snapshot::{self, Snapshot};
use crate::state::{Access, Owner, Project};
use crate::text::{ago, show};
use crate::ui::arguments::paths;
use crate::ui::shell_function::Shell;
use crate::ui::terminal;
use crate::{history, tree};

/// More ids than this would bury the names.
const SNAPSHOTS_OFFERED: usize = 100;

/// Print completions for commands, trees, branches, snapshot ids and saved files
///
/// `wt init` loads them already. This is for a shell that does without the integration.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt completions fish > ~/.config/fish/completions/wt.fish")]
pub struct Args {
    /// The shell to print them for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        terminal::print(script(self.shell, "wt"));
        Ok(0)
    }
}

/// Completions for the command `name`, which must be a plain word. Every new shell waits for this.
pub fn script(shell: Shell, name: &str) -> String {
    let program = program::own()
        .ok()
        .and_then(|program| program.into_os_string().into_string().ok());
    let program = program.as_deref().unwrap_or(name);
    let (template, program) = match shell {
        Shell::Zsh => (
            include_str!("../../shell/completions.zsh"),
            program.replace('\'', r"'\''"),
        ),
        Shell::Bash => (
            include_str!("../../shell/completions.bash"),
            program.replace('\'', r"'\''"),
        ),
        Shell::Fish => (
            include_str!("../../shell/completions.fish"),
            program.replace('\\', r"\\").replace('\'', r"\'"),
        ),
    };
    template
        .replace("@NAME@", name)
        .replace("@PROGRAM@", &program)
}

/// Print what may stand in place of the last word, each with a tab and its description
#[derive(clap::Args)]
pub struct Request {
    #[arg(last = true, required = true)]
    words: Vec<OsString>,
}

impl Request {
    pub fn run(self) -> Result<u8> {
        let last = self.words.len() - 1;
        let wants_flag = self.words[last].as_encoded_bytes().starts_with(b"-");
        let folder = std::env::current_dir().ok();
        let takes_paths = self.words.get(1).is_some_and(|command| {
            ["restore", "log", "show", "diff"]
                .iter()
                .any(|known| command == known)
        });
        let wants_path = takes_paths && self.words[..last].iter().any(|word| word == "--");
        let candidates = if wants_path {
            paths_that_start_with(self.words[last].as_encoded_bytes()).unwrap_or_default()
        } else {
            engine::complete(&mut Cli::command(), self.words, last, folder.as_deref())
                .unwrap_or_default()
        };
        let mut seen = HashSet::new();
        let mut lines = String::new();
        for candidate in candidates
            .iter()
            .filter(|candidate| !candidate.is_hide_set())
        {
            let value = candidate.get_value().as_encoded_bytes();
            let shown = show(value);
            if shown.as_bytes() == value
                && (wants_path || value.starts_with(b"-") == wants_flag)
                && seen.insert(value)
            {
                let help = candidate
                    .get_help()
                    .map(ToString::to_string)
                    .unwrap_or_default();
                lines += &format!(
                    "{shown}\t{}\n",
                    show(help.lines().next().unwrap_or_default())
                );
            }
        }
        terminal::print(lines);
        Ok(0)
    }
}

/// The names in a folder, on disk or in a recent snapshot: the file that is wanted is often the one that is gone.
fn paths_that_start_with(typed: &[u8]) -> Result<Vec<CompletionCandidate>> {
    const SNAPSHOTS_READ: usize = 30;
    let (lead, start) = typed.split_at(typed.len() - path::last_part(typed).len());
    let project = Project::here(Access::Automatic)?;
    let checkout = tree::find_live(&project, None)?;
    let repo = &project.repo;
    let folder = paths::resolve(&project, &[path::os(&[lead, b"."].concat()).into()])?
        .pop()
        .unwrap_or_default();

    let on_disk = Folder::read(&path::under(&checkout.path, &folder))?
        .map(Folder::into_names)
        .unwrap_or_default();
    let mut names: BTreeSet<(BString, bool)> = on_disk
        .into_iter()
        .filter(|(name, _)| name != ".git")
        .collect();
    let committed = Lookup::new(repo, repo.tree_of(repo.head_of(&checkout.git_dir)?.commit)?)
        .listing(&folder)?;
    names.extend(
        committed
            .into_iter()
            .map(|(name, entry)| (name, entry.mode == trees::FOLDER)),
    );
    let ids = project
        .id_of(&checkout)?
        .map_or(Ok(Vec::new()), |id| snapshot::history_ids(&project, id))?;
    for id in ids.into_iter().take(SNAPSHOTS_READ) {
        let mut contents = Snapshot::load(repo, id)?.contents(&project)?;
        contents.open_small_data(&project.store(), |_| true);
        let stored = contents.manifest.stored_files().map(|line| &line.path);
        for file in contents
            .files
            .keys()
            .chain(stored)
            .filter(|file| path::is_within(&folder, path::parent(file)))
        {
            let rest = file[folder.len()..].trim_start_with(|c| c == '/');
            names.insert(
                rest.split_once_str("/")
                    .map_or((rest.into(), false), |(name, _)| (name.into(), true)),
            );
        }
    }
    let candidate = |(name, is_folder): (BString, bool)| {
        CompletionCandidate::new(path::os(
            &[lead, name.as_slice(), if is_folder { b"/" } else { b"" }].concat(),
        ))
    };
    Ok(names
        .into_iter()
        .filter(|(name, _)| name.starts_with(start))
        .map(candidate)
        .collect())
}

/// What an argument may name.
#[derive(Clone, Copy)]
pub enum Offer {
    Trees,
    RemovedTrees,
    Branches,
    /// Branches and tags, with the remote's name where they have one.
    Revisions,
    Snapshots,
    /// The word for the present state.
    Now,
}

pub fn offering(offers: &'static [Offer]) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        let Ok(project) = Project::here(Access::Automatic) else {
            return Vec::new();
        };
        let found = offers
            .iter()
            .flat_map(|offer| offer.candidates(&project).unwrap_or_default());
        found
            .map(|(value, help)| CompletionCandidate::new(path::os(&value)).help(Some(help.into())))
            .collect()
    })
}

impl Offer {
    pub fn candidates(self, project: &Project) -> Result<Vec<(BString, String)>> {
        let repo = &project.repo;
        let now = os::now();
        Ok(match self {
            Self::Trees => {
                let main = repo
                    .main_worktree()
                    .map(|main| (tree::label(project, &main), "main checkout".into()));
                let linked = repo
                    .linked_worktrees()?
                    .into_iter()
                    .map(|tree| (project.name_of(&tree), "tree".into()));
                linked.chain(main).collect()
            }
            Self::RemovedTrees => {
                let owners = project.owners()?.into_iter();
                let mut removed: Vec<_> = owners
                    .filter_map(|owner| Some((owner.gone_since()?, owner)))
                    .collect();
                removed.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
                let describe = |(time, owner): (u64, Owner)| {
                    let how = owner.elsewhere().map_or("removed".into(), |pulled| {
                        format!("pulled from {}", pulled.machine)
                    });
                    (
                        owner.name().0.clone(),
                        format!("{how} {}", ago(now.saturating_sub(time))),
                    )
                };
                removed.into_iter().map(describe).collect()
            }
            Self::Branches => {
                let refs = repo.git.refs(&["refs/heads", "refs/remotes"])?;
                let branch = |name: &BString| match name.strip_prefix(b"refs/remotes/") {
                    Some(rest) => rest
                        .split_once_str("/")
                        .map(|(remote, name)| (name.into(), format!("branch on {}", show(remote)))),
                    None => Some((name.strip_prefix(b"refs/heads/")?.into(), "branch".into())),
                };
                refs.iter()
                    .filter_map(|(name, _)| branch(name))
                    .filter(|(name, _): &(BString, _)| name != "HEAD")
                    .collect()
            }
            Self::Revisions => {
                let refs = repo
                    .git
                    .refs(&["refs/heads", "refs/remotes", "refs/tags"])?;
                refs.iter()
                    .filter_map(|(name, _)| {
                        Some((name.splitn_str(3, "/").nth(2)?.into(), String::new()))
                    })
                    .collect()
            }
            Self::Now => vec![("now".into(), "the present state".into())],
            Self::Snapshots => {
                let owners = project.owners()?;
                let newest = history::newest_first(project, &owners)?
                    .into_iter()
                    .take(SNAPSHOTS_OFFERED);
                let help = |owner: &Owner, time| {
                    format!("{}, {}", show(owner.name()), ago(now.saturating_sub(time)))
                };
                newest
                    .map(|(owner, snapshot)| {
                        (snapshot.id.short().into(), help(owner, snapshot.time))
                    })
                    .collect()
            }
        })
    }
}
