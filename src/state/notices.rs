//! Lines for the next prompt, in whichever terminal shows one first.

use std::fmt::Display;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::user;
use crate::error::OrLog;
use crate::git::STATE_FOLDER;
use crate::git::locate::{plain_folder_of, usual_anchor};
use crate::name::Raw;
use crate::os::lock::Lock;
use crate::os::{files, path};
use crate::text::{show, show_lines, without_passwords, word};

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Notice {
    text: String,
    /// The repository's common git folder. An earlier release's notice has none.
    common: Option<Raw>,
    /// The name of the checkout that it is about.
    checkout: Option<Raw>,
    /// It tells of one of any number of saves, which `wt log` lists too.
    is_routine: bool,
    /// It says that the repository is gone.
    #[serde(default)]
    is_of_a_deletion: bool,
    /// The folder in which an agent's turn has ended. The text is made when it is shown, so that it is still true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    turn_in: Option<Raw>,
}

/// The shell tests this file's size, which takes no process.
pub fn file() -> Result<PathBuf> {
    Ok(user::location()?.join("notices"))
}

pub fn post(common: &Path, text: impl Display) {
    Notice::new(common, text).post();
}

pub fn post_about(common: &Path, checkout: &[u8], text: impl Display) {
    Notice {
        checkout: Some(Raw::of(checkout)),
        ..Notice::new(common, text)
    }
    .post();
}

/// Tells of a routine save: of a checkout, or else of a branch.
pub fn post_save(common: &Path, checkout: Option<&[u8]>, text: impl Display) {
    Notice {
        checkout: checkout.map(Raw::of),
        is_routine: true,
        ..Notice::new(common, text)
    }
    .post();
}

/// It takes the place of the guard's notices from inside that turn.
pub fn post_of_turn(common: &Path, checkout: &[u8], folder: &Path) {
    Notice {
        checkout: Some(Raw::of(checkout)),
        is_routine: true,
        turn_in: Some(Raw::of(path::bytes(folder))),
        ..Notice::new(common, "A turn has ended.")
    }
    .post();
}

pub fn post_of_deletion(common: &Path, text: impl Display) {
    Notice {
        is_of_a_deletion: true,
        ..Notice::new(common, text)
    }
    .post();
}

/// Has the next prompt start wt, although there is nothing to tell.
pub fn ring() -> Result<()> {
    append(b"")
}

/// A line that is waiting already moves to the end.
fn append(line: &[u8]) -> Result<()> {
    user::folder()?;
    let _lock = Lock::exclusive(&file()?)?;
    let waiting = files::read(&file()?)?.unwrap_or_default();
    let mut options = std::fs::OpenOptions::new();
    let mut lines = Vec::new();
    if waiting.lines().any(|posted| posted == line) {
        lines.extend(waiting.lines().filter(|posted| *posted != line));
        // It is written over in place, which takes no room.
        options.write(true);
    } else {
        options.append(true);
    }
    lines.extend([line, b""]);
    let mut file = options.mode(0o600).open(file()?)?;
    Ok(file.write_all(&lines.join(&b'\n'))?)
}

impl Notice {
    fn new(common: &Path, text: impl Display) -> Self {
        let text = show_lines(without_passwords(&text.to_string())).replace('\n', " ");
        Self {
            text,
            common: Some(Raw::of(path::bytes(common))),
            ..Self::default()
        }
    }

    /// A notice that cannot be written is only logged: it must never fail a save.
    fn post(&self) {
        log::info!("{}", self.text);
        let write = || append(&serde_json::to_vec(self)?);
        write().or_log("that notice is lost");
    }

    /// A keeper of an earlier release writes the text, a tab and the repository's folder.
    fn read(line: &[u8]) -> Self {
        serde_json::from_slice(line).unwrap_or_else(|_| match line.split_once_str("\t") {
            Some((text, place)) => Self {
                text: in_place(&show(text), &show(place)),
                ..Self::default()
            },
            None => Self {
                text: show(line),
                ..Self::default()
            },
        })
    }

    fn common(&self) -> Option<&Path> {
        self.common
            .as_ref()
            .map(|common| Path::new(path::os(common)))
    }

    fn is_still_news(&self) -> bool {
        self.common().is_none_or(|common| {
            if self.is_of_a_deletion {
                return !files::exists(common);
            }
            // One about the repository may be that its git folder is missing.
            let is_about_its_work = self.is_routine || self.checkout.is_some();
            files::exists(&if is_about_its_work {
                common.join(STATE_FOLDER)
            } else {
                usual_anchor(common).to_owned()
            })
        })
    }

    fn shares_a_line_with(&self, other: &Self) -> bool {
        (&self.common, &self.checkout) == (&other.common, &other.checkout)
            && (self.checkout.is_some() || self.is_routine && other.is_routine)
    }

    fn text_for(&self, here: Option<&Path>) -> String {
        match self.common() {
            Some(common) if Some(common) != here && !self.is_of_a_deletion => {
                let folder = plain_folder_of(common).unwrap_or_else(|| usual_anchor(common).into());
                in_place(&self.text, &word(path::bytes(&folder)))
            }
            _ => self.text.clone(),
        }
    }
}

/// The text, with the command at its end run in another folder.
fn in_place(text: &str, folder: &str) -> String {
    text.rsplit_once(": wt ")
        .map_or(text.into(), |(news, rest)| {
            format!("{news}: cd {folder} && wt {rest}")
        })
}

/// The waiting notices, oldest first, one line a checkout. They are not given again. `here` is the
/// repository that the user stands in: the commands for any other first go there. `news_of_turn` says what
/// there is to tell of the last turn in a folder.
pub fn take(
    here: Option<&Path>,
    news_of_turn: impl Fn(&Path) -> Option<String>,
) -> Result<Vec<String>> {
    let lock = Lock::exclusive(&file()?)?;
    let waiting = files::read(&file()?)?.unwrap_or_default();
    lock.file().set_len(0)?;
    drop(lock);
    let mut groups: Vec<Vec<Notice>> = Vec::new();
    for mut notice in waiting
        .lines()
        .filter(|line| !line.is_empty())
        .map(Notice::read)
        .filter(Notice::is_still_news)
    {
        if let Some(folder) = &notice.turn_in {
            let Some(news) = news_of_turn(Path::new(path::os(folder))) else {
                continue;
            };
            notice.text = news;
        }
        match groups
            .iter_mut()
            .find(|group| group[0].shares_a_line_with(&notice))
        {
            Some(group) => group.push(notice),
            None => groups.push(vec![notice]),
        }
    }
    Ok(groups.iter().map(|group| sum_up(group, here)).collect())
}

/// Of the routine ones, only the last is spelled out.
fn sum_up(group: &[Notice], here: Option<&Path>) -> String {
    let last_routine = group.iter().rfind(|notice| notice.is_routine);
    let shown: Vec<&Notice> = group
        .iter()
        .filter(|notice| !notice.is_routine || Some(*notice) == last_routine)
        .collect();
    let line = shown
        .iter()
        .map(|notice| notice.text_for(here))
        .collect::<Vec<_>>()
        .join(" ; ");
    match group.len() - shown.len() {
        0 => line,
        left_out => format!("{} saves, all in `wt log`. The last: {line}", left_out + 1),
    }
}
