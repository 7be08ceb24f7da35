//! What becomes of one path. These decisions read nothing but their arguments.

use crate::git::objects::trees::TreeEntry;
use crate::snapshot::Version;

/// What to do with a file that has newer work than the wanted state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Newer {
    /// A snapshot holds it, and the user has asked to go back.
    Replace,
    /// It stays, and the rest is written.
    Keep,
    /// The same, but nothing is written if a wanted change needs that very file.
    KeepUnlessItClashes,
    /// The same, and a staged version or a database must not stay behind either.
    Refuse,
}

/// One path, in the tree as it is or in the saved work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Side {
    pub file: Option<Version>,
    pub staged: Option<TreeEntry>,
    pub committed: Option<TreeEntry>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PathVersions {
    pub now: Side,
    pub wanted: Side,
    /// HEAD is, or will be, at the commit on which the work was saved.
    pub is_same_start: bool,
    /// Git holds the saved change of this file.
    pub is_in_git: bool,
    pub has_other_permissions: bool,
    /// The same blob may have other bytes on disk, such as other line ends.
    pub has_other_attributes: bool,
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

impl PathVersions {
    fn have_the_same_base(&self) -> bool {
        self.is_same_start || self.now.committed == self.wanted.committed
    }

    fn move_with_head(&self) -> bool {
        self.is_same_start && self.now.committed != self.wanted.committed
    }

    pub fn file_fate(&self, newer: Newer) -> Fate {
        match (newer, self.fate_beside_newer_work()) {
            (Newer::Replace, _)
                if self.now.file == self.wanted.file
                    && !self.has_other_permissions
                    && !self.has_other_attributes =>
            {
                Fate::Leave
            }
            (Newer::Replace, _) => Fate::Write,
            (Newer::Keep, Fate::Clash) => Fate::Keep,
            (_, fate) => fate,
        }
    }

    fn fate_beside_newer_work(&self) -> Fate {
        let Self { now, wanted, .. } = *self;
        let holds_nothing_new = now.file.is_none() || now.file == now.committed.map(Version::Git);
        if now.file == wanted.file {
            Fate::Leave
        } else if holds_nothing_new && self.have_the_same_base()
            || now.file == wanted.staged.map(Version::Git)
        {
            Fate::Write
        } else if self.is_in_git || self.move_with_head() {
            Fate::Clash
        } else if wanted.file != wanted.committed.map(Version::Git) || !holds_nothing_new {
            Fate::Keep
        } else {
            Fate::Leave
        }
    }

    /// `file` is the fate of the file, and `wanted_blob` what git holds of that.
    pub fn index_fate(&self, newer: Newer, file: Fate, wanted_blob: Option<TreeEntry>) -> Fate {
        let Self { now, wanted, .. } = *self;
        let was_staged = wanted.staged != wanted.committed;
        let is_unstaged = now.staged == now.committed || now.staged.is_none() && now.file.is_none();
        if now.staged == wanted.staged {
            Fate::Leave
        } else if newer == Newer::Replace
            || (was_staged || self.move_with_head() || file == Fate::Write)
                && is_unstaged
                && self.have_the_same_base()
        {
            Fate::Write
        } else if was_staged && wanted.staged != wanted_blob {
            // A version that was only staged has no file to come back in.
            if newer == Newer::Refuse {
                Fate::Clash
            } else {
                Fate::Keep
            }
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
            (&letters[n..=n] != "-").then(|| TreeEntry {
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

    /// The fates of the file and of its entry.
    fn fates(newer: Newer, now: &str, wanted: &str, is_same_start: bool) -> (Fate, Fate) {
        let wanted = side(wanted);
        let is_in_git = wanted.file != wanted.committed.map(Version::Git);
        let versions = PathVersions {
            now: side(now),
            wanted,
            is_same_start,
            is_in_git,
            has_other_permissions: false,
            has_other_attributes: false,
        };
        let blob = if let Some(Version::Git(entry)) = wanted.file {
            Some(entry)
        } else {
            None
        };
        let file = versions.file_fate(newer);
        (file, versions.index_fate(newer, file, blob))
    }

    #[test]
    fn only_what_is_done_with_newer_work_differs() {
        for (newer, file, index) in [
            (Newer::Replace, Write, Write),
            (Newer::Keep, Keep, Keep),
            (Newer::KeepUnlessItClashes, Clash, Keep),
            (Newer::Refuse, Clash, Clash),
        ] {
            assert_eq!(fates(newer, "dda", "cba", true), (file, index), "{newer:?}");
            assert_eq!(
                fates(newer, "aaa", "cba", true),
                (Write, Write),
                "{newer:?}"
            );
            assert_eq!(
                fates(newer, "cba", "cba", true),
                (Leave, Leave),
                "{newer:?}"
            );
        }
    }

    #[test]
    fn unless_asked_nothing_newer_is_written_over() {
        for (case, now, wanted, is_same_start, file, index) in [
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
            assert_eq!(
                fates(Newer::KeepUnlessItClashes, now, wanted, is_same_start),
                (file, index),
                "{case}"
            );
        }
    }
}
