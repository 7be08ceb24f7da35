//! Ignored folders that can be rebuilt.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use rayon::iter::Either;
use rayon::prelude::*;

use super::patterns::Patterns;
use crate::name::RepoPath;
use crate::os::files::{self, Folder};
use crate::os::path;
use crate::state::Settings;

/// Not `build` or `dist`: people keep things there.
const WELL_KNOWN: &str = "node_modules bower_components .next .nuxt .svelte-kit .angular .turbo .parcel-cache \
    .venv __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox \
    .gradle .dart_tool .stack-work dist-newstyle .zig-cache zig-cache";
/// Names that people give to other folders too. Each comes with the signs of its tools, as paths from that folder.
const WITH_A_SIGN: [(&str, &str); 3] = [
    (
        "target",
        "../Cargo.toml ../pom.xml ../build.sbt ../project.clj .rustc_info.json",
    ),
    ("venv", "pyvenv.cfg"),
    (
        "_build",
        "../mix.exs ../rebar.config ../dune-project ../conf.py doctrees meson-info",
    ),
];
const TAG: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

pub struct Caches {
    patterns: Patterns,
    /// What `wt.output` and `wt.precious` name, which is never a cache.
    pub kept: Patterns,
}

impl Caches {
    pub fn new(settings: &Settings) -> Self {
        let well_known = WELL_KNOWN
            .split_whitespace()
            .map(|name| format!("{name}/").into());
        Self {
            patterns: Patterns::new(well_known.chain(settings.cache.clone())),
            kept: Patterns::new(settings.output.iter().chain(&settings.precious).cloned()),
        }
    }

    /// Whether this is a cache, provided that git ignores it.
    pub fn matches(&self, root: &Path, relative: &[u8], is_folder: bool) -> bool {
        let is_tagged = || is_folder && small_file(root, relative, "CACHEDIR.TAG").starts_with(TAG);
        self.patterns
            .verdict(relative, is_folder)
            .unwrap_or_else(|| is_folder && has_a_sign_of_its_tool(root, relative) || is_tagged())
            && !self.kept.matches(relative, is_folder)
    }
}

fn has_a_sign_of_its_tool(root: &Path, folder: &[u8]) -> bool {
    let is_there = |sign: &str| path::under(root, folder).join(sign).exists();
    WITH_A_SIGN
        .iter()
        .filter(|(name, _)| name.as_bytes() == path::last_part(folder))
        .any(|(_, signs)| signs.split(' ').any(is_there))
}

fn small_file(root: &Path, folder: &[u8], name: &str) -> Vec<u8> {
    files::read(&path::under(root, folder).join(name))
        .ok()
        .flatten()
        .unwrap_or_default()
}

/// Python's tools put a `.gitignore` of just `*` into the folders that they make.
pub fn ignores_itself(root: &Path, folder: &[u8]) -> bool {
    small_file(root, folder, ".gitignore")
        .lines()
        .map(<[u8]>::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(b"#"))
        .eq([b"*"])
}

/// Whether a folder is a checkout or a bare repository.
pub fn holds_repository(folder: &Folder) -> bool {
    folder.has(".git")
        || ["HEAD", "objects", "refs"]
            .iter()
            .all(|name| folder.has(name))
}

/// The repositories at or below a folder. They are work even inside a cache.
pub fn repositories_in(root: &Path, relative: &[u8]) -> Result<Vec<RepoPath>> {
    let look_into = |relative: RepoPath| -> Result<Either<RepoPath, Vec<RepoPath>>> {
        Ok(match Folder::read(&path::under(root, &relative))? {
            Some(folder) if holds_repository(&folder) => Either::Left(relative),
            folder => {
                let names = folder.iter().flat_map(|folder| &folder.names);
                let below = names.filter(|(_, may_be_folder)| *may_be_folder);
                Either::Right(below.map(|(name, _)| path::join(&relative, name)).collect())
            }
        })
    };
    // Level by level, since folders can be nested deeper than a stack allows.
    let mut found = Vec::new();
    let mut level = vec![RepoPath::from(relative)];
    while !level.is_empty() {
        let (tops, below): (Vec<_>, Vec<_>) = level
            .into_par_iter()
            .map(look_into)
            .collect::<Result<_>>()?;
        found.extend(tops);
        level = below.into_iter().flatten().collect();
    }
    Ok(found)
}
