//! Adds wt's hooks to the text of an agent's settings, and takes them out, leaving every other byte alone.
//!
//! Each such file has a list of hooks under `hooks`, then the event's name. Every edit is
//! parsed again, and thrown away unless all that is not wt's still says the same.

mod file;
mod json;
mod node;
mod splice;
mod yaml;

use crate::git_hooks::script::LAUNCHER;
use anyhow::{Result, bail, ensure};
pub use file::SettingsFile;
use node::{Node, NodeKind};
use serde_json::{Value, json};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const UNSAFE: &str = "its layout cannot be edited without changing other settings";

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Yaml,
}

pub struct AgentSettings {
    syntax: Syntax,
    mark: &'static str,
    body: String,
    root: Node,
}

impl AgentSettings {
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self> {
        let mark = if text.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK
        } else {
            ""
        };
        let body = &text[mark.len()..];
        ensure!(!body.contains('\0'), "it holds a NUL byte");
        let root = match syntax {
            Syntax::Json => json::parse(body)?,
            Syntax::Yaml => yaml::parse(body)?,
        };
        let root = root.unwrap_or(Node::new(NodeKind::Map, 0..0));
        ensure!(root.kind == NodeKind::Map, "it is not a map of settings");
        Ok(Self {
            syntax,
            mark,
            body: body.to_owned(),
            root,
        })
    }

    pub fn text(&self) -> String {
        [self.mark, &self.body].concat()
    }

    /// A top-level setting, as it is written.
    pub fn scalar(&self, key: &str) -> Option<&str> {
        self.root.get(key)?.text()
    }

    /// The value of a setting below these keys, as it is written, or the items of a list.
    pub fn values(&self, keys: &[&str]) -> Vec<&str> {
        let node = keys.iter().try_fold(&self.root, |node, key| node.get(key));
        let nodes = node
            .into_iter()
            .flat_map(|it| [it].into_iter().chain(&it.children));
        nodes.filter_map(Node::text).collect()
    }

    /// Which group of the list for `event` has wt's hook, and where in the group it stands.
    pub fn position(&self, event: &str) -> Option<(usize, usize)> {
        let groups = &self.root.get("hooks")?.get(event)?.children;
        groups.iter().enumerate().find_map(|(number, group)| {
            let mut hooks = group.get("hooks")?.children.iter();
            Some((number, hooks.position(|hook| our_command(hook).is_some())?))
        })
    }

    /// The commands of wt's that run on `event`.
    pub fn commands(&self, event: &str) -> Vec<&str> {
        let list = self.root.get("hooks").and_then(|hooks| hooks.get(event));
        let items = list.into_iter().flat_map(|list| &list.children);
        let hooks = items.flat_map(|item| {
            item.get("hooks")
                .map_or(std::slice::from_ref(item), |group| &group.children)
        });
        hooks.filter_map(our_command).collect()
    }

    /// Adds `hook` to the list for `event`.
    pub fn with(self, event: &str, hook: Value) -> Result<Self> {
        let text = &self.body;
        let root = &self.root;
        let (parent, node, entry) = match root.get("hooks").map(|hooks| (hooks, hooks.get(event))) {
            None => (None, root, json!({"hooks": {event: [hook]}})),
            Some((hooks, _)) if !matches!(hooks.kind, NodeKind::Map | NodeKind::Null) => {
                bail!("`hooks` is not a map")
            }
            Some((hooks, None)) => (Some(root), hooks, json!({event: [hook]})),
            Some((hooks, Some(list))) if matches!(list.kind, NodeKind::List | NodeKind::Null) => {
                (Some(hooks), list, json!([hook]))
            }
            Some(_) => bail!("`hooks.{event}` is not a list"),
        };
        // A new key would hide one of the same name that YAML's `<<` brings in.
        ensure!(
            node.get("<<").is_none(),
            "its hooks may come from a merge key (`<<`)"
        );
        let body = match (self.syntax, parent) {
            (Syntax::Yaml, None) => splice::insert_at_top(text, root, &entry),
            (Syntax::Yaml, Some(parent)) => splice::insert(text, parent, node, &entry),
            (Syntax::Json, _) => match json::insert(text, event, &hook)? {
                edited if keeps_layout(text, node, &edited) => edited,
                _ => splice::insert_after_bracket(text, node, &entry),
            },
        };
        let edited = self.verified(&body)?;
        ensure!(
            edited.commands(event).len() == self.commands(event).len() + 1,
            UNSAFE
        );
        Ok(edited)
    }

    /// Takes out all of wt's hooks, and the lists and maps that held nothing else.
    pub fn without_ours(mut self) -> Result<Self> {
        while let Some((parent, index)) = first_of_ours(&self.root) {
            let body = splice::cut(&self.body, parent, index);
            ensure!(body.len() < self.body.len(), UNSAFE);
            self = self.verified(&body)?;
        }
        Ok(self)
    }

    fn verified(&self, body: &str) -> Result<Self> {
        match Self::parse(&[self.mark, body].concat(), self.syntax) {
            Ok(edited) if edited.root.meaning(is_our_hook) == self.root.meaning(is_our_hook) => {
                Ok(edited)
            }
            _ => bail!(UNSAFE),
        }
    }
}

/// `jsonc-parser` spreads a container that was on one line, and drops blank lines next to its brackets.
fn keeps_layout(text: &str, container: &Node, edited: &str) -> bool {
    let Some(last) = container.children.last() else {
        return true;
    };
    let end = text[..container.span.end - 1].trim_end().len();
    let closer_has_a_line = text[end..container.span.end].contains('\n');
    closer_has_a_line
        && edited.starts_with(&text[..last.span.end])
        && edited.ends_with(&text[end..])
}

fn our_command(hook: &Node) -> Option<&str> {
    let command = hook.get("command")?.text()?;
    let words = shell_words::split(command).ok()?;
    (words.first()?.rsplit('/').next() == Some(LAUNCHER)).then_some(command)
}

/// One of wt's hooks, or an item of a list that groups only such hooks.
fn is_our_hook(node: &Node) -> bool {
    let group = node
        .get("hooks")
        .filter(|hooks| hooks.kind == NodeKind::List);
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
        (0..node.children.len())
            .rev()
            .find_map(|index| search(node, index))
    }
    search(
        root,
        root.children
            .iter()
            .rposition(|child| child.name() == Some("hooks"))?,
    )
}

#[cfg(test)]
mod tests;
