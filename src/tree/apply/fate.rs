//! What a restore does with one path. These decisions read nothing but their arguments.

use crate::git::trees::Entry;
use crate::snapshot::Version;

/// One path, in the tree as it is or in the saved work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Side {
    pub file: Option<Version>,
    pub staged: Option<Entry>,
    pub committed: Option<Entry>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Versions {
    pub now: Side,
    pub saved: Side,
    /// HEAD is, or will be, at the commit on which the work was saved.
    pub is_same_start: bool,
    /// Git holds the saved change of this file.
    pub is_in_git: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Leave,
    Write,
    /// What is there is newer. It stays, and the rest can come back without it.
    Keep,
    /// The same, where the saved work would be incomplete without it.
    Clash,
}

impl Versions {
    fn have_the_same_base(&self) -> bool {
        self.is_same_start || self.now.committed == self.saved.committed
    }

    fn move_with_head(&self) -> bool {
        self.is_same_start && self.now.committed != self.saved.committed
    }

    pub fn file_fate(&self) -> Fate {
        let (now, saved) = (self.now, self.saved);
        let holds_nothing_new = now.file.is_none() || now.file == now.committed.map(Version::Git);
        if now.file == saved.file {
            Fate::Leave
        } else if holds_nothing_new && self.have_the_same_base()
            || now.file == saved.staged.map(Version::Git)
        {
            Fate::Write
        } else if self.is_in_git || self.move_with_head() {
            Fate::Clash
        } else if saved.file != saved.committed.map(Version::Git) || !holds_nothing_new {
            Fate::Keep
        } else {
            Fate::Leave
        }
    }

    /// `file` is the fate of the file, and `saved_blob` what git holds of that.
    pub fn index_fate(&self, file: Fate, saved_blob: Option<Entry>) -> Fate {
        let (now, saved) = (self.now, self.saved);
        let was_staged = saved.staged != saved.committed;
        let is_unstaged = now.staged == now.committed || now.staged.is_none() && now.file.is_none();
        if now.staged == saved.staged {
            Fate::Leave
        } else if (was_staged || self.move_with_head() || file == Fate::Write)
            && is_unstaged
            && self.have_the_same_base()
        {
            Fate::Write
        } else if was_staged && saved.staged != saved_blob {
            // A version that was only staged has no file to come back in.
            Fate::Keep
        } else {
            Fate::Leave
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Fate::*;
    use super::*;
    use crate::git::Hasher;

    /// One letter each for the file, the index and the commit; `-` where there is none.
    fn side(letters: &str) -> Side {
        let entry = |n: usize| {
            (&letters[n..=n] != "-").then(|| Entry {
                mode: 0,
                id: Hasher::digest(&letters.as_bytes()[n..=n]),
            })
        };
        Side {
            file: entry(0).map(Version::Git),
            staged: entry(1),
            committed: entry(2),
        }
    }

    #[test]
    fn nothing_newer_is_ever_written_over() {
        for (case, now, saved, is_same_start, file, index) in [
            ("an edit comes back", "aaa", "baa", true, Write, Leave),
            ("it is there already", "baa", "baa", true, Leave, Leave),
            ("a newer edit", "caa", "baa", true, Clash, Leave),
            (
                "a newer edit of a file that was clean",
                "caa",
                "aaa",
                true,
                Keep,
                Leave,
            ),
            ("a file deleted since", "-aa", "aaa", true, Write, Leave),
            ("a deletion comes back", "aaa", "-aa", true, Write, Leave),
            ("staged, and edited again", "aaa", "cba", true, Write, Write),
            ("another version is staged", "dda", "cba", true, Clash, Keep),
            (
                "a newer commit changed it",
                "ccc",
                "baa",
                false,
                Clash,
                Leave,
            ),
            (
                "the same, where it was clean",
                "ccc",
                "aaa",
                false,
                Leave,
                Leave,
            ),
            ("HEAD moves forward", "aaa", "bbb", true, Write, Write),
        ] {
            let (now, saved) = (side(now), side(saved));
            let versions = Versions {
                now,
                saved,
                is_same_start,
                is_in_git: saved.file != saved.committed.map(Version::Git),
            };
            let blob = if let Some(Version::Git(entry)) = saved.file {
                Some(entry)
            } else {
                None
            };
            assert_eq!(
                (versions.file_fate(), versions.index_fate(file, blob)),
                (file, index),
                "{case}"
            );
        }
    }
}
