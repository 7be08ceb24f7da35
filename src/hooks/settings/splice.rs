//! Puts one entry into a container's text, or takes one out, in the file's own layout.

use serde_json::Value;

use super::Syntax;
use super::node::{Kind, Node};

/// What to add: a member of a map if it has a key, else an item of a list.
pub struct Entry<'a> {
    pub key: Option<&'a str>,
    pub value: Value,
}

pub struct Source<'a> {
    text: &'a str,
    syntax: Syntax,
    newline: &'a str,
    /// One level of indentation.
    step: &'a str,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, syntax: Syntax) -> Self {
        let step = text
            .lines()
            .filter(|line| !line.trim_start().starts_with(['#', '/', '*']) && !line.trim().is_empty())
            .map(indentation)
            .find(|indent| !indent.is_empty());
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Self { text, syntax, newline, step: step.unwrap_or("  ") }
    }

    /// Adds to the top-level map, which may not have been written yet.
    pub fn insert_at_top(&self, root: Option<&Node>, entry: &Entry) -> String {
        if let Some(root) = root.filter(|root| root.bracketed) {
            return self.insert_between_brackets(root, entry);
        }
        let lines = match self.syntax {
            Syntax::Json => format!("{{{0}{1}{2}{0}}}{0}", self.newline, self.step, self.json(entry, Some(self.step))),
            Syntax::Yaml => self.yaml(entry, root.map_or("", |root| self.indent_at(root.span.start))),
        };
        let end_marker = self.text.rfind("\n...").filter(|&at| root.is_none_or(|root| at + 1 >= root.span.end));
        self.insert_lines(end_marker.map_or(self.text.len(), |at| at + 1), &lines)
    }

    /// Adds to `node`, a container or a null inside `parent`.
    pub fn insert(&self, parent: &Node, node: &Node, entry: &Entry) -> String {
        if parent.bracketed && node.kind == Kind::Null {
            let (open, close) = if entry.key.is_some() { ('{', '}') } else { ('[', ']') };
            return self.with_range(
                node.span.start,
                node.span.end,
                &format!("{open}{}{close}", self.json(entry, None)),
            );
        }
        let on_one_line = !self.text[node.span.clone()].contains('\n');
        if node.bracketed && (parent.bracketed || !node.children.is_empty() || !on_one_line) {
            return self.insert_between_brackets(node, entry);
        }
        // The first place is the only one that no block scalar or comment can blur.
        if let Some(first) = node.children.first() {
            let below_key = self.next_line(node.start());
            let first_line = self.text[below_key..].lines().find(|line| !is_blank_or_comment(line));
            let indent = first_line.map_or(self.indent_at(first.start()), indentation);
            return self.insert_lines(below_key, &self.yaml(entry, indent));
        }
        let lines = self.yaml(entry, &format!("{}{}", self.indent_at(node.start()), self.step));
        if node.span.is_empty() {
            return self.insert_lines(self.next_line(node.start()), &lines);
        }
        let added = self.insert_lines(self.next_line(node.span.start), &lines);
        [self.text[..node.span.start].trim_end_matches(' '), &added[node.span.end..]].concat()
    }

    /// Takes out one child of `parent`, leaving any comment lines in it.
    pub fn cut(&self, parent: &Node, index: usize) -> String {
        let node = &parent.children[index];
        if !parent.bracketed {
            let (start, end) = (self.line_start(node.start()), self.next_line(node.span.end.saturating_sub(1)));
            let lines = self.text[start..end].split_inclusive('\n');
            let comments: String = lines.filter(|line| line.trim_start().starts_with('#')).collect();
            return self.with_range(start, end, &comments);
        }
        let previous_end = index.checked_sub(1).map(|previous| parent.children[previous].span.end);
        let mut start = self.text[..node.start()].trim_end().len();
        if let Some(comma) = self.comma_after(node.span.end) {
            // The line break that ends a comment has to stay if more follows on this line.
            if self.text[start..node.start()].contains('\n') && !self.text[comma + 1..].starts_with(['\r', '\n']) {
                start = node.start();
            }
            return self.with_range(start, comma + 1, self.text[node.span.end..comma].trim_start());
        }
        let cut = self.with_range(start, node.span.end, "");
        match previous_end.and_then(|end| self.comma_after(end)) {
            Some(comma) => [&cut[..comma], &cut[comma + 1..]].concat(),
            None => cut,
        }
    }

    fn insert_between_brackets(&self, node: &Node, entry: &Entry) -> String {
        let closer = node.span.end - 1;
        let end = self.text[..closer].trim_end().len();
        let outer = self.indent_at(node.span.start);
        let deeper = format!("{outer}{}", self.step);
        let below = |indent: &str| format!("{}{indent}{}", self.newline, self.json(entry, Some(indent)));
        let closer_has_a_line = self.text[end..closer].contains('\n');
        let Some(last) = node.children.last() else {
            let spread = self.syntax == Syntax::Json && (node.key.is_none() || self.text.trim().contains('\n'));
            return match (closer_has_a_line, spread) {
                (true, _) => self.with_range(end, end, &below(&deeper)),
                (false, true) => self.with_range(end, closer, &format!("{}{}{outer}", below(&deeper), self.newline)),
                (false, false) => self.with_range(end, end, &self.json(entry, None)),
            };
        };
        let added = match closer_has_a_line {
            true if self.line_start(last.start()) > node.span.start => below(self.indent_at(last.start())),
            true => below(&deeper),
            false => format!(" {}", self.json(entry, None)),
        };
        let between = self.text.get(last.span.end..end).unwrap_or_default();
        match self.comma_after(last.span.end) {
            Some(_) => self.with_range(end, end, &format!("{added},")),
            None => self.with_range(end - between.len(), end, &format!(",{between}{added}")),
        }
    }

    /// The comma that is the next thing after `at`, apart from comments.
    fn comma_after(&self, at: usize) -> Option<usize> {
        let mut rest = self.text[at..].trim_start();
        while rest.starts_with(['#', '/']) {
            let end = if rest.starts_with("/*") { "*/" } else { "\n" };
            rest = rest.split_once(end)?.1.trim_start();
        }
        rest.starts_with(',').then(|| self.text.len() - rest.len())
    }

    /// The entry as JSON, which is YAML too: on one line, or on several at `indent`.
    fn json(&self, entry: &Entry, indent: Option<&str>) -> String {
        let key = entry.key.map(|key| format!("{}: ", Value::from(key))).unwrap_or_default();
        let Some(indent) = indent else { return format!("{key}{}", entry.value) };
        let pretty = format!("{:#}", entry.value);
        let reindent = |line: &str| self.step.repeat(indentation(line).len() / 2) + line.trim_start();
        let lines: Vec<String> = pretty.lines().map(reindent).collect();
        key + &lines.join(&format!("{}{indent}", self.newline))
    }

    /// The entry as whole lines of indented YAML.
    fn yaml(&self, entry: &Entry, indent: &str) -> String {
        let deeper = format!("{indent}{}", if entry.key.is_some() { self.step } else { "  " });
        let line = |key, value: &Value| self.yaml(&Entry { key, value: value.clone() }, &deeper);
        let inside: String = match &entry.value {
            Value::Object(members) => members.iter().map(|(key, value)| line(Some(key.as_str()), value)).collect(),
            Value::Array(items) => items.iter().map(|item| line(None, item)).collect(),
            scalar => {
                let lead = entry.key.map_or("-".to_owned(), |key| format!("{key}:"));
                return format!("{indent}{lead} {scalar}{}", self.newline);
            }
        };
        match entry.key {
            Some(key) => format!("{indent}{key}:{}{inside}", self.newline),
            None => format!("{indent}- {}", inside.trim_start()),
        }
    }

    fn insert_lines(&self, at: usize, lines: &str) -> String {
        let line_is_open = at > 0 && !self.text[..at].ends_with('\n');
        self.with_range(at, at, &format!("{}{lines}", if line_is_open { self.newline } else { "" }))
    }

    fn with_range(&self, start: usize, end: usize, with: &str) -> String {
        [&self.text[..start], with, &self.text[end..]].concat()
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    fn next_line(&self, at: usize) -> usize {
        let newline = self.text.bytes().skip(at).position(|byte| byte == b'\n');
        newline.map_or(self.text.len(), |distance| at + distance + 1)
    }

    fn indent_at(&self, at: usize) -> &'a str {
        indentation(&self.text[self.line_start(at)..])
    }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn is_blank_or_comment(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}
