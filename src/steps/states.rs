//! The states that a checkout has been in, and what changed between neighbours. Each is read when it is needed.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::difference::{Difference, Thing};
use super::ignored::place_of;
use crate::history::Point;
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Output};
use crate::state::Project;

/// An interval has the number of the state at its end.
pub struct States<'p> {
    project: &'p Project,
    /// Oldest first. The state at the place after the last is the present.
    pub points: Vec<Point>,
    present: Option<Rc<Contents>>,
    loaded: RefCell<HashMap<usize, Rc<Contents>>>,
    changed: RefCell<HashMap<usize, Rc<BTreeSet<Thing>>>>,
}

impl<'p> States<'p> {
    pub fn new(project: &'p Project, points: Vec<Point>, present: Option<Contents>) -> Self {
        Self {
            project,
            points,
            present: present.map(Rc::new),
            loaded: RefCell::default(),
            changed: RefCell::default(),
        }
    }

    pub fn changed_in(&self, interval: usize) -> Result<Rc<BTreeSet<Thing>>> {
        if let Some(known) = self.changed.borrow().get(&interval) {
            return Ok(known.clone());
        }
        let after = self.at(interval)?;
        let before = self.before(interval, &after)?;
        let things = Rc::new(Difference::between(self.project, &before, &after)?.things());
        self.changed.borrow_mut().insert(interval, things.clone());
        Ok(things)
    }

    pub fn before(&self, interval: usize, after: &Contents) -> Result<Rc<Contents>> {
        let Some(place) = interval.checked_sub(1) else {
            return Ok(Contents::clean(after.head.clone()).into());
        };
        let before = self.at(place)?;
        if before.manifest.all(Held::Unseen).next().is_none() {
            return Ok(before);
        }
        Ok(self.points[place]
            .contents_beside(self.project, after)?
            .into())
    }

    pub fn at(&self, place: usize) -> Result<Rc<Contents>> {
        const MOST_IN_MEMORY: usize = 16;
        let Some(point) = self.points.get(place) else {
            return self.present.clone().context("there is no such state");
        };
        let mut states = self.loaded.borrow_mut();
        if let Some(known) = states.get(&place) {
            return Ok(known.clone());
        }
        if states.len() >= MOST_IN_MEMORY {
            states.clear();
        }
        let state = Rc::new(point.contents(self.project)?);
        states.insert(place, state.clone());
        Ok(state)
    }

    /// Whether the state before an interval left out some of a thing.
    pub fn lacks(&self, interval: usize, thing: &Thing) -> Result<bool> {
        let Some((place, path)) = interval.checked_sub(1).zip(thing.path()) else {
            return Ok(false);
        };
        let pieces = &self.at(place)?.outputs;
        let first = pieces.partition_point(|piece| piece.root < *path);
        let mut near = pieces[first..]
            .iter()
            .take_while(|piece| piece.root.starts_with(path));
        Ok(near.any(|piece| piece.is_left_out() && place_of(piece) == path))
    }

    /// An agent's hooks copy large source once in a turn, so what the turn left is first in a later snapshot.
    pub fn with_later_copies(&self, place: usize, mut pieces: Vec<&Output>) -> Result<Contents> {
        let store = self.project.store();
        let mut state = Contents::clone(&*self.at(place)?);
        let states = self.points.len() + usize::from(self.present.is_some());
        for place in place + 1..states {
            if pieces.is_empty() {
                break;
            }
            let later = self.at(place)?;
            pieces.retain(|piece| {
                state.fill_in(piece, &later, &store);
                Output::find(&later.outputs, &piece.root)
                    .is_some_and(|it| it.is_left_out() && it.is_as(piece))
            });
        }
        Ok(state)
    }
}
