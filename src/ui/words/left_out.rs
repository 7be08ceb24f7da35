//! The words for what a snapshot lacks.

use crate::error::OrLog;
use crate::history::left_out;
use crate::snapshot::Output;
use crate::state::{LockedTree, Stamp, notices};
use crate::text::{ago, show, size, some_of};

/// "data/set (30 MB) and clone (12 MB)"
pub fn list(pieces: &[Output]) -> String {
    some_of(pieces.iter().map(with_size))
}

pub fn with_size(piece: &Output) -> String {
    let name = show(&piece.root);
    if piece.is_uncounted {
        format!("{name} (at least {} files)", piece.files)
    } else if piece.files == 0 {
        name
    } else {
        format!("{name} ({})", size(piece.bytes))
    }
}

pub fn how_long_ago(moment: Stamp) -> String {
    ago(Stamp::now().0.saturating_sub(moment.0) / 1000)
}

/// For whoever gets the files of a snapshot that left these out.
pub fn in_a_restore(pieces: &[Output]) -> String {
    let mut sentences = Vec::new();
    let older = some_of(pieces.iter().filter_map(|piece| {
        let age = how_long_ago(piece.older_copy?);
        Some(format!("{} (saved {age})", show(&piece.root)))
    }));
    if !older.is_empty() {
        sentences.push(format!("That snapshot has only an older copy of {older}."));
    }
    let uncopied = pieces.iter().filter(|piece| piece.older_copy.is_none());
    let uncopied = some_of(uncopied.map(with_size));
    if !uncopied.is_empty() {
        sentences.push(format!("That snapshot left out {uncopied}."));
    }
    sentences.join(" ")
}

/// For after a snapshot that nobody watches. The next prompt names each thing once.
pub fn tell_once(tree: &mut LockedTree) {
    let news = left_out::news(tree).or_log("the next snapshot names what is left out");
    let Some(pieces) = news.filter(|pieces| !pieces.is_empty()) else {
        return;
    };
    let name = &tree.record.name.0;
    let line = format!(
        "The snapshots of {} leave out {}. To see how to take that in: wt doctor",
        show(name),
        list(&pieces)
    );
    notices::post_about(&tree.project.repo.common, name, line);
}
