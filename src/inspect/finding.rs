//! The kinds of thing that an inspection finds.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, ByteSlice};

use super::Inspection;
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::state::FileKind;
use crate::text::count;

/// One thing that removing a tree and its branch would destroy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: WorkKind,
    pub path: Option<RepoPath>,
    /// In words, where there is no path.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkKind {
    Conflict,
    Staged,
    Modified,
    Untracked,
    Hidden,
    Large,
    NestedRepository,
    Submodule,
    Ignored,
    Operation,
    Unpushed,
}

impl WorkKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Conflict => "conflict",
            Self::Staged => "staged",
            Self::Modified => "modified",
            Self::Untracked => "untracked",
            Self::Hidden => "hidden",
            Self::Large => "large",
            Self::NestedRepository => "nested-repository",
            Self::Submodule => "submodule",
            Self::Ignored => "ignored",
            Self::Operation => "operation",
            Self::Unpushed => "unpushed",
        }
    }
}

/// A path that is not as the index has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub path: RepoPath,
    /// None if it is not there.
    pub stat: Option<Stat>,
    pub class: Class,
    /// It is untracked, and may be a secret: it was once ignored, or others may not read it.
    pub is_private: bool,
    pub kind: FileKind,
    /// How much of its path is the topmost ignored file or folder.
    pub top_length: usize,
    /// How much of its path is the file, folder or database with which it is copied or left out.
    pub root_length: usize,
    /// Whether that is a piece, and so in no other list of a snapshot.
    pub is_in_a_piece: bool,
    /// It cannot be read, or has too many files to look at. No snapshot is to have it.
    pub is_unread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Work(WorkKind),
    /// Ignored, and the main checkout's file or equal to it.
    Shared,
    /// In the main checkout.
    IgnoredRepository,
    Cache,
    CleanSubmodule,
    /// Equal to its blob, where a checkout would convert that.
    Unconverted,
    /// An empty folder or a named pipe.
    Empty,
    /// Outside a sparse checkout, or a named file that is not there.
    Sparse,
}

impl Item {
    pub(super) fn new(path: impl Into<RepoPath>, stat: Option<Stat>, class: Class) -> Self {
        let path: RepoPath = path.into();
        Self {
            stat,
            class,
            is_private: false,
            kind: FileKind::Source,
            top_length: path.len(),
            root_length: path.len(),
            is_in_a_piece: false,
            is_unread: false,
            path,
        }
    }

    pub(super) fn left_out(path: RepoPath, stat: Option<Stat>, class: Class) -> Self {
        Self {
            is_unread: true,
            ..Self::new(path, stat, class)
        }
    }

    /// Or a link.
    pub fn is_file(&self) -> bool {
        self.stat.is_some_and(|stat| stat.has_content())
    }

    pub fn is_ignored(&self) -> bool {
        matches!(self.class, Class::Work(WorkKind::Ignored) | Class::Shared)
    }

    pub fn root(&self) -> &BStr {
        self.path[..self.root_length].as_bstr()
    }

    /// The root of the piece that it is part of.
    pub fn output_root(&self) -> Option<&BStr> {
        self.is_in_a_piece.then(|| self.root())
    }

    /// What stands for it in a message: its path, or else the piece that it is part of.
    pub fn name(&self) -> RepoPath {
        match self.output_root() {
            Some(root) if self.path.get(root.len()) == Some(&b'/') => {
                self.path[..=root.len()].into()
            }
            Some(root) => root.into(),
            None => self.path.clone(),
        }
    }

    /// Whether it is a file that `git status` lists.
    pub fn is_shown_by_git(&self) -> bool {
        matches!(
            self.class,
            Class::Work(
                WorkKind::Modified | WorkKind::Untracked | WorkKind::Conflict | WorkKind::Large
            )
        )
    }

    /// Whether a commit of everything would hold it.
    pub fn belongs_in_git(&self) -> bool {
        !self.is_private
            && self.output_root().is_none()
            && matches!(
                self.class,
                Class::Work(WorkKind::Modified | WorkKind::Untracked | WorkKind::Conflict)
            )
    }
}

impl Inspection {
    /// By kind, then by path.
    pub fn findings(&self) -> Vec<Finding> {
        let at = |kind, path: &[u8]| Finding {
            kind,
            path: Some(path.into()),
            detail: None,
        };
        let about = |kind, detail| Finding {
            kind,
            path: None,
            detail: Some(detail),
        };
        let mut findings: Vec<Finding> = self
            .staged
            .keys()
            .map(|path| at(WorkKind::Staged, path))
            .collect();
        findings.extend(
            self.index
                .all()
                .iter()
                .filter(|tracked| tracked.stage() > 0)
                .map(|tracked| at(WorkKind::Conflict, tracked.path())),
        );
        for item in &self.items {
            if let Class::Work(kind) = item.class {
                findings.push(at(kind, &item.path));
            }
        }
        if !findings
            .iter()
            .any(|finding| finding.kind == WorkKind::Submodule)
        {
            findings.extend(self.submodule_git_dirs.iter().map(|folder| {
                at(
                    WorkKind::Submodule,
                    folder
                        .strip_prefix(b"modules/")
                        .unwrap_or(folder)
                        .as_bytes(),
                )
            }));
        }
        findings.extend(
            self.operation
                .name
                .map(|name| about(WorkKind::Operation, format!("a {name} is under way"))),
        );
        if !self.unpushed.is_empty() {
            findings.push(about(
                WorkKind::Unpushed,
                format!(
                    "{} on no other branch",
                    count(self.unpushed.len(), "commit")
                ),
            ));
        }
        findings.sort_by(|a, b| (a.kind, &a.path).cmp(&(b.kind, &b.path)));
        findings.dedup();
        findings
    }

    pub fn item(&self, path: &[u8]) -> Option<&Item> {
        self.items.get(
            self.items
                .binary_search_by(|item| item.path.as_slice().cmp(path))
                .ok()?,
        )
    }

    /// The paths that `git status` lists.
    pub fn shown_by_git(&self) -> BTreeSet<RepoPath> {
        let unstaged = self
            .items
            .iter()
            .filter(|item| item.is_shown_by_git())
            .map(|item| &item.path);
        unstaged.chain(self.staged.keys()).cloned().collect()
    }

    /// The files of each piece, by its root.
    pub fn outputs(&self) -> BTreeMap<&BStr, Vec<&Item>> {
        let mut outputs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for item in &self.items {
            if let Some(root) = item.output_root() {
                outputs.entry(root).or_default().push(item);
            }
        }
        outputs
    }

    pub fn paths_of(&self, class: Class) -> impl Iterator<Item = &RepoPath> {
        self.items
            .iter()
            .filter(move |item| item.class == class)
            .map(|item| &item.path)
    }

    /// Whether anything but commits and ignored files would be lost.
    pub fn has_uncommitted_work(&self) -> bool {
        self.findings()
            .iter()
            .any(|finding| !matches!(finding.kind, WorkKind::Ignored | WorkKind::Unpushed))
    }
}
