//! What the keeper can tell a command about one checkout: its last whole walk, and every event since that began.

use std::collections::HashSet;

use crate::name::RepoPath;
use crate::state::questions::Known;

/// With more, an answer is no quicker than a walk.
const MOST_PATHS: usize = 5000;

#[derive(Default)]
pub struct Knowledge {
    known: Option<Known>,
    /// The events since the walk that is under way began. None if there is no such walk, or one was lost.
    during_walk: Option<HashSet<RepoPath>>,
}

impl Knowledge {
    pub fn get(&self) -> Option<&Known> {
        self.known.as_ref()
    }

    pub fn forget(&mut self) {
        *self = Self::default();
    }

    /// False if that was one too many, so that it takes another whole walk.
    pub fn note(&mut self, path: &[u8]) -> bool {
        let mut has_room = true;
        for paths in self
            .known
            .iter_mut()
            .map(|known| &mut known.paths)
            .chain(&mut self.during_walk)
        {
            paths.insert(RepoPath::of(path));
            has_room &= paths.len() <= MOST_PATHS;
        }
        if !has_room {
            self.forget();
        }
        has_room
    }

    pub fn begin_walk(&mut self) {
        self.during_walk = Some(HashSet::new());
    }

    pub fn end_walk(&mut self, found: Option<Known>) {
        self.known = match (found, self.during_walk.take()) {
            (Some(mut found), Some(events)) if found.paths.len() < MOST_PATHS / 2 => {
                found.paths.extend(events);
                Some(found)
            }
            _ => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::{Algorithm, Oid};

    fn nothing_changed() -> Option<Known> {
        Some(Known {
            root: 1,
            tree: Oid::empty_tree(Algorithm::Sha1),
            paths: HashSet::new(),
        })
    }

    #[test]
    fn a_walk_replaces_the_events_before_it_and_not_those_during_it() {
        let mut knowledge = Knowledge::default();
        knowledge.note(b"before");
        knowledge.begin_walk();
        knowledge.note(b"during");
        knowledge.end_walk(nothing_changed());
        knowledge.note(b"after");
        assert_eq!(
            knowledge.get().unwrap().paths,
            [RepoPath::of("during"), RepoPath::of("after")].into()
        );
    }

    #[test]
    fn a_walk_during_which_events_were_lost_proves_nothing() {
        let mut knowledge = Knowledge::default();
        knowledge.begin_walk();
        knowledge.forget();
        knowledge.end_walk(nothing_changed());
        assert!(knowledge.get().is_none());
    }
}
