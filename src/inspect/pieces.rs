//! Marks each file with the kind that `kind.rs` gives it, and with the piece of data or output that it is part of.
//!
//! A piece is a file or folder that is copied and dropped whole.

use std::collections::{HashMap, HashSet};

use super::kind::IgnoredPath;
use super::patterns::Patterns;
use super::{Class, Item, LARGE, WorkKind, database, kind};
use crate::git::Checkout;
use crate::git::index::Index;
use crate::name::RepoPath;
use crate::os::path;
use crate::state::{FileKind, Settings};

/// What the folders above a file say of it. A folder is given by the length of its path.
#[derive(Clone, Copy, Default)]
struct Ancestors {
    /// The topmost one that git ignores.
    ignored: Option<usize>,
    /// The topmost one that `wt.precious` names.
    precious: Option<usize>,
    /// The nearest one that `wt.output` speaks of, and what it says.
    setting: Option<(usize, bool)>,
    /// The topmost one that has no tracked file.
    new: Option<usize>,
    /// The nearest one that has too many files to look at.
    uncounted: Option<usize>,
}

struct Rules<'a> {
    output: Patterns,
    precious: Patterns,
    index: &'a Index,
    ignored: HashSet<&'a [u8]>,
    uncounted: HashSet<RepoPath>,
}

/// `items` are in order, and `ignored` are the paths that an ignore rule matches.
pub(super) fn mark(
    checkout: &Checkout,
    settings: &Settings,
    index: &Index,
    ignored: &[RepoPath],
    items: &mut [Item],
) {
    let uncounted = items.iter().filter(|item| item.is_unread);
    let rules = Rules {
        output: Patterns::new(settings.output.clone()),
        precious: Patterns::new(settings.precious.clone()),
        index,
        ignored: ignored.iter().map(|path| path.as_slice()).collect(),
        uncounted: uncounted.map(|item| item.path.clone()).collect(),
    };
    let mut by_folder: HashMap<RepoPath, Ancestors> = HashMap::new();
    for item in items.iter_mut() {
        if matches!(
            item.class,
            Class::Cache | Class::Empty | Class::CleanSubmodule
        ) {
            continue;
        }
        let ancestors = match by_folder.get(path::parent(&item.path)) {
            Some(ancestors) => *ancestors,
            None => {
                let ancestors = rules.ancestors_of(&item.path);
                by_folder.insert(path::parent(&item.path).into(), ancestors);
                ancestors
            }
        };
        rules.mark(item, ancestors);
    }
    join_side_files(checkout, items);
}

impl Rules<'_> {
    fn ancestors_of(&self, file: &[u8]) -> Ancestors {
        let mut ancestors = Ancestors::default();
        for folder in path::folders_above(file) {
            if self.ignored.contains(folder) {
                ancestors.ignored = Some(folder.len());
            }
            if self.precious.matches(folder, true) {
                ancestors.precious = Some(folder.len());
            }
            if ancestors.setting.is_none()
                && let Some(verdict) = self.output.verdict(folder, true)
            {
                ancestors.setting = Some((folder.len(), verdict));
            }
            if !self.index.has_files_in(folder) {
                ancestors.new = Some(folder.len());
            }
            if ancestors.uncounted.is_none() && self.uncounted.contains(folder) {
                ancestors.uncounted = Some(folder.len());
            }
        }
        ancestors
    }

    fn mark(&self, item: &mut Item, ancestors: Ancestors) {
        let whole = item.path.len();
        let is_ignored = ancestors.ignored.is_some() || self.ignored.contains(item.path.as_slice());
        let is_tracked =
            self.index.get(&item.path).is_some() || item.class == Class::Work(WorkKind::Conflict);
        item.top_length = ancestors.ignored.unwrap_or(whole);
        let is_an_editors = item.is_file() && kind::is_swap_or_lock_file(&item.path);
        if !is_tracked && (is_ignored || is_an_editors) {
            item.kind = self.kind_of_ignored(item, ancestors);
        }
        let is_large = item.stat.is_some_and(|stat| stat.size > LARGE);
        let is_alone = is_tracked || is_large || !item.is_file() || item.is_unread;
        let group = match item.kind {
            _ if is_alone => None,
            FileKind::Source if kind::is_precious(&item.path) => None,
            FileKind::Source if is_ignored => ancestors.precious.map(|it| it.max(item.top_length)),
            FileKind::Source => ancestors.new,
            FileKind::Data if database::is_named_like_one(&item.path) => None,
            FileKind::Data | FileKind::Output => self.folder_of_its_kind(item, ancestors),
        };
        item.root_length = group.unwrap_or(whole);
        // A repository is copied whole, into the manifest.
        item.is_in_a_piece = item.is_unread || item.kind != FileKind::Source && item.is_file();
        // A folder that was not read to its end is left out whole, but for what has a kind of its own.
        if let Some(length) = ancestors.uncounted
            && !item.is_unread
            && !is_tracked
            && !kind::is_precious(&item.path)
            && !kind::is_editor_state(&item.path)
            && ancestors.precious.is_some_and(|it| it <= length)
                == self.is_named_precious(item, ancestors)
            && (!is_ignored || item.top_length <= length)
        {
            item.root_length = length;
            item.is_in_a_piece = true;
        }
    }

    fn is_named_precious(&self, item: &Item, ancestors: Ancestors) -> bool {
        ancestors.precious.is_some() || self.precious.matches(&item.path, !item.is_file())
    }

    fn kind_of_ignored(&self, item: &Item, ancestors: Ancestors) -> FileKind {
        kind::of_ignored(&IgnoredPath {
            path: &item.path,
            is_a_file: item.is_file(),
            is_named_precious: self.is_named_precious(item, ancestors),
            own_setting: self.output.verdict(&item.path, !item.is_file()),
            folders_setting: ancestors.setting.map(|(_, is_output)| is_output),
            kind_of_top: &|| self.kind_by_name(&item.path[..item.top_length]),
        })
    }

    fn kind_by_name(&self, top: &[u8]) -> FileKind {
        // A rule such as `dist/*` ignores the files, and not their folder.
        let folder = path::parent(top);
        let is_in_an_output_folder =
            kind::by_name(folder) == FileKind::Output && !self.index.has_files_in(folder);
        if is_in_an_output_folder {
            FileKind::Output
        } else {
            kind::by_name(top)
        }
    }

    /// The ignored folder around it, unless that is of another kind.
    fn folder_of_its_kind(&self, item: &Item, ancestors: Ancestors) -> Option<usize> {
        let top = ancestors.ignored?;
        let (length, kind) = match ancestors.setting {
            Some((length, true)) => (length.max(top), FileKind::Output),
            Some((length, false)) => (length.max(top), FileKind::Data),
            None => (top, self.kind_by_name(&item.path[..top])),
        };
        (kind == item.kind).then_some(length)
    }
}

/// A side file goes with its database, whatever the ignore rules say.
fn join_side_files(checkout: &Checkout, items: &mut [Item]) {
    for n in 0..items.len() {
        let main = database::main_of(&items[n].path);
        if main == items[n].path
            || items[n].is_unread
            || items[n].stat.is_none()
            || !database::is_at(&checkout.worktree.path, main)
        {
            continue;
        }
        let as_tracked = (FileKind::Source, main.len(), main.len(), false);
        let found = items.binary_search_by(|item| item.path.as_slice().cmp(main));
        let (kind, top_length, root_length, is_in_a_piece) = found.map_or(as_tracked, |main| {
            let main = &items[main];
            (
                main.kind,
                main.top_length,
                main.root_length,
                main.is_in_a_piece,
            )
        });
        let side = &mut items[n];
        side.kind = kind;
        side.top_length = top_length;
        side.root_length = root_length;
        side.is_in_a_piece = is_in_a_piece;
    }
}
