//! `wt backup`: saved work, encrypted, in another place.

use std::ffi::OsString;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use clap::Subcommand;
use serde_json::{Value, json};

use super::{in_project, print_json};
use crate::backup::{self, Arrival, BackupStatus, BackupVerdict, Destination, Held, Key, LeftOut};
use crate::error::{hint_of, refusal};
use crate::state::unsent;
use crate::state::{Access, Project, Record, TreeId};
use crate::text::{ago, count, show, show_path, size, some_of, word};
use crate::ui::Progress;
use crate::ui::arguments::subject;
use crate::ui::terminal::{self, print_line, say, warn};

/// Keep an encrypted copy of saved work on a git remote or in a folder
///
/// It holds the last work of each checkout and removed tree: files, the index, unpushed commits and
/// files such as .env. It holds your branches and stash entries too. The host learns only sizes and times. Once it is on, it is sent in the
/// background, at a session's end, after a removal, and at most every five minutes.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt backup on\n  wt backup on /mnt/drive/wt\n  wt backup pull && wt switch login"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Turn it on, make the key if there is none, and send a first backup
    On(DestinationArgs),
    /// Save every checkout, and send that now
    Push,
    /// Bring in what any of your machines has sent; no checkout or branch changes
    Pull(DestinationArgs),
    /// Read the backup back, and exit 0 only if it holds the newest saved work
    Status {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Stop sending
    Off {
        /// Also take this clone's backup off the destination
        #[arg(long)]
        delete: bool,
    },
}

#[derive(clap::Args)]
struct DestinationArgs {
    /// A remote's name, a git URL or a folder [default: wt.backup, or else origin]
    #[arg(value_name = "DEST", value_hint = clap::ValueHint::DirPath)]
    destination: Option<OsString>,
    /// Use this branch, for a host that refuses other refs
    #[arg(long, value_name = "NAME")]
    branch: Option<OsString>,
}

impl DestinationArgs {
    fn find(&self, project: &Project) -> Result<Destination> {
        Destination::typed(
            project,
            subject::bytes(&self.destination),
            subject::bytes(&self.branch),
        )
    }
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let access = if matches!(self.action, Action::Status { .. }) {
            Access::Reading
        } else {
            Access::Trusting
        };
        in_project(access, |project| match &self.action {
            Action::On(place) => turn_on(project, &place.find(project)?),
            Action::Push => push(project, &Destination::set_in(project)?),
            Action::Pull(place) => pull(project, &place.find(project)?),
            Action::Status { json: true } => status_as_json(project),
            Action::Status { json: false } => status(project),
            Action::Off { delete: true } => delete(project).and_then(|()| turn_off(project)),
            Action::Off { delete: false } => turn_off(project),
        })
    }
}

/// The settings change only once a backup has arrived, so that a slip does not replace a place that works.
fn turn_on(project: &Project, destination: &Destination) -> Result<u8> {
    if Key::make_if_missing()? {
        say(format!(
            "Made the key {}. Keep a copy of it elsewhere, such as in a password manager: nothing can be recovered without it.",
            show_path(&Key::load()?.file)
        ));
    } else {
        say(format!(
            "The key is {}. Keep a copy of it elsewhere.",
            show_path(&Key::load()?.file)
        ));
    }
    destination.make()?;
    let status = push(project, destination)?;
    set(project, "wt.backup", Some(destination.as_a_setting()))?;
    set(project, "wt.backupBranch", destination.branch.clone())?;
    say("Backup is on.");
    Ok(status)
}

/// In the repository's own config, where an empty value overrules a global one.
fn set(project: &Project, key: &str, value: Option<BString>) -> Result<()> {
    let git = &project.repo.git;
    let config = &project.repo.config;
    let listed = key.to_lowercase();
    let own = config
        .local(&listed)
        .filter(|(name, _)| *name == listed)
        .count();
    match value {
        Some(value) => git.replace_setting(key.as_bytes(), &value),
        None if config.all(&listed).count() > own => git.replace_setting(key.as_bytes(), b""),
        None if own > 0 => git.remove_setting(key.as_bytes()),
        None => Ok(()),
    }
}

fn push(project: &Project, destination: &Destination) -> Result<u8> {
    project.register();
    let progress = Progress::start("Backing up");
    let sent = backup::save_and_push(project, destination)?;
    drop(progress);
    let name = destination.name();
    let work = describe(&sent.held);
    match sent.bytes {
        Some(bytes) => say(format!(
            "Sent {} to {name}, which now holds {work}.",
            size(bytes)
        )),
        None => say(format!("{name} already holds {work}.")),
    }
    tell_left_out(&sent.left_out);
    if sent.is_among_strangers {
        say(format!(
            "{name} has backups for another key too. If they are yours, use that key here."
        ));
    }
    sent.problems.iter().for_each(warn);
    Ok(u8::from(!sent.problems.is_empty()))
}

fn describe(held: &Held) -> String {
    let mut parts = Vec::new();
    if !held.checkouts.is_empty() {
        parts.push(format!(
            "the work of {}",
            some_of(held.checkouts.iter().map(show))
        ));
    }
    match held.branches {
        0 => {}
        1 => parts.push("1 branch".into()),
        many => parts.push(format!("{many} branches")),
    }
    if held.stash_entries > 0 {
        parts.push("the stash".into());
    }
    if parts.is_empty() {
        return "an empty backup, as there is no work to keep".into();
    }
    parts.join(", and ")
}

fn tell_left_out(left_out: &[LeftOut]) {
    for LeftOut {
        checkout,
        output,
        large_data,
        not_saved,
        too_large,
        submodules,
    } in left_out
    {
        for (paths, why) in [
            (output, "output"),
            (large_data, "large data"),
            (not_saved, "not in the vault"),
            (too_large, "over wt.backupMaxSize"),
            (submodules, "a submodule's own commits"),
        ] {
            if !paths.is_empty() {
                say(format!(
                    "Left out of {}: {} ({why}).",
                    show(checkout),
                    some_of(paths.iter().map(show))
                ));
            }
        }
    }
}

fn pull(project: &Project, destination: &Destination) -> Result<u8> {
    let progress = Progress::start("Pulling");
    let arrivals = backup::pull(project, destination)?;
    drop(progress);
    let mut status = 0;
    for arrival in &arrivals {
        match arrival {
            Arrival::New(record, set_aside) => {
                say(pulled(record));
                if !set_aside.is_empty() {
                    say(format!(
                        "Git could run programs from {}, so that has another name.",
                        some_of(set_aside.iter().map(show))
                    ));
                }
            }
            Arrival::Branch {
                name,
                snapshot,
                machine,
            } => say(format!(
                "Pulled the branch {} from {machine}. To make it here: wt restore {}",
                show(name),
                snapshot.short()
            )),
            Arrival::StashEntry { snapshot, machine } => say(format!(
                "Pulled a stash entry from {machine}. To put it into this checkout: wt restore {}",
                snapshot.short()
            )),
            Arrival::OtherKeys(number) => say(format!(
                "Passed over {} for another key.",
                count(*number, "backup")
            )),
            Arrival::Failed(error) => {
                terminal::report(error);
                status = 2;
            }
        }
    }
    if arrivals
        .iter()
        .all(|arrival| matches!(arrival, Arrival::OtherKeys(_)))
    {
        say(format!(
            "{} has nothing new from another clone.",
            destination.name()
        ));
    }
    Ok(status)
}

fn pulled(record: &Record) -> String {
    let (machine, is_main) = record
        .pulled
        .as_ref()
        .map_or(("", false), |it| (&it.machine, it.tree == TreeId::Main));
    let age = ago(record.created.age());
    let (what, next) = if is_main {
        (
            "the main checkout".into(),
            "To put it into this one: wt restore",
        )
    } else {
        (show(&record.name), "To go there: wt switch")
    };
    format!(
        "Pulled {what} from {machine}, saved {age}. {next} {}",
        word(&record.name)
    )
}

fn read_back(project: &Project) -> Result<BackupStatus> {
    let _progress = Progress::start("Reading the backup back");
    backup::status(project, &Destination::set_in(project)?)
}

/// Fails unless it is current.
fn judge(project: &Project, status: &BackupStatus) -> Result<()> {
    let name = Destination::set_in(project)?.name();
    let cause = match &status.verdict {
        BackupVerdict::Current => return Ok(()),
        BackupVerdict::Missing => format!("{name} has no backup from this clone"),
        BackupVerdict::Behind(checkouts) => {
            format!(
                "the backup on {name} is behind for {}",
                some_of(checkouts.iter().map(show))
            )
        }
        BackupVerdict::Unreadable(cause) => cause.clone(),
    };
    Err(refusal(cause, "send it now: wt backup push"))
}

fn status(project: &Project) -> Result<u8> {
    let status = read_back(project)?;
    tell_left_out(&status.left_out);
    judge(project, &status)?;
    let age = ago(status.sent.unwrap_or_default().time().age());
    print_line(format!(
        "{} holds {}, sent {age}",
        Destination::set_in(project)?.name(),
        describe(&status.held)
    ));
    if !status.others.is_empty() {
        say(format!(
            "It has backups from {} too. To bring those in: wt backup pull",
            count(status.others.len(), "other clone")
        ));
    }
    Ok(0)
}

fn texts(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<String> {
    names
        .into_iter()
        .map(|name| name.as_ref().to_str_lossy().into())
        .collect()
}

fn status_as_json(project: &Project) -> Result<u8> {
    let (status, outcome) = match read_back(project) {
        Ok(status) => {
            let outcome = judge(project, &status);
            (Some(status), outcome)
        }
        Err(error) => (None, Err(error)),
    };
    let left_out = |it: &LeftOut| {
        json!({
            "tree": it.checkout.to_str_lossy(),
            "output": texts(&it.output),
            "large_data": texts(&it.large_data),
            "not_saved": texts(&it.not_saved),
            "too_large": texts(&it.too_large),
            "submodules": texts(&it.submodules),
        })
    };
    let status = status.as_ref();
    print_json(&json!({
        "on": project.settings.backup.is_some(),
        "destination": Destination::set_in(project).ok().map(|destination| destination.name()),
        "current": outcome.is_ok(),
        "ref": status.map(|status| status.ref_name.to_str_lossy()),
        "sent": status.and_then(|status| status.sent).map(|stamp| stamp.time().0),
        "trees": status.map(|status| texts(&status.held.checkouts)),
        "branches": status.map(|status| status.held.branches),
        "stash_entries": status.map(|status| status.held.stash_entries),
        "left_out": status.map(|status| status.left_out.iter().map(left_out).collect::<Vec<Value>>()),
        "other_refs": status.map(|status| texts(&status.others)),
        "error": outcome.as_ref().err().map(|error| format!("{error:#}")),
        "hint": outcome.as_ref().err().and_then(hint_of),
    }))?;
    outcome.map(|()| 0)
}

fn delete(project: &Project) -> Result<()> {
    let destination = backup::last_destination(project)?;
    let progress = Progress::start("Deleting the backup");
    let was_there = backup::delete(project, &destination)?;
    drop(progress);
    let name = destination.name();
    say(if was_there {
        format!("Took this clone's backup off {name}. A host may keep old ciphertext.")
    } else {
        format!("{name} has no backup from this clone.")
    });
    Ok(())
}

fn turn_off(project: &Project) -> Result<u8> {
    set(project, "wt.backup", None)?;
    set(project, "wt.backupBranch", None)?;
    unsent::clear(project)?;
    say("Backup is off in this repository.");
    Ok(0)
}
