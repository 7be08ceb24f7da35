//! `wt __complete`: what a shell's completion asks for.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use anyhow::Result;
use bstr::ByteSlice;
use clap::CommandFactory;
use clap_complete::engine::{self, CompletionCandidate};

use super::Cli;
use crate::git::objects::trees::{self, Lookup};
use crate::name::RepoPath;
use crate::os::files::Folder;
use crate::os::path;
use crate::snapshot::{self, Snapshot};
use crate::state::{Access, Project};
use crate::text::show;
use crate::tree;
use crate::ui::arguments::paths;
use crate::ui::terminal;

/// Print what may stand in place of the last word, each with a tab and its description
#[derive(clap::Args)]
pub struct Args {
    #[arg(last = true, required = true)]
    words: Vec<OsString>,
}

impl Args {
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
    let mut names: BTreeSet<(RepoPath, bool)> = on_disk
        .into_iter()
        .filter(|(name, _)| name != ".git")
        .map(|(name, is_folder)| (name.into(), is_folder))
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
    let candidate = |(name, is_folder): (RepoPath, bool)| {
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
