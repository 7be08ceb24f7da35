//! Making pulled work harmless: it is to write nothing outside its tree, and to make git run nothing.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use bstr::{BString, ByteSlice};

use crate::git::objects::trees::{EXECUTABLE, FILE, LINK, SUBMODULE};
use crate::git::refs::is_branch_name;
use crate::inspect::operation;
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::Contents;
use crate::snapshot::manifest::{Held, ManifestLine};
use crate::state::Project;
use crate::text::show;

/// How the keys begin and end that a fresh clone, a submodule or a sparse checkout has. None names a program.
const HARMLESS_SETTINGS: [(&str, &str); 19] = [
    ("core.repositoryformatversion", ""),
    ("core.filemode", ""),
    ("core.bare", ""),
    ("core.logallrefupdates", ""),
    ("core.ignorecase", ""),
    ("core.precomposeunicode", ""),
    ("core.symlinks", ""),
    ("core.sparsecheckout", ""),
    ("index.sparse", ""),
    ("extensions.objectformat", ""),
    ("extensions.refstorage", ""),
    ("user.name", ""),
    ("user.email", ""),
    ("remote.", ".url"),
    ("remote.", ".fetch"),
    ("branch.", ".remote"),
    ("branch.", ".merge"),
    ("submodule.", ".url"),
    ("submodule.", ".active"),
];

fn is_git(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git")
}

/// Fails for what no wt would have sent. Returns the hooks and git settings that it has set aside.
pub fn make_harmless(project: &Project, contents: &mut Contents) -> Result<Vec<RepoPath>> {
    ensure!(
        contents
            .head
            .branch
            .as_ref()
            .is_none_or(|name| is_branch_name(name)),
        "its branch has no valid name"
    );
    for file in contents.changed_paths() {
        ensure!(
            path::is_confined(file) && !file.split_str("/").any(is_git),
            "it has the path {}",
            show(file)
        );
    }
    let entries = contents.files.values().chain(contents.staged.values());
    ensure!(
        entries
            .flatten()
            .all(|entry| [FILE, EXECUTABLE, LINK, SUBMODULE].contains(&entry.mode)),
        "one of its files has a mode that git has not"
    );
    let mut view = contents.view(&project.repo)?;
    for line in &contents.manifest.0 {
        ensure!(
            stays_in_bounds(line),
            "it has the path {}",
            show(&line.path)
        );
    }
    for file in view.paths() {
        for folder in path::folders_above(file) {
            let is_a_link = view
                .version(folder)?
                .is_some_and(|above| above.mode() == LINK);
            ensure!(
                !is_a_link || view.version(file)?.is_none(),
                "its path {} leads through a link",
                show(file)
            );
        }
    }
    contents.outputs.clear();
    set_aside_programs(project, &mut contents.manifest.0)
}

fn stays_in_bounds(line: &ManifestLine) -> bool {
    let is_under = |folder: &str| path::is_within(folder.as_bytes(), &line.path);
    match line.held {
        Held::Ref => operation::is_part_of_one(&line.path) || is_under("refs/worktree"),
        Held::GitFile | Held::GitFolder => {
            operation::is_part_of_one(&line.path)
                || ["modules", "config.worktree", "info/sparse-checkout"]
                    .into_iter()
                    .any(is_under)
        }
        _ => !line.path.split_str("/").next().is_some_and(is_git),
    }
}

/// A nested repository or a submodule comes with its git folder. What git would run from there gets another name.
fn set_aside_programs(project: &Project, lines: &mut [ManifestLine]) -> Result<Vec<RepoPath>> {
    let lowered = |line: &ManifestLine| RepoPath::from(line.path.to_ascii_lowercase());
    let git_dirs: HashSet<RepoPath> = lines
        .iter()
        .filter_map(|line| lowered(line).strip_suffix(b"/head").map(RepoPath::from))
        .collect();
    let mut set_aside = Vec::new();
    for line in lines.iter_mut() {
        line.mode &= if line.key.is_some() { 0o777 } else { u32::MAX };
        let Some(key) = line.key else {
            continue;
        };
        let file = lowered(line);
        let folder = path::parent(&file);
        let name = path::last_part(&file);
        let is_in = |folder: &[u8]| git_dirs.contains(folder.as_bstr());
        let is_a_config = matches!(name, b"config" | b"config.worktree")
            && (is_in(folder) || folder.is_empty() && line.held == Held::GitFile);
        let is_a_hook = path::last_part(folder) == b"hooks"
            && is_in(path::parent(folder))
            && !name.contains(&b'.')
            || name == b"hooks" && is_in(folder);
        let is_a_submodules = line.held == Held::GitFile && !folder.is_empty();
        let is_harmless = |setting: &BString| {
            HARMLESS_SETTINGS
                .iter()
                .any(|(start, end)| setting.starts_with_str(start) && setting.ends_with_str(end))
                || is_a_submodules && setting == "core.worktree"
        };
        let has_only_harmless = || {
            let settings = project.repo.git.keys_in_config(&project.store().file(key));
            line.held != Held::Link
                && settings.is_ok_and(|settings| settings.iter().all(is_harmless))
        };
        // Git would take its settings and hooks from the folder that this names.
        let leads_elsewhere = name == b"commondir"
            && is_in(folder)
            && (line.held == Held::Link
                || !project
                    .store()
                    .read(key)
                    .is_ok_and(|target| target.trim() == b"../.."));
        if is_a_hook || leads_elsewhere || is_a_config && !has_only_harmless() {
            line.path.0.extend(b".from-backup");
            set_aside.push(line.path.clone());
        }
    }
    Ok(set_aside)
}
