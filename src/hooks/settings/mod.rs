//! Adds wt's hooks to the text of an agent's settings, and takes them out, leaving every other byte alone.
//!
//! Both agents keep a list of hooks under `hooks`, then the event's name. Every edit is
//! parsed again, and thrown away unless all that is not wt's still says the same.

mod file;
mod json;
mod node;
mod splice;
mod yaml;

use anyhow::{Result, bail, ensure};
pub use file::SettingsFile;
use node::{Kind, Node};
use serde_json::{Value, json};
use splice::{Entry, Source};

/// The name of the script that wt's hooks run, by which they are known.
pub const LAUNCHER: &str = "wt-hook";

const BYTE_ORDER_MARK: &str = "\u{feff}";
const UNSAFE: &str = "its layout cannot be edited without changing other settings";

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Yaml,
}

pub struct Settings {
    syntax: Syntax,
    mark: &'static str,
    body: String,
    root: Option<Node>,
}

impl Settings {
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self> {
        let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let body = &text[mark.len()..];
        ensure!(!body.contains('\0'), "it holds a NUL byte");
        let root = match syntax {
            Syntax::Json => json::parse(body)?,
            Syntax::Yaml => yaml::parse(body)?,
        };
        ensure!(root.as_ref().is_none_or(|root| root.kind == Kind::Map), "it is not a map of settings");
        Ok(Self { syntax, mark, body: body.to_owned(), root })
    }

    pub fn text(&self) -> String {
        [self.mark, &self.body].concat()
    }

    /// A top-level setting, as it is written.
    pub fn scalar(&self, key: &str) -> Option<&str> {
        self.root.as_ref()?.get(key)?.text()
    }

    /// The commands of wt's that run on `event`.
    pub fn commands(&self, event: &str) -> Vec<&str> {
        let list = self.root.as_ref().and_then(|root| root.get("hooks")?.get(event));
        let items = list.into_iter().flat_map(|list| &list.children);
        let hooks =
            items.flat_map(|item| item.get("hooks").map_or(std::slice::from_ref(item), |group| &group.children));
        hooks.filter_map(our_command).collect()
    }

    /// Adds `hook` to the list for `event`.
    pub fn with(self, event: &str, hook: Value) -> Result<Self> {
        let source = Source::new(&self.body, self.syntax);
        let body = match self.root.as_ref().and_then(|root| Some((root, root.get("hooks")?))) {
            None => {
                refuse_merge(self.root.as_ref())?;
                source.insert_at_top(self.root.as_ref(), &Entry { key: Some("hooks"), value: json!({event: [hook]}) })
            }
            Some((_, hooks)) if !matches!(hooks.kind, Kind::Map | Kind::Null) => bail!("`hooks` is not a map"),
            Some((root, hooks)) => match hooks.get(event) {
                None => {
                    refuse_merge(Some(hooks))?;
                    source.insert(root, hooks, &Entry { key: Some(event), value: json!([hook]) })
                }
                Some(list) if !matches!(list.kind, Kind::List | Kind::Null) => bail!("`hooks.{event}` is not a list"),
                Some(list) => source.insert(hooks, list, &Entry { key: None, value: hook }),
            },
        };
        let edited = self.verified(&body)?;
        ensure!(edited.commands(event).len() == self.commands(event).len() + 1, UNSAFE);
        Ok(edited)
    }

    /// Takes out all of wt's hooks, and the lists and maps that held nothing else.
    pub fn without_ours(mut self) -> Result<Self> {
        while let Some((parent, index)) = self.root.as_ref().and_then(first_of_ours) {
            let body = Source::new(&self.body, self.syntax).cut(parent, index);
            ensure!(body.len() < self.body.len(), UNSAFE);
            self = self.verified(&body)?;
        }
        Ok(self)
    }

    fn verified(&self, body: &str) -> Result<Self> {
        let theirs = |settings: &Self| settings.root.as_ref().and_then(|root| root.meaning(&is_our_hook));
        match Self::parse(&[self.mark, body].concat(), self.syntax) {
            Ok(edited) if theirs(&edited) == theirs(self) => Ok(edited),
            _ => bail!(UNSAFE),
        }
    }
}

/// A new key would hide one of the same name that YAML's `<<` brings in.
fn refuse_merge(map: Option<&Node>) -> Result<()> {
    ensure!(map.is_none_or(|map| map.get("<<").is_none()), "its hooks may come from a merge key (`<<`)");
    Ok(())
}

fn our_command(hook: &Node) -> Option<&str> {
    let command = hook.get("command")?.text()?;
    let words = shell_words::split(command).ok()?;
    (words.first()?.rsplit('/').next() == Some(LAUNCHER)).then_some(command)
}

/// One of wt's hooks, or an item of a list that groups only such hooks.
fn is_our_hook(node: &Node) -> bool {
    let group = node.get("hooks").filter(|hooks| hooks.kind == Kind::List);
    our_command(node).is_some() || group.is_some_and(holds_only_ours)
}

fn holds_only_ours(node: &Node) -> bool {
    is_our_hook(node) || (!node.children.is_empty() && node.children.iter().all(holds_only_ours))
}

/// The largest entry under `hooks` that is all wt's, as its parent and its place there.
fn first_of_ours(root: &Node) -> Option<(&Node, usize)> {
    fn search(parent: &Node, index: usize) -> Option<(&Node, usize)> {
        let node = &parent.children[index];
        if holds_only_ours(node) {
            return Some((parent, index));
        }
        (0..node.children.len()).rev().find_map(|index| search(node, index))
    }
    search(root, root.children.iter().rposition(|child| child.name() == Some("hooks"))?)
}

#[cfg(test)]
mod tests;
