//! The project that a command is about, even if the user stands in a tree that is gone or broken.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Access, Project, StateError, plain, records, standing, user};
use crate::error::Explained;
use crate::git::STATE_FOLDER;
use crate::git::locate::{Location, usual_anchor, working_folder};
use crate::os::path;
use crate::text::show_path;

impl Project {
    pub fn here(access: Access) -> Result<Self> {
        Self::for_a_command(&Self::locate(&working_folder()?)?, access)
    }

    /// A bad setting is an error.
    pub fn for_a_command(location: &Location, access: Access) -> Result<Self> {
        standing::note_use(&location.common);
        let mut project = Self::open(location, access)?;
        project.complaint.take().map_or(Ok(project), Err)
    }

    pub fn locate(folder: &Path) -> Result<Location> {
        Location::around(folder)
            .or_else(|error| Ok(Location::bare(&repository_that_had(folder).ok_or(error)?)))
    }

    /// For the commands that also work in a plain folder. `named` is a path that the user has typed.
    pub fn locate_history(named: Option<&Path>) -> Result<Location> {
        let here = working_folder()?;
        let named = named.map(|named| path::resolve_above(&here.join(named)));
        let outside = named.filter(|named| Self::locate(named).is_err());
        let location = match outside.and_then(|named| plain::with_history_of(&named)) {
            Some(location) => location,
            None => {
                Self::locate(&here).or_else(|error| plain::with_history_of(&here).ok_or(error))?
            }
        };
        match &location.top {
            Some(top) if !top.is_dir() => Err(StateError::FolderGone {
                shown: show_path(top),
                name: path::bytes(top).into(),
            }
            .failed()),
            _ => Ok(location),
        }
    }
}

/// The common git folder of the repository in which this folder is, or was, part of a tree.
fn repository_that_had(folder: &Path) -> Option<PathBuf> {
    let had_it = |common: &PathBuf| {
        let state = common.join(STATE_FOLDER);
        let ids = records::ids_in(&state.join("trees"), ".json").unwrap_or_default();
        let mut owners = ids
            .into_iter()
            .filter_map(|id| records::read(&state, id).ok()?);
        owners.any(|owner| {
            owner.record().is_some_and(|record| {
                folder.starts_with(path::under(usual_anchor(common), &record.path))
            })
        })
    };
    user::repositories().ok()?.into_iter().find(had_it)
}
