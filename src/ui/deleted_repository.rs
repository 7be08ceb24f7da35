//! What `wt list --all`, `wt restore`, `wt forget` and the prompt say and do about a deleted repository.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::shell_function;
use super::terminal::{print_line, say, warn};
use super::words::restored;
use crate::error::{failure, hint_of, refusal};
use crate::git::locate::working_folder;
use crate::history::{self, VaultGround};
use crate::os::{self, child, files, path};
use crate::state::{Access, Project, Record, TreeId, notices};
use crate::text::{ago, count, show, show_path, size, some_of, without_passwords, word};
use crate::tree::{self, Missing, StandIn, Target};
use crate::vault::place::Vault;
use crate::{session, snapshot};

/// The path that a word names, unless it is a tree of the repository around the working directory.
/// With no word, the working directory if that is in no repository.
pub fn path_meant(typed: Option<&OsStr>) -> Option<PathBuf> {
    let here = working_folder().ok();
    let Some(typed) = typed else {
        return here.filter(|here| !files::exists(here) || Project::locate(here).is_err());
    };
    let is_a_name = !typed.as_encoded_bytes().contains(&b'/');
    if typed.is_empty() || is_a_name && is_known_here(typed) {
        return None;
    }
    Some(path::resolve(&here.unwrap_or_default().join(typed))).filter(|it| it.is_absolute())
}

fn is_known_here(name: &OsStr) -> bool {
    let here = Project::locate_history(None);
    let Ok(project) = here.and_then(|here| Project::for_a_command(&here, Access::Automatic)) else {
        return false;
    };
    super::arguments::subject::Subject::find(&project, Some(name.as_encoded_bytes())).is_ok()
}

pub fn news(anchor: &Path) -> String {
    format!(
        "The repository {} is gone. If it was deleted, bring it back with: wt restore {}",
        show_path(anchor),
        word(path::bytes(anchor))
    )
}

/// For a keeper that has ended. `witness` is an open file of the repository, which tells a deletion from a move.
pub fn post_news(common: &Path, witness: &File) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(2);
    if witness.metadata()?.nlink() > 0 {
        return Ok(());
    }
    // `rm -rf` may still be at work.
    let began = Instant::now();
    while files::exists(common) && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
    if let Some(anchor) = history::news_of_deletion(common)? {
        notices::post_of_deletion(common, news(&anchor));
    }
    Ok(())
}

/// Such as "the repository /home/me/shop".
pub fn name_of(vault: &Vault) -> String {
    let is_plain = vault.repository.is_of_a_plain_folder();
    let kind = if is_plain { "folder" } else { "repository" };
    format!("the {kind} {}", show_path(&vault.repository.anchor()))
}

fn last_save(vault: &Vault) -> u64 {
    vault.written_at().as_secs()
}

pub fn print(vault: &Vault) {
    let anchor = vault.repository.anchor();
    print_line(console::style(show_path(&anchor)).bold().to_string());
    print_line(format!(
        "deleted; last saved {}. To bring it back: wt restore {}",
        ago(os::now().saturating_sub(last_save(vault))),
        word(path::bytes(&anchor))
    ));
}

/// With the fields of a main checkout whose folder is gone.
pub fn json(vault: &Vault) -> Value {
    let anchor = vault.repository.anchor();
    json!({
        "name": anchor.file_name().unwrap_or_default().to_string_lossy(),
        "path": anchor.to_string_lossy(),
        "repository": anchor.to_string_lossy(),
        "branch": null,
        "main": true,
        "current": false,
        "missing": true,
        "deleted": true,
        "locked": false,
        "clean": false,
        "unsaved": false,
        "changed": null,
        "ignored": null,
        "operation": null,
        "parked": null,
        "buried_wip": null,
        "last_save": last_save(vault),
        "last_active": last_save(vault),
        "subject": null,
        "ahead": null,
        "behind": null,
        "merged": false,
        "processes": [],
        "error": null,
    })
}

/// The trees that can be restored.
fn trees_of(project: &Project) -> Result<Vec<Record>> {
    let mut trees = project.records()?;
    trees.retain(|record| record.id != TreeId::Main);
    Ok(trees)
}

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

/// Drops the vaults of the repositories that stood at one path, once `confirm` agrees.
pub fn forget(vaults: &[Vault], confirm: impl Fn(&str) -> Result<()>) -> Result<u8> {
    let Some(first) = vaults.first() else {
        return Ok(0);
    };
    let name = show_path(&first.repository.anchor());
    for vault in vaults {
        print_line(format!(
            "{}: {}, last saved {}",
            show_path(&vault.folder),
            size(files::disk_usage(&vault.folder)),
            ago(os::now().saturating_sub(last_save(vault)))
        ));
    }
    confirm(&format!("all that was saved of {}", name_of(first)))?;
    for vault in vaults {
        let Some(permit) = history::judge_vault(vault, VaultGround::Confirmed)? else {
            return Err(refusal(
                format!(
                    "{name} may still be there, on a drive that is not mounted or on another machine"
                ),
                format!(
                    "if it is gone for good, delete {}",
                    show_path(&vault.folder)
                ),
            ));
        };
        history::drop_vault(permit)?;
    }
    say(format!("Forgot what was saved of {name}."));
    Ok(0)
}
