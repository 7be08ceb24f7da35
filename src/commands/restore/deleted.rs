//! `wt restore PATH`: a deleted repository, or the files of one of its checkouts.

use std::path::Path;

use anyhow::Result;

use crate::error::{failure, hint_of};
use crate::git::locate::working_folder;
use crate::os::{child, path};
use crate::state::{Project, Record, TreeId};
use crate::text::{count, show, show_path, some_of, without_passwords, word};
use crate::tree::{self, Missing, StandIn, Target};
use crate::ui::shell_function;
use crate::ui::terminal::{say, warn};
use crate::ui::words::deleted_repository::name_of;
use crate::ui::words::restored;
use crate::vault::place::Vault;
use crate::{session, snapshot};

pub fn restore(vault: &Vault) -> Result<u8> {
    child::outlive_the_terminal();
    let here = working_folder().ok();
    let anchor = vault.repository.anchor();
    let (project, missing) = tree::revive(vault)?;
    let work = put_in_last_work(&project);
    say(format!("Restored {}.", name_of(vault)));
    let has_all_work = match work {
        Ok(None) => true,
        Ok(Some(work)) => {
            for caveat in &work.caveats {
                say(restored::caveat(&project, caveat));
            }
            !work.is_incomplete()
        }
        Err(error) => {
            warn(format!("its last work is not back: {error:#}"));
            let hint = hint_of(&error).unwrap_or("`wt log` lists what was saved");
            say(format!("In {}: {hint}", show_path(&anchor)));
            false
        }
    };
    if !project.repo.is_plain() {
        tell_what_is_missing(&missing);
    }
    let trees = trees_of(&project)?;
    if let Some(first) = trees.first() {
        say(format!(
            "It had the trees {}. To bring one back: cd {} && wt restore {}",
            some_of(trees.iter().map(|record| show(&record.name))),
            word(path::bytes(&anchor)),
            word(&first.name)
        ));
    }
    // The shell still stands in the deleted folder, so move it into the restored one.
    if let Some(here) = here.filter(|here| here.starts_with(&anchor)) {
        shell_function::change_directory(if here.is_dir() { &here } else { &anchor });
    }
    session::wake_keeper(&project.repo.common);
    let is_whole = has_all_work && missing.branches.is_empty() && missing.stash_entries == 0;
    Ok((!is_whole).into())
}

/// The trees that can be restored.
fn trees_of(project: &Project) -> Result<Vec<Record>> {
    let mut trees = project.records()?;
    trees.retain(|record| record.id != TreeId::Main);
    Ok(trees)
}

fn put_in_last_work(project: &Project) -> Result<Option<tree::Restored>> {
    match (project.repo.main_worktree(), project.record(TreeId::Main)?) {
        (Some(main), Some(_)) => tree::restore(project, &Target::Live(main), None).map(Some),
        _ => Ok(None),
    }
}

fn tell_what_is_missing(missing: &Missing) {
    for (remote, error) in &missing.remotes {
        let cause = without_passwords(&format!("{error:#}"));
        warn(format!("cannot fetch {}: {cause}", show(remote)));
    }
    let mut lost: Vec<String> = missing.branches.iter().map(show).collect();
    if missing.stash_entries > 0 {
        lost.push(count(missing.stash_entries, "stashed change set"));
    }
    if !lost.is_empty() {
        warn(format!(
            "neither a remote nor the vault has all commits of {}",
            lost.join(", ")
        ));
    }
    say(
        "These do not come back: tags that were never pushed, reflogs, hooks, config other than remotes, passwords and keys, and caches.",
    );
}

/// For `wt restore --to`: a repository that reads the vault, and the checkout of it that stood at `place`.
pub fn checkout_at(vault: &Vault, place: &Path, beside: &Path) -> Result<(StandIn, Target)> {
    let anchor = vault.repository.anchor();
    let stand_in = StandIn::new(vault, beside)?;
    let mut records = stand_in.project.records()?;
    let path_of = |record: &Record| path::resolve(&path::under(&anchor, &record.path));
    records.retain(|record| path_of(record).starts_with(&anchor));
    for other in records.iter().filter(|record| path_of(record) != place) {
        say(format!(
            "The work of {} is saved too. To get its files: wt restore {} --to DIR",
            show(&other.name),
            word(path::bytes(&path_of(other)))
        ));
    }
    records.retain(|record| path_of(record) == place);
    let newest = |record: &Record| {
        let newest = snapshot::latest(&stand_in.project, record.id);
        newest.ok().flatten().map(|newest| newest.stamp)
    };
    let Some(record) = records.into_iter().max_by_key(newest) else {
        return Err(failure(
            format!("no file was saved of {}", show_path(place)),
            format!(
                "for its branches: wt restore {}",
                word(path::bytes(&anchor))
            ),
        ));
    };
    // Without a remote, the saved files are still there.
    stand_in.fetch();
    Ok((stand_in, Target::Gone(record.into())))
}
