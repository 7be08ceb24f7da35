//! Finding repositories from a folder, without running git.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::GitError;
use crate::error::Explained;
use crate::os::{files, path};

/// What the `.git` file of a tree in the trash names.
pub const REMOVED: &str = "removed-by-wt";

/// How the name of the git folder ends that wt keeps for a plain folder, and the file in it that names the folder.
pub const PLAIN_ENDING: &str = "wt-folder";
pub const PLAIN_FOLDER: &str = "folder";

/// Whether this git folder is wt's own, for a folder that is in no repository.
pub fn is_plain(common: &Path) -> bool {
    common.extension().is_some_and(|it| it == PLAIN_ENDING)
}

/// The folder that such a git folder is for.
pub fn plain_folder_of(common: &Path) -> Option<PathBuf> {
    if !is_plain(common) {
        return None;
    }
    let folder = files::read(&common.join(PLAIN_FOLDER)).ok()??;
    Some(path::os(&folder).into())
}

/// Where the user believes to stand. A shell in a removed tree is really in the trash, or nowhere.
pub fn working_folder() -> Result<PathBuf> {
    let real = std::env::current_dir().ok();
    let named = std::env::var_os("PWD")
        .map(PathBuf::from)
        .filter(|named| named.is_absolute());
    match (real, named) {
        (Some(real), Some(named)) if real != named && real.ancestors().any(is_in_the_trash) => {
            Ok(path::resolve(&named))
        }
        (Some(real), _) => Ok(real),
        (None, Some(named)) => Ok(path::resolve(&named)),
        (None, None) => Err(GitError::NoWorkingFolder.failed()),
    }
}

fn is_in_the_trash(top: &Path) -> bool {
    read_gitfile(top).is_some_and(|named| named.ends_with(REMOVED))
}

/// A checkout or bare repository, as seen from inside.
#[derive(Clone, Debug)]
pub struct Location {
    /// The folder that has the `.git`; none from inside a git folder.
    pub top: Option<PathBuf>,
    pub git_dir: PathBuf,
    pub common: PathBuf,
}

impl Location {
    /// The repository whose `.git` is directly in this folder.
    pub fn at(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let named = if dot_git.is_dir() {
            path::resolve(&dot_git)
        } else {
            read_gitfile(top)?
        };
        let git_dir = if has_a_head(&named) {
            named
        } else {
            moved_along(top, &named)?
        };
        Some(Self {
            top: Some(top.to_owned()),
            common: common_dir(&git_dir),
            git_dir,
        })
    }

    /// A repository as seen from its common git folder.
    pub fn bare(common: &Path) -> Self {
        Self {
            top: None,
            git_dir: common.to_owned(),
            common: common.to_owned(),
        }
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common
    }

    /// The repository that a command in this folder is about. A tree's submodule counts as the tree.
    pub fn around(folder: &Path) -> Result<Self> {
        for above in folder.ancestors() {
            if let Some(found) = Self::at(above) {
                let holds_it =
                    |tree: &Self| found.git_dir.starts_with(tree.git_dir.join("modules"));
                return Ok(Self::nearest_tree(above).filter(holds_it).unwrap_or(found));
            }
            if above.join(".git").is_file() {
                return Err(GitError::DanglingGitfile(above.join(".git")).failed());
            }
            if is_git_dir(above) {
                return Ok(Self::bare(above));
            }
        }
        Err(GitError::NoRepository.failed())
    }

    /// The linked worktree that this folder is in, through any repositories nested in it.
    pub fn nearest_tree(folder: &Path) -> Option<Self> {
        folder
            .ancestors()
            .filter_map(Self::at)
            .find(Self::is_linked)
    }
}

/// The main checkout or the bare repository, as far as can be told without reading the config.
pub fn usual_anchor(common: &Path) -> &Path {
    match common.parent() {
        Some(main) if common.ends_with(".git") => main,
        _ => common,
    }
}

/// A HEAD that is a link may lead nowhere.
fn has_a_head(folder: &Path) -> bool {
    folder
        .join("HEAD")
        .symlink_metadata()
        .is_ok_and(|head| !head.is_dir())
}

pub fn is_git_dir(folder: &Path) -> bool {
    has_a_head(folder) && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

/// A file of git's that holds one path, which is relative to the file's folder.
pub fn read_path(folder: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    let content = files::read(&folder.join(name)).ok()??;
    let named = content
        .strip_prefix(prefix.as_bytes())?
        .trim_end_with(|c| c == '\n' || c == '\r');
    (!named.is_empty()).then(|| path::resolve(&folder.join(path::os(named))))
}

/// Where a folder's `.git` file points, whether or not anything is there.
pub fn read_gitfile(top: &Path) -> Option<PathBuf> {
    read_path(top, ".git", "gitdir: ")
}

/// The git folder of the linked worktree at `top`. A copy of one is none: its git folder names the original.
pub fn linked_git_dir(top: &Path) -> Option<PathBuf> {
    let git_dir = read_gitfile(top).filter(|git_dir| git_dir.join("commondir").exists())?;
    let named = read_path(&git_dir, "gitdir", "").filter(|named| files::exists(named));
    named
        .is_none_or(|named| named == top.join(".git"))
        .then_some(git_dir)
}

fn common_dir(git_dir: &Path) -> PathBuf {
    read_path(git_dir, "commondir", "").unwrap_or_else(|| git_dir.to_owned())
}

/// The git folder of a tree that was moved together with the repository around it.
fn moved_along(top: &Path, named: &Path) -> Option<PathBuf> {
    let name = named.file_name()?;
    if !named.parent()?.ends_with("worktrees") {
        return None;
    }
    let candidates = top
        .ancestors()
        .skip(1)
        .flat_map(|above| [above.join(".git"), above.to_owned()]);
    candidates
        .map(|common| common.join("worktrees").join(name))
        .find(|git_dir| git_dir.join("commondir").exists())
}
